// Testing points against every edge in one kernel, for jobs too small to repay a grid.
#pragma once

#include <lanework/polygon/build.cuh>

namespace lanework::detail::polygon {

inline constexpr int direct_threads = 256;

/// How many neighbouring lanes share the edges for one point, or 0 if a grid would be faster.
constexpr int plan_direct(std::size_t points, std::size_t vertices, std::size_t coordinate_bytes,
                          const device_facts& device) {
  // A point's divisions cost about as much as 16 more edges, and staging an edge as 16 more points.
  const std::size_t share = ceil_div(points, device.multiprocessors);
  const std::size_t most_pairs = (1 << 19) / coordinate_bytes;
  if (vertices > 2048 || share + 16 > most_pairs / (vertices + 16)) return 0;
  int lanes = 1;
  while (lanes < warp_size && lanes * share <= 2 * direct_threads &&
         8 * lanes < static_cast<int>(vertices))
    lanes *= 2;
  return lanes;
}

inline namespace LANEWORK_BUILD {

template <class T, class Points, class Vertices, class Offset, class Output>
LANEWORK_KERNEL(direct_threads)
void direct_kernel(Points points, Output inside, std::size_t capacity, Vertices vertices,
                   rings<Offset> loops, std::size_t edges, int lanes) {
  __shared__ edge<T> sides[direct_threads];
  const std::size_t size = points.limit(capacity);
  if (size == 0) return;
  const int shift = __ffs(lanes) - 1;
  const unsigned i = (blockIdx.x * direct_threads + threadIdx.x) >> shift;
  const int part = threadIdx.x & (lanes - 1);
  const point<T> p = as_point<T>(points.get(lesser<std::size_t>(i, size - 1)));

  const auto count = static_cast<int>(vertices.limit(edges));
  survey<T> seen = empty_survey<T>();
  bool odd = false;
#pragma unroll 1
  for (int first = 0; first < count; first += direct_threads) {
    const edge<T> side = survey_edge(vertices, loops, first + threadIdx.x, count, seen);
    if (first > 0) __syncthreads();
    sides[threadIdx.x] = side;
    __syncthreads();
    const int held = lesser(count - first, direct_threads);
#pragma unroll 1
    for (int base = part; base < held; base += warp_size * lanes) {
      // Each lane notes the few edges at its point's height, so that all lanes divide together.
      const int mine = lesser((held - base + lanes - 1) >> shift, warp_size);
      unsigned level = 0;
#pragma unroll 4
      for (int k = 0; k < mine; ++k) {
        const edge<T> each = sides[base + (k << shift)];
        level |= (unsigned{each.low.y <= p.y} & unsigned{p.y < each.high.y}) << k;
      }
      for (; level != 0; level &= level - 1) {
        odd ^= p.x < sides[base + ((__ffs(static_cast<int>(level)) - 1) << shift)].crossing(p.y);
      }
    }
  }

  // Only a vertex that is enormous or NaN can make the polygon faulty.
  constexpr T safe = cuda::std::numeric_limits<T>::max() / 2;
  const T furthest = fmax(fmax(seen.most.x, seen.most.y), -fmin(seen.least.x, seen.least.y));
  if (__syncthreads_or(furthest > safe || is_nan(seen.travel.x + seen.travel.y))) {
    if (block::reduce<direct_threads>(seen, join_surveys{}).is_faulty()) odd = false;
  }
  const unsigned parts = __ballot_sync(all_lanes, odd) >> lane_index() << (warp_size - lanes);
  if (part == 0 && i < size) inside.set(i, __popc(parts) % 2 != 0);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::polygon
