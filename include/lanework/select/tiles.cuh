// How the kernels that make lists cut up their input.
#pragma once

#include <lanework/block/stage.cuh>
#include <lanework/core.cuh>

namespace lanework::detail {

struct list_plan {
  int items;  ///< per thread
  std::size_t tiles;
  unsigned prefetch_tiles;  ///< how far ahead
};

constexpr tiling tuned_list_tile(std::size_t staged_bytes) {
  return {.threads = staged_bytes <= 64 ? 256 : staged_bytes <= 256 ? 128 : 32};
}

/// `tile.items` of 0 picks the size: as large as three blocks per multiprocessor allow, since each
/// spends half its life looking back, and in whole batches where there is room for one. Items take
/// `staged_bytes` in shared memory, beside `fixed_shared` per block, and `input_bytes` in DRAM.
constexpr list_plan plan_lists(std::size_t size, tiling tile, std::size_t pack, std::size_t batch,
                               std::size_t staged_bytes, std::size_t input_bytes,
                               std::size_t fixed_shared, const device_facts& device) {
  const std::size_t threads = tile.threads;
  std::size_t items = tile.items;
  if (items == 0) {
    const std::size_t blocks =
        lesser(greater<std::size_t>(3, 768 / threads), device.threads_per_multiprocessor / threads);
    const std::size_t room = device.shared_per_multiprocessor / blocks;
    const std::size_t most = (room - lesser(room, fixed_shared + 1024)) / (threads * staged_bytes);
    // A small input is spread over the multiprocessors, unless one block soon does it alone.
    const std::size_t alone = round_up(ceil_div(size, threads), pack);
    const std::size_t share = greater<std::size_t>(ceil_div(alone, device.multiprocessors), 8);
    const std::size_t spread = alone <= greater<std::size_t>(2 * pack, 16)
                                   ? alone
                                   : round_up(share, share > batch ? batch : pack);
    items = greater<std::size_t>(lesser(spread, most), 1);
    if (items > batch) items -= items % batch;
  }
  const std::size_t tile_bytes = threads * items * greater<std::size_t>(input_bytes, 1);
  return {.items = static_cast<int>(items),
          .tiles = greater<std::size_t>(ceil_div(size, threads * items), 1),
          .prefetch_tiles = static_cast<unsigned>(ceil_div(device.l2_bytes / 6, tile_bytes))};
}

struct warp_share {
  run items;
  run later;       ///< the same share of the tile to prefetch
  int room;        ///< where its list starts in shared memory
  int warps;       ///< of this block that hold items
  unsigned tiles;  ///< that hold items, and at least 1
};

/// An arranged input, cut into tiles.
template <class View>
struct tiled_input {
  View view;
  std::size_t capacity;
  bool aligned;
  list_plan plan;

  template <int Threads>
  [[nodiscard]] LANEWORK_DEVICE warp_share share() const {
    const std::size_t size = view.limit(capacity);
    const int warp = shuffle(warp_index(), 0);  // tells the compiler that all lanes agree
    const int warp_items = warp_size * plan.items;
    const int tile_size = Threads * plan.items;
    const auto in_tile = [&](std::size_t tile) {
      const std::size_t first = tile * tile_size + warp * warp_items;
      return run{first, count_within(size, first, warp_items), size};
    };
    const int held = count_within(size, std::size_t{blockIdx.x} * tile_size, tile_size);
    const std::size_t tiles = size == capacity ? plan.tiles : ceil_div(size, tile_size);
    return {.items = in_tile(blockIdx.x),
            .later = in_tile(std::size_t{blockIdx.x} + plan.prefetch_tiles),
            .room = warp * warp_items,
            .warps = (held + warp_items - 1) / warp_items,
            .tiles = greater(static_cast<unsigned>(tiles), 1U)};
  }
};

}  // namespace lanework::detail
