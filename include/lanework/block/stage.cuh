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

template <class View, class T>
concept array_of = requires(const View& view) {
  { view.address(0) } -> std::convertible_to<const T*>;
};

/// Converts the run to T in `shared`, which is 16-byte aligned. `aligned` says that the view's
/// packs of N align. Where it can, it calls `meanwhile()` with the loads in flight, and otherwise
/// after them. The warp is synchronised on return.
template <int N, class View, class T, class Meanwhile>
LANEWORK_DEVICE void stage_in(const View& view, const run& items, bool aligned, T* shared,
                              const Meanwhile& meanwhile) {
  constexpr int batch = sizeof(T) <= 16 && View::bytes <= 32 ? 8 : 1;
  constexpr bool copies_packs = array_of<View, T> && N * sizeof(T) == 16;
  constexpr bool copies_items =
      array_of<View, T> && sizeof(T) == alignof(T) && sizeof(T) >= 4 && sizeof(T) <= 16;

  int packed = items.in_packs<N>(aligned);
  if constexpr (copies_packs) {  // an asynchronous copy needs no registers, so all are in flight
    if (items.backwards || view.repeats()) packed = 0;
#pragma unroll 1
    for (int i = N * lane_index(); i < packed; i += N * warp_size) {
      copy_async<16>(shared + i, view.address(items.first + i));
    }
  } else {
    fetch_in_batches<N, (batch + 1) / 2>(
        0, packed, [&](int i) { return view.template load<N>(items.position(i, N)); },
        [&](int i, const auto& loaded) {
          store_pack(shared + i,
                     items.oriented(make_pack<N>([&](int k) { return convert<T>(loaded[k]); })));
        });
  }
  if (packed < items.count) {
    if constexpr (copies_items) {
#pragma unroll 4
      for (int i = packed + lane_index(); i < items.count; i += warp_size) {
        copy_async<sizeof(T)>(shared + i, view.address(items.position(i)));
      }
    } else {
      fetch_in_batches<1, batch>(
          packed, items.count, [&](int i) { return view.get(items.position(i)); },
          [&](int i, const auto& item) { shared[i] = convert<T>(item); });
    }
  }
  meanwhile();
  if constexpr (copies_packs || copies_items) wait_for_copies();
  __syncwarp();
}

template <int N, class View, class T>
LANEWORK_DEVICE void stage_in(const View& view, const run& items, bool aligned, T* shared) {
  stage_in<N>(view, items, aligned, shared, [] {});
}

/// The reverse of `stage_in`. It first synchronises the warp.
template <int N, class View, class T>
LANEWORK_DEVICE void stage_out(const View& view, const run& items, bool aligned, const T* shared) {
  __syncwarp();
  const int packed = items.in_packs<N>(aligned);
  const auto from_packs = [&](int i) { return load_pack<N>(shared + i); };
  if (items.backwards) {
    fetch_in_batches<N, 1>(0, packed, from_packs, [&](int i, const auto& staged) {
      view.store(items.position(i, N), items.oriented(staged));
    });
  } else {
    fetch_in_batches<N, sizeof(T) <= 16 ? 3 : 1>(
        0, packed, from_packs,
        [&](int i, const auto& staged) { view.store(items.first + i, staged); });
  }
  if (packed == items.count) return;
  fetch_in_batches<1, sizeof(T) <= 16 ? 4 : 1>(
      packed, items.count, [&](int i) { return shared[i]; },
      [&](int i, const T& item) { view.set(items.position(i), item); });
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
  if (count >= n) {
    auto next = load_pack<n>(shared);  // a pack ahead, to hide the latency of shared memory
#pragma unroll 1
    for (; i + n <= count; i += n) {
      auto items = next;
      if (i + 2 * n <= count) next = load_pack<n>(shared + i + n);
#pragma unroll
      for (int k = 0; k < n; ++k) f(items[k]);
      if constexpr (Update) store_pack(shared + i, items);
    }
  }
  if constexpr (n > 1) {
#pragma unroll 1
    for (; i < count; ++i) f(shared[i]);
  }
}

}  // namespace lanework::detail
