// How a warp writes its part of a contiguous row of blended bytes.
#pragma once

#include <lanework/arch/saturate.cuh>
#include <lanework/block/warp.cuh>
#include <lanework/resize/strip.cuh>

namespace lanework::detail {

/// Each lane has `Count` elements, in packs of one, or of four bytes. In `ragged` rows, which start
/// or end within words, a lane completes an aligned word from the next lane's pack. The last lane
/// then only gives.
template <int Count, int Pack, class Out>
class row_writer {
 public:
  /// For the elements from `first`, in rows of `length`.
  LANEWORK_DEVICE row_writer(unsigned first, unsigned length, bool ragged)
      : own_(first + lane_index() * Pack), ragged_(Pack > 1 && ragged) {
    const bool gives = ragged_ && lane_index() == warp_size - 1;
    left_ = gives ? 0 : static_cast<int>(lesser(length - lesser(own_, length), 1U << 30));
  }

  [[nodiscard]] LANEWORK_DEVICE unsigned element(int k) const {
    return own_ + k / Pack * (ragged_ ? warp_size - 1 : warp_size) * Pack + k % Pack;
  }

  /// For the whole warp. `to` is the place of the lane's first element.
  LANEWORK_DEVICE void write(Out* to, const pack<float, Count>& values) const {
    if constexpr (Pack == 1) {
#pragma unroll
      for (int k = 0; k < Count; ++k) {
        if (k * warp_size < left_) to[k * warp_size] = from_real<Out, std::uint8_t>(values[k]);
      }
    } else {
      const auto packs = make_pack<Count / 4>([&](int p) {
        return saturated_bytes(values[4 * p], values[4 * p + 1], values[4 * p + 2],
                               values[4 * p + 3]);
      });
      if (ragged_) return write_ragged(to, packs);
#pragma unroll
      for (int p = 0; p < Count / 4; ++p) {
        if (p * 4 * warp_size < left_)
          reinterpret_cast<std::uint32_t*>(to)[p * warp_size] = packs[p];
      }
    }
  }

 private:
  LANEWORK_DEVICE void write_ragged(Out* to, const pack<std::uint32_t, Count / 4>& packs) const {
    constexpr int step = 4 * (warp_size - 1);
    const int head = static_cast<int>(-reinterpret_cast<std::uintptr_t>(to) % 4);
    const auto write_bytes = [](Out* at, std::uint32_t word, int count) {
#pragma unroll
      for (int k = 0; k < 3; ++k) {
        if (k < count) at[k] = static_cast<Out>(word >> 8 * k);
      }
    };
    const auto words = make_pack<Count / 4>(
        [&](int p) { return __funnelshift_r(packs[p], shuffle_down(packs[p], 1), 8 * head); });
#pragma unroll
    for (int p = 0; p < Count / 4; ++p) {
      if (p * step + 4 <= left_ - head)
        *reinterpret_cast<std::uint32_t*>(to + head + p * step) = words[p];
    }
    if (own_ > 0 && (left_ == 0 || left_ >= (Count / 4 - 1) * step + 7)) return;
    if (own_ == 0) write_bytes(to, packs[0], lesser(head, left_));
#pragma unroll
    for (int p = 0; p < Count / 4; ++p) {
      const int tail = left_ - head - p * step;
      if (tail < 4) write_bytes(to + head + p * step, words[p], tail);
    }
  }

  unsigned own_;
  bool ragged_;
  int left_;  // elements of the row, from the lane's first
};

}  // namespace lanework::detail
