// Reduce and scan across a warp, for any trivially copyable type and any associative operator.
// All 32 lanes must call these together.
#pragma once

#include <lanework/core/operators.cuh>
#include <lanework/core/pack.cuh>

namespace lanework {
namespace detail {

inline constexpr unsigned all_lanes = 0xffffffff;

LANEWORK_DEVICE int lane_index() { return static_cast<int>(threadIdx.x % warp_size); }
LANEWORK_DEVICE int warp_index() { return static_cast<int>(threadIdx.x / warp_size); }

template <class T, class Shuffle>
LANEWORK_DEVICE T shuffle_words(const T& value, const Shuffle& shuffle) {
  auto raw = words<T>::of(value);
#pragma unroll
  for (int w = 0; w < raw.count; ++w) raw.word[w] = shuffle(raw.word[w]);
  return raw.value();
}

template <class T>
LANEWORK_DEVICE T shuffle(const T& value, int lane) {
  return shuffle_words(value, [&](unsigned w) { return __shfl_sync(all_lanes, w, lane); });
}
template <class T>
LANEWORK_DEVICE T shuffle_up(const T& value, int distance) {
  return shuffle_words(value, [&](unsigned w) { return __shfl_up_sync(all_lanes, w, distance); });
}
template <class T>
LANEWORK_DEVICE T shuffle_down(const T& value, int distance) {
  return shuffle_words(value, [&](unsigned w) { return __shfl_down_sync(all_lanes, w, distance); });
}

/// Reduces each group of `width` lanes, a power of two, into its first lane, in lane order. Only
/// the warp's first `valid` lanes take part.
template <class T, class Op>
LANEWORK_DEVICE T reduce_lanes(T value, const Op& op, int width = warp_size,
                               int valid = warp_size) {
  const int lane = lane_index();
#pragma unroll
  for (int distance = 1; distance < warp_size; distance *= 2) {
    if (distance >= width) break;
    const T later = shuffle_down(value, distance);
    if (lane % (2 * distance) == 0 && lane + distance < valid) value = combine(op, value, later);
  }
  return value;
}

/// The inclusive scan of the first `valid` lanes, of which there are at most Lanes.
template <int Lanes = warp_size, class T, class Op>
LANEWORK_DEVICE T scan_lanes(T value, const Op& op, int valid = Lanes) {
  const int lane = lane_index();
#pragma unroll
  for (int distance = 1; distance < Lanes; distance *= 2) {
    const T earlier = shuffle_up(value, distance);
    if (lane >= distance && lane < valid) value = combine(op, earlier, value);
  }
  return value;
}

/// Room for N items in shared memory, where constructors cannot run.
template <class T, int N>
struct shared_items {
  alignas(T) unsigned char bytes[N * sizeof(T)];

  LANEWORK_DEVICE T& operator[](int i) { return reinterpret_cast<T*>(bytes)[i]; }
};

}  // namespace detail

namespace warp {

/// Combines the values of the first `valid` lanes (at least 1) in order. Every lane gets the
/// result.
template <class T, class Op>
[[nodiscard]] LANEWORK_DEVICE T reduce(const T& value, const Op& op, int valid = 32) {
  return detail::shuffle(detail::reduce_lanes(value, op, detail::warp_size, valid), 0);
}

/// Combines the values up to this lane's. Lanes from `valid` on get their own value back.
template <class T, class Op>
[[nodiscard]] LANEWORK_DEVICE T inclusive_scan(const T& value, const Op& op, int valid = 32) {
  return detail::scan_lanes(value, op, valid);
}

}  // namespace warp
}  // namespace lanework
