// The direct kernel's way to the inputs of a tile that meets a border, or has a stride.
#pragma once

#include <lanework/arch/memory.cuh>
#include <lanework/convolve/channels.cuh>

namespace lanework::detail {

/// Copies `height` x `width` items into shared memory: those under the outputs from `top` and
/// `left`. For the whole block. `offsets` is shared too, with room for each row and each column.
template <bool Interleaved, class In, class Out>
LANEWORK_DEVICE void gather_inputs(In* items, std::int64_t* offsets,
                                   const filter_task<In, Out>& task, const In* plane,
                                   std::int64_t top, std::int64_t left, int height, int width) {
  // An item is the constant if the offsets of its row and its column have a negative sum.
  const int threads = static_cast<int>(blockDim.x);
#pragma unroll 1
  for (int k = threadIdx.x; k < height + width; k += threads) {
    const filter_axis& axis = k < height ? task.down : task.across;
    const std::int64_t index = (k < height ? top + k : left + k - height) - axis.lead;
    const std::int64_t at = Interleaved && k >= height
                                ? interleaved_index(task.border, static_cast<int>(index),
                                                    static_cast<int>(axis.inputs), task.channels)
                                : border_index(task.border, index, axis.inputs);
    offsets[k] = at < 0 ? INT64_MIN / 2 : at * axis.input_stride;
  }
  __syncthreads();

  // A thread keeps to a column. Narrow items pass through registers, many at a time.
  constexpr bool narrow = sizeof(In) < 4;
  constexpr int batch = narrow ? 12 : 4;
  const int band = greater(small_quotient(threads, width), 1);
#pragma unroll 1
  for (int cell = threadIdx.x; cell < band * width; cell += threads) {
    const int first_row = small_quotient(cell, width);
    const std::int64_t across = offsets[height + cell - first_row * width];
    In* to = items + cell;
#pragma unroll 1
    for (int row = first_row; row < height; row += batch * band, to += batch * band * width) {
      In values[batch];
#pragma unroll
      for (int k = 0; k < batch; ++k) {
        const std::int64_t offset = offsets[lesser(row + k * band, height - 1)] + across;
        if constexpr (narrow) {
          values[k] = offset < 0 ? task.fill : plane[offset];
        } else if (row + k * band < height) {
          if (offset < 0) to[k * band * width] = task.fill;
          if (offset >= 0) copy_async<sizeof(In)>(to + k * band * width, plane + offset);
        }
      }
#pragma unroll
      for (int k = 0; narrow && k < batch; ++k) {
        if (row + k * band < height) to[k * band * width] = values[k];
      }
    }
  }
  wait_for_copies();
  __syncthreads();
}

}  // namespace lanework::detail
