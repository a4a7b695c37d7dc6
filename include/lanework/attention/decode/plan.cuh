// The blocks of a decode, and how their pieces are joined. Any lengths are on the device.
#pragma once

#include <lanework/attention/decode/join.cuh>

namespace lanework::detail {

/// What the plan must know about a kernel.
struct decode_kernel_facts {
  int rows;        ///< of a unit
  int warps;       ///< that keep a multiprocessor's share of memory busy
  int most_warps;  ///< that it can hold
  int bytes_per_warp;
  int cut_cost;  ///< the turns that take as long as joining pieces
};

struct decode_plan {
  std::size_t units_per_head, units;
  std::size_t teams;  ///< 0 if each sequence has its own
  bool merges;        ///< whether a second kernel joins the pieces
  geometry grid;
};

/// With longer caches, uneven lengths would leave whole sequences' blocks too far apart in time.
inline constexpr std::size_t most_uncut_turns = 8;
/// More warps than a short cache needs, up to this many, save more time than joining them takes.
inline constexpr std::size_t most_spare_warps = 6;
/// A share of so many turns repays the start of all the warps that a block can have.
inline constexpr std::size_t long_share_turns = 48;
/// The trips to memory in which a block joins pieces no slower than a second kernel.
inline constexpr std::size_t most_joining_trips = 3;

inline decode_plan plan_decode(const attention_shape& shape, decode_kernel_facts kernel,
                               const device_facts& device) {
  const std::size_t rows = shape.group.value() * shape.queries.extent;
  const std::size_t units_per_head = ceil_div(rows, kernel.rows);
  const std::size_t units = units_per_head * shape.key_heads;
  const std::size_t steps = greater<std::size_t>(ceil_div(shape.keys.extent, decode_step), 1);
  const std::size_t multiprocessors = device.multiprocessors, most = kernel.most_warps;
  // An early launch places blocks on a busy GPU, where too many might land together and then finish
  // last. So blocks that all run at once ask for more memory than would let in another.
  const auto room_for = [&](std::size_t blocks) {
    return device.shared_per_block / (blocks + 1) + 1024;
  };
  const auto grid = [&](std::size_t teams, std::size_t warps, std::size_t least_bytes) {
    return geometry{.blocks = teams * units,
                    .threads = static_cast<int>(warps) * warp_size,
                    .shared_bytes = greater(warps * kernel.bytes_per_warp, least_bytes),
                    .early = true};
  };

  // A block for each unit of each sequence, if cutting would save too few turns.
  const std::size_t wholes = shape.batches * units, turns = ceil_div(steps, most);
  const std::size_t mean_turns = turns * wholes / multiprocessors;
  if (turns <= most_uncut_turns && turns <= mean_turns + kernel.cut_cost) {
    const std::size_t spare =
        std::min({most / ceil_div(wholes, multiprocessors), steps, most_spare_warps});
    const std::size_t warps = greater(spare, ceil_div(steps, most_uncut_turns));
    return {units_per_head, units, 0, false, grid(shape.batches, warps, 0)};
  }

  // As many teams as run at once, unless even full caches could not occupy them. With fewer than
  // four, the remainder would leave much of the GPU idle, so blocks become up to 4 times smaller.
  std::size_t warps = mean_turns >= long_share_turns ? most : kernel.warps, together = 1;
  while (warps % 2 == 0 && together < 4 && multiprocessors * together < 4 * units)
    warps /= 2, together *= 2;
  const std::size_t most_pieces = ceil_div(steps, warps) + decode_start_cost;
  const std::size_t teams =
      std::clamp<std::size_t>(multiprocessors * together / units, 1, shape.batches * most_pieces);
  const std::size_t places =
      lesser<std::size_t>(rows, kernel.rows) * ceil_div(shape.dim, merge_items);
  const std::size_t trips =
      ceil_div(places, warps * warp_size) * ceil_div(lesser(teams, most_pieces), pieces_at_once);
  const bool merges =
      teams > 1 && (trips > most_joining_trips || ceil_div(teams, shape.batches) > pieces_at_once);
  const bool apart = teams * units <= multiprocessors * together;
  return {units_per_head, units, teams, merges, grid(teams, warps, apart ? room_for(together) : 0)};
}

}  // namespace lanework::detail
