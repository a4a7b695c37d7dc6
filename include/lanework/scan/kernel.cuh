// The scan kernel. A block loads its tile, reduces it, looks back for what came before, and then
// scans the tile and writes it out.
#pragma once

#include <lanework/block/early.cuh>
#include <lanework/block/look_back.cuh>
#include <lanework/block/scan.cuh>
#include <lanework/core.cuh>
#include <lanework/scan/all_to_all.cuh>
#include <lanework/scan/job.cuh>
#include <lanework/scan/tiles.cuh>

namespace lanework::detail::inline LANEWORK_BUILD {

template <int Threads, class Tile, class Chain, class In, class Out, class Job>
LANEWORK_KERNEL(Threads, sizeof(typename Job::value_type) <= 16 && Threads <= 256 ? 3 : 1)
void scan_kernel(In in, Out out, Job job, scan_extent extent, scan_plan plan, Chain chain) {
  take_turn();
  const std::size_t size = in.limit(extent.capacity);
  const int items = Tile::items(plan);
  const int in_tile =
      count_within(size, std::size_t{blockIdx.x} * Threads * items, Threads * items);
  const auto tiles =
      static_cast<unsigned>(size == extent.capacity ? plan.tiles : ceil_div(size, Threads * items));
  Tile tile{plan, extent, size};
  tile.load(in);
  const auto seed = job.seed();
  if (in_tile == 0) {
    if (tile.position == 0) job.report(seed);
    return;
  }

  // Reduce each thread's items, then scan the threads and the tiles.
  const join_runs<decltype(job.op)> join{job.op};
  const auto threads =
      scan_threads<Threads>(job.reduce(tile, seed), join, (in_tile + items - 1) / items);
  const auto earlier = chain.template prefix<Threads>(tiles, threads.total, join);

  // Scan the items, and write them out.
  if (tile.count > 0) {
    auto before = threadIdx.x == 0 ? earlier.before : threads.exclusive;
    if (blockIdx.x > 0 && threadIdx.x > 0) before = join(earlier.before, before);
    const bool first = tile.position == 0;
    const auto last = job.scan(tile, seed, first ? seed : before.value, !first || job.has_seed());
    if (tile.position + tile.count == size) job.report(last);
  }
  tile.store(out);
  chain.finish(tiles, earlier);
}

template <class Tile, class Chain>
struct scan_variant {};

/// Scans `size` positions of arranged views.
template <tiling Asked, class In, class Out, class Job>
void run_scan(const char* operation, const In& in, const Out& out, const Job& job, std::size_t size,
              bool backwards, const executor& where) {
  using staged = typename Job::staged;
  using total = typename Job::total_type;
  static_assert(sizeof(staged) <= 1024, "lanework: items may have up to 1024 bytes");
  constexpr int tuned = sizeof(staged) <= 64 ? 256 : sizeof(staged) <= 256 ? 128 : 32;
  constexpr tiling tile = or_default<Asked>({.threads = tuned});
  constexpr int threads = tile.threads;
  constexpr int n = pack_size(std::max({In::widest, Out::widest, sizeof(staged)}));
  const device_facts& device = facts(operation);
  const scan_extent extent{.capacity = size,
                           .backwards = backwards,
                           .input_aligned = packs_align(describe("input", in), n),
                           .output_aligned = packs_align(describe("output", out), n)};

  const auto start = [&]<class Tile, class Chain>(scan_variant<Tile, Chain>, const scan_plan& plan,
                                                  std::size_t shared_bytes) {
    const scratch memory(operation, Chain::bytes(plan.tiles), where, scratch::contents::signals);
    launch<scan_kernel<threads, Tile, Chain, In, Out, Job>>(operation,
                                                            {.blocks = plan.tiles,
                                                             .threads = threads,
                                                             .shared_bytes = shared_bytes,
                                                             .early = starts_early(size)},
                                                            where, in, out, job, extent, plan,
                                                            Chain(memory, plan.tiles));
  };

  if constexpr (Asked == tiling{} && In::rank <= 1 && !Job::segmented && sizeof(total) <= 8) {
    constexpr int items = greater(n, 4);
    const std::size_t tiles = greater<std::size_t>(ceil_div(size, threads * items), 1);
    if (all_to_all<total>::serves(tiles, threads)) {
      return start(scan_variant<register_tile<staged, threads, n, items>, all_to_all<total>>{},
                   {.items = items, .tiles = tiles, .prefetch_tiles = 0}, 0);
    }
  }
  constexpr std::size_t fixed_shared = (threads / warp_size + 8) * sizeof(total);
  const scan_plan plan = plan_scan(size, tile, sizeof(staged), In::bytes, fixed_shared, device);
  start(scan_variant<shared_tile<staged, threads, n>, look_back<total>>{}, plan,
        sizeof(staged) * threads * plan.items);
}

}  // namespace lanework::detail::inline LANEWORK_BUILD
