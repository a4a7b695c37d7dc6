// Where a scan's block keeps its tile while it looks back. Each thread owns `count` consecutive
// items from `position`.
#pragma once

#include <lanework/block/stage.cuh>
#include <lanework/core.cuh>

namespace lanework::detail {

struct scan_plan {
  int items;  ///< per thread: an odd number of packs, which avoids bank conflicts
  std::size_t tiles;
  unsigned prefetch_tiles;  ///< how far ahead
};

/// `tile.items` of 0 picks the size. Items take `staged_bytes` in shared memory, beside
/// `fixed_shared` per block, and `input_bytes` in global memory.
constexpr scan_plan plan_scan(std::size_t size, tiling tile, std::size_t staged_bytes,
                              std::size_t input_bytes, std::size_t fixed_shared,
                              const device_facts& device) {
  const std::size_t n = pack_size(staged_bytes);
  const std::size_t threads = tile.threads;
  const auto odd_at_most = [](std::size_t x) { return (greater<std::size_t>(x, 1) - 1) | 1; };
  std::size_t packs = odd_at_most(tile.items / n);
  if (tile.items == 0) {
    const std::size_t blocks =
        lesser(staged_bytes > 64 ? 2 : std::max<std::size_t>(3, 768 / threads),
               device.threads_per_multiprocessor / threads);
    const std::size_t room = device.shared_per_multiprocessor / blocks;
    const std::size_t most =
        (room - lesser(room, fixed_shared + 1024)) / (threads * n * staged_bytes);
    // A small input is spread over the multiprocessors, unless one block does it without looking
    // back.
    const std::size_t alone = ceil_div(size, threads * n);
    const std::size_t spread = greater<std::size_t>(ceil_div(alone, device.multiprocessors), 3);
    packs = lesser((alone <= 9 ? alone : spread) | 1, odd_at_most(most));
  }
  const std::size_t tile_size = threads * packs * n;
  const std::size_t ahead =
      device.l2_bytes / 12 / (tile_size * greater<std::size_t>(input_bytes, 1));
  return {.items = static_cast<int>(packs * n),
          .tiles = greater<std::size_t>(ceil_div(size, tile_size), 1),
          .prefetch_tiles = static_cast<unsigned>(greater<std::size_t>(ahead, 1))};
}

struct scan_extent {
  std::size_t capacity;
  bool backwards;
  bool input_aligned, output_aligned;
};

/// For bandwidth. A block that is looking back has no loads in flight, and one slow load holds up
/// every later tile. Two things keep DRAM busy regardless: tiles are as large as three blocks per
/// multiprocessor allow, and each block prefetches a tile far ahead into L2, which makes the real
/// loads short and even.
template <class T, int Threads, int N>
struct shared_tile {
  const scan_plan& plan;
  const scan_extent& extent;
  std::size_t size;
  std::size_t position = (std::size_t{blockIdx.x} * Threads + threadIdx.x) * plan.items;
  int count = count_within(size, position, plan.items);

  LANEWORK_DEVICE static int items(const scan_plan& plan) { return plan.items; }

  LANEWORK_DEVICE void load(const auto& in) const {
    stage_in<N>(in, warp_run(blockIdx.x), extent.input_aligned, warp_items(), [&] {
      const unsigned later = blockIdx.x + plan.prefetch_tiles;
      if (later < plan.tiles) prefetch_run(in, warp_run(later));
    });
  }
  template <bool Update>
  LANEWORK_DEVICE void for_each(const auto& f) const {
    for_each_staged<Update>(dynamic_shared<T>() + threadIdx.x * plan.items, count, f);
  }
  LANEWORK_DEVICE void store(const auto& out) const {
    stage_out<N>(out, warp_run(blockIdx.x), extent.output_aligned, warp_items());
  }

  [[nodiscard]] LANEWORK_DEVICE run warp_run(std::size_t tile) const {
    const std::size_t first = (tile * Threads + warp_index() * warp_size) * plan.items;
    return {first, count_within(size, first, warp_size * plan.items), size, extent.backwards};
  }
  [[nodiscard]] LANEWORK_DEVICE T* warp_items() const {
    return dynamic_shared<T>() + warp_index() * warp_size * plan.items;
  }
};

/// For latency, on small inputs: no loops, and no trip through shared memory.
template <class T, int Threads, int N, int Items>
struct register_tile {
  const scan_plan& plan;
  const scan_extent& extent;
  std::size_t size;
  std::size_t position = (std::size_t{blockIdx.x} * Threads + threadIdx.x) * Items;
  int count = count_within(size, position, Items);
  pack<T, Items> mine = blank<pack<T, Items>>();

  LANEWORK_DEVICE static int items(const scan_plan& /*plan*/) { return Items; }

  LANEWORK_DEVICE void load(const auto& in) {
    if (in_packs(extent.input_aligned)) {
      const auto packs =
          make_pack<Items / N>([&](int p) { return in.template load<N>(position + p * N); });
      mine = make_pack<Items>([&](int k) { return convert<T>(packs[k / N][k % N]); });
    } else {
      for_each_position([&](T& item, std::size_t i) { item = convert<T>(in.get(i)); });
    }
  }
  template <bool Update>
  LANEWORK_DEVICE void for_each(const auto& f) {
    for_each_position([&](T& item, std::size_t /*position*/) { f(item); });
  }
  LANEWORK_DEVICE void store(const auto& out) {
    if (in_packs(extent.output_aligned)) {
#pragma unroll
      for (int k = 0; k < Items; k += N) {
        out.store(position + k, make_pack<N>([&](int j) { return mine[k + j]; }));
      }
    } else {
      for_each_position([&](T& item, std::size_t i) { out.set(i, item); });
    }
  }

  [[nodiscard]] LANEWORK_DEVICE bool in_packs(bool aligned) const {
    return aligned && count == Items && !extent.backwards;
  }
  LANEWORK_DEVICE void for_each_position(const auto& f) {
    const run mine_in_view{position, count, size, extent.backwards};
#pragma unroll
    for (int k = 0; k < Items; ++k) {
      if (k < count) f(mine[k], mine_in_view.position(k));
    }
  }
};

}  // namespace lanework::detail
