// A word in global memory that tells other blocks that earlier writes are there: a flag, or a count
// of arrivals. A small value travels quicker in a `signal`.
#pragma once

#include <lanework/core/config.cuh>

namespace lanework::detail {

LANEWORK_DEVICE void raise_flag(unsigned* flag) {
  asm volatile("st.release.gpu.global.u32 [%0], 1;" ::"l"(__cvta_generic_to_global(flag))
               : "memory");
}

/// For a whole warp.
LANEWORK_DEVICE void wait_for_flag(const unsigned* flag) {
  asm volatile(
      "{ .reg .b32 seen; .reg .pred down;\n"
      "again: ld.acquire.gpu.global.u32 seen, [%0];\n"
      "setp.eq.u32 down, seen, 0;\n"
      "vote.sync.any.pred down, down, 0xffffffff;\n"
      "@down bra.uni again; }" ::"l"(__cvta_generic_to_global(flag))
      : "memory");
}

/// Whether all the `others` came before. The caller then sees what they wrote, and the count, which
/// started at zero, is zero again.
LANEWORK_DEVICE bool arrives_after(unsigned* count, unsigned others) {
  unsigned before = 0;
  asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(__cvta_generic_to_global(count)), "r"(others)
               : "memory");
  return before == others;
}

}  // namespace lanework::detail
