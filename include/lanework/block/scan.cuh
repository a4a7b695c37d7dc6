// Scan across a block.
#pragma once

#include <lanework/block/warp.cuh>

namespace lanework {
namespace block {

template <class T>
struct scan_result {
  T inclusive;  ///< of the threads up to this one
  T exclusive;  ///< of the threads before this one; without an `init`, unspecified in thread 0
  T total;      ///< of all valid threads
};

}  // namespace block

namespace detail {

/// Another call must wait for a barrier.
///
/// Unoptimised builds give shared memory that several kernels use one place in all of them, behind
/// the rest of its kind. A kernel with no room for that gap names an Owner, to get its own.
template <int Threads, class Owner = void, class T, class Op>
LANEWORK_DEVICE block::scan_result<T> scan_threads(const T& value, const Op& op,
                                                   int valid = Threads) {
  static_assert(Threads > 0 && Threads <= 1024 && Threads % warp_size == 0,
                "lanework: a block's threads must be a multiple of 32, up to 1024");
  constexpr int warps = Threads / warp_size;
  __shared__ shared_items<T, warps> totals;
  const int lane = lane_index();
  const int warp = warp_index();
  const int valid_lanes = lesser(valid - warp * warp_size, warp_size);
  const int valid_warps = (valid + warp_size - 1) / warp_size;

  T inclusive = scan_lanes(value, op, valid_lanes);
  if (lane == valid_lanes - 1) totals[warp] = inclusive;
  __syncthreads();

  // Every warp scans the warps' totals for itself, which saves a barrier.
  const T running = scan_lanes<warps>(totals[lesser(lane, valid_warps - 1)], op, valid_warps);
  const T before = shuffle(running, greater(warp - 1, 0));
  if (warp > 0 && lane < valid_lanes) inclusive = combine(op, before, inclusive);
  const T previous = shuffle_up(inclusive, 1);
  return {inclusive, lane == 0 ? before : previous, shuffle(running, valid_warps - 1)};
}

}  // namespace detail

namespace block {

/// Scans the values of the first `valid` threads (at least 1) in thread order, with no need for an
/// identity. All threads of a one-dimensional block of `Threads` must call it together; it brings
/// its own shared memory and barriers, and may be called again at once. Threads from `valid` on get
/// only the total.
template <int Threads, class T, class Op>
[[nodiscard]] LANEWORK_DEVICE scan_result<T> scan(const T& value, const Op& op,
                                                  int valid = Threads) {
  const scan_result<T> result =
      detail::scan_threads<Threads>(value, op, detail::lesser(valid, Threads));
  __syncthreads();
  return result;
}

/// The same, with thread 0's `init` folded in before everything else. Pass one call's total as the
/// next one's `init` to scan a long array tile by tile.
template <int Threads, class T, class Op>
  requires std::is_class_v<Op>
[[nodiscard]] LANEWORK_DEVICE scan_result<T> scan(const T& value,
                                                  const std::type_identity_t<T>& init, const Op& op,
                                                  int valid = Threads) {
  const bool first = threadIdx.x == 0;
  scan_result<T> result =
      scan<Threads>(first ? detail::combine(op, init, value) : value, op, valid);
  if (first) result.exclusive = init;
  return result;
}

}  // namespace block
}  // namespace lanework
