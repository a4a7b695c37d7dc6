// The band of a sliding window, as a matrix of bits in tiles of 32 x 32.
//
// Items form groups of 32. A tile joins two groups, and holds a word for each of its rows. A group
// has a slot for its tile with each group in reach, and only the tiles that have a bit set are
// stored. The groups go through scratch in batches, which bounds its size.
#pragma once

#include <cstdint>
#include <lanework/block/warp.cuh>
#include <lanework/core.cuh>

namespace lanework {

struct pairwise_graph_options {
  /// Items i and j are examined if 0 < |i - j| <= window. The default takes all pairs.
  std::size_t window = SIZE_MAX;
  /// If false, a list holds only the neighbours that come after its item.
  bool symmetric = true;
  /// About the most scratch to use. Less means more launches, and more pairs examined twice.
  std::size_t scratch_bytes = std::size_t{256} << 20;
};

namespace detail::pairs {

/// It keeps a group's neighbours below 2^32.
inline constexpr std::size_t max_window = std::size_t{1} << 25;

/// The tiles that one warp tests, and the slots that one warp turns into lists.
inline constexpr int span_tiles = 16;
inline constexpr int segment_slots = 128;

struct band {
  int window;
  bool symmetric;
  int reach;     ///< in groups
  int slots;     ///< of a group
  int segments;  ///< likewise

  // The batch.
  std::size_t first_group = 0;
  int groups = 0;
  std::uint32_t* tiles = nullptr;   ///< [group][slot][row]
  std::uint64_t* counts = nullptr;  ///< a zero, then [group][row][segment]
  std::uint8_t* stored = nullptr;   ///< [group][slot]

  /// The slot of a group's tile with itself.
  [[nodiscard]] LANEWORK_HOST_DEVICE int own_slot() const { return symmetric ? reach : 0; }

  /// Keeps a warp's tile, whose rows are the batch's `group`.
  LANEWORK_DEVICE void store(int group, int slot, std::uint32_t word) const {
    const std::size_t tile = static_cast<std::size_t>(group) * slots + slot;
    const std::size_t row = static_cast<std::size_t>(group) * warp_size + lane_index();
    tiles[tile * warp_size + lane_index()] = word;
    if (lane_index() == 0) stored[tile] = 1;
    auto* count = reinterpret_cast<unsigned long long*>(counts) + 1 + row * segments;
    if (word != 0) atomicAdd(count + slot / segment_slots, __popc(word));
  }
};

/// For one or more items. `groups` is the size of a full batch.
inline band plan_band(const char* operation, std::size_t size,
                      const pairwise_graph_options& options) {
  const std::size_t window = lesser(options.window, size - 1);
  if (window > max_window) {
    reject(operation, "the window spans ", window, " items; the limit is 2^25");
  }
  const std::size_t reach = ceil_div(window, warp_size);
  const std::size_t slots = (options.symmetric ? 2 * reach : reach) + 1;
  const std::size_t segments = ceil_div(slots, segment_slots);
  const std::size_t group_bytes = slots * (4 * warp_size + 1) + segments * 8 * warp_size;
  const std::size_t all = ceil_div(size, warp_size);
  const std::size_t room = std::clamp<std::size_t>(options.scratch_bytes / group_bytes, 1, 1 << 24);
  return {.window = static_cast<int>(window),
          .symmetric = options.symmetric,
          .reach = static_cast<int>(reach),
          .slots = static_cast<int>(slots),
          .segments = static_cast<int>(segments),
          .groups = static_cast<int>(ceil_div(all, ceil_div(all, room)))};
}

/// The tiles of a group with later ones, from `begin` up to `end`. All count from the batch's
/// first group.
struct tile_span {
  int group, begin, end;
};

/// Numbers a batch's spans. Those of the `halo`, the groups in reach before it, come first.
class span_order {
 public:
  explicit span_order(const band& batch)
      : reach_(batch.reach),
        groups_(batch.groups),
        halo_(batch.symmetric ? static_cast<int>(lesser<std::size_t>(reach_, batch.first_group))
                              : 0),
        per_halo_group_(ceil_div(greater(lesser(reach_, groups_), 1), span_tiles)),
        per_group_(ceil_div(reach_ + 1, span_tiles)) {}

  [[nodiscard]] LANEWORK_HOST_DEVICE std::size_t size() const {
    return halo_ * per_halo_group_.value() + groups_ * per_group_.value();
  }

  LANEWORK_HOST_DEVICE tile_span operator[](std::size_t number) const {
    const bool in_halo = number < halo_ * per_halo_group_.value();
    if (!in_halo) number -= halo_ * per_halo_group_.value();
    const divisor spans = in_halo ? per_halo_group_ : per_group_;
    const int group = static_cast<int>(spans.quotient(number)) - (in_halo ? halo_ : 0);
    const int begin = greater(group, 0) + static_cast<int>(spans.remainder(number)) * span_tiles;
    const int end = lesser(begin + span_tiles, group + reach_ + 1);
    return {group, begin, in_halo ? lesser(end, groups_) : end};
  }

 private:
  int reach_, groups_, halo_;
  divisor per_halo_group_, per_group_;
};

/// Bit b of lane a's word becomes bit a of lane b's, by exchanging ever smaller quarters.
LANEWORK_DEVICE std::uint32_t transpose_bits(std::uint32_t word) {
#pragma unroll
  for (int size = 16; size > 0; size /= 2) {
    const std::uint32_t low = all_lanes / ((1U << size) + 1);  // 0x0000ffff, 0x00ff00ff, ...
    const bool upper = (lane_index() & size) != 0;
    const std::uint32_t other = __shfl_xor_sync(all_lanes, word, size);
    const std::uint32_t kept = upper ? ~low : low;
    word = (word & kept) | (__funnelshift_l(other, other, upper ? warp_size - size : size) & ~kept);
  }
  return word;
}

/// The bits below `count`, which may be out of range either way.
LANEWORK_DEVICE std::uint32_t bits_below(int count) {
  return __funnelshift_lc(all_lanes, 0, greater(count, 0));
}

}  // namespace detail::pairs
}  // namespace lanework
