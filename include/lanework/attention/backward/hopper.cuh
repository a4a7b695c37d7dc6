// The backward pass on sm_90a.
//
// One warp has the copy engine fill a ring with the tiles that the block can see, and two
// warpgroups multiply. P and dS stay in registers for dV and dK. A block of keys also passes dS
// through shared memory and adds its terms of dQ to float sums in the L2 cache, which makes five
// products in all. Where the order of those terms must be fixed, dQ has its own kernel and there
// are seven.
#pragma once

#include <lanework/attention/backward/hopper_loader.cuh>
#include <lanework/attention/backward/hopper_products.cuh>
#include <lanework/attention/backward/notes.cuh>
#include <lanework/attention/backward/passes.cuh>

namespace lanework::detail::backward::inline LANEWORK_BUILD {

// The host cannot tell sm_90a from sm_90, but can ask a kernel for its launch bounds.
template <class Tile, class T, class F>
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
LANEWORK_KERNEL(Tile::threads, 1)
#else
LANEWORK_KERNEL(1)
#endif
void hopper_kernel([[maybe_unused]] const __grid_constant__ hopper_job<T> job,
                   [[maybe_unused]] const __grid_constant__ attention_rule<F> rule) {
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
  extern __shared__ __align__(1024) unsigned char attention_backward_memory[];
  auto& shared = *reinterpret_cast<typename Tile::memory*>(attention_backward_memory);
  // The shuffle tells the compiler that this, and so each descriptor, is the same across a warp.
  const int warp = __shfl_sync(~0U, static_cast<int>(threadIdx.x / warp_size), 0);
  wait_for_previous_kernel();
  admit_next_kernel();
  if (warp % 2 == 0 && warp < 4 && elect_one()) {
    const unsigned block = lesser(blockIdx.x + warp / 2 * job.wave, gridDim.x - 1);
    (warp == 0 ? shared.mine : shared.heir) =
        job.share_of(job.order.number_of(static_cast<int>(block)), Tile::owned, Tile::rows);
  }
  if (warp == 1 && elect_one()) {
    for (int a = 0; a < 2; ++a) prefetch_map(job.own_maps[a]), prefetch_map(job.other_maps[a]);
    shared.own_full.init(1);
    shared.landed.init(1);
    for (int stage = 0; stage < Tile::stages; ++stage) {
      shared.full[stage].init(2);  // the step and its tiles
      shared.empty[stage].init(Tile::warps * (warp_size + (job.order.paired ? 1 : 0)));
    }
    publish_barriers();
  }
  __syncthreads();
  if (job.order.paired) meet_cluster();
  if (__any_sync(~0U, shared.mine.rows == 0)) return;

  constexpr int loader_registers = std::is_same_v<F, no_attention_functor> ? 24 : 40;
  if (warp < 4) {
    shrink_registers<loader_registers>();
    if (warp == 0) hopper_loader<Tile, T>{job, shared}.run(rule);
  } else {
    grow_registers<252 - loader_registers / 2>();
    hopper_multiplier<Tile, T>{job, shared, warp - 4}.run(rule);
  }
#endif
}

/// A block scales and rounds one record of dQ's sums, and turns it back through shared memory.
template <class Tile, class T>
LANEWORK_KERNEL(Tile::warps* warp_size)
void round_dq_kernel(attention_shape shape, query_notes notes, const float* sums, head_rows<T> dq,
                     float scale) {
  constexpr int fours = Tile::added_queries / 8;
  __shared__ alignas(16) T turned[Tile::step][Tile::size + 8];
  wait_for_previous_kernel();
  admit_next_kernel();
  const int record = static_cast<int>(gridDim.x - 1 - blockIdx.x);  // the last are still in L2
  const auto [entry, head, token, rows] = tile_of_record(shape, notes, record);
  if (rows <= 0) return;
  const int warp = static_cast<int>(threadIdx.x / warp_size);
  const auto* const from =
      reinterpret_cast<const float4*>(sums) + lane() +
      (static_cast<std::size_t>(record) * Tile::warps + warp) * fours * warp_size;
  const int dim = 16 * warp % Tile::size + lane() / 4;
  const int query = 16 * warp / Tile::size * Tile::added_queries + lane() % 4 * 2;
#pragma unroll
  for (int i = 0; i < fours; ++i) {
    const float4 four = __ldcs(from + i * warp_size);
    turned[query + 8 * i][dim] = convert<T>(four.x * scale);
    turned[query + 8 * i + 1][dim] = convert<T>(four.y * scale);
    turned[query + 8 * i][dim + 8] = convert<T>(four.z * scale);
    turned[query + 8 * i + 1][dim + 8] = convert<T>(four.w * scale);
  }
  __syncthreads();
  constexpr int lanes_per_row = Tile::size / 8;
  const int column = static_cast<int>(threadIdx.x % lanes_per_row * 8);
  if (column >= shape.dim) return;
  T* const corner = dq.at(entry, head, token) + column;
#pragma unroll 1
  for (int row = threadIdx.x / lanes_per_row; row < rows; row += blockDim.x / lanes_per_row)
    store_pack(corner + row * dq.token_stride, load_pack<8>(&turned[row][column]));
}

template <class Tile, class T, class F>
void launch_hopper(const problem<T>& x, const attention_rule<F>& rule, const query_notes& notes,
                   float* dq_sums, const executor& where) {
  constexpr bool keys = Tile::owned == side::keys;
  const head_extents own = keys ? key_extents(x.shape) : query_extents(x.shape);
  const head_extents other = keys ? query_extents(x.shape) : key_extents(x.shape);
  const auto start = [&](const pass<T>& plan) {
    const auto own_map = [&](int a) { return head_map(name, plan.own[a], own, Tile::rows); };
    const auto other_map = [&](int a) { return head_map(name, plan.other[a], other, Tile::step); };
    const hopper_job<T> job{plan,
                            dq_sums,
                            static_cast<unsigned>(facts(name).multiprocessors),
                            {own_map(0), own_map(1)},
                            {other_map(0), other_map(1)}};
    geometry grid{plan.order.blocks(), Tile::threads, sizeof(typename Tile::memory)};
    grid.early = true;
    if (plan.order.paired) grid.cluster = 2;
    launch<hopper_kernel<Tile, T, F>>(name, grid, where, job, rule);
  };
  constexpr bool can_pair = std::is_same_v<F, no_attention_functor>;
  run_pass(x, notes, rule.window, {Tile::owned, Tile::rows, Tile::width, can_pair}, where, start);
}

/// Launches nothing, and says so, if this build, device or problem is not for these kernels.
template <class Keys, class Queries, class T, class F>
bool try_hopper(const problem<T>& x, const attention_rule<F>& rule, const executor& where) {
  const head_extents queries = query_extents(x.shape), keys = key_extents(x.shape);
  if (!x.aligned() || !has_head_map(x.q, queries) || !has_head_map(x.d_o, queries) ||
      !has_head_map(x.k, keys) || !has_head_map(x.v, keys) ||
      facts(name).shared_per_block <
          greater(sizeof(typename Keys::memory), sizeof(typename Queries::memory)) ||
      compiled<hopper_kernel<Keys, T, F>>(name).maxThreadsPerBlock != Keys::threads)
    return false;

  // Sums for many short sequences would be mostly padding.
  const std::size_t padded = x.shape.queries.slots(x.shape.batches, Keys::step) * Keys::step;
  const bool adds =
      Keys::can_add && !x.repeatable && padded <= std::size_t{2} * queries.entries * queries.tokens;
  const prepared first(x, Keys::step, adds ? Keys::size : 0, where);
  launch_hopper<Keys>(x, rule, first.notes(), adds ? first.sums() : nullptr, where);
  if (!adds) {
    launch_hopper<Queries>(x, rule, first.notes(), nullptr, where);
  } else if constexpr (Keys::can_add) {
    launch<round_dq_kernel<Keys, T>>(
        name, {.blocks = first.records(), .threads = Keys::warps * warp_size, .early = true}, where,
        x.shape, first.notes(), first.sums(), x.dq, x.scale);
  }
  return true;
}

}  // namespace lanework::detail::backward::inline LANEWORK_BUILD
