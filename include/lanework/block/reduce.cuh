// Reduce across a block.
#pragma once

#include <lanework/block/warp.cuh>

namespace lanework {
namespace detail {

/// Leaves the result in thread 0. Warps wholly past `valid` need not exist. Another call must wait
/// for a barrier.
template <int Threads, class T, class Op>
LANEWORK_DEVICE T reduce_threads(T value, const Op& op, int valid = Threads) {
  static_assert(Threads > 0 && Threads <= 1024 && Threads % warp_size == 0,
                "lanework: a block's threads must be a multiple of 32, up to 1024");
  constexpr int warps = Threads / warp_size;
  const int warp = warp_index();
  value = reduce_lanes(value, op, warp_size, valid - warp * warp_size);
  if constexpr (warps > 1) {
    __shared__ shared_items<T, warps> totals;
    if (lane_index() == 0) totals[warp] = value;
    __syncthreads();
    if (warp == 0) {
      value = reduce_lanes(totals[lane_index() % warps], op, warps,
                           (valid + warp_size - 1) / warp_size);
    }
  }
  return value;
}

}  // namespace detail

namespace block {

/// Combines the values of the first `valid` threads (at least 1) in thread order, so `op` need not
/// commute. Every thread gets the result. All threads of a one-dimensional block of `Threads` must
/// call it together; it brings its own shared memory and barriers, and may be called again at once.
template <int Threads, class T, class Op>
[[nodiscard]] LANEWORK_DEVICE T reduce(const T& value, const Op& op, int valid = Threads) {
  const T total = detail::reduce_threads<Threads>(value, op, detail::lesser(valid, Threads));
  if constexpr (Threads == detail::warp_size) {
    return detail::shuffle(total, 0);
  } else {
    __shared__ detail::shared_items<T, 1> result;
    if (threadIdx.x == 0) result[0] = total;
    __syncthreads();
    return result[0];
  }
}

}  // namespace block
}  // namespace lanework
