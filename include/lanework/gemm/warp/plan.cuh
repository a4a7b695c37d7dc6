// How the kernels that multiply warp by warp share a product: a block takes one tile of D and one
// part of K.
#pragma once

#include <lanework/core/index_map.cuh>
#include <lanework/gemm/output.cuh>
#include <lanework/gemm/schedule.cuh>
#include <limits>

namespace lanework::detail {

/// What a multiprocessor spends on a block, fitted to an H100.
struct warp_clocks {
  int step;       ///< among other blocks
  int lone_step;  ///< with none to hide its latency
  int tile;       ///< to start and finish
};

/// The builds that have a kernel. The others save the time to compile it.
enum class warp_builds : std::uint8_t { without_wgmma, from_sm_80, sm_90 };

struct warp_tiling {
  int rows, columns;            ///< of a block
  int warp_rows, warp_columns;  ///< of a warp
  int stages;
  int blocks;  ///< to a multiprocessor, as registers go
  /// Whether a warp loads one slice while it multiplies the last, because it has too few
  /// neighbours to hide behind.
  bool overlaps = false;
  warp_builds builds = warp_builds::without_wgmma;
  warp_clocks clocks;

  [[nodiscard]] LANEWORK_HOST_DEVICE constexpr int threads() const {
    return rows / warp_rows * (columns / warp_columns) * warp_size;
  }
};

struct warp_job {
  gemm_place corner;
  std::size_t first_k;
  int rows, columns, depth;  ///< of what lies inside the product
};

struct warp_plan {
  /// No part of K is longer, so that kernels count in 32 bits.
  static constexpr std::size_t deepest = std::size_t{1} << 27;

  gemm_size size;
  gemm_tiling tile;
  int depth;  ///< of each part but the last: whole steps
  tile_schedule schedule;
  divisor tiles, splits;

  /// Cuts K into about `parts` parts, none of them empty.
  warp_plan(const gemm_size& size, gemm_tiling tile, int step, std::size_t parts)
      : size(size),
        tile(tile),
        depth(static_cast<int>(lesser(round_up(ceil_div(size.k, parts), step), deepest))),
        schedule{.rows = static_cast<unsigned>(ceil_div(size.m, tile.rows)),
                 .columns = static_cast<unsigned>(ceil_div(size.n, tile.columns))},
        tiles(schedule.size()),
        splits(ceil_div(size.k, depth)) {}

  [[nodiscard]] std::size_t jobs() const { return size.batches * splits.value() * tiles.value(); }

  LANEWORK_HOST_DEVICE warp_job operator[](std::size_t job) const {
    const tile_index at = schedule[static_cast<unsigned>(tiles.remainder(job))];
    const std::size_t layer = tiles.quotient(job);
    const gemm_place corner{splits.quotient(layer), std::size_t{at.row} * tile.rows,
                            std::size_t{at.column} * tile.columns,
                            static_cast<unsigned>(splits.remainder(layer))};
    const std::size_t first_k = std::size_t{corner.split} * depth;
    return {corner, first_k, count_within(size.m, corner.row, tile.rows),
            count_within(size.n, corner.column, tile.columns),
            count_within(size.k, first_k, depth)};
  }
};

/// Into how many parts to cut K, and how long that is estimated to take.
struct warp_cut {
  std::size_t parts = 1;
  double clocks = std::numeric_limits<double>::infinity();
};

/// The quickest cut, if `resident` blocks share a multiprocessor.
inline warp_cut cut_k(const gemm_size& size, const warp_tiling& tiling, int step,
                      std::size_t sum_bytes, std::size_t resident, std::size_t multiprocessors) {
  const std::size_t tiles =
      size.batches * ceil_div(size.m, tiling.rows) * ceil_div(size.n, tiling.columns);
  const std::size_t steps = ceil_div(size.k, step);
  const auto real = [](std::size_t count) { return static_cast<double>(count); };
  const double bytes = real(size.batches * size.m * size.n * sum_bytes);
  warp_cut best;
  for (std::size_t filled = 0; filled <= resident; ++filled) {
    const std::size_t each =
        ceil_div(steps, std::clamp<std::size_t>(filled * multiprocessors / tiles, 1, steps));
    const std::size_t parts = ceil_div(steps, each);
    const std::size_t blocks = ceil_div(tiles * parts, multiprocessors);
    const std::size_t step_clocks =
        greater(blocks * tiling.clocks.step, ceil_div(blocks, resident) * tiling.clocks.lone_step);
    double clocks = real(step_clocks) * real(each) + real(blocks) * tiling.clocks.tile;
    if (parts > 1) clocks += 2700 + real(parts) * (17 + bytes / 1300);  // a second kernel adds them
    if (clocks < best.clocks) best = {parts, clocks};
  }
  return best;
}

}  // namespace lanework::detail
