// The selection kernel. Each warp sifts its part of a tile into a list in shared memory, the block
// looks back for the number of items kept before it, and the warps write their lists out.
//
// A block writes only after every earlier one has read its tile, and never past its own, so the
// output may be the input.
#pragma once

#include <lanework/block/early.cuh>
#include <lanework/block/look_back.cuh>
#include <lanework/select/run_scan.cuh>
#include <lanework/select/tiles.cuh>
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

inline namespace LANEWORK_BUILD {

template <int Threads, int N, class In, class Sieve, class Out, class Rest, class Count>
LANEWORK_KERNEL(Threads, In::bytes <= 32 && sizeof(value_t<Out>) <= 32 && Threads <= 256 ? 3 : 1)
void select_kernel(tiled_input<In> in, Sieve sieve, Out out, Rest rest, Count* count,
                   look_back<std::size_t> chain) {
  using T = value_t<Out>;
  constexpr bool has_rest = !std::is_same_v<Rest, no_rest>;
  take_turn();
  const auto share = in.template share<Threads>();
  const run& items = share.items;
  const unsigned tiles = share.tiles;
  if (blockIdx.x >= tiles) return;

  // Kept items fill the warp's room from the front, and the rest from the back.
  T* const front = dynamic_shared<T>() + share.room;
  T* const back = front + items.count - 1;
  T* next_kept = front;
  T* next_rest = back;
  const auto sift = [&]<class X, int M>(const pack<X, M>& x, int lanes) {
    const bool real = lane_index() < lanes;
    const auto keep = make_pack<M>([&](int k) { return sieve.keep(x[k]) && real; });
    const flag_counts counts = count_flags(keep);
    T* to_kept = next_kept + counts.before;
    T* to_rest = next_rest - (M * lane_index() - counts.before);
#pragma unroll
    for (int k = 0; k < M; ++k) {
      if (keep[k]) *to_kept++ = convert<T>(sieve.value(x[k]));
      if (has_rest && real && !keep[k]) *to_rest-- = convert<T>(sieve.value(x[k]));
    }
    next_kept += counts.total;
    next_rest -= M * lanes - counts.total;
  };
  if constexpr (array_of<In, T> && N * sizeof(T) == 16 && !has_rest) {
    // Plain items are copied in all at once, and sifted where they lie. A block that is looking
    // back has no loads in flight, so it first starts a later tile on its way to L2.
    stage_in<N>(in.view, items, in.aligned, front);
    prefetch_run(in.view, share.later);
    for_each_row<N>(array_view<const T>(front, items.count), {0, items.count, 0}, true, sift);
  } else {
    for_each_row<N>(in.view, items, in.aligned, sift);
  }
  const auto kept = static_cast<int>(next_kept - front);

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
  const list_plan plan = plan_lists(size, tile, n, n * rows_in_flight<n, In>, staged, In::bytes,
                                    256, facts(operation));
  const geometry grid{.blocks = plan.tiles,
                      .threads = tile.threads,
                      .shared_bytes = staged * tile.threads * plan.items,
                      .early = starts_early(size)};
  const scratch memory(operation, look_back<std::size_t>::bytes(plan.tiles), where,
                       scratch::contents::signals);
  launch<select_kernel<tile.threads, n, In, Sieve, Out, Rest, Count>>(
      operation, grid, where, tiled_input<In>{in, size, packs_align(describe("", in), n), plan},
      sieve, out, rest, count, look_back<std::size_t>(memory, plan.tiles));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
