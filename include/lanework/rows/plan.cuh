// How rows are shared among threads, and where their 16-byte accesses align.
#pragma once

#include <bit>
#include <lanework/core/device.cuh>
#include <lanework/core/index_map.cuh>
#include <lanework/core/pack.cuh>
#include <lanework/core/tiling.cuh>

namespace lanework::detail::rowwise {

/// Row r starts (first + r step) % n items past a boundary between packs of n, in every array.
struct alignment {
  bool packed = false;  ///< false where there is no such rule, and items move one by one
  unsigned first = 0, step = 0;

  /// Whether any row has items outside its packs.
  [[nodiscard]] bool has_edges(std::size_t width, int n) const {
    return first != 0 || step != 0 || width % n != 0;
  }
};

/// `path` has the rows' own axis last. The first array is the output.
inline alignment align_rows(const operands& arrays, const walk& path, std::size_t n) {
  const int last = path.extents.rank - 1;
  const auto stride_of = [&](const operand& array, int place) -> std::size_t {
    const int axis = path.order[place] - (path.extents.rank - array.extents.rank);
    return axis < 0 || array.extents.extent[axis] == 1 ? 0 : array.stride[axis];
  };
  const auto address = [](const operand& x) { return reinterpret_cast<std::uintptr_t>(x.data); };

  const operand& output = arrays.front();
  const std::size_t first = address(output) / output.item_bytes % n;
  std::size_t step = 0;
  for (int place = 0; place < last; ++place) {
    if (path.extents.extent[path.order[place]] > 1) step = stride_of(output, place) % n;
  }
  const bool zipped = std::ranges::count_if(arrays, &operand::in_step) > 2;
  for (const operand& array : arrays) {
    if (!array.in_step || (zipped && stride_of(array, last) == 0)) continue;
    if (stride_of(array, last) != 1) return {};
    if (array.item_bytes == 0) continue;
    if ((address(array) - first * array.item_bytes) % access_bytes(n * array.item_bytes) != 0) {
      return {};
    }
    std::size_t wanted = step;
    for (int place = last - 1; place >= 0; --place) {
      const std::size_t extent = path.extents.extent[path.order[place]];
      if (extent > 1 && stride_of(array, place) % n != wanted) return {};
      wanted = wanted * extent % n;
    }
  }
  return {true, static_cast<unsigned>(first), static_cast<unsigned>(step)};
}

/// A row is cut into slices, each of which a team of threads takes in rounds.
struct plan {
  int team = 1;    ///< a power of two up to a warp, or else a whole block
  int slices = 1;  ///< a cluster, unless the row is split
  int rounds = 1;  ///< the last stays in registers, and the others wait in shared memory
  /// One kernel measures the slices, and another reads them again.
  bool split = false;

  [[nodiscard]] LANEWORK_HOST_DEVICE bool within_a_warp() const {
    return team <= warp_size && slices == 1 && rounds == 1;
  }

  friend bool operator==(const plan&, const plan&) = default;
};

/// What a plan must know of the kernel.
struct capacity {
  tiling tile;
  std::size_t parked_item_bytes;
  bool clusters;
  int least_team = 1;
};

inline constexpr int most_in_cluster = 8;
inline constexpr int most_slices = 2048;
/// It keeps the packs of a slice within an int.
inline constexpr std::size_t max_width = std::size_t{1} << 40;

inline std::size_t parked_bytes(const plan& cut, const capacity& kernel) {
  if (cut.split) return 0;
  return round_up(kernel.tile.items * kernel.parked_item_bytes, 16) * cut.team * (cut.rounds - 1);
}

/// `width` may leave out a row's edges.
inline plan plan_rows(std::size_t rows, std::size_t width, const capacity& kernel,
                      const device_facts& device) {
  const std::size_t shares = ceil_div(width, kernel.tile.items);  // one thread's, in one round
  if (shares <= warp_size)
    return {.team = greater(static_cast<int>(std::bit_ceil(shares)), kernel.least_team)};

  const auto threads = static_cast<std::size_t>(kernel.tile.threads);
  const auto cut_into = [&](std::size_t slices, bool split) {
    const std::size_t rounds = ceil_div(shares, slices * threads);
    const std::size_t team = round_up(ceil_div(shares, slices * rounds), warp_size);
    return plan{static_cast<int>(team), static_cast<int>(slices), static_cast<int>(rounds), split};
  };
  const std::size_t blocks = ceil_div(shares, threads);
  const plan held = cut_into(
      kernel.clusters ? lesser<std::size_t>(std::bit_ceil(blocks), most_in_cluster) : 1, false);
  const bool fits = parked_bytes(held, kernel) + 1024 <= device.shared_per_block;
  // A second launch costs about as much as two rounds, and puts idle multiprocessors to work.
  const bool idles =
      held.rounds > 3 && 2 * rows * held.slices < static_cast<std::size_t>(device.multiprocessors);
  if (fits && !idles) return held;
  return cut_into(ceil_div(blocks, ceil_div(blocks, most_slices)), true);
}

/// How many rows ahead to prefetch, or 0 if the input may be in the L2 cache already. Much further,
/// and rows would be evicted before they are used.
inline unsigned rows_ahead(std::size_t rows, std::size_t row_bytes, const device_facts& device) {
  if (rows * row_bytes <= device.l2_bytes / 2) return 0;
  return static_cast<unsigned>(ceil_div(device.l2_bytes / 24, row_bytes));
}

}  // namespace lanework::detail::rowwise
