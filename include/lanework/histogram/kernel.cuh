// The kernel that reads samples, bins them, and counts them in one of the kinds of counters.
#pragma once

#include <lanework/block/early.cuh>
#include <lanework/core.cuh>
#include <lanework/histogram/bins.cuh>
#include <lanework/histogram/counters.cuh>
#include <lanework/histogram/plan.cuh>

namespace lanework::detail {

/// Calls f(position, pack) for this block's share of the packs of N from `first` to `last`. The
/// blocks of a team take turns by tile, so that together they read one stretch of memory.
template <int Threads, int Packs, int N, class In, class F>
LANEWORK_DEVICE void for_each_pack(const In& in, std::size_t first, std::size_t last, unsigned team,
                                   const F& f) {
  if (first == last) return;
  // A small input has shorter tiles, so that every block gets some.
  constexpr int round = Threads * N;
  const std::size_t rounds = ceil_div(last - first, round);
  const int tile = round * (rounds <= team ? 1 : rounds <= 2 * team ? lesser(Packs, 2) : Packs);
#pragma unroll 1
  for (std::size_t i = first + std::size_t{blockIdx.x % team} * tile + threadIdx.x * N; i < last;
       i += std::size_t{team} * tile) {
    // Past the end, a real pack is read again, so that no branch comes between the loads.
    const int left = count_within(last, i, tile);
    const auto packs = make_pack<Packs>(
        [&](int p) { return in.template load<N>(i + (p * round < left ? p * round : 0)); });
#pragma unroll
    for (int p = 0; p < Packs; ++p) {
      if (p * round < left) f(i + p * round, packs[p]);
    }
  }
}

/// Turns the bins of a pack that starts `position` items into some rows into keys.
template <int N>
LANEWORK_DEVICE void offset_by_row(pack<unsigned, N>& bins, std::size_t position,
                                   const divisor& row_length, unsigned bins_per_row) {
  const auto length = static_cast<unsigned>(row_length.value());
  const auto row = static_cast<unsigned>(row_length.quotient(position));
  unsigned column = static_cast<unsigned>(position) - row * length;
  unsigned row_start = row * bins_per_row;
#pragma unroll
  for (int k = 0; k < N; ++k) {
    bins[k] = bins[k] < bins_per_row ? row_start + bins[k] : dropped;
    if (++column == length) {
      column = 0;
      row_start += bins_per_row;
    }
  }
}

/// What the kernel is compiled for, besides its arguments' types.
template <int Threads, int Items, bool Batched, bool Weighted>
struct counting_style {
  static constexpr tiling tile{.threads = Threads, .items = Items};
  static constexpr bool batched = Batched;
  static constexpr bool weighted = Weighted;  ///< items are then pairs of a sample and a weight
};

inline namespace LANEWORK_BUILD {

template <class Style, int N, class In, class Binner, class Counters>
LANEWORK_KERNEL(Style::tile.threads, lesser(1024 / Style::tile.threads, 16))
void count_kernel(In in, Binner binner, Counters counters, row_groups groups,
                  std::size_t first_pack) {
  constexpr int threads = Style::tile.threads;
  take_turn();

  // This block's team counts a group of whole rows.
  const std::size_t first_row = Style::batched ? blockIdx.x / groups.team * groups.rows_each : 0;
  const unsigned rows = Style::batched ? lesser(groups.rows - first_row, groups.rows_each) : 1;
  const std::size_t first = first_row * groups.row_length.value();
  const std::size_t last = in.limit(first + rows * groups.row_length.value());
  const key_window keys{.first = first_row * binner.count, .size = rows * binner.count};
  counters.clear(keys);
  if constexpr (requires { Binner::staged_bytes; }) binner.stage(groups.share);
  __syncthreads();

  const auto count = [&]<class Item, int M>(std::size_t position, const pack<Item, M>& items) {
    const auto add = [&](const auto& samples, const auto& weights) {
      pack<unsigned, M> key = binner(samples);
      if (rows > 1) offset_by_row(key, position - first, groups.row_length, binner.count);
      counters.add(keys, key, weights);
    };
    if constexpr (Style::weighted) {
      add(make_pack<M>([&](int k) { return cuda::std::get<0>(items[k]); }),
          make_pack<M>([&](int k) { return cuda::std::get<1>(items[k]); }));
    } else {
      add(items, make_pack<M>([](int) { return 1U; }));
    }
  };

  // Whole packs from a cache line on, and then the single items on either side of them.
  const std::size_t body =
      first_pack == no_packs ? last : lesser(first + (first_pack - first) % 128, last);
  const std::size_t tail = last - (last - body) % N;
  for_each_pack<threads, Style::tile.items / N, N>(in, body, tail, groups.team, count);
#pragma unroll 1
  for (int side = 0; side < 2; ++side) {
    for_each_pack<threads, lesser(Style::tile.items, 4), 1>(
        in, side == 0 ? first : tail, side == 0 ? body : last, groups.team, count);
  }

  __syncthreads();
  counters.flush(keys);
}

template <class Style, class In, class Binner, class Counters>
void launch_count(const char* operation, const In& in, const Binner& binner,
                  const Counters& counters, const counting_plan& plan, const executor& where) {
  constexpr int n = pack_size(In::widest, Style::tile.items);
  geometry grid = plan.grid;
  grid.early = starts_early(plan.groups.rows * plan.groups.row_length.value());
  launch<count_kernel<Style, n, In, Binner, Counters>>(operation, grid, where, in, binner, counters,
                                                       plan.groups,
                                                       first_pack(describe("samples", in), n));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
