// The kernel that transposes a stack of matrices in square tiles.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/core/launch.cuh>
#include <lanework/transpose/matrix_stack.cuh>

namespace lanework::detail {

inline constexpr int squares_threads = 256;

/// For tiles with a `side` of so many words. There is none if they would be mostly empty, or
/// would split the sectors of memory, which only narrow items that stay in L2 can afford.
inline std::optional<matrix_stack> plan_squares(const strided_copy& copy, std::size_t side,
                                                const device_facts& device) {
  auto stack = as_matrix_stack(copy);
  if (!stack) return std::nullopt;
  stack->cut(side, side, 4 / copy.unit);
  const bool filled = 5 * copy.bytes() >= 3 * stack->blocks() * side * side * 16 / copy.unit;
  const bool may_split = copy.unit < 4 && copy.bytes() <= device.l2_bytes / 2;
  return filled && (stack->whole_sectors || may_split) ? stack : std::nullopt;
}

inline namespace LANEWORK_BUILD {

/// A word holds N items.
template <int N, int Side>
LANEWORK_KERNEL(squares_threads)
void squares_kernel(const __grid_constant__ matrix_stack plan) {
  constexpr int band = squares_threads / Side;
  __shared__ std::uint32_t tile[N][Side][Side + 1];

  const auto place = plan.tile_of(blockIdx.x);
  const unsigned y_words = plan.y_words - place.y * Side;
  const unsigned x_words = plan.x_words - place.x * Side;
  const unsigned lane = threadIdx.x % Side;
  const unsigned first = threadIdx.x / Side;
  const auto* source = place.from + lesser(lane, x_words - 1);
  auto* target = place.to + (N * first * plan.to_pitch + lane);
  wait_for_previous_kernel();
  admit_next_kernel();

  // Squares past the edges repeat the last, and are not stored.
  const auto squares = make_pack<Side / band>([&](int i) {
    const unsigned row = N * lesser(first + i * band, y_words - 1);
    return make_pack<N>([&](int k) { return source[(row + k) * plan.from_pitch]; });
  });
#pragma unroll
  for (int i = 0; i < Side / band; ++i) {
    const auto square = transposed_square(squares[i]);
#pragma unroll
    for (int k = 0; k < N; ++k) tile[k][lane][first + i * band] = square[k];
  }
  __syncthreads();
  if (lane >= y_words) return;
#pragma unroll
  for (int i = 0; i < Side / band; ++i) {
    if (first + i * band >= x_words) return;
#pragma unroll
    for (int k = 0; k < N; ++k)
      target[(N * i * band + k) * plan.to_pitch] = tile[k][first + i * band][lane];
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
