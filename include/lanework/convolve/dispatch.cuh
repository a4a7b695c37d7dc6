// Checks a filter's arguments, and chooses and launches its kernel.
#pragma once

#include <lanework/convolve/checks.cuh>
#include <lanework/convolve/direct.cuh>
#include <lanework/convolve/parts.cuh>
#include <lanework/convolve/tiled.cuh>
#include <lanework/core/scratch.cuh>

namespace lanework::detail {

template <class In>
In checked_fill(const char* operation, const convolve_options& options) {
  const double fill = options.mode == convolve_mode::valid ? 0 : options.fill;
  const In item = round_to<In>(fill);
  if (std::is_integral_v<In> && convert<double>(item) != fill) {
    reject(operation, "fill is ", fill, ", which the input's integers cannot hold");
  }
  return item;
}

/// Whether the kernel can be compiled for the size of these taps, which is at most `side` each way.
template <class Taps>
constexpr bool fixed_within(int side) {
  return Taps::rank == 2 && lesser(Taps::fixed_rows, Taps::fixed_columns) > 0 &&
         greater(Taps::fixed_rows, Taps::fixed_columns) <= side;
}

/// A separable filter with more taps than this along its rows would spend more on the tiles' halos
/// than a second trip through memory costs.
inline constexpr int most_fused_taps = 129;

template <tiling Tile, class Sum>
constexpr tiling tiled_tiling(tiled_way way) {
  static_assert(Tile.items == 0 || Tile.items == 8 || Tile.items == 16 || Tile.items == 32,
                "lanework: a filter's tiling.items must be 8, 16 or 32");
  return or_default<Tile>(
      {.threads = way == tiled_way::separable ? 256 : 128, .items = 128 / sizeof(Sum)});
}

inline namespace LANEWORK_BUILD {

template <tiling Tile, int Rows, int Columns, bool Interleaved, class In, class Out, class Taps>
void launch_direct_kernel(const char* operation, const filter_task<In, Out>& task, const Taps& taps,
                          const executor& where) {
  using sum = filter_sum_t<In, Out>;
  using weights = weights_t<sum, Taps, Rows, Columns>;
  constexpr int width = 16 / sizeof(sum);
  constexpr bool narrow = sizeof(In) < 4;
  constexpr int rows = narrow ? 8 : Rows > 3 || Interleaved ? 4 : 2;
  constexpr tiling tile = or_default<Tile>({.threads = 128, .items = width * rows});
  using patch = direct_shape<tile.threads, width, greater(tile.items / width, 1), Interleaved>;

  // Doubles, and taps from the device, take the most registers.
  constexpr bool heavy = Taps::on_device || sizeof(sum) == 8;
  constexpr bool light = !Taps::separable && Rows <= 7 && !narrow && !Interleaved;
  constexpr bool heaviest = Rows > 5 && (Interleaved || sizeof(sum) == 8);
  constexpr int blocks = greater((heaviest ? 512
                                  : heavy  ? 640
                                  : light  ? 1024
                                           : 768) /
                                     tile.threads,
                                 1);

  const direct_plan plan = plan_direct<patch>(task);
  auto argument = weights_argument<weights>(task, taps);
  const geometry grid{.blocks = plan.grid.tiles(task),
                      .threads = tile.threads,
                      .shared_bytes = plan.room * sizeof(In),
                      .early = true};
  launch<direct_filter_kernel<blocks, patch, weights, In, Out, decltype(argument)>>(
      operation, grid, where, task, argument, plan);
}

/// Only arrays that are `Stacked`, with a third axis, can hold interleaved channels, and compile
/// their kernel.
template <tiling Tile, bool Stacked, int Rows, int Columns>
void launch_direct(const char* operation, const auto& task, const auto& taps,
                   const executor& where) {
  if constexpr (Stacked) {
    if (const auto joined = with_channels_in_rows(task)) {
      return launch_direct_kernel<Tile, Rows, Columns, true>(operation, *joined, taps, where);
    }
  }
  launch_direct_kernel<Tile, Rows, Columns, false>(operation, task, taps, where);
}

/// Launches the direct kernel if the taps are a square with one of these sides.
template <tiling Tile, bool Stacked, int... Sides>
bool launch_square(const char* operation, const auto& task, const auto& taps,
                   const executor& where) {
  return task.down.taps == task.across.taps &&
         ((task.down.taps == Sides &&
           (launch_direct<Tile, Stacked, Sides, Sides>(operation, task, taps, where), true)) ||
          ...);
}

/// With several `parts`, each writes outputs of its own, `part_stride` items after the last's.
template <tiling Tile, tiled_way Way, class In, class Out, class Taps>
void launch_tiled(const char* operation, const filter_task<In, Out>& task, const Taps& taps,
                  const executor& where, int parts = 1, std::size_t part_stride = 0) {
  using sum = filter_sum_t<In, Out>;
  constexpr tiling tile = tiled_tiling<Tile, sum>(Way);
  using layout = run_layout<sum, tile.items>;
  const device_facts& device = facts(operation);
  const int threads = parts > 1
                          ? tile.threads
                          : threads_for(task, tile.items, tile.threads, device.multiprocessors);
  // Three blocks of 72 KB share an H100's multiprocessor. Static shared memory takes under 6 KB.
  constexpr auto wanted =
      greater<std::size_t>(72 << 10, 4 * sizeof(sum) * tile.threads * tile.items);
  const std::size_t shared_bytes = lesser(wanted, device.shared_per_block - (6 << 10));
  tile_plan plan =
      Way == tiled_way::separable ? plan_separable<layout>(task, tile.threads, shared_bytes)
      : Way == tiled_way::fixed   ? plan_fixed<layout>(task, threads, shared_bytes)
                                  : plan_dense<layout>(task, threads, shared_bytes, parts);
  plan.parts = block_divisor(parts);
  plan.part_stride = part_stride;
  constexpr int blocks = greater(512 / tile.threads, 1);
  const geometry grid{.blocks = plan.grid.tiles(task) * parts,
                      .threads = plan.threads,
                      .shared_bytes = plan.shared_bytes,
                      .early = true};
  launch<tiled_filter_kernel<tile.threads, blocks, Way, layout, In, Out, Taps>>(
      operation, grid, where, task, taps, plan);
}

/// Shares out the taps of a job with few outputs, if one kernel can write both those and its sums.
template <tiling Tile, class In, class Out, class Taps>
void launch_dense(const char* operation, const filter_task<In, Out>& task, const Taps& taps,
                  const executor& where) {
  if constexpr (std::is_same_v<Out, filter_sum_t<In, Out>>) {
    const int parts = parts_for(task, tiled_tiling<Tile, Out>(tiled_way::dense).items,
                                facts(operation).multiprocessors);
    if (parts > 1) {
      const filter_job packed = with_packed_outputs(task);
      const std::size_t pitch = packed.down.output_stride;
      const std::size_t items = task.planes * task.down.outputs * pitch;
      const scratch sums(operation, parts * items * sizeof(Out), where);
      launch_tiled<Tile, tiled_way::dense>(
          operation, filter_task<In, Out>{packed, task.input, sums.as<Out>(), task.fill}, taps,
          where, parts, items);
      const tile_grid grid(task, 1, warp_size);
      return launch<add_parts_kernel<Out>>(
          operation,
          {.blocks = grid.tiles(task), .threads = adding_warps * warp_size, .early = true}, where,
          filter_task<Out, Out>{task, sums.as<Out>(), task.output, 0}, grid, pitch, parts, items);
    }
  }
  launch_tiled<Tile, tiled_way::dense>(operation, task, taps, where);
}

/// Filters the columns into scratch, and then its rows.
template <tiling Tile, class In, class Out, class Taps>
void launch_factors(const char* operation, const filter_task<In, Out>& task, const Taps& taps,
                    const executor& where) {
  using sum = filter_sum_t<In, Out>;
  const auto [columns, rows, items] = split_factors(task);
  const scratch between(operation, items * sizeof(sum), where);
  launch_tiled<Tile, tiled_way::separable>(
      operation, filter_task<In, sum>{columns, task.input, between.as<sum>(), task.fill}, taps,
      where);
  launch_tiled<Tile, tiled_way::dense>(
      operation, filter_task<sum, Out>{rows, between.as<sum>(), task.output, 0}, taps, where);
}

template <tiling Tile, class Input, class Taps, class Output>
void filter(const char* operation, const Input& input, const Taps& taps, const Output& output,
            bool reversed, const convolve_options& options, const executor& where) {
  static_assert(
      requires { input.data; } && requires { output.data; },
      "lanework: a filter reads and writes arrays, not lazy inputs or zips");
  using in = value_t<Input>;
  using out = value_t<Output>;
  static_assert(real_number<in> && real_number<out>, "lanework: a filter takes real numbers");
  static_assert(Input::rank >= Taps::rank, "lanework: the filter has more axes than the input");
  static_assert(Input::rank == Output::rank,
                "lanework: a filter's input and output must have the same number of axes");

  constexpr bool stacked = Input::rank > 2;
  constexpr bool direct = fixed_within<Taps>(9);
  constexpr bool fixed = direct || (!Taps::separable && fixed_within<Taps>(33));
  const filter_task<in, out> task{
      make_filter_job({operation, taps.extents(), reversed, options},
                      describe("input", input).front(), taps.arrays(),
                      describe("output", output).front(),
                      !fixed || Taps::fixed_rows == Taps::fixed_columns),
      input.data, output.data, checked_fill<in>(operation, options)};
  if (task.planes == 0) return;

  if constexpr (direct) {
    launch_direct<Tile, stacked, Taps::fixed_rows, Taps::fixed_columns>(operation, task, taps,
                                                                        where);
  } else if constexpr (fixed) {
    using weights = weights_t<filter_sum_t<in, out>, Taps>;
    launch_tiled<Tile, tiled_way::fixed>(operation, task, weights_argument<weights>(task, taps),
                                         where);
  } else if constexpr (Taps::separable) {
    if (launch_square<Tile, stacked, 3, 5, 7, 9>(operation, task, taps, where)) return;
    if (task.across.taps > most_fused_taps) {
      return launch_factors<Tile>(operation, task, taps, where);
    }
    launch_tiled<Tile, tiled_way::separable>(operation, task, taps, where);
  } else {
    if constexpr (Taps::rank == 2 && Taps::on_device) {
      if (launch_square<Tile, stacked, 3, 5>(operation, task, taps, where)) return;
    } else if constexpr (Taps::rank == 1 && Input::rank > 1) {
      if (task.transposed) {
        return launch_tiled<Tile, tiled_way::separable>(operation, task, taps, where);
      }
    }
    launch_dense<Tile>(operation, task, taps, where);
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
