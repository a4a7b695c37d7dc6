// Launches a decode, and where its pieces are many, a kernel that merges them.
#pragma once

#include <lanework/attention/decode/cuda_cores.cuh>
#include <lanework/attention/decode/plan.cuh>
#include <lanework/attention/decode/tensor_cores.cuh>
#include <lanework/core/scratch.cuh>

namespace lanework::detail::inline LANEWORK_BUILD {

template <auto Kernel, class T, class F>
void launch_decode(const char* operation, const attention_problem<T>& problem,
                   const cache_pages& pages, const attention_rule<F>& rule,
                   decode_kernel_facts kernel, const executor& where) {
  const attention_shape& shape = problem.shape;
  const device_facts& device = facts(operation);
  const decode_plan plan = plan_decode(shape, kernel, device);
  const int queries = shape.queries.extent;
  const int rows = shape.heads * queries;
  const auto pitch = static_cast<int>(round_up(shape.dim, merge_items));
  const bool cuts = plan.teams > 1;
  const std::size_t results = cuts ? (plan.teams + shape.batches - 1) * rows : 0;
  const std::size_t ranges = plan.merges ? shape.batches : 0;
  const scratch memory(
      operation, results * (pitch * sizeof(float) + sizeof(float2)) + ranges * sizeof(int2), where);
  const scratch arrivals(operation, cuts && !plan.merges ? plan.grid.blocks * sizeof(unsigned) : 0,
                         where, scratch::contents::signals);
  auto* const totals = reinterpret_cast<float2*>(memory.as<float>() + results * pitch);
  auto* const teams = plan.merges ? reinterpret_cast<int2*>(totals + results) : nullptr;
  const decode_partials partials{memory.as<float>(), totals, teams, queries, rows, pitch};
  const result_rows<T> out{problem.o, problem.log_sum_exp};
  launch<Kernel>(operation, plan.grid, where,
                 decode_job<T>{.problem = problem,
                               .pages = pages,
                               .teams = static_cast<int>(plan.teams),
                               .turn = divisor(plan.grid.threads / warp_size * decode_step),
                               .units = divisor(plan.units),
                               .units_per_head = divisor(plan.units_per_head),
                               .queries = divisor(queries),
                               .partials = partials,
                               .results = out,
                               .arrivals = arrivals.as<unsigned>()},
                 rule);
  if (!plan.merges) return;
  const merge_plan merging(shape.batches, shape.heads, queries, shape.dim,
                           plan.teams / shape.batches + 2, device);
  launch<merge_kernel<decode_partials, T>>(operation, merging.grid(), where, partials, out,
                                           merging);
}

/// Launches nothing, and returns false, if tensor cores cannot take the problem. `threads` is 0 or
/// the most that a block may have.
template <int Size, class T, class F>
bool try_mma_decode(const char* operation, const attention_problem<T>& p, const cache_pages& pages,
                    const attention_rule<F>& rule, int threads, const executor& where) {
  constexpr auto kernel = mma_decode_kernel<Size, T, F>;
  if (p.shape.dim % 8 != 0 || !p.q.rows_align() || !p.k.rows_align() || !p.v.rows_align() ||
      compiled<kernel>(operation).ptxVersion < 80)
    return false;
  const int bytes = mma_decode::bytes_per_warp(p.shape.dim);
  const auto fit = static_cast<int>(facts(operation).shared_per_block / bytes);
  const int most =
      lesser(lesser(threads > 0 ? threads : INT_MAX, mma_decode::most_threads) / warp_size, fit);
  const int warps = threads > 0 || p.shape.dim <= 64 ? most : lesser(most, 4);
  launch_decode<kernel>(operation, p, pages, rule, {mma_decode::rows, warps, most, bytes, 3},
                        where);
  return true;
}

template <class T, class F>
void run_plain_decode(const char* operation, const attention_problem<T>& p,
                      const cache_pages& pages, const attention_rule<F>& rule, int threads,
                      const executor& where) {
  const int warps = lesser(threads > 0 ? threads : INT_MAX, plain_decode::most_threads) / warp_size;
  launch_decode<plain_decode_kernel<T, F>>(
      operation, p, pages, rule,
      {plain_decode::rows, warps, warps, plain_decode::bytes_per_warp, 1}, where);
}

/// Takes a call of `attention` that has too few queries to fill a tile, and enough keys to pay for
/// a second launch.
template <int Known, class T, class F>
bool try_decode_attention(const attention_problem<T>& p, const attention_rule<F>& rule,
                          const executor& where) {
  const attention_shape& shape = p.shape;
  if (shape.ragged() || shape.keys.extent < 256 || shape.heads > max_tokens / mma_decode::rows ||
      shape.queries.extent > (half_float<T> ? mma_decode::rows : plain_decode::rows))
    return false;
  if constexpr (half_float<T>) {
    return with_head_class<Known>(shape.dim, [&]<int Size>() {
      return try_mma_decode<Size>(attention_name, p, {}, rule, 0, where);
    });
  } else {
    run_plain_decode(attention_name, p, {}, rule, 0, where);
    return true;
  }
}

}  // namespace lanework::detail::inline LANEWORK_BUILD
