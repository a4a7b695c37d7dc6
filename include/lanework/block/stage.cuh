// Moving a run of items between a view and shared memory, by one warp, in coalesced accesses.
// Threads can then each work on consecutive items of their own.
#pragma once

#include <lanework/block/warp.cuh>
#include <lanework/core/view.cuh>

namespace lanework::detail {

/// `count` items of a view that has `size` in all, from the `first` in the order of travel.
struct run {
  std::size_t first;
  int count;
  std::size_t size;
  bool backwards = false;

  /// The view's lowest position among the `n` items from item i of the run.
  [[nodiscard]] LANEWORK_DEVICE std::size_t position(int i, int n = 1) const {
    return backwards ? size - first - i - n : first + i;
  }
  /// How many of the items move as packs of N; `first` is a multiple of N.
  template <int N>
  [[nodiscard]] LANEWORK_DEVICE int in_packs(bool aligned) const {
    return aligned && (!backwards || size % N == 0) ? count - count % N : 0;
  }
  template <class T, int N>
  [[nodiscard]] LANEWORK_DEVICE pack<T, N> oriented(const pack<T, N>& items) const {
    return make_pack<N>([&](int k) { return backwards ? items[N - 1 - k] : items[k]; });
  }
};

/// Calls keep(i, fetch(i)) for this lane's share of i = begin, begin + Step, ... below end, with
/// Batch fetches in flight.
template <int Step, int Batch, class Fetch, class Keep>
LANEWORK_DEVICE void fetch_in_batches(int begin, int end, const Fetch& fetch, const Keep& keep) {
  constexpr int stride = Step * warp_size;
  int i = begin + Step * lane_index();
#pragma unroll 1
  for (; i + (Batch - 1) * stride < end; i += Batch * stride) {
    const auto batch = make_pack<Batch>([&](int b) { return fetch(i + b * stride); });
#pragma unroll
    for (int b = 0; b < Batch; ++b) keep(i + b * stride, batch[b]);
  }
#pragma unroll 1
  for (; i < end; i += stride) keep(i, fetch(i));
}

/// Converts the run to T in `shared`, which is 16-byte aligned. `aligned` says that the view's
/// packs of N align. The warp is synchronised on return.
template <int N, class View, class T>
LANEWORK_DEVICE void stage_in(const View& view, const run& items, bool aligned, T* shared) {
  constexpr int batch = sizeof(T) <= 16 && View::bytes <= 32 ? 8 : 1;
  constexpr bool verbatim = N * sizeof(T) == 16 && (std::is_same_v<View, array_view<T>> ||
                                                    std::is_same_v<View, array_view<const T>>);
  const int packed = items.in_packs<N>(aligned);
  const bool direct = verbatim && !items.backwards;
  if constexpr (verbatim) {
    for (int i = N * lane_index(); direct && i < packed; i += N * warp_size) {
      copy_16_async(shared + i, view.data + items.first + i);
    }
  }
  if (!direct) {
    fetch_in_batches<N, (batch + 1) / 2>(
        0, packed, [&](int i) { return view.template load<N>(items.position(i, N)); },
        [&](int i, const auto& loaded) {
          store_pack(shared + i,
                     items.oriented(make_pack<N>([&](int k) { return convert<T>(loaded[k]); })));
        });
  }
  fetch_in_batches<1, batch>(
      packed, items.count, [&](int i) { return view.get(items.position(i)); },
      [&](int i, const auto& item) { shared[i] = convert<T>(item); });
  if constexpr (verbatim) wait_for_copies();
  __syncwarp();
}

/// The reverse of `stage_in`. It first synchronises the warp.
template <int N, class View, class T>
LANEWORK_DEVICE void stage_out(const View& view, const run& items, bool aligned, const T* shared) {
  __syncwarp();
  const int packed = items.in_packs<N>(aligned);
#pragma unroll 4
  for (int i = N * lane_index(); i < packed; i += N * warp_size) {
    view.store(items.position(i, N), items.oriented(load_pack<N>(shared + i)));
  }
#pragma unroll 2
  for (int i = packed + lane_index(); i < items.count; i += warp_size) {
    view.set(items.position(i), shared[i]);
  }
}

/// Starts fetching the run into L2, a cache line per lane at a time.
template <class View>
LANEWORK_DEVICE void prefetch_run(const View& view, const run& items) {
  if constexpr (View::bytes > 0) {
    constexpr int line = greater<int>(128 / View::widest, 1);
#pragma unroll 1
    for (int i = line * lane_index(); i < items.count; i += line * warp_size) {
      view.prefetch(items.position(i));
    }
  }
}

/// Calls f(item) on a thread's own `count` staged items in order, and keeps its changes if Update.
/// Neighbouring threads should be an odd number of 16-byte words apart, to avoid bank conflicts.
template <bool Update, class T, class F>
LANEWORK_DEVICE void for_each_staged(T* shared, int count, const F& f) {
  constexpr int n = pack_size(sizeof(T));
  int i = 0;
#pragma unroll 2
  for (; i + n <= count; i += n) {
    auto items = load_pack<n>(shared + i);
#pragma unroll
    for (int k = 0; k < n; ++k) f(items[k]);
    if constexpr (Update) store_pack(shared + i, items);
  }
  if constexpr (n > 1) {
#pragma unroll 1
    for (; i < count; ++i) f(shared[i]);
  }
}

}  // namespace lanework::detail
