// The dense matrix. A thread keeps one source and walks down its column, so the compiler can lift
// whatever depends on the source alone out of the loop.
#pragma once

#include <lanework/block/early.cuh>
#include <lanework/pairwise/functor.cuh>
#include <lanework/pairwise/sets.cuh>

namespace lanework::detail::pairs {

struct matrix_plan {
  int width;            ///< sources in a block's tile
  int height;           ///< and targets
  std::size_t columns;  ///< of tiles
  std::size_t blocks;
};

/// Neighbouring lanes write neighbouring entries, whichever axis those lie along.
constexpr matrix_plan plan_matrix(std::size_t targets, std::size_t sources, bool row_major,
                                  tiling tile, const device_facts& device) {
  int width = row_major ? covering_width(sources, tile.threads)
                        : tile.threads / covering_width(targets, tile.threads);
  width &= -width;
  while (width > warp_size && 8 * (round_up(sources, width) - sources) > sources) width /= 2;
  const std::size_t columns = ceil_div(sources, width);
  const int slices = tile.threads / width;
  const std::size_t spare = columns * ceil_div(targets, slices) / (8 * device.multiprocessors);
  const int height = slices * static_cast<int>(std::clamp<std::size_t>(spare, 1, tile.items));
  return {width, height, columns, columns * ceil_div(targets, height)};
}

}  // namespace lanework::detail::pairs

namespace lanework::detail::inline LANEWORK_BUILD {

template <int Threads, class Targets, class Sources, class T, class F>
LANEWORK_KERNEL(Threads)
void pairwise_matrix_kernel(Targets targets, Sources sources, T* out, std::size_t row_stride,
                            std::size_t column_stride, F f, pairs::matrix_plan plan) {
  const int shift = __ffs(plan.width) - 1;
  const int slices = Threads >> shift;
  const std::size_t tile_row = blockIdx.x / static_cast<unsigned>(plan.columns);
  const std::size_t first = tile_row * plan.height + (threadIdx.x >> shift);
  const std::size_t j =
      (blockIdx.x - tile_row * plan.columns) * plan.width + (threadIdx.x & (plan.width - 1));
  take_turn();
  if (j >= sources.count()) return;

  const auto source = sources[j];
  const int count = count_within(targets.count(), first, plan.height);
  T* corner = out + first * pair_rows<F> * row_stride + j * pair_columns<F> * column_stride;
#pragma unroll 1
  for (int i = 0; i < count; i += slices, corner += slices * pair_rows<F> * row_stride) {
    for_each_pair_entry<F>(call_pair(f, targets[first + i], source),
                           [&](int row, int column, const auto& entry) {
                             corner[row * row_stride + column * column_stride] = convert<T>(entry);
                           });
  }
}

template <tiling Asked, class TargetView, class SourceView, class Output, class F>
void pairwise_matrix(const TargetView& target_view, const SourceView& source_view,
                     const Output& output, const F& f, const executor& where) {
  constexpr const char* operation = "pairwise_matrix";
  static_assert(
      Output::rank == 2 && requires { output.stride; },
      "lanework: pairwise_matrix writes to one mdspan of two axes, such as lw::matrix");
  operands inputs;
  auto targets = pairs::make_set(operation, "targets", target_view, inputs);
  auto sources = pairs::make_set(operation, "sources", source_view, inputs);
  const shape extents{.rank = 2,
                      .extent = {targets.size * pair_rows<F>, sources.size * pair_columns<F>}};
  const operands outputs = describe("output", output);
  check_arrays(operation, outputs);
  check_output_shape(operation, outputs, extents);
  check_overlap(operation, inputs, outputs, in_place::forbidden);
  if (extents.size() == 0) return;

  constexpr tiling tile = or_default<Asked>({.threads = 256, .items = 16});
  const pairs::matrix_plan plan = pairs::plan_matrix(
      targets.size, sources.size, output.stride[1] <= output.stride[0], tile, facts(operation));
  launch<pairwise_matrix_kernel<tile.threads, decltype(targets), decltype(sources), value_t<Output>,
                                F>>(
      operation,
      {.blocks = plan.blocks, .threads = tile.threads, .early = starts_early(extents.size())},
      where, targets, sources, output.data, output.stride[0], output.stride[1], f, plan);
}

}  // namespace lanework::detail::inline LANEWORK_BUILD
