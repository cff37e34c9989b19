// A compiled program, which is a shared object, loaded on a device.
#pragma once

#include <deque>
#include <string>

#include "../device/abi.h"
#include "memory.h"

namespace sim {

struct Module;

struct Function {
    std::string name;
    const Kernel *kernel;
    const Module *module;
};

struct Module {
    int device;
    void *library;     // null once unloaded
    Range image;       // its code and constants
    bool cooperative;  // whether it has a barrier or a shuffle
    std::deque<Function> functions;

    Module(int device, const void *elf);
    Function &function(const char *name);
    void unload();
};

// The folder that holds this library, and what it needs to compile kernels.
const std::string &build_folder();

}  // namespace sim
