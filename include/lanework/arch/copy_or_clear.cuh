// An asynchronous copy to shared memory that may bring zeros instead. For sm_80 or later.
#pragma once

#include <cstdint>
#include <lanework/core/config.cuh>

namespace lanework::detail {

/// If `wanted`, starts to fill 4, 8 or 16 aligned Bytes: from `global` if it `exists`, else with 0.
template <int Bytes>
LANEWORK_DEVICE void copy_or_clear_if(bool wanted, std::uint32_t shared, const void* global,
                                      bool exists) {
  asm volatile(
      "{ .reg .pred wanted, clear; setp.ne.b32 wanted, %2, 0; setp.eq.b32 clear, %3, 0;\n"
      "@wanted cp.async.ca.shared.global [%0], [%1], %4, clear; }" ::"r"(shared),
      "l"(__cvta_generic_to_global(global)), "r"(int{wanted}), "r"(int{exists}), "n"(Bytes)
      : "memory");
}

}  // namespace lanework::detail
