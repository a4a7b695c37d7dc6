// The tuned tiles.
#pragma once

#include <bit>
#include <lanework/stencil/job.cuh>

namespace lanework::detail::stencils {

/// As many steps as have their windows in registers, and leave most of a tile unspoilt. With three
/// axes the rim costs about what fusing saves, unless the tile happens to suit the grid.
template <class Reach, class Cell>
constexpr int default_steps() {
  constexpr int registers = 150;
  const int words = static_cast<int>(greater(ceil_div(Cell::bytes, 4), Cell::count));
  const int radius = std::max({Reach::z, Reach::x, 1});
  if (Reach::axes == 3 || words > 6) return 1;
  if (Reach::z == 0) return greater(32 / radius / (words > 2 ? 2 : 1), 1);
  const int window = words * 2 * greater(Reach::z, 1) * (4 + 2 * Reach::x);
  return greater(lesser(8 / radius, registers / window), 1);
}

template <class Reach>
constexpr stencil_tiling default_tiling(bool fused, std::size_t cell_bytes, std::size_t widest) {
  if (fused) {
    if (Reach::axes == 3) return {.threads = 256, .planes = 1, .rows = 3, .columns = 4};
    const int columns = Reach::z > 0 ? 4 : cell_bytes > 8 ? 8 : 16;
    return {.threads = 128, .planes = 1, .rows = 1, .columns = columns};
  }
  const int columns = pack_size(widest, 8);
  if (Reach::axes == 1) return {.threads = 128, .columns = widest < 4 ? columns : 2 * columns};
  // What a thread holds grows with the radius, and too few threads leave memory idle.
  const std::size_t weight =
      Reach::axes == 3 ? cell_bytes * columns * greater(Reach::z, Reach::y) : 0;
  const bool halved = weight > 48;
  // Half as many columns leave room for a second row, which shares most of its rim with the first.
  const bool two_rows = weight <= 32 || (halved && weight <= 64 && widest >= 4 && columns > 1);
  return {.threads = 128,
          .planes = 1,
          .rows = two_rows ? 2 : 1,
          .columns = halved ? greater(columns / 2, 1) : columns};
}

/// The tiling asked for, completed.
template <stencil_tiling Asked, class Job, bool ManySteps>
constexpr stencil_tiling choose_tiling() {
  using reach = typename Job::reach;
  using in = typename Job::in_cell;
  static_assert(Asked.threads >= 0 && Asked.threads <= 1024 && Asked.threads % warp_size == 0,
                "lanework: stencil_tiling.threads must be a multiple of 32, up to 1024");
  static_assert(Asked.columns == 0 || (std::has_single_bit(static_cast<unsigned>(Asked.columns)) &&
                                       Asked.columns <= 32),
                "lanework: stencil_tiling.columns must be a power of two, up to 32");
  static_assert(Asked.planes >= 0 && Asked.planes <= 32 && Asked.rows >= 0 && Asked.rows <= 32,
                "lanework: stencil_tiling.planes and rows must be from 1 to 32");
  static_assert(Asked.run >= 0 && Asked.run <= 1 << 20 && Asked.steps >= 0 && Asked.steps <= 32,
                "lanework: stencil_tiling.run must be from 1 to 2^20, and steps from 1 to 32");
  const auto either = [](int asked, int tuned) { return asked > 0 ? asked : tuned; };
  const int steps = ManySteps ? either(Asked.steps, default_steps<reach, in>()) : 1;
  const stencil_tiling tuned =
      default_tiling<reach>(steps > 1, in::bytes, greater(in::widest, Job::out_cell::widest));
  return {.threads = either(Asked.threads, tuned.threads),
          .planes = either(Asked.planes, tuned.planes),
          .rows = either(Asked.rows, tuned.rows),
          .columns = either(Asked.columns, tuned.columns),
          .run = Asked.run,
          .steps = steps};
}

template <stencil_tiling Tile, int Axes>
using patch_of = patch<Tile.threads,
                       (Tile.steps > 1 || Axes == 1) ? 1
                       : Axes == 2                   ? Tile.rows
                                                     : Tile.planes,
                       Axes == 3 ? Tile.rows : 1, Tile.columns, Tile.steps>;

}  // namespace lanework::detail::stencils
