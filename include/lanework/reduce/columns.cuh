// Reduces the middle axis of an (outer, length, inner) array, where `inner` is the fastest.
//
// A thread keeps a state for each of a few columns and walks down them, so every load is coalesced
// across the block. A block stacks several such layers of threads and merges them at the end. Where
// that is too little work to fill the GPU, columns are also cut into parts, which a second launch
// of the same kernel merges.
#pragma once

#include <lanework/block/warp.cuh>
#include <lanework/core.cuh>
#include <lanework/reduce/reducers.cuh>

namespace lanework::detail {

struct column_plan {
  std::size_t results;  ///< outer * inner
  std::size_t length;
  divisor inner;
  unsigned across;  ///< threads in a layer
  unsigned layers;
  unsigned strips;  ///< blocks across all columns
  unsigned parts;   ///< blocks down a column
  bool packed = false;
};

/// A thread takes `n` columns, `tile.items / n` rows at a time. A part is at least `shortest_part`
/// long, which bounds the scratch.
inline column_plan plan_columns(std::size_t results, std::size_t length, std::size_t inner,
                                tiling tile, int n, std::size_t shortest_part,
                                const device_facts& device) {
  const std::size_t threads = tile.threads;
  const std::size_t batch = tile.items / n;
  const std::size_t wanted =
      std::size_t{1} * device.multiprocessors * device.threads_per_multiprocessor;
  // Layers add threads where columns are few, and keep a warp on adjacent memory where rows are
  // short.
  const std::size_t narrowest = lesser<std::size_t>(ceil_div(inner, n), warp_size);
  const std::size_t useful = narrowest < warp_size ? length : ceil_div(wanted * n, results);
  const std::size_t layers = std::clamp<std::size_t>(lesser(useful, length / (2 * batch)), 1,
                                                     greater<std::size_t>(threads / narrowest, 1));
  const std::size_t strips = ceil_div(results, threads / layers * n);
  const std::size_t parts =
      lesser(wanted / threads / strips, length / greater(shortest_part, 2 * layers * batch));
  return {.results = results,
          .length = length,
          .inner = divisor(inner),
          .across = static_cast<unsigned>(threads / layers),
          .layers = static_cast<unsigned>(layers),
          .strips = static_cast<unsigned>(lesser<std::size_t>(strips, UINT_MAX)),
          .parts = static_cast<unsigned>(greater<std::size_t>(parts, 1))};
}

/// Absorbs rows first, first + step, ... below `end` into the states of N columns. `fetch` gives a
/// row's N items, of which `valid` are real.
template <int Batch, class State, int N, class Reducer, class Fetch>
LANEWORK_DEVICE void fold_columns(pack<State, N>& states, const Reducer& reducer,
                                  const Fetch& fetch, int valid, std::size_t first, std::size_t end,
                                  std::size_t step) {
  const auto absorb_rows = [&]<int Rows>(std::size_t row, std::integral_constant<int, Rows>) {
    const auto rows = make_pack<Rows>([&](int r) { return fetch(row + r * step); });
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (k >= valid) break;
      states[k] = reducer.absorb(states[k], make_pack<Rows>([&](int r) { return rows[r][k]; }),
                                 [&](int r) { return row + r * step; });
    }
  };
  std::size_t row = first;
#pragma unroll 1
  for (; row + (Batch - 1) * step < end; row += Batch * step) {
    absorb_rows(row, std::integral_constant<int, Batch>{});
  }
#pragma unroll 1
  for (; row < end; row += step) absorb_rows(row, std::integral_constant<int, 1>{});
}

/// Merges the block's layers, in order, into the first.
template <class Reducer, class State>
LANEWORK_DEVICE State merge_layers(State state, const Reducer& reducer, const column_plan& plan,
                                   unsigned layer) {
  auto* shared = dynamic_shared<State>();
  if (plan.layers == 1) return state;
#pragma unroll 1
  for (unsigned distance = 1; distance < plan.layers; distance *= 2) {
    const unsigned phase = layer & (2 * distance - 1);
    if (phase == distance) shared[threadIdx.x] = state;
    __syncthreads();
    if (phase == 0 && layer + distance < plan.layers) {
      state = reducer(state, shared[threadIdx.x + distance * plan.across]);
    }
  }
  __syncthreads();
  return state;
}

inline namespace LANEWORK_BUILD {

/// With several parts it writes their states to `partial`, as (parts, results).
template <int Threads, int Items, int N, class In, class Out, class Reducer>
LANEWORK_KERNEL(Threads,
                Threads <= 512 && N * sizeof(typename Reducer::state) <= 32 ? 1024 / Threads : 1)
void reduce_columns_kernel(In in, Out out, Reducer reducer, column_plan plan,
                           typename Reducer::state* partial) {
  // Find this thread's columns: neighbours if they load as a pack, and otherwise spread out, so
  // that each single load is coalesced.
  const unsigned layer = threadIdx.x / plan.across;
  const unsigned part = blockIdx.x / plan.strips;
  const std::size_t first = std::size_t{blockIdx.x % plan.strips} * plan.across * N +
                            threadIdx.x % plan.across * (plan.packed ? N : 1);
  const unsigned spread = plan.packed ? 1 : plan.across;
  int valid = 0;
#pragma unroll
  for (int k = 0; k < N; ++k) valid += first + k * spread < plan.results;
  const auto top_of_column = [&](int k) {
    const std::size_t result = k < valid ? first + k * spread : first;
    return result + plan.inner.quotient(result) * (plan.length - 1) * plan.inner.value();
  };

  // Find its rows: interleaved with the other layers and parts, unless order matters.
  const std::size_t team = std::size_t{plan.parts} * plan.layers;
  const std::size_t rank = std::size_t{part} * plan.layers + layer;
  const std::size_t range = Reducer::commutes ? 1 : ceil_div(plan.length, team);
  const std::size_t end = Reducer::commutes ? plan.length : lesser((rank + 1) * range, plan.length);
  const std::size_t step = Reducer::commutes ? team : 1;

  auto states = make_pack<N>([&](int) { return reducer.identity(); });
  const std::size_t pitch = plan.inner.value();
  if (valid > 0 && layer < plan.layers) {
    if (N > 1 && plan.packed) {
      const std::size_t top = top_of_column(0);
      const auto fetch = [&](std::size_t row) { return in.template load<N>(top + row * pitch); };
      fold_columns<Items / N>(states, reducer, fetch, N, rank * range, end, step);
    } else {
      const auto tops = make_pack<N>(top_of_column);
      const auto fetch = [&](std::size_t row) {
        return make_pack<N>([&](int k) { return in.get(tops[k] + row * pitch); });
      };
      fold_columns<lesser(Items / N, 3)>(states, reducer, fetch, valid, rank * range, end, step);
    }
  }

#pragma unroll
  for (int k = 0; k < N; ++k) {
    const auto state = merge_layers(states[k], reducer, plan, layer);
    if (layer > 0 || k >= valid) continue;
    const std::size_t result = first + k * spread;
    if (plan.parts > 1) {
      partial[part * plan.results + result] = state;
    } else {
      out.set(result, reducer.finish(state, plan.length));
    }
  }
}

template <int Threads, int Items, class In, class Out, class Reducer>
void reduce_columns(const char* operation, const In& in, const Out& out, const Reducer& reducer,
                    std::size_t results, std::size_t length, std::size_t inner,
                    const executor& where) {
  using state = typename Reducer::state;
  const auto grid = [](const column_plan& plan) {
    return geometry{.blocks = std::size_t{plan.strips} * plan.parts,
                    .threads = Threads,
                    .shared_bytes = plan.layers > 1 ? Threads * sizeof(state) : 0};
  };
  const device_facts& device = facts(operation);

  constexpr int n = lesser(pack_size(In::widest, Items), 4);
  constexpr int items = lesser(Items, 8 * n);
  const std::size_t shortest_part =
      ceil_div(128 * sizeof(state), greater<std::size_t>(In::widest, 1));
  column_plan plan =
      plan_columns(results, length, inner, {Threads, items}, n, shortest_part, device);
  plan.packed = inner % n == 0 && packs_align(describe("input", in), n);
  const std::size_t states = plan.parts > 1 ? plan.parts * results : 0;
  const scratch partial(operation, states * sizeof(state), where);
  launch<reduce_columns_kernel<Threads, items, n, In, Out, Reducer>>(
      operation, grid(plan), where, in, out, reducer, plan, partial.as<state>());
  if (plan.parts == 1) return;

  using merger = merging_reducer<Reducer>;
  const column_plan last =
      plan_columns(results, plan.parts, results, {Threads, 2}, 1, SIZE_MAX, device);
  launch<reduce_columns_kernel<Threads, 2, 1, array_view<state>, Out, merger>>(
      operation, grid(last), where, array_view(partial.as<state>(), states), out,
      merger{reducer, length}, last, static_cast<state*>(nullptr));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
