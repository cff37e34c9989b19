#include "launch.h"

#include <cstring>
#include <iterator>

#include "status.h"

alignas(128) char sim_dynamic_shared[sim::gpu::shared_bytes];

namespace sim {
namespace {

void check_geometry(uint3 grid, uint3 block) {
    const unsigned long long groups[] = {grid.x, grid.y, grid.z};
    const unsigned long long threads[] = {block.x, block.y, block.z};
    bool fits = true;
    for (int axis = 0; axis < 3; ++axis) {
        fits &= groups[axis] >= 1 && groups[axis] <= gpu::max_grid[axis];
        fits &= threads[axis] >= 1 && threads[axis] <= gpu::max_block[axis];
        fits &= groups[axis] * threads[axis] <= gpu::max_threads_by_axis;
    }
    if (fits && block.x * block.y * block.z <= gpu::max_group_size) return;
    throw Failure{
        invalid_value,
        format("a grid of (%u, %u, %u) with blocks of (%u, %u, %u) is past the limits of %s",
               grid.x, grid.y, grid.z, block.x, block.y, block.z, gpu::arch)};
}

}  // namespace

Launch::Launch(const Function &function, uint3 grid, uint3 block, unsigned dynamic_shared_bytes,
               void *const *given)
    : function(function), grid(grid), block(block), dynamic_shared_bytes(dynamic_shared_bytes) {
    check_geometry(grid, block);
    require(function.kernel->shared_bytes() + dynamic_shared_bytes <= gpu::shared_bytes,
            invalid_value, "the launch asks for more shared memory than there is");
    const Parameter *parameters = function.kernel->parameters;
    for (size_t i = 0, offset = 0; parameters[i].size; offset += parameters[i++].size) {
        offset += -offset % parameters[i].alignment;
        require(i < std::size(arguments.pointers) &&
                    offset + parameters[i].size <= sizeof arguments.values,
                invalid_value, "the kernel's parameters are past the limits on their size");
        arguments.pointers[i] =
            std::memcpy(arguments.values + offset, given[i], parameters[i].size);
    }
}

}  // namespace sim
