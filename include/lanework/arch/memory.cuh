// Loads, stores and copies with an ordering or a cache effect that plain C++ cannot ask for.
#pragma once

#include <cstdint>
#include <lanework/core/config.cuh>
#include <type_traits>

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

LANEWORK_DEVICE unsigned load_relaxed(const unsigned* address) {
  unsigned word = 0;
  asm volatile("ld.relaxed.gpu.global.u32 %0, [%1];"
               : "=r"(word)
               : "l"(__cvta_generic_to_global(address))
               : "memory");
  return word;
}

LANEWORK_DEVICE void store_relaxed(unsigned* address, unsigned word) {
  asm volatile("st.relaxed.gpu.global.u32 [%0], %1;" ::"l"(__cvta_generic_to_global(address)),
               "r"(word)
               : "memory");
}

/// Adds 1 and returns the old value. Unlike after atomicAdd, which the compiler merges across the
/// warp, the thread runs on until it uses the result.
LANEWORK_DEVICE unsigned fetch_and_increment(unsigned* address) {
  unsigned old = 0;
  asm volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], 0xfffffffe;"
               : "=r"(old)
               : "l"(__cvta_generic_to_global(address))
               : "memory");
  return old;
}

/// Starts copying 4, 8 or 16 aligned bytes from global to shared memory, without using registers
/// from sm_80.
template <int Bytes>
LANEWORK_DEVICE void copy_async(void* shared, const void* global) {
#if __CUDA_ARCH__ >= 800
  const auto to = static_cast<std::uint32_t>(__cvta_generic_to_shared(shared));
  const auto from = __cvta_generic_to_global(global);
  if constexpr (Bytes == 16) {  // the only size that can bypass L1
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to), "l"(from) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(to), "l"(from), "n"(Bytes)
                 : "memory");
  }
#else
  using word =
      std::conditional_t<Bytes == 16, uint4, std::conditional_t<Bytes == 8, uint2, unsigned>>;
  *static_cast<word*>(shared) = *static_cast<const word*>(global);
#endif
}

/// The same if `wanted`, to an address in shared memory. Having no branch, it can be scheduled
/// among arithmetic.
template <int Bytes>
LANEWORK_DEVICE void copy_async_if(bool wanted, std::uint32_t shared, const void* global) {
#if __CUDA_ARCH__ >= 800
  const auto from = __cvta_generic_to_global(global);
  if constexpr (Bytes == 16) {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %2, 0;\n"
        "@p cp.async.cg.shared.global [%0], [%1], 16; }" ::"r"(shared),
        "l"(from), "r"(int{wanted})
        : "memory");
  } else {
    asm volatile(
        "{ .reg .pred p; setp.ne.b32 p, %2, 0;\n"
        "@p cp.async.ca.shared.global.L2::128B [%0], [%1], %3; }" ::"r"(shared),
        "l"(from), "r"(int{wanted}), "n"(Bytes)
        : "memory");
  }
#else
  if (wanted) copy_async<Bytes>(__cvta_shared_to_generic(shared), global);
#endif
}

/// Makes a group of the copies that this thread has started since the last one. It may be empty.
LANEWORK_DEVICE void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for all of this thread's groups but the Latest.
template <int Latest>
LANEWORK_DEVICE void wait_for_copy_groups() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Latest) : "memory");
#endif
}

/// Waits for all copies that this thread started.
LANEWORK_DEVICE void wait_for_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

}  // namespace lanework::detail
