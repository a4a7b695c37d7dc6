// How a warp writes its part of a contiguous row of blended bytes.
#pragma once

#include <lanework/arch/saturate.cuh>
#include <lanework/block/warp.cuh>
#include <lanework/resize/strip.cuh>

namespace lanework::detail {

/// Each lane has `Count` elements, in packs of one, or of four bytes. In `ragged` rows, which start
/// or end within words, each pack completes an aligned word from the next. The warp's last pack
/// then only gives, or holds the end of the row.
template <int Count, int Pack, class Out>
class row_writer {
  static constexpr int packs = Count / Pack;
  static constexpr int step = warp_size * Pack;

 public:
  /// The elements that a warp writes.
  LANEWORK_HOST_DEVICE static constexpr int width(bool ragged) {
    return Count * warp_size - (ragged ? Pack : 0);
  }

  /// For the part with this number, in rows of `length`.
  LANEWORK_DEVICE row_writer(unsigned part, unsigned length, bool ragged)
      : ragged_(Pack > 1 && ragged),
        first_(lesser(part * width(ragged_), length - Pack)),
        last_(lesser(first_ + Count * warp_size, length) - 1) {
    const bool gives = ragged_ && lane_index() == warp_size - 1;
    const int left = static_cast<int>(last_ + 1 - first_) - lane_index() * Pack;
    room_ = make_pack<packs>(
        [&](int p) { return held(gives && p + 1 == packs ? -1 : left - p * step - Pack); });
    closes_ = gives && length - first_ <= width(true);
    end_ = held(closes_ ? left - 3 : 0);
    end_bytes_ = held(closes_ ? 0x765U : part == 0 && lane_index() == 0 ? 0x210U : 0);
  }

  [[nodiscard]] LANEWORK_DEVICE unsigned first() const { return first_; }
  [[nodiscard]] LANEWORK_DEVICE unsigned last() const { return last_; }
  [[nodiscard]] LANEWORK_DEVICE unsigned element(int k) const {
    if (k / Pack == packs - 1 && closes_) return last_ - (Count - 1 - k);
    return lesser(first_ + lane_index() * Pack + k / Pack * step + k % Pack, last_);
  }

  /// For the whole warp. `to` is the place of the lane's first pack.
  LANEWORK_DEVICE void write(Out* to, const pack<float, Count>& values) const {
    if constexpr (Pack == 1) {
#pragma unroll
      for (int k = 0; k < Count; ++k) {
        if (room_[k] >= 0) to[k * step] = from_real<Out, std::uint8_t>(values[k]);
      }
    } else {
      const auto words = make_pack<packs>([&](int p) {
        return saturated_bytes(values[4 * p], values[4 * p + 1], values[4 * p + 2],
                               values[4 * p + 3]);
      });
      if (ragged_) return write_ragged(to, words);
#pragma unroll
      for (int p = 0; p < packs; ++p) {
        if (room_[p] >= 0) *reinterpret_cast<std::uint32_t*>(to + p * step) = words[p];
      }
    }
  }

 private:
  LANEWORK_DEVICE void write_ragged(Out* to, const pack<std::uint32_t, packs>& words) const {
    const int head = static_cast<int>(-reinterpret_cast<std::uintptr_t>(to) % 4);
#pragma unroll
    for (int p = 0; p < packs; ++p) {
      const bool last = p + 1 == packs;
      const std::uint32_t given = !last && lane_index() == 0 ? words[(p + 1) % packs] : words[p];
      const std::uint32_t word =
          __funnelshift_r(words[p], shuffle(given, lane_index() + 1), 8 * head);
      if (head <= room_[p]) *reinterpret_cast<std::uint32_t*>(to + head + p * step) = word;
    }
    // The three bytes at each end of a row, whether or not a word has them too.
    if (end_bytes_ != 0) {
      Out* end = to + end_;
      const std::uint32_t bytes = __byte_perm(words[0], words[packs - 1], end_bytes_);
#pragma unroll
      for (int k = 0; k < 3; ++k) end[k] = static_cast<Out>(bytes >> 8 * k);
    }
  }

  bool ragged_;
  unsigned first_, last_;  // of the elements that the warp holds
  pack<int, packs> room_;  // how many of those follow each pack
  bool closes_;            // whether the lane's last pack holds the end of the row
  int end_;                // from the lane's first pack to the bytes that it writes singly
  unsigned end_bytes_;     // selects those, if any
};

}  // namespace lanework::detail
