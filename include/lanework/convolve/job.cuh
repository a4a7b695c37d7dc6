// A call, reduced to what every kernel does: correlate each plane of a batch with taps.
#pragma once

#include <cstdint>
#include <lanework/convolve/planes.cuh>
#include <lanework/core/border.cuh>
#include <lanework/core/tiling.cuh>

namespace lanework::detail {

/// Output i sums tap k times input i - lead + k. Strides are in items.
struct filter_axis {
  std::int64_t inputs = 1;
  std::int64_t outputs = 1;
  std::int64_t taps = 1;
  std::int64_t lead = 0;
  std::int64_t input_stride = 0;
  std::int64_t output_stride = 0;
  bool copies = true;  ///< the filter does not run along this axis, whose one tap is 1
};

struct filter_job {
  filter_axis down;
  filter_axis across;
  std::size_t planes;
  lanework::border border;
  /// Every row is contiguous, and starts at an address that is a multiple of this many items: a
  /// power of two up to 16. It is 1 for any other layout.
  int input_alignment;
  int output_alignment;
  /// Whether the border is zeros, so that taps which lie wholly on it can be left out.
  bool zero_border;
  /// Whether `down` is the axis of the taps' columns, and `across` that of their rows.
  bool transposed;
  /// Whether the taps are used last to first, as in a convolution.
  bool reversed;
  plane_map plane_offsets;
  /// Items from one tap to the next along `across`. Only the direct kernel takes more than 1.
  int channels = 1;
};

/// What a kernel works on.
template <class In, class Out>
struct filter_task : filter_job {
  const In* input;
  Out* output;
  In fill;
};

/// Numbers tiles along memory, so that those which share cache lines run together.
struct tile_grid {
  block_divisor channels;
  block_divisor across;
  block_divisor down;

  struct place {
    unsigned plane;
    unsigned row, column;  ///< in tiles
  };

  tile_grid() = default;
  tile_grid(const filter_job& job, std::size_t tile_rows, std::size_t tile_columns)
      : channels(job.plane_offsets.interleaved(job.across.output_stride)),
        across(ceil_div(job.across.outputs, tile_columns)),
        down(ceil_div(job.down.outputs, tile_rows)) {}

  [[nodiscard]] std::size_t tiles(const filter_job& job) const {
    return job.planes * down.value() * across.value();
  }
  [[nodiscard]] LANEWORK_DEVICE place operator[](unsigned tile) const {
    const unsigned channel = channels.split(tile);
    const unsigned column = across.split(tile);
    const unsigned row = down.split(tile);
    return {tile * static_cast<unsigned>(channels.value()) + channel, row, column};
  }
};

/// A separable job as two, with a packed array of `items` between them.
struct factor_jobs {
  filter_job columns, rows;
  std::size_t items;
};

inline factor_jobs split_factors(const filter_job& job) {
  // A constant border is filtered too: one column of it on each side, which the rows then repeat.
  const int edge = job.border == border::constant && !job.zero_border ? 1 : 0;
  const std::int64_t width = job.across.inputs + 2 * edge;
  const auto pitch = static_cast<std::int64_t>(round_up(width, 4));
  const std::size_t plane = job.down.outputs * pitch;

  factor_jobs both{job, job, job.planes * plane};
  auto& [columns, rows, items] = both;
  columns.across = {.inputs = job.across.inputs,
                    .outputs = width,
                    .lead = edge,
                    .input_stride = job.across.input_stride,
                    .output_stride = 1};
  rows.down = {.inputs = job.down.outputs,
               .outputs = job.down.outputs,
               .input_stride = pitch,
               .output_stride = job.down.output_stride};
  columns.down.output_stride = pitch;
  columns.plane_offsets = job.plane_offsets.packing(&plane_map::offsets::output, plane);
  rows.plane_offsets = job.plane_offsets.packing(&plane_map::offsets::input, plane);
  columns.output_alignment = rows.input_alignment = 4;
  rows.across.inputs = width;
  rows.across.lead -= edge;
  rows.across.input_stride = 1;
  if (edge == 1) rows.border = border::clamp;
  return both;
}

}  // namespace lanework::detail
