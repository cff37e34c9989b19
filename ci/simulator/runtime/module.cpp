#include "module.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

#include "status.h"

namespace sim {
namespace {

// An image comes with no length. Its section headers are the last thing in it.
std::string_view whole_file(const void *elf) {
    auto *bytes = static_cast<const char *>(elf);
    require(std::strncmp(bytes, ELFMAG, SELFMAG) == 0, invalid_image, "the image is not ELF");
    auto *header = static_cast<const Elf64_Ehdr *>(elf);
    return {bytes, header->e_shoff + size_t(header->e_shnum) * header->e_shentsize};
}

size_t loaded_size(const void *elf) {
    auto *header = static_cast<const Elf64_Ehdr *>(elf);
    auto *segments =
        reinterpret_cast<const Elf64_Phdr *>(static_cast<const char *>(elf) + header->e_phoff);
    size_t size = 0;
    for (unsigned i = 0; i < header->e_phnum; ++i)
        if (segments[i].p_type == PT_LOAD) size = segments[i].p_vaddr + segments[i].p_memsz;
    return size;
}

void *open_library(std::string_view file) {
    std::string path = build_folder() + "/kernels/loading-XXXXXX";
    int descriptor = mkstemp(path.data());
    require(descriptor >= 0, invalid_image, "cannot write in the simulator's folder");
    bool written = write(descriptor, file.data(), file.size()) == ssize_t(file.size());
    close(descriptor);
    void *library = written ? dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL) : nullptr;
    unlink(path.c_str());
    if (!library) throw Failure{invalid_image, written ? dlerror() : "the disk is full"};
    return library;
}

}  // namespace

Module::Module(int device, const void *elf) : device(device) {
    std::string_view file = whole_file(elf);
    library = open_library(file);
    link_map *map;
    dlinfo(library, RTLD_DI_LINKMAP, &map);
    image = {reinterpret_cast<void *>(map->l_addr), loaded_size(elf)};
    cooperative = file.find("sim_barrier") != file.npos || file.find("sim_shuffle") != file.npos;
}

Function &Module::function(const char *name) {
    auto *kernel =
        static_cast<Kernel *>(dlsym(library, ("sim_kernel_" + std::string(name)).c_str()));
    if (!kernel || !kernel->run_thread) throw Failure{not_found, format("no kernel %s", name)};
    return functions.emplace_back(Function{name, kernel, this});
}

void Module::unload() {
    dlclose(library);
    library = nullptr;
}

const std::string &build_folder() {
    static const std::string &folder = *[] {
        Dl_info info;
        dladdr(reinterpret_cast<void *>(build_folder), &info);
        std::string_view library = info.dli_fname;
        return new std::string(library.substr(0, library.rfind('/')));
    }();
    return folder;
}

}  // namespace sim
