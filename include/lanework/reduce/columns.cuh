// Reduces the middle axis of an (outer, length, inner) array, where `inner` is the fastest.
//
// A thread keeps a state for each of a few columns and walks down them, so every load is coalesced
// across the block. A block stacks several such layers of threads and merges them at the end. Where
// that is too little work to fill the GPU, columns are also cut into parts, which a second launch
// of the same kernel merges.
#pragma once

#include <lanework/block/early.cuh>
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
  unsigned ahead = 0;  ///< blocks to the one whose rows a block prefetches, or 0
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
  // A small input is done soonest in one launch, of strips so slim that they reach most
  // multiprocessors.
  const std::size_t slim =
      std::bit_floor(greater<std::size_t>(2 * results / n / device.multiprocessors, 4));
  const bool is_small = slim < warp_size && length <= 4 * threads && results * length <= 1 << 23;
  // Layers add threads where columns are few, and keep a warp on adjacent memory where rows are
  // short.
  const std::size_t narrowest =
      lesser<std::size_t>(ceil_div(inner, n), is_small ? slim : warp_size);
  const std::size_t useful = narrowest < warp_size ? length : ceil_div(wanted * n, results);
  const std::size_t layers =
      std::clamp<std::size_t>(lesser(useful, length / (is_small ? batch : 2 * batch)), 1,
                              greater<std::size_t>(threads / narrowest, 1));
  const std::size_t strips = ceil_div(results, threads / layers * n);
  const std::size_t parts = is_small ? 1
                                     : lesser(wanted / threads / strips,
                                              length / greater(shortest_part, 2 * layers * batch));
  return {.results = results,
          .length = length,
          .inner = divisor(inner),
          .across = static_cast<unsigned>(threads / layers),
          .layers = static_cast<unsigned>(layers),
          .strips = static_cast<unsigned>(lesser<std::size_t>(strips, UINT_MAX)),
          .parts = static_cast<unsigned>(greater<std::size_t>(parts, 1))};
}

/// Absorbs rows first, first + step, ... below `end` into the states of N columns. `fetch` gives a
/// row's N items, of which `valid` are real. Loads go Batch rows at a time, and Rest at a time for
/// what is left.
template <int Batch, int Rest, class State, int N, class Reducer, class Fetch>
LANEWORK_DEVICE void fold_columns(pack<State, N>& states, const Reducer& reducer,
                                  const Fetch& fetch, int valid, std::size_t first, std::size_t end,
                                  std::size_t step) {
  const auto absorb_rows = [&]<class Row, int Rows>(std::size_t row, const pack<Row, Rows>& rows) {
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
    absorb_rows(row, make_pack<Batch>([&](int r) { return fetch(row + r * step); }));
  }
#pragma unroll 1
  for (; row < end; row += Rest * step) {
    const auto rest = make_pack<Rest>(
        [&](int r) { return fetch(r == 0 || row + r * step < end ? row + r * step : row); });
#pragma unroll
    for (int r = 0; r < Rest; ++r) {
      if (r > 0 && row + r * step >= end) break;
      absorb_rows(row + r * step, make_pack<1>([&](int) { return rest[r]; }));
    }
  }
}

/// With very short rows, a block has no loads in flight for most of its life. So it starts a later
/// block's rows on their way to L2.
template <int N, class In>
LANEWORK_DEVICE void prefetch_rows(const In& in, const column_plan& plan) {
  constexpr unsigned line = greater<unsigned>(128 / greater<std::size_t>(In::widest, 1), 1);
  const std::size_t later = std::size_t{blockIdx.x} + plan.ahead;
  const auto share = static_cast<unsigned>(plan.across * N * plan.length);
  if (later + 1 >= plan.strips) return;
#pragma unroll 1
  for (unsigned i = threadIdx.x * line; i < share; i += blockDim.x * line)
    in.prefetch(later * share + i);
}

/// The columns whose states merge in one round of barriers.
template <class State, int N>
inline constexpr int merged_together = N * sizeof(State) <= 32 ? N : 1;

/// Merges the block's layers, in order, into the first.
template <class Reducer, class State, int N>
LANEWORK_DEVICE void merge_layers(pack<State, N>& states, const Reducer& reducer,
                                  const column_plan& plan, unsigned layer) {
  constexpr int together = merged_together<State, N>;
  if (plan.layers == 1) return;
#pragma unroll
  for (int first = 0; first < N; first += together) {
    auto* const mine = dynamic_shared<State>() + threadIdx.x;
    if (first > 0) __syncthreads();
#pragma unroll 1
    for (unsigned distance = 1; distance < plan.layers; distance *= 2) {
      const unsigned phase = layer & (2 * distance - 1);
#pragma unroll
      for (int k = 0; k < together; ++k) {
        if (phase == distance) mine[k * blockDim.x] = states[first + k];
      }
      __syncthreads();
      if (phase != 0 || layer + distance >= plan.layers) continue;
#pragma unroll
      for (int k = 0; k < together; ++k) {
        states[first + k] =
            reducer(states[first + k], mine[k * blockDim.x + distance * plan.across]);
      }
    }
  }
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

  take_turn();
  if (plan.ahead > 0) prefetch_rows<N>(in, plan);
  constexpr int rest =
      In::rank > 1 ? 1 : lesser(greater(Items / N - 1, 1), 3);  // strides need registers
  auto states = make_pack<N>([&](int) { return reducer.identity(); });
  const std::size_t pitch = plan.inner.value();
  if (valid > 0 && layer < plan.layers) {
    if (N > 1 && plan.packed) {
      const std::size_t top = top_of_column(0);
      const auto fetch = [&](std::size_t row) { return in.template load<N>(top + row * pitch); };
      fold_columns<Items / N, rest>(states, reducer, fetch, N, rank * range, end, step);
    } else {
      const auto tops = make_pack<N>(top_of_column);
      const auto fetch = [&](std::size_t row) {
        return make_pack<N>([&](int k) { return in.get(tops[k] + row * pitch); });
      };
      fold_columns<lesser(Items / N, 3), lesser(rest, 2)>(states, reducer, fetch, valid,
                                                          rank * range, end, step);
    }
  }

  merge_layers(states, reducer, plan, layer);
#pragma unroll
  for (int k = 0; k < N; ++k) {
    if (layer > 0 || k >= valid) continue;
    const std::size_t result = first + k * spread;
    if (plan.parts > 1) {
      partial[part * plan.results + result] = states[k];
    } else {
      out.set(result, reducer.finish(states[k], plan.length));
    }
  }
}

template <int Threads, int Items, class In, class Out, class Reducer>
void reduce_columns(const char* operation, const In& in, const Out& out, const Reducer& reducer,
                    std::size_t results, std::size_t length, std::size_t inner,
                    const executor& where) {
  using state = typename Reducer::state;
  const auto grid = [](const column_plan& plan, int together, bool early) {
    return geometry{.blocks = std::size_t{plan.strips} * plan.parts,
                    .threads = Threads,
                    .shared_bytes = plan.layers > 1 ? Threads * together * sizeof(state) : 0,
                    .early = early};
  };
  const device_facts& device = facts(operation);

  constexpr int n = lesser(pack_size(In::widest, Items), 4);
  constexpr int items = lesser(Items, 8 * n);
  const std::size_t shortest_part =
      ceil_div(128 * sizeof(state), greater<std::size_t>(In::widest, 1));
  column_plan plan =
      plan_columns(results, length, inner, {Threads, items}, n, shortest_part, device);
  plan.packed = inner % n == 0 && packs_align(describe("input", in), n);
  if (const std::size_t share = plan.across * n * length * In::bytes; inner == 1 && share > 0) {
    plan.ahead = static_cast<unsigned>(device.l2_bytes / 16 / share);
  }
  const std::size_t states = plan.parts > 1 ? plan.parts * results : 0;
  const scratch partial(operation, states * sizeof(state), where);
  launch<reduce_columns_kernel<Threads, items, n, In, Out, Reducer>>(
      operation, grid(plan, merged_together<state, n>, starts_early(results * length)), where, in,
      out, reducer, plan, partial.as<state>());
  if (plan.parts == 1) return;

  using merger = merging_reducer<Reducer>;
  const column_plan last =
      plan_columns(results, plan.parts, results, {Threads, 2}, 1, SIZE_MAX, device);
  launch<reduce_columns_kernel<Threads, 2, 1, array_view<state>, Out, merger>>(
      operation, grid(last, 1, true), where, array_view(partial.as<state>(), states), out,
      merger{reducer, length}, last, static_cast<state*>(nullptr));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
