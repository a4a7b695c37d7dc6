// Starting a kernel before the one ahead of it in the stream has finished, from sm_90.
#pragma once

#include <lanework/core/launch.cuh>

namespace lanework::detail {

/// Lets the next kernel's blocks start, if it was launched early, once all of this one's have.
LANEWORK_DEVICE void admit_next_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/// Waits until the kernel ahead has finished and its writes are visible.
LANEWORK_DEVICE void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// `launch`, for a kernel that calls `wait_for_previous_kernel` before it touches global memory.
template <auto Kernel, class... Arguments>
void launch_early(const char* operation, const geometry& grid, const executor& where,
                  const Arguments&... arguments) {
  if (compiled<Kernel>(operation).ptxVersion < 90 || grid.blocks == 0 || grid.blocks > INT_MAX) {
    return launch<Kernel>(operation, grid, where, arguments...);
  }
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{.gridDim = dim3(static_cast<unsigned>(grid.blocks)),
                                  .blockDim = dim3(static_cast<unsigned>(grid.threads)),
                                  .dynamicSmemBytes = grid.shared_bytes,
                                  .stream = where.stream(),
                                  .attrs = &early,
                                  .numAttrs = 1};
  check(cudaLaunchKernelEx(&config, Kernel, arguments...), operation, "launching the kernel");
}

}  // namespace lanework::detail
