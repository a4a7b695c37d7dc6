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

template <class View>
inline constexpr bool is_plain_mdspan = false;
template <class T, int Rank>
inline constexpr bool is_plain_mdspan<strided_view<array_view<T>, Rank>> = true;

template <class View>
LANEWORK_DEVICE auto load_once(const View& view, std::size_t i) {
  return view.template load<lane_items>(i);
}

/// Stored items that are read once leave the cache first, and so do not push out the tree.
template <class T>
LANEWORK_DEVICE auto load_once(const array_view<T>& view, std::size_t i) {
  using word = word_t<access_bytes(lane_items * sizeof(T))>;
  words<pack<std::remove_const_t<T>, lane_items>, word> raw;
#pragma unroll
  for (int w = 0; w < raw.count; ++w) {
    raw.word[w] = __ldcs(reinterpret_cast<const word*>(view.data + i) + w);
  }
  return raw.value();
}

template <class In, class T>
class coded_rows {
 public:
  using code = typename key_order<T>::code;

  In in;
  std::size_t length;

  coded_rows(const In& view, std::size_t count, std::size_t row_length, bool descending)
      : in(view), length(row_length), encode_(descending) {
    const operands arrays = describe("input", in);
    packed_ = packs_align(arrays, lane_items) && (count == 1 || length % lane_items == 0);
    if constexpr (is_plain_mdspan<In>) {
      const int last = arrays[0].extents.rank - 1;
      contiguous_ = arrays[0].stride[last] == 1 && arrays[0].extents.extent[last] % length == 0;
    }
  }

  /// The length, shortened by any `take`.
  [[nodiscard]] LANEWORK_DEVICE std::size_t size() const { return in.limit(length); }

  /// This lane's codes in the groups at `start` + firsts[g], within one row. Past `start` + `last`,
  /// that item stands in.
  template <bool Once = false, int Groups>
  [[nodiscard]] LANEWORK_DEVICE auto load(std::size_t start, const pack<unsigned, Groups>& firsts,
                                          unsigned last) const {
    if constexpr (is_plain_mdspan<In>) {
      // A contiguous row needs the index map once, and not for each load.
      return contiguous_ ? read<Once>(in.base, in.offset(start), firsts, last, packed_)
                         : read<Once>(in, start, firsts, last, false);
    } else {
      return read<Once>(in, start, firsts, last, packed_);
    }
  }

  /// The same for consecutive groups from item `first` of a row, in a pass over all of it.
  template <int Groups>
  [[nodiscard]] LANEWORK_DEVICE auto load_run(std::size_t row, std::size_t first,
                                              std::size_t size) const {
    return load<true>(row * length + first,
                      make_pack<Groups>([](unsigned g) { return g * group_size; }),
                      count_within(size, first, Groups * group_size) - 1);
  }

 private:
  template <bool Once, class View, int Groups>
  LANEWORK_DEVICE auto read(const View& view, std::size_t start,
                            const pack<unsigned, Groups>& firsts, unsigned last,
                            bool in_packs) const {
    const unsigned own = lane_index() * lane_items;
    const auto encode = [&](const auto& items) {
      return make_pack<Groups>([&](int g) {
        return make_pack<lane_items>([&](int k) { return encode_(items[g][k]); });
      });
    };
#pragma unroll
    for (int g = 0; g < Groups; ++g) in_packs &= firsts[g] + (group_size - 1) <= last;
    if (in_packs) {
      return encode(make_pack<Groups>([&](int g) {
        const std::size_t i = start + own + firsts[g];
        return Once ? load_once(view, i) : view.template load<lane_items>(i);
      }));
    }
    return encode(make_pack<Groups>([&](int g) {
      return make_pack<lane_items>(
          [&](int k) { return view.get(start + lesser(firsts[g] + own + k, last)); });
    }));
  }

  key_order<T> encode_;
  bool packed_ = false;      // packs align in every row
  bool contiguous_ = false;  // each row of an mdspan is one run of memory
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
