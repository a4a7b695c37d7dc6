// Loads, stores and copies with an ordering or a cache effect that plain C++ cannot ask for.
#pragma once

#include <cstdint>
#include <lanework/core/config.cuh>

namespace lanework::detail {

LANEWORK_DEVICE void prefetch_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

/// Sees other blocks' relaxed stores to this word, and orders nothing else.
LANEWORK_DEVICE std::uint64_t load_relaxed(const std::uint64_t* address) {
  std::uint64_t word = 0;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];"
               : "=l"(word)
               : "l"(__cvta_generic_to_global(address))
               : "memory");
  return word;
}

LANEWORK_DEVICE void store_relaxed(std::uint64_t* address, std::uint64_t word) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(address)),
               "l"(word)
               : "memory");
}

/// Starts copying 16 aligned bytes from global to shared memory, without using registers from
/// sm_80.
LANEWORK_DEVICE void copy_16_async(void* shared, const void* global) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(
                   static_cast<std::uint32_t>(__cvta_generic_to_shared(shared))),
               "l"(__cvta_generic_to_global(global))
               : "memory");
#else
  *static_cast<uint4*>(shared) = *static_cast<const uint4*>(global);
#endif
}

/// Waits for all copies that this thread started.
LANEWORK_DEVICE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace lanework::detail
