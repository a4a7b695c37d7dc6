// Antialiased shrinking of wide images whose input rows are contiguous.
//
// A block first sums down the columns of its tile, which meets each item once. Only the few
// rows of sums are then gathered from, in shared memory.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/resize/raw_byte.cuh>
#include <lanework/resize/row_blends.cuh>
#include <lanework/resize/row_stream.cuh>

namespace lanework::detail {

template <class In, class Out>
struct shrink_tile {
  using real = resize_real_t<In, Out>;

  static constexpr bool raw = takes_raw_bytes<In, Out>;
  static constexpr int per_thread = greater<int>(16 / sizeof(In), 4);  ///< items of an input row
  static constexpr int per_warp = warp_size * per_thread;
  static constexpr int most_warps = 4;
  static constexpr int threads = most_warps * warp_size;
  /// Of the output. The widest tile's sums take up to 32 KB.
  static constexpr int rows = lesser((32 << 10) / (most_warps * per_warp), 32) / sizeof(real);
  static constexpr int sum_bytes = rows * per_warp * sizeof(real);  ///< of a warp
};

template <class In>
struct shrink_plan {
  int columns;  ///< of the output, in a tile
  int warps;    ///< side by side, each with its own stream of rows
  typename row_stream<In>::layout shared;
};

/// There is none for narrow images, or if a few windows would fill a tile.
template <class In, class Out>
std::optional<shrink_plan<In>> plan_shrink(const resize_job<In, Out>& job, int most_warps) {
  using tile = shrink_tile<In, Out>;
  const std::size_t channels = job.channels.value();
  const bool contiguous = job.from.column == channels && (channels == 1 || job.from.channel == 1);
  const double scale = job.x.scale();
  const double window = 2 * scale + 4;  // with room for rounding
  const auto pixels = most_warps * tile::per_warp / channels;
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
  return shrink_plan<In>{.columns = columns,
                         .warps = lesser(warps, most_warps),
                         .shared = {tile::per_warp, job.from.row}};
}

inline namespace LANEWORK_BUILD {

template <class In, class Out>
LANEWORK_KERNEL(shrink_tile<In, Out>::threads)
void shrink_kernel(const __grid_constant__ resize_job<In, Out> job,
                   const __grid_constant__ shrink_plan<In> plan) {
  using tile = shrink_tile<In, Out>;
  using real = typename tile::real;
  real* sums = dynamic_shared<real>();  // rows x pitch
  const int pitch = plan.warps * tile::per_warp;

  unsigned group = blockIdx.x;
  const int first_column = static_cast<int>(take_digit(group, job.strips_across)) * plan.columns;
  const int first_row = static_cast<int>(take_digit(group, job.strips_down)) * tile::rows;
  const int columns = lesser(plan.columns, static_cast<int>(job.width.value()) - first_column);
  const int rows = lesser(tile::rows, job.height - first_row);
  const auto channels = static_cast<int>(job.channels.value());
  const int left = job.x.triangle(first_column).first;
  const int span = (job.x.triangle(first_column + columns - 1).end - left) * channels;

  // Down the columns.
  const int warp = shuffle(warp_index(), 0);
  const int own = warp * tile::per_warp;
  rows_under_triangles<tile::per_thread, real> down(job.y, first_row, rows,
                                                    tile::raw ? raw_byte::weight_gain : 1);
  row_stream<In> input(job.from, plan.shared,
                       job.from.data + job.from.group(group) + down.top * job.from.row +
                           left * job.from.column + own,
                       down.end - down.top, lesser(span - own, tile::per_warp),
                       plan.warps * tile::sum_bytes + warp * plan.shared.warp_bytes());
  wait_for_previous_kernel();
  admit_next_kernel();
  input.start();
  real* sum = sums + own + lane_index();
  input.for_each([&](int row, unsigned address) {
    const auto items = make_pack<tile::per_thread>([&](int k) {
      const In item = shared_item<In>(address + (k * warp_size + lane_index()) * sizeof(In));
      if constexpr (tile::raw) {
        return raw_byte{item};
      } else {
        return to_real<real>(item);
      }
    });
    down.add(row, items, [&](const auto& values) {
#pragma unroll
      for (int k = 0; k < tile::per_thread; ++k) sum[k * warp_size] = values[k];
      sum += pitch;
    });
  });
  __syncthreads();

  // Across the sums.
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
      for (int r = 0; r < tile::rows; ++r) total[r] += weight * sums[r * pitch + at];
    }
    const real scale = (tile::raw ? raw_byte::product_gain : 1) * (1 / area);
    Out* target = to + (column * job.to.column + channel * job.to.channel);
#pragma unroll
    for (int r = 0; r < tile::rows; ++r, target += job.to.row) {
      if (r < rows) *target = from_real<Out, In>(total[r] * scale);
    }
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
