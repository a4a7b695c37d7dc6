// The order in which persistent blocks take the tiles of a product.
#pragma once

#include <lanework/core/tiling.cuh>

namespace lanework::detail {

struct tile_index {
  unsigned row, column;
};

/// Sweeps bands of a few rows column by column, so that the tiles in flight form a near square and
/// share their operands in L2. Every other band runs backwards, to start on what is still there.
struct tile_schedule {
  unsigned rows, columns;
  unsigned band = 8;

  [[nodiscard]] LANEWORK_HOST_DEVICE constexpr unsigned size() const { return rows * columns; }

  LANEWORK_HOST_DEVICE constexpr tile_index operator[](unsigned turn) const {
    const unsigned number = turn / (band * columns);
    const unsigned within = turn % (band * columns);
    const unsigned height = lesser(band, rows - number * band);
    const unsigned step = within / height;
    return {number * band + within % height, number % 2 == 0 ? step : columns - 1 - step};
  }
};

}  // namespace lanework::detail
