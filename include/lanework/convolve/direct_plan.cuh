// How the direct kernel cuts up a job.
#pragma once

#include <lanework/convolve/job.cuh>
#include <numeric>

namespace lanework::detail {

/// A thread's patch is `Rows` packs of `Width` outputs, and a warp's patches lie side by side.
template <int Threads, int Width, int Rows, bool Interleaved>
struct direct_shape {
  static constexpr bool interleaved = Interleaved;  ///< whether the job has several channels
  static constexpr int threads = Threads;
  static constexpr int width = Width;
  static constexpr int rows = Rows;
  static constexpr int tile_rows = Threads / warp_size * Rows;
  static constexpr int tile_columns = warp_size * Width;
  /// Where packs do not align, a patch is one column of this many rows.
  static constexpr int tall = std::gcd(tile_rows, 8);
  static constexpr int most_rows = 8 * tile_rows;  ///< of the tile of a narrow image

  /// The items that are read on each side of a pack.
  LANEWORK_HOST_DEVICE static constexpr int margin(int taps, int channels = 1) {
    return static_cast<int>(round_up(taps / 2 * channels + Interleaved, Width));
  }
};

/// The tiles along an axis that are whole, and read nothing past the input's ends.
struct inner_tiles {
  unsigned first = 0, count = 0;

  inner_tiles() = default;
  /// The inputs of a tile start `before` its outputs, and end `after` them.
  inner_tiles(const filter_axis& axis, std::int64_t tile, std::int64_t before, std::int64_t after) {
    const std::int64_t begin = (before + tile - 1) / tile;
    const std::int64_t end = lesser(axis.outputs, axis.inputs - after) / tile;
    first = static_cast<unsigned>(begin);
    count = static_cast<unsigned>(greater<std::int64_t>(end - begin, 0));
  }
  [[nodiscard]] LANEWORK_DEVICE bool hold(unsigned tile) const { return tile - first < count; }
};

struct direct_plan {
  tile_grid grid;
  int room;          ///< for the inputs of a tile
  int rows;          ///< of outputs in a tile
  int columns_log2;  ///< of outputs in a tile
  inner_tiles down, across;
  bool packed;  ///< whether packs of outputs, and the inputs under their centres, align
};

template <class Shape>
direct_plan plan_direct(const filter_job& job) {
  const filter_axis& across = job.across;
  const auto columns =
      static_cast<int>(std::bit_ceil(lesser<std::size_t>(across.outputs, Shape::tile_columns)));
  // A narrow image gets taller tiles, whose inputs take no more room.
  const auto halo_rows = static_cast<int>(job.down.taps - 1);
  const auto halo_columns = static_cast<int>(across.taps - 1) * job.channels;
  const int room = (Shape::tile_rows + halo_rows) * (Shape::tile_columns + halo_columns);
  const int rows = lesser(room / (columns + halo_columns) - halo_rows, Shape::most_rows) /
                   Shape::tall * Shape::tall;
  const std::int64_t shift = across.lead - across.taps / 2 * job.channels;
  const int margin = Shape::margin(static_cast<int>(across.taps), job.channels);
  const bool contiguous = across.input_stride == 1 && across.output_stride == 1;
  return {.grid = tile_grid(job, rows, columns),
          .room = room,
          .rows = rows,
          .columns_log2 = std::countr_zero(static_cast<unsigned>(columns)),
          .down = {job.down, Shape::tile_rows, job.down.lead, job.down.taps - 1 - job.down.lead},
          .across = contiguous
                        ? inner_tiles(across, Shape::tile_columns, margin + shift, margin - shift)
                        : inner_tiles(),
          .packed = lesser(job.input_alignment, job.output_alignment) >= Shape::width &&
                    shift % Shape::width == 0};
}

}  // namespace lanework::detail
