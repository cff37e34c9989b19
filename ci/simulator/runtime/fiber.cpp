#include "fiber.h"

#include <sys/mman.h>

#include "status.h"

#if defined(__x86_64__) && !defined(SIM_PORTABLE_FIBERS)

// Saves what a callee must preserve. ucontext also saves the signal mask, by a slow system call.
extern "C" void sim_switch_stack(void **from, void *to);
asm(R"(
    .pushsection .text
    .type sim_switch_stack, @function
sim_switch_stack:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");

namespace {

using Context = void *;

void begin(Context &context, char *stack, size_t size, void (*entry)()) {
    void **top = reinterpret_cast<void **>(stack + size);
    top[-1] = nullptr;  // where a call would have left its return address
    top[-2] = reinterpret_cast<void *>(entry);
    context = top - 8;  // below the six registers
}

void change(Context &from, Context &to) { sim_switch_stack(&from, to); }

}  // namespace

#else

#include <ucontext.h>

namespace {

using Context = ucontext_t;

void begin(Context &context, char *stack, size_t size, void (*entry)()) {
    getcontext(&context);
    context.uc_stack.ss_sp = stack;
    context.uc_stack.ss_size = size;
    makecontext(&context, entry, 0);
}

void change(Context &from, Context &to) { swapcontext(&from, &to); }

}  // namespace

#endif

namespace sim::fiber {
namespace {

constexpr size_t guard_bytes = 64 << 10;   // a whole number of pages on any host
constexpr size_t stack_bytes = 512 << 10;  // the most local memory that CUDA gives a thread
constexpr size_t stride = guard_bytes + stack_bytes;

Context host, contexts[gpu::max_group_size];
unsigned running;

char *region() {
    static char *const start = [] {
        void *pages = mmap(nullptr, stride * gpu::max_group_size, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
        require(pages != MAP_FAILED, out_of_memory, "the host has no room for the threads' stacks");
        for (unsigned i = 0; i < gpu::max_group_size; ++i)
            mprotect(static_cast<char *>(pages) + i * stride, guard_bytes, PROT_NONE);
        return static_cast<char *>(pages);
    }();
    return start;
}

}  // namespace

void prepare(unsigned index, void (*entry)()) {
    size_t skew = index % 128 * 448;  // keeps the stacks' tops out of each other's cache sets
    begin(contexts[index], region() + index * stride + guard_bytes, stack_bytes - skew, entry);
}

void resume(unsigned index) { change(host, contexts[running = index]); }

void suspend() { change(contexts[running], host); }

Range stacks() { return {region(), stride * gpu::max_group_size}; }

}  // namespace sim::fiber
