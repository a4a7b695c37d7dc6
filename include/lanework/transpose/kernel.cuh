// The tiled kernel of a permutation. A block copies the input runs of its tile to shared
// memory as they are, and gathers each aligned chunk of the output runs from there.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/arch/memory.cuh>
#include <lanework/core/launch.cuh>
#include <lanework/core/pack.cuh>
#include <lanework/transpose/tile.cuh>

namespace lanework::detail {

struct tile_place {
  const std::byte* from;
  std::byte* to;
  int y, x;         ///< the tile's extents, which are less at the array's edges
  int y_with_halo;  ///< likewise
  bool first_in_y;
};

LANEWORK_DEVICE tile_place place_tile(const permute_plan& plan, unsigned number) {
  const std::byte* from = plan.from;
  std::byte* to = plan.to;
  const auto step_along = [&](const grid_axis& axis) {
    const unsigned index = axis.split(number);
    from += index * axis.from;
    to += index * axis.to;
    return std::size_t{index};
  };
  const std::size_t y = step_along(plan.grid[0]) * plan.y.tile;
  const std::size_t x = step_along(plan.grid[1]) * plan.x.tile;
#pragma unroll 1
  for (int k = 2; k < plan.grid_rank; ++k) step_along(plan.grid[k]);
  return {.from = from,
          .to = to,
          .y = count_within(plan.y.extent, y, plan.y.tile),
          .x = count_within(plan.x.extent, x, plan.x.tile),
          .y_with_halo = count_within(plan.y.extent, y, plan.y.tile + plan.halo),
          .first_in_y = y == 0};
}

/// Copies every chunk that an input run touches. Only the array's own ends go unit by unit.
template <class Unit>
LANEWORK_DEVICE void read_tile(const permute_plan& plan, const tile_place& tile, unsigned thread,
                               std::byte* shared) {
  const tile_runs& runs = plan.reads;
  const int count = runs.count.of(tile.y_with_halo, tile.x);
  const int bytes = runs.bytes.of(tile.y_with_halo, tile.x);
  const int origin = bytes_past_boundary(tile.from, chunk_bytes - 1);
  const int step = runs.in_line * team_size * chunk_bytes;
  const auto [first_run, lane] = runs.seat_of(thread);
#pragma unroll 1
  for (int run = first_run; run < count; run += runs.abreast) {
    const std::byte* from = tile.from + runs.in_global.at(run);
    const unsigned mirror = origin + runs.in_shared.at(run);
    const bool inside = from - plan.from >= bytes_past_boundary(from, chunk_bytes - 1) &&
                        plan.from_end - from >= bytes + chunk_bytes - 1;
    if (inside) {
      int at = lane * chunk_bytes - bytes_past_boundary(from, team_size * chunk_bytes - 1);
      if (at <= -chunk_bytes) at += step;
#pragma unroll 1
      for (; at < bytes; at += step) {
        copy_async<chunk_bytes>(shared + plan.swizzled(mirror + at), from + at);
      }
    } else {
#pragma unroll 1
      for (int at = lane * chunk_bytes - bytes_past_boundary(from, chunk_bytes - 1); at < bytes;
           at += step) {
        std::byte* chunk = shared + plan.swizzled(mirror + at);
        if (at >= 0 && at + chunk_bytes <= bytes) {
          copy_async<chunk_bytes>(chunk, from + at);
          continue;
        }
#pragma unroll 1
        for (int k = greater(-at, 0); k < lesser(bytes - at, chunk_bytes); k += sizeof(Unit)) {
          *reinterpret_cast<Unit*>(chunk + k) = *reinterpret_cast<const Unit*>(from + at + k);
        }
      }
    }
  }
}

/// Gathers the output runs, which have at most `Digits` axes.
template <class Unit, int Digits>
LANEWORK_DEVICE void write_tile(const permute_plan& plan, const tile_place& tile, unsigned thread,
                                const std::byte* shared) {
  constexpr unsigned unit = sizeof(Unit);
  constexpr int per_chunk = chunk_bytes / unit;
  const tile_runs& runs = plan.writes;
  const int count = runs.count.of(tile.y, tile.x);
  const int bytes = runs.bytes.of(tile.y, tile.x);
  const int bytes_with_halo = runs.bytes.of(tile.y_with_halo, tile.x);
  const int origin = bytes_past_boundary(tile.from, chunk_bytes - 1);
  const int lanes = runs.in_line * team_size;
  const auto [first_run, lane] = runs.seat_of(thread);
#pragma unroll 1
  for (int run = first_run; run < count; run += runs.abreast) {
    std::byte* to = tile.to + runs.in_global.at(run);
    const unsigned mirror = origin + runs.in_shared.at(run);
    const auto gather = [&](unsigned index) {
      const unsigned offset = mirror + plan.along_run.template at<Digits>(index);
      return *reinterpret_cast<const Unit*>(shared + plan.swizzled(offset));
    };

    // This tile's share of the run: a head, whole chunks, and a tail.
    const int begin = tile.first_in_y ? 0 : bytes_to_boundary(to, plan.cut_mask);
    const int end = lesser(bytes + bytes_to_boundary(to + bytes, plan.cut_mask), bytes_with_halo);
    const int body = lesser(begin + bytes_to_boundary(to + begin, chunk_bytes - 1), end);
    const int tail = end - (end - body) % static_cast<unsigned>(chunk_bytes);
#pragma unroll 1
    for (int at = body + lane * chunk_bytes; at < tail; at += lanes * chunk_bytes) {
      const auto chunk = make_pack<per_chunk>([&](int k) { return gather(at / unit + k); });
      store_pack(reinterpret_cast<Unit*>(to + at), chunk);
    }
    const int head = greater(body - begin, 0);
#pragma unroll 1
    for (int k = lane * unit; k < head + end - tail; k += lanes * unit) {
      const int at = k < head ? begin + k : tail + k - head;
      *reinterpret_cast<Unit*>(to + at) = gather(at / unit);
    }
  }
}

inline namespace LANEWORK_BUILD {

template <int Threads, class Unit>
LANEWORK_KERNEL(Threads)
void permute_kernel(const __grid_constant__ permute_plan plan) {
  std::byte* shared = dynamic_shared<std::byte>();
  const tile_place tile = place_tile(plan, blockIdx.x);
  wait_for_previous_kernel();
  admit_next_kernel();
  read_tile<Unit>(plan, tile, threadIdx.x, shared);
  wait_for_copies();
  __syncthreads();

  // Narrow units cannot afford arithmetic for digits that are not there.
  const int digits = plan.along_run.digits();
  if (digits <= 1) {
    write_tile<Unit, 1>(plan, tile, threadIdx.x, shared);
  } else if (sizeof(Unit) < 4 && digits == 2) {
    write_tile<Unit, 2>(plan, tile, threadIdx.x, shared);
  } else if (sizeof(Unit) < 4 && digits == 3) {
    write_tile<Unit, 3>(plan, tile, threadIdx.x, shared);
  } else {
    write_tile<Unit, permute_plan::most_run_axes>(plan, tile, threadIdx.x, shared);
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
