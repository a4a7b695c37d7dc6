// Tells each tile of a radix sort's pass where its keys of each digit go: a look-back for 256
// counts at once, with a thread for each.
//
// Tiles start far more often than a trip to L2 takes, so a walk back over single tiles would be
// long. A tile reads the counts of those before it in its group of 16 all at once, and then walks
// back over whole groups. Words carry their pass's number, so they are cleared only once.
#pragma once

#include <lanework/arch/memory.cuh>
#include <lanework/core.cuh>

namespace lanework::detail {

inline constexpr int digit_bits = 8;
inline constexpr int digit_values = 1 << digit_bits;

class digit_chain {
 public:
  /// Of scratch that starts as zeros.
  static constexpr std::size_t bytes(std::size_t tiles) {
    return digit_values * (groups(tiles) * sizeof(std::uint64_t) + tiles * sizeof(unsigned));
  }

  digit_chain(void* memory, std::size_t tiles, int pass)
      : groups_(static_cast<std::uint64_t*>(memory)),
        tiles_(reinterpret_cast<unsigned*>(groups_ + groups(tiles) * digit_values)),
        tag_(pass + 1) {}

  /// Tile 0 says where this thread's digit starts in the whole output.
  LANEWORK_DEVICE void seed(std::uint64_t start) const { send_group(0, 2 * tag_ + 1, start); }

  /// Every tile says how many keys have this thread's digit.
  LANEWORK_DEVICE void send(unsigned count) const {
    store_relaxed(tiles_ + at(blockIdx.x), tag_ << count_bits | count);
  }

  /// Where those keys go.
  [[nodiscard]] LANEWORK_DEVICE std::uint64_t start(unsigned count) const {
    const unsigned group = blockIdx.x / group_tiles;
    const bool closes = blockIdx.x % group_tiles == group_tiles - 1;
    const unsigned within = count_within_group();
    if (closes) send_group(group + 1, 2 * tag_, within + count);
    const std::uint64_t first = start_of_group(group) + within;
    if (closes) send_group(group + 1, 2 * tag_ + 1, first + count);
    return first;
  }

 private:
  static constexpr unsigned group_tiles = 16;
  static constexpr int groups_in_flight = 4;
  static constexpr int count_bits = 20;  // enough for a whole group
  static constexpr int position_bits = 56;

  static constexpr std::size_t groups(std::size_t tiles) { return tiles / group_tiles + 1; }
  LANEWORK_DEVICE static std::size_t at(std::size_t row) {
    return row * digit_values + threadIdx.x;
  }

  LANEWORK_DEVICE void send_group(unsigned group, std::uint64_t tag, std::uint64_t value) const {
    store_relaxed(groups_ + at(group), tag << position_bits | value);
  }

  [[nodiscard]] LANEWORK_DEVICE unsigned count_within_group() const {
    const unsigned earlier = blockIdx.x % group_tiles;
    const unsigned* const first = tiles_ + at(blockIdx.x - earlier);
    unsigned sum = 0;
    do {  // no tag is later than ours, so their sum tells whether all are here
      const auto words = make_pack<group_tiles - 1>(
          [&](unsigned t) { return t < earlier ? load_relaxed(first + t * digit_values) : 0; });
      sum = 0;
#pragma unroll
      for (const unsigned word : words.item) sum += word;
    } while (sum >> count_bits != earlier * tag_);
    return sum % (1U << count_bits);
  }

  /// A group's word first holds the count of the group before it, and then its own start.
  [[nodiscard]] LANEWORK_DEVICE std::uint64_t start_of_group(unsigned group) const {
    std::uint64_t sum = 0;
    while (true) {
      const auto words = make_pack<groups_in_flight>(
          [&](unsigned g) { return load_relaxed(groups_ + at(group - lesser(g, group))); });
#pragma unroll
      for (const std::uint64_t word : words.item) {
        const auto tag = static_cast<unsigned>(word >> position_bits);
        if (tag < 2 * tag_) break;
        sum += word % (std::uint64_t{1} << position_bits);
        if (tag > 2 * tag_) return sum;
        --group;
      }
    }
  }

  std::uint64_t* groups_;
  unsigned* tiles_;
  unsigned tag_;
};

}  // namespace lanework::detail
