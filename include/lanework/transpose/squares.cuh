// The kernel for stacks of plain matrices whose rows are whole, aligned words.
//
// It never handles a narrow item on its own: a thread loads a word from each of a few rows, and
// transposes that small square in its registers.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/core/launch.cuh>
#include <lanework/core/pack.cuh>
#include <lanework/transpose/axes.cuh>
#include <lanework/transpose/tile.cuh>
#include <optional>

namespace lanework::detail {

/// Y runs along the output's rows, and X along the input's.
struct square_plan {
  static constexpr int threads = 256;
  static constexpr int most_batch_axes = 2;

  const std::byte* from;
  std::byte* to;
  unsigned y_words, x_words;
  unsigned from_pitch, to_pitch;  ///< in words
  grid_axis grid[2 + most_batch_axes];
  std::size_t blocks;
};

/// For tiles with a `side` of so many words. There is none if they would be mostly empty, or
/// would split the sectors of memory, which only narrow items that stay in L2 can afford.
inline std::optional<square_plan> plan_squares(const strided_copy& copy, std::size_t side,
                                               const device_facts& device) {
  const std::vector<copy_axis>& axes = copy.axes;
  const auto x = std::ranges::find(axes, copy.unit, &copy_axis::from);
  const auto y = axes.begin();
  if (x == axes.end() || x == y || y->to != copy.unit ||
      axes.size() > 2 + square_plan::most_batch_axes) {
    return std::nullopt;
  }
  const std::size_t items = 4 * side / copy.unit;
  square_plan plan{.from = copy.from,
                   .to = copy.to,
                   .y_words = static_cast<unsigned>(y->extent * copy.unit / 4),
                   .x_words = static_cast<unsigned>(x->extent * copy.unit / 4),
                   .from_pitch = static_cast<unsigned>(y->from / 4),
                   .to_pitch = static_cast<unsigned>(x->to / 4),
                   .grid = {{divisor(ceil_div(y->extent, items)), items * y->from, 4 * side},
                            {divisor(ceil_div(x->extent, items)), 4 * side, items * x->to}},
                   .blocks = 1};
  std::size_t bits = reinterpret_cast<std::uintptr_t>(copy.from) |
                     reinterpret_cast<std::uintptr_t>(copy.to) | y->from | x->to;
  grid_axis* next = plan.grid + 2;
  for (auto axis = y + 1; axis != axes.end(); ++axis) {
    if (axis == x) continue;
    *next++ = {divisor(axis->extent), axis->from, axis->to};
    bits |= axis->from | axis->to;
  }
  for (const grid_axis& axis : plan.grid) plan.blocks *= axis.tiles.value();
  const bool near =
      std::max({y->from, x->to, x->extent}) < 1 << 26;  // offsets in a tile have 32 bits
  const bool filled = 5 * copy.bytes() >= 3 * plan.blocks * items * items * copy.unit;
  const bool may_split = copy.unit < 4 && copy.bytes() <= device.l2_bytes / 2;
  const bool aligned =
      bits % (may_split ? 4 : 32) == 0 && (y->extent | x->extent) * copy.unit % 4 == 0;
  return aligned && near && filled ? std::optional(plan) : std::nullopt;
}

/// Transposes the square of items whose rows are these words.
template <int N>
LANEWORK_DEVICE pack<std::uint32_t, N> transposed_square(const pack<std::uint32_t, N>& rows) {
  if constexpr (N == 1) {
    return rows;
  } else if constexpr (N == 2) {
    return {__byte_perm(rows[0], rows[1], 0x5410), __byte_perm(rows[0], rows[1], 0x7632)};
  } else {
    const auto left = transposed_square<2>(
        {__byte_perm(rows[0], rows[1], 0x5140), __byte_perm(rows[2], rows[3], 0x5140)});
    const auto right = transposed_square<2>(
        {__byte_perm(rows[0], rows[1], 0x7362), __byte_perm(rows[2], rows[3], 0x7362)});
    return {left[0], left[1], right[0], right[1]};
  }
}

inline namespace LANEWORK_BUILD {

/// A word holds N items.
template <int N, int Side>
LANEWORK_KERNEL(square_plan::threads)
void squares_kernel(const __grid_constant__ square_plan plan) {
  constexpr int band = square_plan::threads / Side;
  __shared__ std::uint32_t tile[N][Side][Side + 1];

  const std::byte* from = plan.from;
  std::byte* to = plan.to;
  unsigned number = blockIdx.x;
  const auto place = make_pack<2 + square_plan::most_batch_axes>([&](int k) {
    const unsigned index = plan.grid[k].split(number);
    from += index * plan.grid[k].from;
    to += index * plan.grid[k].to;
    return index;
  });
  const unsigned y_words = plan.y_words - place[0] * Side;
  const unsigned x_words = plan.x_words - place[1] * Side;
  const unsigned lane = threadIdx.x % Side;
  const unsigned first = threadIdx.x / Side;
  const auto* source = reinterpret_cast<const std::uint32_t*>(from) + lesser(lane, x_words - 1);
  auto* target = reinterpret_cast<std::uint32_t*>(to) + (N * first * plan.to_pitch + lane);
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
