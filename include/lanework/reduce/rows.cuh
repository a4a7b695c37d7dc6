// Reduces rows of consecutive positions, in one launch. A whole array is one row.
//
// A short row goes to a few lanes of a warp and a long one to a block. Where rows are too few to
// fill the GPU, each is cut into parts, a block each, and the last part's block gathers the others.
#pragma once

#include <bit>
#include <lanework/arch/cluster.cuh>
#include <lanework/block/reduce.cuh>
#include <lanework/block/signal.cuh>
#include <lanework/core.cuh>

namespace lanework::detail {

struct row_plan {
  std::size_t rows;
  std::size_t length;
  int lanes;       ///< threads of a block on one row: a power of two up to 32, or all
  unsigned parts;  ///< blocks on one row
  std::size_t first_pack = no_packs;

  [[nodiscard]] constexpr std::size_t blocks(int threads) const {
    return ceil_div(rows, threads / lanes) * parts;
  }
};

/// `signal_bytes` is the size of a part's signal; they all fit in a mailbox.
constexpr row_plan plan_rows(std::size_t rows, std::size_t length, tiling tile,
                             std::size_t signal_bytes, const device_facts& device) {
  const std::size_t resident =
      std::size_t{1} * device.multiprocessors * device.threads_per_multiprocessor;
  const std::size_t batches = length / tile.items;
  const bool few_rows = rows * warp_size < resident / 4 && batches > 2 * warp_size;
  if (rows > 1 && batches < std::size_t{1} * tile.threads && !few_rows) {
    const auto lanes = std::bit_floor(std::clamp<std::size_t>(batches, 1, warp_size));
    return {.rows = rows, .length = length, .lanes = static_cast<int>(lanes), .parts = 1};
  }
  // Two waves of blocks even out multiprocessors that are further from memory than others.
  const std::size_t blocks = lesser(2 * resident / tile.threads, mailbox_bytes / signal_bytes);
  const std::size_t parts = lesser(blocks / rows, ceil_div(batches, tile.threads));
  return {.rows = rows,
          .length = length,
          .lanes = tile.threads,
          .parts = static_cast<unsigned>(greater<std::size_t>(parts, 1))};
}

/// One thread's place among those that share a row.
struct row_share {
  std::size_t origin;  ///< the row's first position in the view
  std::size_t length;
  unsigned lane, lanes, part, parts;
};

/// Absorbs Packs packs of N items, the first at `first` in the row and the others `step` apart.
template <int N, int Packs, class In, class Reducer, class State>
LANEWORK_DEVICE State absorb_packs(const In& in, const Reducer& reducer, const State& state,
                                   std::size_t origin, std::size_t first, unsigned step) {
  const auto packs = make_pack<Packs>([&](int p) {
    if constexpr (N == 1) {
      return make_pack<1>([&](int) { return in.get(origin + first + p * step); });
    } else {
      return in.template load<N>(origin + first + p * step);
    }
  });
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
  const auto absorb_items = [&](std::size_t begin, std::size_t end) {
#pragma unroll 1
    for (std::size_t i = begin + rank; i < end; i += team) {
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
#pragma unroll 1
  for (; i < tail; i += step) state = absorb_packs<N, 1>(in, reducer, state, me.origin, i, 0);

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

/// Merges the parts of a row into thread 0 of the last, through the shared memory of a cluster.
template <class Reducer, class State>
LANEWORK_DEVICE State gather_in_cluster(const State& mine, const Reducer& reducer,
                                        const row_share& me) {
  __shared__ shared_items<State, max_cluster> states;
  cluster_wait();  // for the arrival at the kernel's start: the last block is running
  if (threadIdx.x == 0) *in_block(&states[me.part], me.parts - 1) = mine;
  cluster_arrive();
  if (me.part + 1 < me.parts) return mine;
  cluster_wait();
  const unsigned lane = lane_index();
  return reduce_lanes(lane < me.parts ? states[lane] : reducer.identity(), reducer, max_cluster);
}

/// The same through global memory, which it leaves zeroed.
template <int Threads, class Reducer, class State>
LANEWORK_DEVICE State gather_by_signals(const State& mine, const Reducer& reducer,
                                        const row_share& me, signal<State>* signals) {
  if (threadIdx.x == 0) signals[me.part].send(mine);
  if (me.part + 1 < me.parts) return mine;
  __syncthreads();
  State state = reducer.identity();
  const unsigned each = (me.parts + Threads - 1) / Threads;
  for (unsigned p = threadIdx.x * each; p < lesser(me.parts, (threadIdx.x + 1) * each); ++p) {
    state = reducer(state, signals[p].receive());
    signals[p].clear();
  }
  return reduce_threads<Threads>(state, reducer);
}

inline namespace LANEWORK_BUILD {

/// With several parts and no `signals`, each row's blocks are a cluster.
template <int Threads, int Items, int N, class In, class Out, class Reducer>
LANEWORK_KERNEL(Threads)
void reduce_rows_kernel(In in, Out out, Reducer reducer, row_plan plan,
                        signal<typename Reducer::state>* signals) {
  constexpr bool one_row = In::rank <= 1;
  const bool clustered = plan.parts > 1 && signals == nullptr;
  if (clustered) cluster_arrive_relaxed();

  // Find this thread's row, and its place there.
  const unsigned lanes = one_row ? Threads : plan.lanes;
  const std::size_t row =
      one_row ? 0 : std::size_t{blockIdx.x / plan.parts} * (Threads / lanes) + threadIdx.x / lanes;
  const std::size_t length = in.limit(plan.length);
  const row_share me{.origin = row * length,
                     .length = row < plan.rows ? length : 0,
                     .lane = one_row ? threadIdx.x : threadIdx.x % lanes,
                     .lanes = lanes,
                     .part = one_row ? blockIdx.x : blockIdx.x % plan.parts,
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
  state = lanes == Threads ? reduce_threads<Threads>(state, reducer)
                           : reduce_lanes(state, reducer, static_cast<int>(lanes));
  if (clustered) {
    state = gather_in_cluster(state, reducer, me);
  } else if (plan.parts > 1) {
    state = gather_by_signals<Threads>(state, reducer, me, signals + row * plan.parts);
  }
  if (me.lane == 0 && me.part + 1 == me.parts && row < plan.rows) {
    out.set(row, reducer.finish(state, length));
  }
}

template <int Threads, int Items, class In, class Out, class Reducer>
void reduce_rows(const char* operation, const In& in, const Out& out, const Reducer& reducer,
                 std::size_t rows, std::size_t length, const executor& where) {
  using slot = signal<typename Reducer::state>;
  constexpr int n = pack_size(In::widest, Items);
  constexpr auto kernel = reduce_rows_kernel<Threads, Items, n, In, Out, Reducer>;
  const device_facts& device = facts(operation);
  row_plan plan = plan_rows(rows, length, {Threads, Items}, sizeof(slot), device);
  plan.first_pack = first_pack(describe("input", in), n);

  const bool cluster = plan.parts > 1 && plan.parts <= max_cluster && rows == 1 &&
                       device.compute_capability >= 90 &&
                       compiled<kernel>(operation).ptxVersion >= 90;
  const std::size_t slots = plan.parts == 1 || cluster ? 0 : rows * plan.parts;
  const scratch signals(operation, slots * sizeof(slot), where, scratch::contents::signals);
  const geometry grid{.blocks = plan.blocks(Threads),
                      .threads = Threads,
                      .cluster = cluster ? static_cast<int>(plan.parts) : 1};
  launch<kernel>(operation, grid, where, in, out, reducer, plan, signals.as<slot>());
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
