// The selection kernel. Each warp sifts its part of a tile into a list in shared memory, the block
// looks back for the number of items kept before it, and the warps write their lists out.
//
// A block writes only after every earlier one has read its tile, and never past its own, so the
// output may be the input. Tiles are sized and prefetched as in the scan, for the same reasons.
#pragma once

#include <lanework/scan/kernel.cuh>
#include <lanework/select/run_scan.cuh>
#include <lanework/select/warp_list.cuh>

namespace lanework::detail {

/// Where the items that are not kept go: nowhere, to a list_output, or behind the kept ones.
struct no_rest {};

template <class List, class Count>
struct rest_behind {
  List list;
  const Count* kept;

  LANEWORK_DEVICE void write(std::size_t first, int count, const auto& item) const {
    list.write(static_cast<std::size_t>(*kept) + first, count, item);
  }
};

/// An arranged input, cut into tiles.
template <class View>
struct tiled_input {
  View view;
  std::size_t capacity;
  bool aligned;
  scan_plan plan;

  struct share {
    run items;       ///< this warp's
    int warps;       ///< of this block that hold items
    unsigned tiles;  ///< that hold items, and at least 1
  };

  /// Finds this warp's share of its block's tile, and prefetches its share of a later one.
  template <int Threads>
  [[nodiscard]] LANEWORK_DEVICE share start() const {
    const std::size_t size = view.limit(capacity);
    const int warp_items = warp_size * plan.items;
    const int tile_size = Threads * plan.items;
    const auto warp_run = [&](std::size_t tile) {
      const std::size_t first = (tile * (Threads / warp_size) + warp_index()) * warp_items;
      return run{first, count_within(size, first, warp_items), size};
    };
    prefetch_run(view, warp_run(std::size_t{blockIdx.x} + plan.prefetch_tiles));
    const std::size_t tiles = size == capacity ? plan.tiles : ceil_div(size, tile_size);
    const int in_tile = count_within(size, std::size_t{blockIdx.x} * tile_size, tile_size);
    return {warp_run(blockIdx.x), (in_tile + warp_items - 1) / warp_items,
            greater(static_cast<unsigned>(tiles), 1U)};
  }
};

constexpr tiling tuned_list_tile(std::size_t staged_bytes) {
  return {.threads = staged_bytes <= 64 ? 256 : staged_bytes <= 256 ? 128 : 32};
}

inline namespace LANEWORK_BUILD {

template <int Threads, int N, class In, class Sieve, class Out, class Rest, class Count>
LANEWORK_KERNEL(Threads, In::bytes <= 32 && sizeof(value_t<Out>) <= 32 && Threads <= 256 ? 3 : 1)
void select_kernel(tiled_input<In> in, Sieve sieve, Out out, Rest rest, Count* count,
                   look_back<std::size_t> chain) {
  using T = value_t<Out>;
  constexpr bool has_rest = !std::is_same_v<Rest, no_rest>;
  const auto share = in.template start<Threads>();
  const run& items = share.items;
  const unsigned tiles = share.tiles;
  if (blockIdx.x >= tiles) return;

  // Kept items fill the warp's room from the front, and the rest from the back.
  T* const front = dynamic_shared<T>() + warp_index() * warp_size * in.plan.items;
  T* const back = front + items.count - 1;
  int kept = 0;
  int seen = 0;
  for_each_row<N>(in.view, items, in.aligned, [&]<class X, int M>(const pack<X, M>& x, int lanes) {
    const bool real = lane_index() < lanes;
    const auto keep = make_pack<M>([&](int k) { return sieve.keep(x[k]) && real; });
    int mine = 0;
#pragma unroll
    for (int k = 0; k < M; ++k) mine += keep[k];
    const lane_sums sums = sum_lanes<M>(mine);
    int at = kept + sums.before;
#pragma unroll
    for (int k = 0; k < M; ++k) {
      if (has_rest ? real : keep[k]) {
        T* const to = keep[k] ? front + at : back - (seen + M * lane_index() + k - at);
        *to = convert<T>(sieve.value(x[k]));
      }
      at += keep[k];
    }
    kept += sums.total;
    seen += M * lanes;
  });

  // Count what the warps and the tiles before this one have kept.
  const cuda::std::plus<> plus;
  const auto warps = scan_warps<Threads>(kept, plus);
  const auto earlier = chain.template prefix<Threads>(tiles, warps.total, plus);
  const std::size_t before_tile = blockIdx.x == 0 ? 0 : earlier.before;
  const std::size_t before = before_tile + (warps.inclusive - kept);

  out.write(before, kept, [&](int i) { return front[i]; });
  if constexpr (has_rest) {
    rest.write(items.first - before, items.count - kept, [&](int i) { return back[-i]; });
  }
  if (count != nullptr && blockIdx.x + 1 == tiles && threadIdx.x == 0) {
    *count = static_cast<Count>(before_tile + warps.total);
  }
  chain.finish(tiles, earlier);
}

/// Sifts `size` positions of an arranged view. `count` may be null.
template <tiling Asked, class In, class Sieve, class Out, class Rest, class Count>
void run_select(const char* operation, const In& in, std::size_t size, const Sieve& sieve,
                const Out& out, const Rest& rest, Count* count, const executor& where) {
  constexpr std::size_t staged = sizeof(value_t<Out>);
  static_assert(staged <= 1024, "lanework: items may have up to 1024 bytes");
  constexpr tiling tile = or_default<Asked>(tuned_list_tile(staged));
  constexpr int n = pack_size(std::max(In::widest, staged));
  const scan_plan plan = plan_scan(size, tile, staged, In::bytes, 256, facts(operation));
  const geometry grid{.blocks = plan.tiles,
                      .threads = tile.threads,
                      .shared_bytes = staged * tile.threads * plan.items};
  const scratch memory(operation, look_back<std::size_t>::bytes(plan.tiles), where,
                       scratch::contents::signals);
  launch<select_kernel<tile.threads, n, In, Sieve, Out, Rest, Count>>(
      operation, grid, where, tiled_input<In>{in, size, packs_align(describe("", in), n), plan},
      sieve, out, rest, count, look_back<std::size_t>(memory, plan.tiles));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
