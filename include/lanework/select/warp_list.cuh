// How a warp turns its run of the input into a list in shared memory, and writes the list out.
#pragma once

#include <lanework/block/stage.cuh>
#include <lanework/core.cuh>

namespace lanework::detail {

/// `for_each_row` over `count` items that are whole packs.
template <int N, int Batch, class Fetch, class Use>
LANEWORK_DEVICE void use_in_batches(std::size_t first, int count, const Fetch& fetch,
                                    const Use& use) {
  constexpr int row = N * warp_size;
  const int mine = N * lane_index();
#pragma unroll 1
  for (; count >= Batch * row; count -= Batch * row, first += Batch * row) {
    const auto batch = make_pack<Batch>([&](int b) { return fetch(first + mine + b * row); });
    __syncwarp();  // all loads come first: for speed, and because `use` may overwrite them
#pragma unroll
    for (int b = 0; b < Batch; ++b) use(batch[b], warp_size);
  }
  if (count == 0) return;
  // What is left, with each load started a row early. Lanes past the end repeat the last pack.
  auto next = fetch(first + lesser(mine, count - N));
#pragma unroll 1
  for (int i = 0; i < count; i += row) {
    const auto items = next;
    next = fetch(first + lesser(i + row + mine, count - N));
    __syncwarp();
    use(items, lesser((count - i) / N, warp_size));
  }
}

/// The rows of packs of N whose loads a warp has in flight together.
template <int N, class View>
inline constexpr int rows_in_flight = greater(144 / greater<int>(N * View::bytes, 16), 1);

/// Calls use(pack, lanes) with all lanes together until the run is done. The first `lanes` lanes
/// hold its next packs, of N items or of one, and the others must ignore theirs.
template <int N, class View, class Use>
LANEWORK_DEVICE void for_each_row(const View& view, const run& items, bool aligned,
                                  const Use& use) {
  const int packed = N > 1 ? items.in_packs<N>(aligned) : 0;
  if constexpr (N > 1) {
    use_in_batches<N, rows_in_flight<N, View>>(
        items.first, packed, [&](std::size_t i) { return view.template load<N>(i); }, use);
  }
  use_in_batches<1, rows_in_flight<1, View>>(
      items.first + packed, items.count - packed,
      [&](std::size_t i) {
        if constexpr (N == 1) {
          if (aligned) return view.template load<1>(i);  // a large item, in wide words
        }
        return make_pack<1>([&](int) { return view.get(i); });
      },
      use);
}

struct flag_counts {
  int before;  ///< in earlier lanes
  int total;
};

template <int N>
LANEWORK_DEVICE flag_counts count_flags(const pack<bool, N>& flags) {
  int before = 0;
  int total = 0;
  if constexpr (N <= 4) {
    const unsigned earlier = (1U << lane_index()) - 1;
#pragma unroll
    for (int k = 0; k < N; ++k) {
      const unsigned votes = __ballot_sync(all_lanes, flags[k]);
      before += __popc(votes & earlier);
      total += __popc(votes);
    }
  } else {
    int mine = 0;
#pragma unroll
    for (int k = 0; k < N; ++k) mine += flags[k];
    before = scan_lanes(mine, cuda::std::plus<>{}) - mine;
    total = shuffle(before + mine, warp_size - 1);
  }
  return {before, total};
}

/// An arranged output of unknown length, which drops what does not fit.
template <class View>
struct list_output {
  using value_type = value_t<View>;
  /// Lanes that take a word each from a list in shared memory meet no bank conflicts.
  static constexpr int n = pack_size(4 * View::widest, 4);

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
