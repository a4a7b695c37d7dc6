// Counting the blocks that have finished a part of some work, so that the last can go on with it.
#pragma once

#include <lanework/core/config.cuh>

namespace lanework::detail {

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
