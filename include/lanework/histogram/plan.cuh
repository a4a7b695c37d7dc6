// How a histogram is shared among blocks: pure functions of its size, the tiling and the device.
#pragma once

#include <bit>
#include <lanework/core.cuh>

namespace lanework::detail {

/// The most counts that one call may have, in all its rows.
inline constexpr std::size_t max_counts = std::size_t{1} << 31;

/// A whole input is one row.
struct histogram_size {
  std::size_t rows;
  std::size_t row_length;
  std::size_t bins;
};

struct row_groups {
  std::size_t rows;
  divisor row_length;
  std::size_t rows_each;  ///< in a group
  unsigned team;          ///< blocks that share a group
  std::size_t share;      ///< samples for each of them
};

struct counting_plan {
  geometry grid;
  row_groups groups;
  unsigned copies = 1;  ///< of each counter
};

/// 64 bytes of loads in flight for each thread. Rows go in smaller blocks, so that one can flush
/// while another reads.
template <tiling Asked, class In>
constexpr tiling histogram_tiling(bool batched) {
  constexpr int n = pack_size(In::widest);
  constexpr int most = In::rank > 1 && n == 16 ? 2 : 4;  // strided bytes take a register each
  constexpr int packs = In::bytes == 0 ? 1 : std::clamp<int>(64 / (n * In::bytes), 1, most);
  return or_default<Asked>({.threads = batched ? 512 : 1024, .items = n * packs});
}

/// The blocks that run at once, at 64 registers a thread.
constexpr std::size_t resident_blocks(tiling tile, std::size_t shared_bytes,
                                      const device_facts& device) {
  const std::size_t by_memory = device.shared_per_multiprocessor / (shared_bytes + 1024);
  return device.multiprocessors * std::clamp<std::size_t>(by_memory, 1, 1024 / tile.threads);
}

/// Past a block's counters: a word for each lane, where dropped samples are counted.
inline constexpr std::size_t spare_bytes = 256;

/// Whether a block can hold a counter for each bin.
constexpr bool counters_fit(std::size_t bins, std::size_t cell_bytes, const device_facts& device) {
  return bins * cell_bytes + spare_bytes <= device.shared_per_block;
}

/// For blocks that hold every counter of their rows. Each then has much to flush, so they are few.
inline counting_plan plan_private(const histogram_size& size, std::size_t cell_bytes,
                                  unsigned most_copies, tiling tile, const device_facts& device) {
  // Further rows and copies must leave memory to the L1 cache, where loads in flight land.
  const std::size_t room =
      lesser<std::size_t>(device.shared_per_block - spare_bytes, 128 * tile.threads);
  const std::size_t tile_items = std::size_t{1} * tile.threads * tile.items;
  const std::size_t rows_each = greater<std::size_t>(
      1, std::min({ceil_div(size.rows, device.multiprocessors * std::size_t{4}),
                   16 * tile_items / size.row_length, room / cell_bytes / size.bins}));
  const std::size_t groups = ceil_div(size.rows, rows_each);
  const std::size_t items = rows_each * size.row_length;
  const std::size_t cells = rows_each * size.bins;

  // Several groups go in four waves or more, to even out the last. No counter may reach 2^32.
  const std::size_t wanted =
      resident_blocks(tile, cells * cell_bytes, device) * (groups > 1 ? 4 : 1);
  const std::size_t useful = ceil_div(items, ceil_div(tile_items, 4));  // a quarter of a tile each
  const std::size_t team =
      greater(lesser(ceil_div(wanted, groups), useful), ceil_div(items, std::size_t{1} << 31));
  const std::size_t worthwhile = lesser(room / cell_bytes, items / team / 2) / cells;
  const auto copies = std::bit_floor(std::clamp<unsigned>(worthwhile, 1, most_copies));
  return {.grid = {.blocks = groups * team,
                   .threads = tile.threads,
                   .shared_bytes = cells * copies * cell_bytes + spare_bytes},
          .groups = {size.rows, divisor(size.row_length), rows_each, static_cast<unsigned>(team),
                     items / team},
          .copies = copies};
}

/// For blocks that add to global memory. Each takes a few tiles, so that a table of popular keys
/// never grows stale.
inline counting_plan plan_global(const histogram_size& size, std::size_t shared_bytes, tiling tile,
                                 const device_facts& device) {
  const std::size_t tile_items = std::size_t{1} * tile.threads * tile.items;
  const std::size_t tiles = size.rows * size.row_length / tile_items;
  const std::size_t share =
      tile_items * std::clamp<std::size_t>(tiles / device.multiprocessors / 4, 1, 8);
  const std::size_t rows_each = std::clamp<std::size_t>(share / size.row_length, 1, size.rows);
  const std::size_t team = lesser<std::size_t>(ceil_div(size.row_length, share), INT_MAX);
  return {.grid = {.blocks = ceil_div(size.rows, rows_each) * team,
                   .threads = tile.threads,
                   .shared_bytes = shared_bytes},
          .groups = {size.rows, divisor(size.row_length), rows_each, static_cast<unsigned>(team),
                     share},
          .copies = 0};
}

}  // namespace lanework::detail
