// The kernel that transposes a stack of matrices whose output rows are short and have no gaps, as
// from NCHW to NHWC.
//
// A tile is a *band* of whole output rows. It is one run of memory, and is written in aligned cache
// lines however long a row is. A sector that is written in two parts costs several whole ones.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/arch/opaque.cuh>
#include <lanework/core/launch.cuh>
#include <lanework/transpose/matrix_stack.cuh>

namespace lanework::detail {

struct band_plan {
  static constexpr int threads = 512;
  static constexpr int per_thread = 4;  ///< squares

  matrix_stack stack;
  unsigned width;  ///< words of an input row
  /// 2^32 over the width, and over the words of a column of squares, rounded up.
  unsigned per_width, per_column;
  std::size_t shared_bytes;
};

/// There is none if a band would read less than a sector of each row, or be mostly empty.
inline std::optional<band_plan> plan_bands(const strided_copy& copy) {
  constexpr std::size_t squares = band_plan::threads * band_plan::per_thread;
  auto stack = as_matrix_stack(copy);
  if (!stack || stack->to_pitch != stack->y_words || stack->y_words > squares / 8)
    return std::nullopt;
  const std::size_t width =
      ceil_div(stack->x_words, ceil_div(stack->x_words, squares / stack->y_words));
  const std::size_t column = 4 / copy.unit * stack->y_words;
  const bool near = column * stack->from_pitch < 1U << 31;
  if (!near || 5 * width * stack->y_words < 3 * squares) return std::nullopt;
  stack->cut(stack->y_words, width, 4 / copy.unit);
  // The kernel reads on past the band, which costs less than asking where it ends.
  const std::size_t reach = 4 / copy.unit * squares + band_plan::threads;
  return band_plan{.stack = *stack,
                   .width = static_cast<unsigned>(width),
                   .per_width = static_cast<unsigned>(ceil_div(1ULL << 32, width)),
                   .per_column = static_cast<unsigned>(ceil_div(1ULL << 32, column)),
                   .shared_bytes = 4 * (reach + reach / column)};
}

inline namespace LANEWORK_BUILD {

/// A word holds N items, two or four.
template <int N>
LANEWORK_KERNEL(band_plan::threads)
void bands_kernel(const __grid_constant__ band_plan plan) {
  constexpr int threads = band_plan::threads;
  constexpr int count = band_plan::per_thread;
  const matrix_stack& stack = plan.stack;
  // The band as it will lie in the output, with a word between columns to spread them over banks.
  auto* band = dynamic_shared<std::uint32_t>();
  const unsigned column = N * stack.y_words;
  const auto place = stack.tile_of(blockIdx.x);
  const unsigned width = lesser(stack.x_words - place.x * plan.width, plan.width);

  // Squares past the edges repeat the last, and are not stored.
  unsigned source[count];
  unsigned slot[count];
  bool real[count];
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const unsigned number = threadIdx.x + i * threads;
    const unsigned y = __umulhi(number, plan.per_width);
    const unsigned x = number - y * plan.width;
    source[i] = N * lesser(y, stack.y_words - 1) * stack.from_pitch + lesser(x, width - 1);
    slot[i] = x * (column + 1) + y;
    real[i] = y < stack.y_words;
  }
  wait_for_previous_kernel();
  admit_next_kernel();
  const auto squares = make_pack<count>([&](int i) {
    return make_pack<N>([&](int k) { return place.from[source[i] + k * stack.from_pitch]; });
  });
#pragma unroll
  for (int i = 0; i < count; ++i) {
    const auto square = transposed_square(squares[i]);
#pragma unroll
    for (int k = 0; k < N; ++k) {
      if (real[i]) band[slot[i] + k * stack.y_words] = square[k];
    }
  }
  __syncthreads();

  // Threads before the band's first word wrap around, and so skip their first turn.
  const unsigned first = threadIdx.x - reinterpret_cast<std::uintptr_t>(place.to) / 4 % warp_size;
  const std::uint32_t* own = band + static_cast<int>(first);
  std::uint32_t* target = place.to + static_cast<int>(first);
  const auto words = make_pack<N * count + 1>([&](int i) {
    const unsigned word = first + i * threads;
    return i > 0 || static_cast<int>(word) >= 0 ? own[i * threads + __umulhi(word, plan.per_column)]
                                                : 0;
  });
  const int left = held(static_cast<int>(column * width - first));
#pragma unroll
  for (int i = 0; i <= N * count; ++i) {
    if (i * threads < left && (i > 0 || static_cast<int>(first) >= 0))
      target[i * threads] = words[i];
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
