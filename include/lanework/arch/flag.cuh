// A word in global memory by which one thread tells another that earlier writes are there.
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

}  // namespace lanework::detail
