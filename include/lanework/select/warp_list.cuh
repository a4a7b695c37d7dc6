// How a warp turns its run of the input into a list in shared memory, and writes the list out.
#pragma once

#include <lanework/block/stage.cuh>
#include <lanework/core.cuh>

namespace lanework::detail {

template <int N, int Batch, class Fetch, class Use>
LANEWORK_DEVICE void use_in_batches(int begin, int end, const Fetch& fetch, const Use& use) {
  constexpr int stride = N * warp_size;
#pragma unroll 1
  for (int first = begin; first < end; first += Batch * stride) {
    const int mine = first + N * lane_index();
    const auto batch =
        make_pack<Batch>([&](int b) { return fetch(lesser(mine + b * stride, end - N)); });
#pragma unroll
    for (int b = 0; b < Batch; ++b) {
      const int left = end - first - b * stride;
      if (left > 0) use(batch[b], lesser(left / N, warp_size));
    }
  }
}

/// Calls use(pack, lanes) with all lanes together until the run is done. The first `lanes` lanes
/// hold its next packs, of N items or of one, and the others must ignore theirs.
template <int N, class View, class Use>
LANEWORK_DEVICE void for_each_row(const View& view, const run& items, bool aligned,
                                  const Use& use) {
  constexpr int row_bytes = greater<int>(N * View::bytes, 16);
  constexpr int batch = greater(96 / row_bytes, 1);
  const int packed = items.in_packs<N>(aligned);
  use_in_batches<N, batch>(
      0, packed, [&](int i) { return view.template load<N>(items.first + i); }, use);
  use_in_batches<1, (N > 1 ? 6 : batch)>(
      packed, items.count,
      [&](int i) { return make_pack<1>([&](int) { return view.get(items.first + i); }); }, use);
}

struct lane_sums {
  int before, total;
};

/// Adds up the lanes' counts, of 0 to Most each, by a vote on each bit.
template <int Most>
LANEWORK_DEVICE lane_sums sum_lanes(int count) {
  const unsigned earlier = (1U << lane_index()) - 1;
  int before = 0;
#pragma unroll
  for (int bit = 1; bit <= Most; bit *= 2) {
    before += bit * __popc(__ballot_sync(all_lanes, (count & bit) != 0) & earlier);
  }
  return {before, shuffle(before + count, warp_size - 1)};
}

#ifndef SELECT_STORE
#define SELECT_STORE 4
#endif
/// An arranged output of unknown length, which drops what does not fit.
template <class View>
struct list_output {
  using value_type = value_t<View>;
  /// Lanes that take a word each from a list in shared memory meet no bank conflicts.
  static constexpr int n = pack_size(View::widest * 16 / SELECT_STORE, 4);

  View view;
  std::size_t capacity;
  bool aligned;

  /// One warp writes item(0), ..., item(count - 1) from position `first` on.
  template <class Item>
  LANEWORK_DEVICE void write(std::size_t first, int count, const Item& item) const {
    constexpr int row = n * warp_size;
    count = count_within(capacity, first, count);
    // Single items up to the start of a row, so that each later store fills whole cache lines.
    const int head = aligned ? lesser(static_cast<int>(-first % row), count) : count;
    const int tail = count - (count - head) % n;
#pragma unroll 1
    for (int i = lane_index(); i < head; i += warp_size) view.set(first + i, item(i));
#pragma unroll 4
    for (int i = head + n * lane_index(); i < tail; i += row) {
      view.store(first + i, make_pack<n>([&](int k) { return item(i + k); }));
    }
    if (const int i = tail + lane_index(); n > 1 && i < count) view.set(first + i, item(i));
  }
};

template <class View>
auto as_list(const char* operation, const char* role, const View& output) {
  static_assert(View::rank <= 1, "lanework: an output of unknown length has one dimension");
  const shape extents = common_shape(operation, describe(role, output));
  const auto view = arrange(output, extents);
  using list = list_output<std::remove_const_t<decltype(view)>>;
  return list{view, extents.rank == 0 ? max_size : extents.size(),
              packs_align(describe(role, view), list::n)};
}

}  // namespace lanework::detail
