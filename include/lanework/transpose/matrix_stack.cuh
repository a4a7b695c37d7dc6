// Stacks of plain matrices whose rows are whole, aligned words.
//
// Their kernels never handle a narrow item on its own: a thread loads a word from each of a few
// rows, and transposes that small square in its registers.
#pragma once

#include <lanework/core/pack.cuh>
#include <lanework/transpose/axes.cuh>
#include <lanework/transpose/tile.cuh>
#include <optional>

namespace lanework::detail {

/// Y runs along the output's rows, and X along the input's.
struct matrix_stack {
  static constexpr int most_batch_axes = 2;

  const std::byte* from;
  std::byte* to;
  unsigned y_words, x_words;
  unsigned from_pitch, to_pitch;        ///< in words
  bool whole_sectors;                   ///< whether all rows start on sectors of memory
  grid_axis grid[2 + most_batch_axes];  ///< of tiles: Y, X, and the batch

  /// For tiles with sides of so many words, of `n` items each.
  void cut(std::size_t y, std::size_t x, std::size_t n) {
    grid[0] = {divisor(ceil_div(y_words, y)), 4 * n * y * from_pitch, 4 * y};
    grid[1] = {divisor(ceil_div(x_words, x)), 4 * x, 4 * n * x * to_pitch};
  }
  [[nodiscard]] std::size_t blocks() const {
    std::size_t product = 1;
    for (const grid_axis& axis : grid) product *= axis.tiles.value();
    return product;
  }

  struct tile {
    const std::uint32_t* from;
    std::uint32_t* to;
    unsigned y, x;  ///< its place among the tiles
  };
  [[nodiscard]] LANEWORK_DEVICE tile tile_of(unsigned block) const {
    const std::byte* source = from;
    std::byte* target = to;
    const auto place = make_pack<2 + most_batch_axes>([&](int k) {
      const unsigned index = grid[k].split(block);
      source += index * grid[k].from;
      target += index * grid[k].to;
      return index;
    });
    return {reinterpret_cast<const std::uint32_t*>(source),
            reinterpret_cast<std::uint32_t*>(target), place[0], place[1]};
  }
};

/// There is none unless the rows of both arrays are whole, aligned words.
inline std::optional<matrix_stack> as_matrix_stack(const strided_copy& copy) {
  const std::vector<copy_axis>& axes = copy.axes;
  const auto x = std::ranges::find(axes, copy.unit, &copy_axis::from);
  const auto y = axes.begin();
  if (x == axes.end() || x == y || y->to != copy.unit ||
      axes.size() > 2 + matrix_stack::most_batch_axes) {
    return std::nullopt;
  }
  matrix_stack stack{.from = copy.from,
                     .to = copy.to,
                     .y_words = static_cast<unsigned>(y->extent * copy.unit / 4),
                     .x_words = static_cast<unsigned>(x->extent * copy.unit / 4),
                     .from_pitch = static_cast<unsigned>(y->from / 4),
                     .to_pitch = static_cast<unsigned>(x->to / 4),
                     .whole_sectors = false,
                     .grid = {}};
  std::size_t bits = reinterpret_cast<std::uintptr_t>(copy.from) |
                     reinterpret_cast<std::uintptr_t>(copy.to) | y->from | x->to;
  grid_axis* next = stack.grid + 2;
  for (auto axis = y + 1; axis != axes.end(); ++axis) {
    if (axis == x) continue;
    *next++ = {divisor(axis->extent), axis->from, axis->to};
    bits |= axis->from | axis->to;
  }
  stack.whole_sectors = bits % 32 == 0;
  const bool near =
      std::max({y->from, x->to, x->extent}) < 1 << 26;  // offsets in a tile have 32 bits
  const bool aligned = (bits | (y->extent | x->extent) * copy.unit) % 4 == 0;
  return aligned && near ? std::optional(stack) : std::nullopt;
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

}  // namespace lanework::detail
