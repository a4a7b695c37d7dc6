// The forward pass on sm_90a.
//
// Blocks are persistent. In each, one warp draws jobs and has the copy engine fill rings of stages,
// and up to three warpgroups take 64 queries each. Where two blocks' queries see much the same
// keys, they form a cluster, and each loads half of a tile for both.
#pragma once

#include <lanework/attention/hopper/consumer.cuh>
#include <lanework/attention/hopper/maps.cuh>
#include <lanework/attention/hopper/producer.cuh>
#include <lanework/attention/options.cuh>
#include <lanework/core/scratch.cuh>

namespace lanework::detail {
namespace hopper_forward {

/// The tuned tiles. Three groups have too few registers for a functor.
template <int Size, attention_tiling Asked, class F>
constexpr auto choose_tiles() {
  constexpr bool plain = std::is_same_v<F, no_attention_functor>;
  constexpr int groups = Size == 64 && (Asked.queries > 0 ? Asked.queries >= 192 : plain) ? 3 : 2;
  constexpr int most_keys = Size == 256 ? 80 : Size == 128 ? 176 : groups == 3 ? 128 : 192;
  constexpr int tuned_keys = Size < 256 ? 128 : plain ? 80 : 64;
  constexpr int keys =
      Asked.keys > 0 ? std::clamp(Asked.keys / 16 * 16, 16, most_keys) : tuned_keys;
  constexpr bool holds_queries = (plain || Size == 64) && groups == 2 && Size + keys <= 256;
  return tiles<Size, groups, keys, holds_queries>{};
}

/// Whether pairs of blocks should share their keys. Each then visits the tiles of both. Foreign
/// keys rule it out, since a block clears their values on its own.
template <class Rule>
bool pairs_pay(const attention_shape& shape, const Rule& rule, int rows, int multiprocessors) {
  const std::size_t tiles = ceil_div(shape.queries.extent, rows);
  const bool windowed = lesser(rule.window.before, rule.window.after) < shape.keys.extent;
  return !shape.has_foreign_keys() && !Rule::parts::skips && !windowed &&
         (tiles % 2 == 0 || tiles > 64) &&
         count_jobs(shape, rows) > static_cast<std::size_t>(multiprocessors);
}

}  // namespace hopper_forward

inline namespace LANEWORK_BUILD {

// The host cannot tell sm_90a from sm_90, but can ask a kernel for its launch bounds.
template <class Tiles, class T, class F>
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
LANEWORK_KERNEL(Tiles::threads, 1)
#else
LANEWORK_KERNEL(1)
#endif
void hopper_attention_kernel(
    [[maybe_unused]] const __grid_constant__ hopper_forward::input_maps maps,
    [[maybe_unused]] const __grid_constant__ attention_problem<T> problem,
    [[maybe_unused]] const __grid_constant__ attention_rule<F> rule,
    [[maybe_unused]] const __grid_constant__ hopper_forward::schedule plan) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  using namespace hopper_forward;
  extern __shared__ __align__(1024) unsigned char hopper_memory[];
  auto& shared = *reinterpret_cast<shared_state<Tiles>*>(hopper_memory);
  // The shuffle tells the compiler that this, and so each descriptor, is the same across a warp.
  const int warp = __shfl_sync(~0U, static_cast<int>(threadIdx.x / warp_size), 0);
  admit_next_kernel();
  if (warp < 3 && elect_one()) prefetch_map(warp == 0 ? maps.q : warp == 1 ? maps.k : maps.v);
  if (warp == 3 && elect_one()) {
    shared.query_ring.init(4 * Tiles::groups);
    shared.key_ring.init(4 * Tiles::groups * (warp_size + plan.cluster - 1));
    shared.value_ring.init(4 * Tiles::groups * plan.cluster);
    shared.values_landed.init(1);
    for (mbarrier& sent : shared.ticket_sent) sent.init(1);
    publish_barriers();
  }
  __syncthreads();
  if (plan.cluster > 1) meet_cluster();

  using registers = register_shares<Tiles, functor_parts<F>::skips>;
  if (warp < 4) {
    shrink_registers<registers::producer>();
    if (warp == 0)
      producer<Tiles, attention_rule<F>>{maps, problem.shape, rule, plan, shared}.run();
  } else {
    grow_registers<registers::consumer>();
    wait_for_previous_kernel();  // which may write what the functor reads
    consumer<Tiles, T, attention_rule<F>>{problem, rule, shared, plan.cluster, warp - 4}.run();
  }
  if (plan.cluster > 1) meet_cluster();  // a block must outlive the other's arrivals
#endif
}

template <class Tiles, class T, class F>
struct hopper_attention {
  static constexpr auto kernel = hopper_attention_kernel<Tiles, T, F>;
  static constexpr std::size_t shared_bytes = sizeof(hopper_forward::shared_state<Tiles>);
  static_assert(shared_bytes <= hopper_forward::most_shared_bytes);

  /// Whether this build and device have the kernel, and the copy engine reaches the arrays.
  static bool takes(const attention_problem<T>& p) {
    return has_head_map(p.q, query_extents(p.shape)) && has_head_map(p.k, key_extents(p.shape)) &&
           has_head_map(p.v, key_extents(p.shape)) && p.o.rows_align() &&
           hopper_forward::count_jobs(p.shape, Tiles::queries) <= max_tokens &&
           facts(attention_name).shared_per_block >= shared_bytes &&
           compiled<kernel>(attention_name).maxThreadsPerBlock == Tiles::threads;
  }

  static void run(const attention_problem<T>& p, const attention_rule<F>& rule,
                  const executor& where) {
    const device_facts& device = facts(attention_name);
    geometry grid{.threads = Tiles::threads, .shared_bytes = shared_bytes, .early = true};
    unsigned resident = device.multiprocessors;
    if (hopper_forward::pairs_pay(p.shape, rule, Tiles::queries, device.multiprocessors)) {
      static per_device<unsigned> pairs;
      grid.cluster = 2;
      resident = lesser(resident / 2, pairs.current(attention_name, [&](int /*device*/) {
        return resident_clusters<kernel>(attention_name, grid);
      }));
    }
    hopper_forward::schedule plan = hopper_forward::make_schedule(
        p.shape, Tiles::queries, grid.cluster, resident, device.l2_bytes / 3);
    const scratch counter(attention_name, plan.jobs > plan.clusters ? sizeof(unsigned) : 0, where,
                          scratch::contents::signals);
    plan.counter = counter.as<unsigned>();
    grid.blocks = std::size_t{plan.clusters} * grid.cluster;
    const int key_rows = Tiles::keys / grid.cluster;
    const hopper_forward::input_maps maps{
        head_map(attention_name, p.q, query_extents(p.shape), Tiles::queries),
        head_map(attention_name, p.k, key_extents(p.shape), key_rows),
        head_map(attention_name, p.v, key_extents(p.shape), key_rows)};
    launch<kernel>(attention_name, grid, where, maps, p, rule, plan);
  }
};

/// Launches nothing, and returns false, if the kernel was not compiled or the rows are unaligned.
template <int Size, attention_tiling Tile, class T, class F>
bool try_hopper_attention(const attention_problem<T>& p, const attention_rule<F>& rule,
                          const executor& where) {
  using tiles = decltype(hopper_forward::choose_tiles<Size, Tile, F>());
  using kernel = hopper_attention<tiles, T, F>;
  if (!kernel::takes(p)) return false;
  kernel::run(p, rule, where);
  return true;
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
