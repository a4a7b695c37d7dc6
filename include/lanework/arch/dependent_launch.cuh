// Starting a kernel before the one ahead of it in the stream has finished, from sm_90.
#pragma once

#include <lanework/core/config.cuh>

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

}  // namespace lanework::detail
