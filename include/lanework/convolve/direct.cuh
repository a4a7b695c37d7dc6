// The kernel for small two-dimensional filters, whose size it knows at compile time.
//
// A thread reads the inputs of a patch of outputs straight into registers, and the L1 cache serves
// those that its neighbours read too. Blocks are small and short-lived, so that the device as a
// whole sweeps through memory in order, as a copy does.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/convolve/direct_plan.cuh>
#include <lanework/convolve/gather.cuh>
#include <lanework/convolve/items.cuh>
#include <lanework/convolve/weights.cuh>
#include <lanework/core/launch.cuh>

namespace lanework::detail {

/// The sums of a patch. `inputs(r)` gives row r of the items under it, and is called once for each.
template <class Sum, int Width, int Rows, int Step = 1, class Weights>
LANEWORK_DEVICE auto filter_patch(const Weights& weights, const auto& inputs) {
  pack<pack<Sum, Width>, Rows> sums{};
#pragma unroll
  for (int r = 0; r < Rows + Weights::rows - 1; ++r) {
    const auto row = weights.template prepare<Width, Step>(inputs(r));
#pragma unroll
    for (int k = 0; k < Weights::rows; ++k) {
      if (r - k >= 0 && r - k < Rows) weights.template add_row<Width, Step>(k, row, sums[r - k]);
    }
  }
  return sums;
}

/// One block's tile, and three ways to fill it, from the fastest to the most general.
template <class Shape, class Weights, class In, class Out>
class direct_tile {
  using sum = filter_sum_t<In, Out>;

 public:
  LANEWORK_DEVICE direct_tile(const filter_task<In, Out>& task, const direct_plan& plan)
      : task_(task),
        plan_(plan),
        tile_(plan.grid[blockIdx.x]),
        plane_(task.plane_offsets(tile_.plane)) {}

  LANEWORK_DEVICE void fill(const Weights& weights) const {
    if (!plan_.down.hold(tile_.row) || !plan_.across.hold(tile_.column)) {
      return by_gathering(weights);
    }
    if constexpr (!Shape::interleaved) {
      if (plan_.packed) return by_packs(weights);
    } else if constexpr (sizeof(In) < 4 && Shape::width == 4) {
      if (plan_.packed) return by_shifted_packs(weights);
    }
    by_columns(weights);
  }

 private:
  [[nodiscard]] LANEWORK_DEVICE int channels() const {
    return Shape::interleaved ? task_.channels : 1;
  }

  LANEWORK_DEVICE auto read_column(const In* line) const {
    return make_pack<Weights::columns>([&](int n) { return convert<sum>(line[n * channels()]); });
  }

  /// A patch of an inner tile. `read(line)` gives the inputs from the first under it in a row.
  template <int Width, int Rows, int Step = 1>
  LANEWORK_DEVICE void inner_patch(const Weights& weights, unsigned row, unsigned column,
                                   const auto& read) const {
    const filter_axis& down = task_.down;
    const std::int64_t y = std::int64_t{tile_.row} * Shape::tile_rows + row;
    const std::int64_t x = std::int64_t{tile_.column} * Shape::tile_columns + column;
    const In* from =
        task_.input + plane_.input + (y - down.lead) * down.input_stride + x - task_.across.lead;
    const auto sums = filter_patch<sum, Width, Rows, Step>(
        weights, [&](int r) { return read(from + r * down.input_stride); });
    Out* to = task_.output + plane_.output + y * down.output_stride + x;
#pragma unroll
    for (int r = 0; r < Rows; ++r)
      store_whole(to + r * down.output_stride, from_sums<Out>(sums[r]));
  }

  LANEWORK_DEVICE void by_packs(const Weights& weights) const {
    constexpr int width = Shape::width;
    constexpr int margin = Shape::margin(Weights::columns);
    constexpr int unused = margin - Weights::columns / 2;
    inner_patch<width, Shape::rows>(
        weights, threadIdx.x / warp_size * Shape::rows, threadIdx.x % warp_size * width,
        [](const In* line) {
          const auto packs = make_pack<1 + 2 * margin / width>(
              [&](int k) { return load_words<width>(line - unused + k * width); });
          return make_pack<width + Weights::columns - 1>([&](int k) {
            return to_sum<sum>(packs[(unused + k) / width], (unused + k) % width);
          });
        });
  }

  /// Each tap has a pack of its own, which for all but the centre straddles aligned words.
  LANEWORK_DEVICE void by_shifted_packs(const Weights& weights) const {
    constexpr int width = Shape::width;
    constexpr int centre = Weights::columns / 2;
    using narrow_pack = words<pack<In, width>>;
    inner_patch<width, Shape::rows, width>(
        weights, threadIdx.x / warp_size * Shape::rows, threadIdx.x % warp_size * width,
        [&](const In* line) {
          const auto* middle = reinterpret_cast<const std::uint32_t*>(line + centre * channels());
          const auto packs = make_pack<Weights::columns>([&](int k) {
            const int bytes = (k - centre) * channels() * static_cast<int>(sizeof(In));
            const std::uint32_t* from = middle + (bytes >> 2);
            narrow_pack items;
#pragma unroll
            for (int w = 0; w < narrow_pack::count; ++w) {
              items.word[w] =
                  k == centre ? from[w] : __funnelshift_r(from[w], from[w + 1], 8 * bytes);
            }
            return items;
          });
          return make_pack<width * Weights::columns>(
              [&](int k) { return to_sum<sum>(packs[k / width], k % width); });
        });
  }

  LANEWORK_DEVICE void by_columns(const Weights& weights) const {
    constexpr int columns = Shape::tile_columns;
#pragma unroll 1
    for (unsigned k = threadIdx.x; k < Shape::tile_rows / Shape::tall * columns;
         k += Shape::threads) {
      inner_patch<1, Shape::tall>(weights, k / columns * Shape::tall, k % columns,
                                  [&](const In* line) { return read_column(line); });
    }
  }

  /// For borders and strides, through shared memory.
  LANEWORK_DEVICE void by_gathering(const Weights& weights) const {
    constexpr int tall = Shape::tall;
    In* items = dynamic_shared<In>();
    const std::int64_t top = std::int64_t{tile_.row} * plan_.rows;
    const std::int64_t left = std::int64_t{tile_.column} << plan_.columns_log2;
    const int rows = count_within(task_.down.outputs, top, plan_.rows);
    const int columns = count_within(task_.across.outputs, left, 1 << plan_.columns_log2);
    const int width = columns + (Weights::columns - 1) * channels();
    constexpr int most_halo = Weights::columns * (Shape::interleaved ? most_channels : 1);
    __shared__ std::int64_t
        offsets[Shape::most_rows + Weights::rows + Shape::tile_columns + most_halo];
    gather_inputs<Shape::interleaved>(items, offsets, task_, task_.input + plane_.input, top, left,
                                      rows + Weights::rows - 1, width);

#pragma unroll 1
    for (int k = threadIdx.x;; k += Shape::threads) {
      const int row = (k >> plan_.columns_log2) * tall;
      const int column = k & ((1 << plan_.columns_log2) - 1);
      if (row >= rows) return;
      if (column >= columns) continue;
      const auto sums = filter_patch<sum, 1, tall>(
          weights, [&](int r) { return read_column(items + (row + r) * width + column); });
      Out* to = task_.output + plane_.output + (top + row) * task_.down.output_stride +
                (left + column) * task_.across.output_stride;
#pragma unroll
      for (int r = 0; r < tall; ++r, to += task_.down.output_stride) {
        if (row + r < rows) store_whole(to, from_sums<Out>(sums[r]));
      }
    }
  }

  const filter_task<In, Out>& task_;
  const direct_plan& plan_;
  tile_grid::place tile_;
  plane_map::offsets plane_;
};

inline namespace LANEWORK_BUILD {

template <int Blocks, class Shape, class Weights, class In, class Out, class Taps>
LANEWORK_KERNEL(Shape::threads, Blocks)
void direct_filter_kernel(const __grid_constant__ filter_task<In, Out> task,
                          const __grid_constant__ Taps taps,
                          const __grid_constant__ direct_plan plan) {
  const direct_tile<Shape, Weights, In, Out> tile(task, plan);
  wait_for_previous_kernel();
  admit_next_kernel();
  tile.fill(weights_from<Weights>(task, taps));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
