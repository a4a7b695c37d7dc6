// Finding the lanes of a warp that hold the same small number.
#pragma once

#include <lanework/core/config.cuh>

namespace lanework::detail {

/// The lanes that agree with this one on the bit of `mask`. The complement is a multiply-add, which
/// leaves the logic unit to the votes.
LANEWORK_DEVICE unsigned lanes_agreeing(unsigned value, unsigned mask) {
  const unsigned minus_one = -blockDim.z;  // a literal would be folded into an addition
  unsigned lanes = 0;
  asm volatile(
      "{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0;\n"
      "vote.sync.ballot.b32 %0, p, 0xffffffff; @!p mad.lo.s32 %0, %0, %3, %3; }"
      : "=r"(lanes)
      : "r"(value), "r"(mask), "r"(minus_one));
  return lanes;
}

/// a & b & c, which the compiler would make two instructions here.
LANEWORK_DEVICE unsigned all_three(unsigned a, unsigned b, unsigned c) {
  asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}

/// The lanes whose low byte is the same as this one's. All 32 must call it, in a block with no
/// third axis. __match_any_sync is
/// slower, as it takes a turn for each distinct value.
LANEWORK_DEVICE unsigned lanes_with_byte(unsigned value) {
  unsigned lanes = ~0U;
#pragma unroll
  for (unsigned mask = 1; mask < 256; mask *= 4) {
    const unsigned low = lanes_agreeing(value, mask);
    lanes = all_three(lanes, low, lanes_agreeing(value, 2 * mask));
  }
  return lanes;
}

}  // namespace lanework::detail
