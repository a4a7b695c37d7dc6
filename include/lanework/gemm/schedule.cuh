// The order in which persistent blocks take the tiles of a product.
#pragma once

#include <lanework/core/index_map.cuh>
#include <lanework/core/tiling.cuh>

namespace lanework::detail {

struct tile_index {
  unsigned row, column;
};

/// Sweeps bands of a few rows column by column, so that the tiles in flight form a near square and
/// share their operands in L2. Every other band runs backwards, to start on what is still there.
/// There are fewer than 2^31 tiles.
struct tile_schedule {
  unsigned rows = 1, columns = 1;
  unsigned band = 8;
  // A block's first load waits for this arithmetic, so the divisions are prepared.
  divisor area{greater(lesser(band, rows) * columns, 1U)}, height{band},
      last_height{(rows - 1) % band + 1};

  [[nodiscard]] LANEWORK_HOST_DEVICE unsigned size() const { return rows * columns; }

  LANEWORK_HOST_DEVICE tile_index operator[](unsigned turn) const {
    const unsigned number = area.small_quotient(turn);
    const unsigned within = turn - number * static_cast<unsigned>(area.value());
    const unsigned top = number * band;
    const bool whole = top + band < rows;
    const unsigned step =
        whole ? height.small_quotient(within) : last_height.small_quotient(within);
    return {top + within - step * (whole ? band : rows - top),
            number % 2 == 0 ? step : columns - 1 - step};
  }
};

}  // namespace lanework::detail
