// Scans for kernels whose warps each work through a stretch of the input on their own.
#pragma once

#include <lanework/block/scan.cuh>

namespace lanework::detail {

/// Scans one value per warp, of the first `valid` warps. `exclusive` is unspecified in warp 0.
template <int Threads, class T, class Op>
LANEWORK_DEVICE block::scan_result<T> scan_warps(const T& value, const Op& op,
                                                 int valid = Threads / warp_size) {
  constexpr int warps = Threads / warp_size;
  __shared__ shared_items<T, warps> totals;
  const int warp = warp_index();
  if (lane_index() == 0) totals[warp] = value;
  __syncthreads();
  const T running = scan_lanes<warps>(totals[lesser(lane_index(), valid - 1)], op, valid);
  return {shuffle(running, warp), shuffle(running, greater(warp - 1, 0)),
          shuffle(running, valid - 1)};
}

/// What a warp has combined since the last head of a run.
template <class T>
struct open_run {
  T value = blank<T>();
  bool any = false;

  /// Appends the first `lanes` lanes, each of which has combined its own items from its last head
  /// into `mine`. Returns the run that leads up to this lane, which is empty only in lane 0.
  template <class Op>
  LANEWORK_DEVICE open_run append(T mine, bool has_head, int lanes, const Op& op) {
    const int lane = lane_index();
    const bool real = lane < lanes;
    const unsigned heads = __ballot_sync(all_lanes, has_head) & (all_lanes >> (31 - lane));
    const int reach = real ? lane - (31 - __clz(static_cast<int>(heads | 1))) : 0;
#pragma unroll
    for (int distance = 1; distance < warp_size; distance *= 2) {
      const T earlier = shuffle_up(mine, distance);
      if (distance <= reach) mine = combine(op, earlier, mine);
    }
    if (any && real && heads == 0) mine = combine(op, value, mine);

    const T previous = shuffle_up(mine, 1);
    const open_run before = lane == 0 ? *this : open_run{previous, true};
    *this = {shuffle(mine, lanes - 1), true};
    return before;
  }
};

}  // namespace lanework::detail
