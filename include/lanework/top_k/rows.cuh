// The rows to select from, as the kernels of top-k read them.
#pragma once

#include <bit>
#include <lanework/block/warp.cuh>
#include <lanework/core.cuh>
#include <lanework/reduce/types.cuh>
#include <lanework/sort/order.cuh>

namespace lanework::detail {

/// A warp reads a group of 128 items at a time, four in a row for each lane.
inline constexpr int group_bits = 7;
inline constexpr int group_size = 1 << group_bits;
inline constexpr int lane_items = group_size / warp_size;

template <class In, class T>
struct coded_rows {
  using code = typename key_order<T>::code;

  In in;
  key_order<T> encode;
  std::size_t length;
  bool packed;  ///< whether packs align in every row

  /// The length, shortened by any `take`.
  [[nodiscard]] LANEWORK_DEVICE std::size_t size() const { return in.limit(length); }

  /// This lane's codes in the groups at `start` + firsts[g]. Past `start` + `last`, that item
  /// stands in.
  template <int Groups>
  [[nodiscard]] LANEWORK_DEVICE auto load(std::size_t start, const pack<unsigned, Groups>& firsts,
                                          unsigned last) const {
    const unsigned own = lane_index() * lane_items;
    const auto encode_all = [&](const auto& items) {
      return make_pack<Groups>(
          [&](int g) { return make_pack<lane_items>([&](int k) { return encode(items[g][k]); }); });
    };
    bool whole = packed;
#pragma unroll
    for (int g = 0; g < Groups; ++g) whole &= firsts[g] + (group_size - 1) <= last;
    if (whole) {
      return encode_all(make_pack<Groups>(
          [&](int g) { return in.template load<lane_items>(start + own + firsts[g]); }));
    }
    return encode_all(make_pack<Groups>([&](int g) {
      return make_pack<lane_items>(
          [&](int k) { return in.get(start + lesser(firsts[g] + own + k, last)); });
    }));
  }

  /// The same for consecutive groups from item `first` of a row.
  template <int Groups>
  [[nodiscard]] LANEWORK_DEVICE auto load_run(std::size_t row, std::size_t first,
                                              std::size_t size) const {
    return load(row * length + first, make_pack<Groups>([](unsigned g) { return g * group_size; }),
                count_within(size, first, Groups * group_size) - 1);
  }
};

/// The ranks that are wanted of each row: all below `end`, or only the last of those.
struct wanted_ranks {
  std::size_t end;
  bool only_last;

  [[nodiscard]] LANEWORK_HOST_DEVICE std::size_t first() const { return only_last ? end - 1 : 0; }
  [[nodiscard]] LANEWORK_HOST_DEVICE std::size_t count() const { return end - first(); }
};

/// Writes the item at `position` of a row, which has this rank, if it is wanted.
template <class Rows, class Out>
LANEWORK_DEVICE void emit_rank(const Rows& rows, const Out& out, wanted_ranks wanted,
                               std::size_t row, std::size_t rank, std::size_t position) {
  if (rank < wanted.first() || rank >= wanted.end) return;
  const auto item = rows.in.get(row * rows.length + position);
  const std::size_t slot = row * wanted.count() + (rank - wanted.first());
  if constexpr (is_pair<value_t<Out>>) {
    out.set(slot, cuda::std::tuple(item, position));
  } else {
    out.set(slot, item);
  }
}

}  // namespace lanework::detail
