// The reduction over sources, for each target, of a matrix that is never stored.
//
// A block's threads stand in `slices` rows of `width`. Each thread keeps a few targets in
// registers, and the slices take turns at the sources of a tile in shared memory, so one read
// serves several pairs. Where the targets cannot fill the GPU, the sources are also cut into parts,
// which a second kernel merges in order.
#pragma once

#include <bit>
#include <lanework/block/early.cuh>
#include <lanework/block/warp.cuh>
#include <lanework/pairwise/functor.cuh>
#include <lanework/pairwise/reducers.cuh>
#include <lanework/pairwise/sets.cuh>

namespace lanework::detail::pairs {

/// A few targets, which fit in registers beside a few sources. Large items go with long functors,
/// which gain nothing from unrolling.
constexpr tiling reduce_tiling(std::size_t pair_bytes, std::size_t state_bytes) {
  const std::size_t bytes = pair_bytes + state_bytes;
  return {.threads = state_bytes <= 128 ? 256 : 32,
          .items = bytes <= 48 ? 4 : (bytes <= 64 ? 2 : 1)};
}

struct reduce_plan {
  int width;
  std::size_t tiles;  ///< of width * items targets
  std::size_t parts;
  std::size_t part_length;
};

/// For one or more targets.
constexpr reduce_plan plan_reduce(std::size_t targets, std::size_t sources, tiling tile,
                                  const device_facts& device) {
  // A thread with `ample` sources hardly notices its start and end, and a multiprocessor with
  // `ample` blocks ends within 2% of the others. A small job settles for `scant` of each.
  constexpr std::size_t ample = 64;
  constexpr std::size_t scant = 4;
  const auto multiprocessors = static_cast<std::size_t>(device.multiprocessors);
  const std::size_t columns = ceil_div(targets, tile.items);

  // One warp's width gives the most blocks, but few sources leave the slices too little each.
  int width = lesser(covering_width(columns, tile.threads), warp_size);
  while (tile.threads % (2 * width) == 0 && sources < ample * (tile.threads / width) &&
         columns / (2 * width) >= scant * multiprocessors) {
    width *= 2;
  }
  const std::size_t slices = tile.threads / width;
  const std::size_t tiles = ceil_div(columns, width);
  const auto parts_for = [&](std::size_t share) {
    return lesser(ceil_div(share * multiprocessors, tiles), sources / (share * slices));
  };
  const auto cut_into = [&](std::size_t parts) -> reduce_plan {
    const std::size_t length =
        round_up(greater<std::size_t>(ceil_div(sources, parts), 1), largest_group * slices);
    return {width, tiles, greater<std::size_t>(ceil_div(sources, length), 1), length};
  };
  const std::size_t most = std::max({parts_for(ample), parts_for(scant), std::size_t{1}});

  // Fewer parts are quicker if their blocks come out even. The cost is the busiest multiprocessor's
  // time, fitted to an H100: a block's start and end take as long as 4 sources of each thread.
  const auto cost = [&](const reduce_plan& plan) {
    return (static_cast<double>(ceil_div(tiles * plan.parts, multiprocessors)) + 0.2) *
           static_cast<double>(plan.part_length + 4 * slices);
  };
  reduce_plan best = cut_into(most);
  for (std::size_t share = 8; share < ample && share * multiprocessors < most * tiles; ++share) {
    const reduce_plan plan = cut_into(greater<std::size_t>(share * multiprocessors / tiles, 1));
    if (cost(plan) < cost(best)) best = plan;
  }
  return best;
}

/// Merges the states of the threads that are a multiple of `width` apart into the first of them.
template <int Threads, class State, class Reducer>
LANEWORK_DEVICE State merge_slices(State state, const Reducer& reducer, int width, State* shared) {
  if (width == Threads) return state;
  for (int distance = warp_size / 2; distance >= width; distance /= 2) {
    state = reducer(state, shuffle_down(state, distance));
  }
  __syncthreads();
  shared[threadIdx.x] = state;
  __syncthreads();
  if (static_cast<int>(threadIdx.x) < width) {
    const int step = greater(width, warp_size);
    for (int other = threadIdx.x + step; other < Threads; other += step) {
      state = reducer(state, shared[other]);
    }
  }
  return state;
}

template <class Reducer, class F, class Target, class Sources>
LANEWORK_DEVICE auto conclude(const Reducer& reducer, const typename Reducer::state& total,
                              const F& f, const Target& target, const Sources& sources) {
  return reducer.conclude(total, sources.count(),
                          [&](std::size_t j) { return call_pair(f, target, sources[j]); });
}

/// The sources in a tile: a power of two, within 24 KB.
template <class Staged>
inline constexpr int tile_length =
    static_cast<int>(std::bit_floor(lesser<std::size_t>(24 * 1024 / sizeof(Staged), 2048)));

}  // namespace lanework::detail::pairs

namespace lanework::detail::inline LANEWORK_BUILD {

/// Unless told that one block is enough, the assembler spills a search's registers to fit in more.
template <int Threads, int Items, class Targets, class Sources, class Out, class Reducer, class F>
LANEWORK_KERNEL(Threads, Reducer::uses_position ? 1 : 0)
void pairwise_reduce_kernel(Targets targets, Sources sources, Out out, Reducer reducer, F f,
                            pairs::reduce_plan plan, typename Reducer::state* partials) {
  using state = typename Reducer::state;
  using source_item = decltype(sources[0]);
  using staged = pairs::staged<source_item>;
  constexpr int length = pairs::tile_length<staged>;
  constexpr int group = Reducer::uses_position && sizeof(staged) <= 16 ? pairs::largest_group : 4;
  static_assert(Threads * sizeof(state) <= 48 * 1024,
                "lanework: tiling.threads sums of this size do not fit in shared memory");
  __shared__ __align__(
      128) unsigned char memory[greater(length * sizeof(staged), Threads * sizeof(state))];
  auto* const tile = reinterpret_cast<staged*>(memory);

  take_turn();
  const int shift = __ffs(plan.width) - 1;
  const int slices = Threads >> shift;
  const int slice = threadIdx.x >> shift;
  const int column = threadIdx.x & (plan.width - 1);
  const std::size_t part = blockIdx.x / static_cast<unsigned>(plan.tiles);
  const std::size_t first = (blockIdx.x - part * plan.tiles) * plan.width * Items;
  const int count = count_within(targets.count(), first, plan.width * Items);
  if (count == 0) return;
  const int live = (count + plan.width - 1) >> shift;  // of each thread's targets

  // A wide load ties each member of an item to an odd or even register. With targets and sources
  // tied alike, p.x - q.x would read one bank twice. A shuffle in place sets the members free.
  const auto mine = make_pack<Items>([&](int k) {
    const auto target = targets[first + lesser(column + (k << shift), count - 1)];
    return Items > 1 ? shuffle(target, lane_index()) : target;
  });
  const auto nothing = make_pack<Items>([&](int) { return reducer.identity(); });
  auto totals = nothing;

  const std::size_t end = lesser((part + 1) * plan.part_length, sources.count());
  for (std::size_t begin = part * plan.part_length; begin < end; begin += length) {
    const int held = count_within(end, begin, length);
    __syncthreads();
#pragma unroll(Items > 1 ? 4 : 1)
    for (int j = threadIdx.x; j < held; j += Threads) tile[j] = staged::of(sources[begin + j]);
    __syncthreads();

    // A sum starts afresh in each tile, which keeps its chain of roundings short.
    auto states = Reducer::uses_position ? totals : nothing;
    int j = 0;
    const auto absorb = [&]<int N>(int k, const pack<source_item, N>& some) {
      states[k] = reducer.absorb(
          states[k], make_pack<N>([&](int g) { return call_pair(f, mine[k], some[g]); }),
          [&](int g) { return begin + (j + g); });
    };
    const auto source = [&](int g) { return tile[j + g].value(); };
    int grouped = 0;  // sources, in rounds that give every slice a whole group
    if constexpr (Items > 1) {
      // A few repeated targets cost less than the loop below, which would hold up the whole grid.
      if (2 * live > Items) grouped = held - held % (group * slices);
#pragma unroll 1
      for (j = group * slice; j < grouped; j += group * slices) {
        const auto some = make_pack<group>(source);
#pragma unroll
        for (int k = 0; k < Items; ++k) absorb(k, some);
      }
    }
#pragma unroll 1
    for (j = grouped + slice; j < held; j += slices) {
      const auto one = make_pack<1>(source);
#pragma unroll
      for (int k = 0; k < Items; ++k) {
        if (k >= live) break;
        absorb(k, one);
      }
    }
#pragma unroll
    for (int k = 0; k < Items; ++k) {
      totals[k] = Reducer::uses_position ? states[k] : reducer(totals[k], states[k]);
    }
  }

#pragma unroll
  for (int k = 0; k < Items; ++k) {
    if (k >= live) break;
    const state total = pairs::merge_slices<Threads>(totals[k], reducer, plan.width,
                                                     reinterpret_cast<state*>(memory));
    const int i = column + (k << shift);
    if (slice > 0 || i >= count) continue;
    if (plan.parts > 1) {
      partials[part * targets.size + first + i] = total;
    } else {
      out.set(first + i, pairs::conclude(reducer, total, f, mine[k], sources));
    }
  }
}

template <int Threads, class Targets, class Sources, class Out, class Reducer, class F>
LANEWORK_KERNEL(Threads)
void pairwise_merge_kernel(Targets targets, Sources sources, Out out, Reducer reducer, F f,
                           int width, int parts, const typename Reducer::state* partials) {
  __shared__ shared_items<typename Reducer::state, Threads> states;
  const std::size_t i = std::size_t{blockIdx.x} * width + threadIdx.x % width;
  take_turn();
  const bool real = i < targets.count();
  auto total = reducer.identity();
  for (int part = threadIdx.x / width; real && part < parts; part += Threads / width) {
    total = reducer(total, partials[part * targets.size + i]);
  }
  total = pairs::merge_slices<Threads>(total, reducer, width, &states[0]);
  if (real && static_cast<int>(threadIdx.x) < width) {
    out.set(i, pairs::conclude(reducer, total, f, targets[i], sources));
  }
}

template <tiling Asked, class TargetView, class SourceView, class Output, class Reducer, class F>
void pairwise_reduce(const char* operation, const TargetView& target_view,
                     const SourceView& source_view, const Output& output, const Reducer& reducer,
                     const F& f, const executor& where) {
  using state = typename Reducer::state;
  operands inputs;
  auto targets = pairs::make_set(operation, "targets", target_view, inputs);
  auto sources = pairs::make_set(operation, "sources", source_view, inputs);
  const shape extents{.rank = 1, .extent = {targets.size}};
  const operands outputs = describe("output", output);
  check_arrays(operation, outputs);
  check_output_shape(operation, outputs, extents);
  check_overlap(operation, inputs, outputs, in_place::forbidden);
  if (targets.size == 0) return;

  constexpr tiling tile = or_default<Asked>(pairs::reduce_tiling(
      pairs::item_bytes<TargetView> + pairs::item_bytes<SourceView>, sizeof(state)));
  const pairs::reduce_plan plan =
      pairs::plan_reduce(targets.size, sources.size, tile, facts(operation));
  auto out = arrange(output, extents);
  const scratch partials(operation, plan.parts > 1 ? plan.parts * targets.size * sizeof(state) : 0,
                         where);
  launch<pairwise_reduce_kernel<tile.threads, tile.items, decltype(targets), decltype(sources),
                                decltype(out), Reducer, F>>(
      operation, {.blocks = plan.tiles * plan.parts, .threads = tile.threads, .early = true}, where,
      targets, sources, out, reducer, f, plan, partials.as<state>());
  if (plan.parts == 1) return;

  // About 8 parts to a thread.
  constexpr int threads = pairs::reduce_tiling(0, sizeof(state)).threads;
  const int width = threads / pairs::covering_width(plan.parts / 8, threads);
  launch<pairwise_merge_kernel<threads, decltype(targets), decltype(sources), decltype(out),
                               Reducer, F>>(
      operation, {.blocks = ceil_div(targets.size, width), .threads = threads, .early = true},
      where, targets, sources, out, reducer, f, width, static_cast<int>(plan.parts),
      partials.as<const state>());
}

template <tiling Asked, bool Largest, class TargetView, class SourceView, class Output, class F>
void pairwise_search(const char* operation, const TargetView& targets, const SourceView& sources,
                     const Output& output, const F& f, const executor& where) {
  static_assert(is_pair<value_t<Output>>,
                "lanework: pairwise_argmin and pairwise_argmax write to zip(values, indices), or "
                "to zip(discard<float>(), indices)");
  using types = members<value_t<Output>>;
  const std::size_t size = common_shape(operation, describe("sources", sources)).size();
  check_index_type<typename types::last>(operation, "indices", greater<std::size_t>(size, 1) - 1);
  pairwise_reduce<Asked>(operation, targets, sources, output,
                         pairs::searcher<widened_t<typename types::first>, Largest>{}, f, where);
}

}  // namespace lanework::detail::inline LANEWORK_BUILD
