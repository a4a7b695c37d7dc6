// What the permutation kernel knows about its tiles.
//
// A tile is a box over a few axes. On each side it is a set of *runs*, which are contiguous in that
// side's memory. Only the outermost axis of a run can be cut into tiles, so a tile is cut along two
// axes at most: Y, which ends the output's runs, and X, which ends the input's unless that is Y
// too.
#pragma once

#include <cstdint>
#include <lanework/core/index_map.cuh>
#include <lanework/core/tiling.cuh>

namespace lanework::detail {

/// Global memory is read and written in aligned chunks, by teams that cover a cache line.
inline constexpr int chunk_bytes = 16;
inline constexpr int team_size = 8;

/// From an index below 2^16, whose digits are positions along up to `Digits` axes, to an offset.
template <int Digits, class Offset>
class digit_map {
 public:
  /// Adds the next slower digit, of an `extent` of 2 or more.
  void push(std::size_t extent, std::size_t stride) {
    if (digits_ > 0) reciprocal_[digits_] = static_cast<unsigned>((1ULL << 32) / count_ + 1);
    carry_[digits_++] = static_cast<Offset>(stride - wrap_);
    count_ *= static_cast<unsigned>(extent);
    wrap_ = static_cast<Offset>(extent * stride);
  }

  [[nodiscard]] LANEWORK_HOST_DEVICE int digits() const { return digits_; }

  /// Each digit costs two multiplications, and only the first `Used` are looked at.
  template <int Used = Digits>
  [[nodiscard]] LANEWORK_HOST_DEVICE Offset at(unsigned index) const {
    Offset offset = index * carry_[0];
    LANEWORK_UNROLL
    for (int d = 1; d < Used; ++d) {
      offset += static_cast<unsigned>(std::uint64_t{index} * reciprocal_[d] >> 32) * carry_[d];
    }
    return offset;
  }

 private:
  Offset carry_[Digits] = {};  // what a carry into this digit adds, modulo the type's range
  unsigned reciprocal_[Digits] = {};
  int digits_ = 0;
  unsigned count_ = 1;
  Offset wrap_ = 0;
};

/// A size that depends on how far a tile reaches along Y and X.
struct tile_amount {
  int base = 0, per_y = 0, per_x = 0;

  [[nodiscard]] LANEWORK_HOST_DEVICE int of(int y, int x) const {
    return base + per_y * y + per_x * x;
  }
};

/// A tile's runs in the input or in the output.
struct tile_runs {
  static constexpr int most_axes = 2;

  tile_amount count;
  tile_amount bytes;  ///< of each
  digit_map<most_axes, std::size_t> in_global;
  digit_map<most_axes, unsigned> in_shared;

  /// The block's teams work on `abreast` runs at once, and `in_line` of them share each run.
  int abreast = 1;
  int in_line = 1;
  unsigned reciprocal = 0;  ///< 2^16 / abreast, rounded up

  struct seat {
    int run;   ///< the first that the thread works on
    int lane;  ///< among the threads of that run
  };
  [[nodiscard]] LANEWORK_HOST_DEVICE seat seat_of(unsigned thread) const {
    const int team = static_cast<int>(thread / team_size);
    const int place = static_cast<int>(team * reciprocal >> 16);
    return {.run = place < in_line ? team - place * abreast : INT32_MAX,
            .lane = place * team_size + static_cast<int>(thread % team_size)};
  }
};

/// An axis of the grid of tiles.
struct grid_axis {
  divisor tiles;
  std::size_t from = 0, to = 0;  ///< bytes from one tile to the next

  /// Returns the place along this axis of a block's `number`, and leaves there the rest.
  LANEWORK_DEVICE unsigned split(unsigned& number) const {
    const unsigned whole = number;
    number = tiles.small_quotient(whole);
    return whole - number * static_cast<unsigned>(tiles.value());
  }
};

struct cut_axis {
  std::size_t extent = 1;
  int tile = 1;
};

struct permute_plan {
  static constexpr int most_run_axes = 4;

  const std::byte* from = nullptr;
  const std::byte* from_end = nullptr;
  std::byte* to = nullptr;

  int grid_rank = 2;
  grid_axis grid[max_rank + 3];  ///< Y, X, and the axes that lie outside the tile
  cut_axis y, x;

  /// Tiles trade the ends of their output runs, so that the cuts fall on multiples of `cut_mask` +
  /// 1 bytes. For that, each reads `halo` positions more along Y.
  int halo = 0;
  unsigned cut_mask = 0;

  tile_runs reads, writes;
  digit_map<most_run_axes, unsigned> along_run;  ///< from a unit of an output run to shared memory

  /// Exchanges the chunks of each 128 bytes of shared memory, by higher bits of their address.
  int swizzle_shift = 0;
  [[nodiscard]] LANEWORK_HOST_DEVICE unsigned swizzled(unsigned offset) const {
    return offset ^ (offset >> swizzle_shift & 0x70);
  }
};

/// The bytes from `address` up to a multiple of `mask` + 1.
LANEWORK_HOST_DEVICE int bytes_to_boundary(const std::byte* address, unsigned mask) {
  return static_cast<int>(-reinterpret_cast<std::uintptr_t>(address) & mask);
}

/// The bytes from the last multiple of `mask` + 1 up to `address`.
LANEWORK_HOST_DEVICE int bytes_past_boundary(const std::byte* address, unsigned mask) {
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(address) & mask);
}

}  // namespace lanework::detail
