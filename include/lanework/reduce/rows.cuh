// Reduces rows of consecutive positions, in one launch. A whole array is one row.
//
// A short row goes to a few lanes of a warp and a long one to a block. Where rows are too few to
// fill the GPU, each is cut into parts, a block each, and the last part's block gathers the others.
#pragma once

#include <bit>
#include <lanework/block/early.cuh>
#include <lanework/block/reduce.cuh>
#include <lanework/block/signal.cuh>
#include <lanework/core.cuh>

namespace lanework::detail {

struct row_plan {
  std::size_t rows;
  std::size_t length;
  int threads;
  int lanes;       ///< threads of a block on one row: a power of two up to 32, or all
  unsigned parts;  ///< blocks on one row
  std::size_t first_pack = no_packs;

  [[nodiscard]] constexpr std::size_t blocks() const {
    return ceil_div(rows, threads / lanes) * parts;
  }
};

/// `signal_bytes` is the size of a part's signal; they all fit in a mailbox. The kernel has
/// `registers` per thread.
constexpr row_plan plan_rows(std::size_t rows, std::size_t length, tiling tile,
                             std::size_t signal_bytes, int registers, const device_facts& device) {
  const std::size_t fit =
      lesser<std::size_t>(device.threads_per_multiprocessor, 65536 / round_up(registers, 8));
  const std::size_t resident =
      device.multiprocessors * greater<std::size_t>(fit / tile.threads, 1) * tile.threads;
  const std::size_t batches = ceil_div(length, tile.items);
  const bool few_rows = rows * warp_size < resident / 4 && batches > 2 * warp_size;
  if (rows > 1 && batches < std::size_t{1} * tile.threads && !few_rows) {
    const auto lanes = std::bit_floor(std::clamp<std::size_t>(batches, 1, warp_size));
    return {.rows = rows,
            .length = length,
            .threads = tile.threads,
            .lanes = static_cast<int>(lanes),
            .parts = 1};
  }
  // A small input is quickest in small blocks on many multiprocessors, unless one block will do.
  std::size_t threads = tile.threads;
  if (batches > threads) {
    const std::size_t spread =
        round_up(ceil_div(rows * batches, device.multiprocessors), warp_size);
    threads = lesser(threads, greater<std::size_t>(spread, 128));
  }
  // Two full waves of blocks even out multiprocessors that are further from memory than others.
  const std::size_t blocks = lesser(2 * resident / threads, mailbox_bytes / signal_bytes);
  const std::size_t parts = lesser(blocks / rows, ceil_div(batches, threads));
  return {.rows = rows,
          .length = length,
          .threads = static_cast<int>(threads),
          .lanes = static_cast<int>(threads),
          .parts = static_cast<unsigned>(greater<std::size_t>(parts, 1))};
}

/// One thread's place among those that share a row.
struct row_share {
  std::size_t origin;  ///< the row's first position in the view
  std::size_t length;
  unsigned lane, lanes, part, parts;
};

/// A pack of one needs no more alignment than its item.
template <int N, class In>
LANEWORK_DEVICE auto fetch_pack(const In& in, std::size_t position) {
  if constexpr (N == 1) {
    return make_pack<1>([&](int) { return in.get(position); });
  } else {
    return in.template load<N>(position);
  }
}

/// Absorbs Packs packs of N items, the first at `first` in the row and the others `step` apart.
template <int N, int Packs, class In, class Reducer, class State>
LANEWORK_DEVICE State absorb_packs(const In& in, const Reducer& reducer, const State& state,
                                   std::size_t origin, std::size_t first, unsigned step) {
  const auto packs =
      make_pack<Packs>([&](int p) { return fetch_pack<N>(in, origin + first + p * step); });
  return reducer.absorb(state, make_pack<Packs * N>([&](int k) { return packs[k / N][k % N]; }),
                        [&](int k) { return first + (k / N) * step + k % N; });
}

/// For a reducer that commutes: threads interleave, and blocks take tiles in turn, so that the
/// whole grid sweeps through memory together. `head` items come before the first aligned pack.
template <int N, int Packs, class In, class Reducer>
LANEWORK_DEVICE auto fold_interleaved(const In& in, const Reducer& reducer, const row_share& me,
                                      std::size_t head) {
  auto state = reducer.identity();
  const std::size_t rank = me.part * me.lanes + me.lane;
  const std::size_t team = me.parts * me.lanes;
  // Single items go to the last threads, which have the fewest packs.
  const auto absorb_items = [&](std::size_t begin, std::size_t end) {
#pragma unroll 1
    for (std::size_t i = begin + (team - 1 - rank); i < end; i += team) {
      state = absorb_packs<1, 1>(in, reducer, state, me.origin, i, 1);
    }
  };
  if constexpr (N > 1) absorb_items(0, head);

  const unsigned step = me.lanes * N;
  const std::size_t tail = me.length - (me.length - head) % N;
  std::size_t i = head + (std::size_t{me.part} * Packs * me.lanes + me.lane) * N;
#pragma unroll 1
  for (; i + (Packs - 1) * step < tail; i += team * Packs * N) {
    state = absorb_packs<N, Packs>(in, reducer, state, me.origin, i, step);
  }
  if (Packs > 1 && i < tail) {  // part of a batch, but still with all its loads in flight
    const auto packs = make_pack<greater(Packs - 1, 1)>([&](int p) {
      return fetch_pack<N>(in, me.origin + (i + p * step < tail ? i + p * step : i));
    });
#pragma unroll
    for (int p = 0; p < Packs - 1; ++p) {
      const std::size_t first = i + p * step;
      if (first < tail) state = reducer.absorb(state, packs[p], [&](int k) { return first + k; });
    }
  }

  if constexpr (N > 1) absorb_items(tail, me.length);
  return state;
}

/// For a reducer that needs its order: each warp (or smaller group) has a range of its own, in
/// which lanes take consecutive batches and merge them by shuffles. Only its first lane keeps a
/// state.
template <int N, int Packs, class In, class Reducer>
LANEWORK_DEVICE auto fold_in_order(const In& in, const Reducer& reducer, const row_share& me,
                                   std::size_t head, std::size_t longest_row) {
  const auto absorb_items = [&](auto state, std::size_t begin, std::size_t end) {
#pragma unroll 1
    for (std::size_t i = begin; i < end; ++i) {
      state = absorb_packs<1, 1>(in, reducer, state, me.origin, i, 1);
    }
    return state;
  };
  const unsigned width = lesser<unsigned>(me.lanes, warp_size);
  const unsigned rank = me.part * me.lanes + me.lane;
  auto state = absorb_items(reducer.identity(), 0, rank == 0 ? head : 0);

  constexpr int batch = Packs * N;
  const std::size_t steps = ceil_div(longest_row, std::size_t{me.parts} * me.lanes * batch);
  std::size_t i = head + ((rank - rank % width) * steps + rank % width) * batch;
#pragma unroll 1
  for (std::size_t step = 0; step < steps; ++step, i += width * batch) {
    const auto mine = i + batch <= me.length
                          ? absorb_packs<N, Packs>(in, reducer, reducer.identity(), me.origin, i, N)
                          : absorb_items(reducer.identity(), i, me.length);
    const auto ours = reduce_lanes(mine, reducer, static_cast<int>(width));
    if (rank % width == 0) state = reducer(state, ours);
  }
  return state;
}

/// Merges the parts of a row into thread 0 of the last, and leaves the signals zeroed.
template <int Threads, class Reducer, class State>
LANEWORK_DEVICE State gather_parts(const State& mine, const Reducer& reducer, const row_share& me,
                                   signal<State>* signals) {
  if (threadIdx.x == 0) signals[me.part].send(mine);
  if (me.part + 1 < me.parts) return mine;

  const bool one_warp = me.parts <= warp_size;  // which then needs no barrier
  if (one_warp && warp_index() > 0) return mine;
  const unsigned each = me.parts <= me.lanes ? 1 : (me.parts + me.lanes - 1) / me.lanes;
  State state = reducer.identity();
#pragma unroll 1
  for (unsigned p = threadIdx.x * each; p < lesser(me.parts, (threadIdx.x + 1) * each); ++p) {
    state = reducer(state, signals[p].receive());
    signals[p].clear();
  }
  if (one_warp) return reduce_lanes(state, reducer);
  __syncthreads();
  return reduce_threads<Threads>(state, reducer, me.lanes);
}

inline namespace LANEWORK_BUILD {

/// Blocks may have fewer than Threads threads.
template <int Threads, int Items, int N, bool OneRow, class In, class Out, class Reducer>
LANEWORK_KERNEL(Threads)
void reduce_rows_kernel(In in, Out out, Reducer reducer, row_plan plan,
                        signal<typename Reducer::state>* signals) {
  // Find this thread's row, and its place there.
  const unsigned lanes = plan.lanes;
  const bool shares_block = !OneRow && plan.lanes < plan.threads;
  const unsigned group = OneRow ? 0 : blockIdx.x / plan.parts;
  const std::size_t row =
      shares_block ? (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) >> (__ffs(plan.lanes) - 1)
                   : group;
  take_turn();
  const std::size_t length = in.limit(plan.length);
  const row_share me{.origin = row * length,
                     .length = OneRow || row < plan.rows ? length : 0,
                     .lane = shares_block ? threadIdx.x & (lanes - 1) : threadIdx.x,
                     .lanes = lanes,
                     .part = blockIdx.x - group * plan.parts,
                     .parts = plan.parts};

  // Fold this thread's items, in packs if the arrays allow it.
  constexpr int singles = lesser(Items, 8);
  const std::size_t head = lesser((plan.first_pack - me.origin) % N, me.length);
  const bool packed = N > 1 && plan.first_pack != no_packs;
  auto state = [&] {
    if constexpr (Reducer::commutes) {
      return packed ? fold_interleaved<N, Items / N>(in, reducer, me, head)
                    : fold_interleaved<1, singles>(in, reducer, me, 0);
    } else {
      return packed ? fold_in_order<N, Items / N>(in, reducer, me, head, length)
                    : fold_in_order<1, singles>(in, reducer, me, 0, length);
    }
  }();

  // Merge the threads, then the parts.
  state = shares_block ? reduce_lanes(state, reducer, plan.lanes)
                       : reduce_threads<Threads>(state, reducer, plan.lanes);
  if (plan.parts > 1) state = gather_parts<Threads>(state, reducer, me, signals + row * plan.parts);
  if (me.lane == 0 && me.part + 1 == me.parts && row < plan.rows) {
    out.set(row, reducer.finish(state, length));
  }
}

template <int Threads, int Items, bool OneRow, class In, class Out, class Reducer>
void reduce_rows(const char* operation, const In& in, const Out& out, const Reducer& reducer,
                 std::size_t rows, std::size_t length, const executor& where) {
  using slot = signal<typename Reducer::state>;
  constexpr int n = pack_size(In::widest, Items);
  constexpr auto kernel = reduce_rows_kernel<Threads, Items, n, OneRow, In, Out, Reducer>;
  row_plan plan = plan_rows(rows, length, {Threads, Items}, sizeof(slot),
                            compiled<kernel>(operation).numRegs, facts(operation));
  plan.first_pack = first_pack(describe("input", in), n);
  const std::size_t slots = plan.parts == 1 ? 0 : rows * plan.parts;
  const scratch signals(operation, slots * sizeof(slot), where, scratch::contents::signals);
  launch<kernel>(
      operation,
      {.blocks = plan.blocks(), .threads = plan.threads, .early = starts_early(rows * length)},
      where, in, out, reducer, plan, signals.as<slot>());
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
