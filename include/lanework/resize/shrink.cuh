// Antialiased shrinking of wide images whose input rows are contiguous.
//
// A block first sums down the columns of its tile, which reads whole words and meets each item
// once. Only the few rows of sums are then gathered from, in shared memory.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/resize/column_sums.cuh>

namespace lanework::detail {

struct shrink_plan {
  int columns;  ///< of the output, in a tile
  int threads;
};

/// There is none for narrow images, or if a few windows would fill a tile.
template <class In, class Out>
std::optional<shrink_plan> plan_shrink(const resize_job<In, Out>& job) {
  using tile = shrink_tile<In, Out>;
  const std::size_t channels = job.channels.value();
  const bool contiguous = job.from.column == channels && (channels == 1 || job.from.channel == 1);
  const double scale = job.x.scale();
  const double window = 2 * scale + 4;  // with room for rounding
  const auto pixels = tile::items / channels;
  const auto room = static_cast<double>(pixels);
  if (!contiguous || scale < 1 || job.y.scale() < 1 || 4 * window > room ||
      2 * job.x.pixels() * channels < tile::per_warp) {
    return std::nullopt;
  }
  const std::size_t width = job.width.value();
  const auto most = static_cast<std::size_t>((room - window) / scale) + 1;
  const auto columns = static_cast<int>(ceil_div(width, ceil_div(width, most)));
  const int span = lesser(static_cast<int>((columns - 1) * scale + window), job.x.pixels());
  const auto warps = static_cast<int>(ceil_div(span * channels, tile::per_warp));
  return shrink_plan{.columns = columns, .threads = lesser(warps * warp_size, tile::threads)};
}

inline namespace LANEWORK_BUILD {

template <class In, class Out>
LANEWORK_KERNEL(shrink_tile<In, Out>::threads)
void shrink_kernel(const __grid_constant__ resize_job<In, Out> job, int tile_columns) {
  using tile = shrink_tile<In, Out>;
  using real = typename tile::real;
  alignas(16) __shared__ real sums[tile::rows][tile::items];

  unsigned group = blockIdx.x;
  const int first_column = static_cast<int>(take_digit(group, job.strips_across)) * tile_columns;
  const int first_row = static_cast<int>(take_digit(group, job.strips_down)) * tile::rows;
  const int columns = lesser(tile_columns, static_cast<int>(job.width.value()) - first_column);
  const int rows = lesser(tile::rows, job.height - first_row);
  const auto channels = static_cast<int>(job.channels.value());
  const int left = job.x.triangle(first_column).first;
  const int span = (job.x.triangle(first_column + columns - 1).end - left) * channels;
  const In* from = job.from.data + job.from.group(group) + left * job.from.column;
  const column_sums<In, Out> vertical(job, from, span, first_row, rows);
  wait_for_previous_kernel();
  admit_next_kernel();
  vertical.write(sums);
  __syncthreads();

  Out* to = job.to.data + job.to.group(group) + first_row * job.to.row;
#pragma unroll 1
  for (int element = threadIdx.x; element < columns * channels; element += blockDim.x) {
    unsigned column = element;
    const unsigned channel = take_digit(column, job.channels);
    column += first_column;
    const auto across = job.x.triangle(static_cast<int>(column));
    pack<real, tile::rows> total{};
    real area = 0;
    int at = (across.first - left) * channels + static_cast<int>(channel);
#pragma unroll 2
    for (int x = across.first; x < across.end; ++x, at += channels) {
      const real weight = across.weight(x);
      area += weight;
#pragma unroll
      for (int r = 0; r < tile::rows; ++r) total[r] += weight * sums[r][at];
    }
    const real scale = tile::product_gain * (1 / area);
    Out* target = to + (column * job.to.column + channel * job.to.channel);
#pragma unroll
    for (int r = 0; r < tile::rows; ++r, target += job.to.row) {
      if (r < rows) *target = from_real<Out, In>(total[r] * scale);
    }
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
