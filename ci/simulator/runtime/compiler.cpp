// hiprtc's interface, on g++. The command is the script `compile` in the build folder.
#include <elf.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "module.h"
#include "status.h"

namespace sim {
namespace {

enum Result { compiled = 0, compilation_failed = 6 };

struct Program {
    std::string source, name, log, code;
};

std::string read_file(const std::string &path) {
    std::ostringstream text;
    text << std::ifstream(path, std::ios::binary).rdbuf();
    return text.str();
}

// The names in `HAL_KERNEL void name` and `__global__ void name`.
std::set<std::string> kernel_names(std::string source) {
    for (char &c : source)
        if (!std::isalnum(static_cast<unsigned char>(c)) && c != '_') c = ' ';
    std::set<std::string> names;
    std::istringstream words(source);
    for (std::string marker, type, word; words >> word; marker = type, type = word)
        if ((marker == "HAL_KERNEL" || marker == "__global__") && type == "void")
            names.insert(word);
    return names;
}

// Make each `extern __shared__ T name[]` a name of the runtime's array. No macro could, since
// `__shared__` is `static` elsewhere.
std::string with_dynamic_shared(std::string source) {
    const std::string start = "extern __shared__";
    for (size_t at = 0; (at = source.find(start, at)) != source.npos;) {
        source.replace(at, start.size(), "extern");
        if ((at = source.find("[]", at)) != source.npos)
            source.insert(at + 2, " asm(\"sim_dynamic_shared\")");
    }
    return source;
}

std::string translation_unit(const Program &program) {
    std::string text =
        "#line 1 \"" + program.name + "\"\n" + with_dynamic_shared(program.source) + "\n\n";
    for (const std::string &name : kernel_names(program.source))
        text += "#line 1 \"end of source\"\nSIM_EXPORT(" + name + ")\n";
    return text;
}

bool run_compiler(std::string source, std::string output, const std::string &log) {
    std::string script = build_folder() + "/compile";
    char *command[] = {script.data(), source.data(), output.data(), nullptr};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    pid_t child;
    int status = posix_spawn(&child, command[0], &actions, nullptr, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (status != 0) {
        std::ofstream(log) << "cannot run " << script << ": " << std::strerror(status);
        return false;
    }
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    return status == 0 && ::access(output.c_str(), R_OK) == 0;
}

size_t shared_bytes(const std::string &elf) {
    auto *header = reinterpret_cast<const Elf64_Ehdr *>(elf.data());
    auto *sections = reinterpret_cast<const Elf64_Shdr *>(elf.data() + header->e_shoff);
    size_t size = 0;
    for (unsigned i = 0; i < header->e_shnum; ++i)
        if (sections[i].sh_type == SHT_NOBITS) size += sections[i].sh_size;
    return size;
}

// Binaries are kept by the hash of their source. All else that shapes them names the build folder.
Result compile(Program &program) {
    const std::string text = translation_unit(program);
    const std::string kept =
        build_folder() + format("/kernels/%016zx.so", std::hash<std::string>()(text));
    if (::access(kept.c_str(), R_OK) != 0) {
        const std::string own = kept + format(".%d", gettid());
        const std::string source = own + ".cpp", log = own + ".log";
        std::ofstream(source, std::ios::binary) << text;
        if (run_compiler(source, own, log)) std::rename(own.c_str(), kept.c_str());
        program.log = read_file(log);
        for (const std::string &path : {own, source, log}) std::remove(path.c_str());
    }
    program.code = read_file(kept);
    if (program.code.empty()) return compilation_failed;
    if (size_t size = shared_bytes(program.code); size > gpu::shared_bytes) {
        program.log = format("error: the kernel uses too much shared memory: %zu bytes, of %u\n",
                             size, gpu::shared_bytes);
        return compilation_failed;
    }
    return compiled;
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

const char *hiprtcGetErrorString(int result) {
    return result == compiled ? "HIPRTC_SUCCESS" : "HIPRTC_ERROR_COMPILATION";
}

int hiprtcVersion(int *major, int *minor) {
    *major = gpu::is_cuda ? 13 : 9;
    *minor = 0;
    return compiled;
}

int hiprtcCreateProgram(void **program, const char *source, const char *name, int, const char **,
                        const char **) {
    *program = new Program{source, name ? name : "default_program", {}, {}};
    return compiled;
}

int hiprtcDestroyProgram(void **program) {
    delete static_cast<Program *>(*program);
    return compiled;
}

// The options are for the vendor's compiler, and the environments that run it check them.
int hiprtcCompileProgram(void *program, int, const char **) {
    return compile(*static_cast<Program *>(program));
}

int hiprtcGetProgramLogSize(void *program, size_t *size) {
    *size = static_cast<Program *>(program)->log.size() + 1;
    return compiled;
}

int hiprtcGetProgramLog(void *program, char *log) {
    const std::string &text = static_cast<Program *>(program)->log;
    std::memcpy(log, text.c_str(), text.size() + 1);
    return compiled;
}

int hiprtcGetCodeSize(void *program, size_t *size) {
    *size = static_cast<Program *>(program)->code.size();
    return compiled;
}

int hiprtcGetCode(void *program, char *code) {
    static_cast<Program *>(program)->code.copy(code, std::string::npos);
    return compiled;
}
}
#pragma GCC visibility pop

}  // namespace sim
