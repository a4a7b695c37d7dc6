// Checks a permutation's arguments, and picks the unit in which its items move.
#pragma once

#include <lanework/core.cuh>
#include <lanework/transpose/bands.cuh>
#include <lanework/transpose/kernel.cuh>
#include <lanework/transpose/plan.cuh>
#include <lanework/transpose/scattered.cuh>
#include <lanework/transpose/squares.cuh>

namespace lanework::detail {

inline constexpr int default_permute_threads = 256;

inline namespace LANEWORK_BUILD {

/// With `tile_bytes` of 0, the tile is sized to the copy and the device.
template <int Threads, std::size_t UnitBytes>
void run_permutation(const char* operation, strided_copy copy, std::size_t tile_bytes,
                     const executor& where) {
  if constexpr (UnitBytes < 4) {
    if (widen(copy, 4)) return run_permutation<Threads, 4>(operation, copy, tile_bytes, where);
  }
  if constexpr (UnitBytes <= 4) {
    constexpr int side = UnitBytes == 4 ? 64 : 32;
    const bool tuned = tile_bytes == 0 && Threads == default_permute_threads;
    const auto squares = tuned ? plan_squares(copy, side, facts(operation)) : std::nullopt;
    if constexpr (UnitBytes < 4) {
      const bool wanted = tuned && (!squares || squares->to_pitch % 8 != 0);
      if (const auto bands = wanted ? plan_bands(copy) : std::nullopt) {
        return launch<bands_kernel<4 / UnitBytes>>(operation,
                                                   {.blocks = bands->stack.blocks(),
                                                    .threads = band_plan::threads,
                                                    .shared_bytes = bands->shared_bytes,
                                                    .early = true},
                                                   where, *bands);
      }
    }
    if (squares) {
      return launch<squares_kernel<4 / UnitBytes, side>>(
          operation, {.blocks = squares->blocks(), .threads = squares_threads, .early = true},
          where, *squares);
    }
  }
  using unit = word_t<UnitBytes>;
  if (const auto tiled = plan_permutation(copy, Threads, tile_bytes, facts(operation))) {
    return launch<permute_kernel<Threads, unit>>(operation, tiled->grid, where, tiled->plan);
  }
  const scattered_copy scattered(copy);
  const std::size_t blocks = ceil_div(scattered.units, Threads * scattered_copy::per_thread);
  launch<scattered_copy_kernel<Threads, unit>>(operation, {.blocks = blocks, .threads = Threads},
                                               where, scattered);
}

template <tiling Asked, class Input, class Output>
void permute(const char* operation, const Input& input, const Output& output,
             std::span<const int> axes, const executor& where) {
  static_assert(is_mdspan<Input> && is_mdspan<Output>,
                "lanework: a change of layout needs shapes: pass lanework::matrix or tensor");
  using T = value_t<view_t<Output>>;
  static_assert(std::is_same_v<value_t<view_t<Input>>, T>,
                "lanework: a change of layout keeps the item type; lanework::copy converts it");
  static_assert(std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>,
                "lanework: items must be trivially copyable");
  const operands inputs = describe("input", as_view(input));
  const operands outputs = describe("output", as_output(output));
  check_arrays(operation, inputs + outputs);
  const operand source = permuted(operation, inputs.front(), axes);
  check_output_shape(operation, outputs, source.extents);
  check_overlap(operation, inputs, outputs, in_place::forbidden);
  if (source.extents.size() == 0) return;

  constexpr tiling tile = or_default<Asked>({.threads = default_permute_threads});
  constexpr std::size_t unit = access_bytes(alignof(T));
  run_permutation<tile.threads, unit>(operation, as_strided_copy(source, outputs.front(), unit),
                                      sizeof(T) * tile.threads * tile.items, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
