// Cutting a CSR matrix into tiles. Entries and row ends, merged into one path, are shared out
// equally, so neither long nor empty rows can unbalance the tiles.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/segmented/boundaries.cuh>
#include <lanework/sparse/csr.cuh>

namespace lanework::detail {

/// The steps of the path in a tile. Its slots start at a multiple of 32 entries, so that a warp's
/// load is whole cache lines, and up to 31 of them go unused.
LANEWORK_HOST_DEVICE constexpr int spmv_steps(int slots) { return slots - warp_size; }

/// A tile's share of the path. Slot 0 stands for entry `origin`.
template <class Start>
struct alignas(16) spmv_share {
  std::size_t first_row, origin;
  Start low, high;           ///< the entries in use
  std::uint16_t begin, end;  ///< the same, as slots
  int rows;                  ///< that end in it

  /// The slot at which a row begins, or the nearest one in use.
  [[nodiscard]] LANEWORK_DEVICE unsigned slot_of(Start start) const {
    return static_cast<unsigned>(lesser(greater(start, low), high) - low) + begin;
  }
};

template <class Matrix>
using share_of = spmv_share<value_t<decltype(Matrix::starts)>>;

/// A matrix's starts, clamped to its entries.
template <class Matrix>
LANEWORK_DEVICE auto clamped_starts(const Matrix& a) {
  return boundaries<decltype(a.starts)>{a.starts, a.starts.size, a.values.limit(a.columns.size)};
}

/// Finds the tiles' shares. Each search gives how many rows end before a step of the path, and
/// rises with the step even if the starts do not.
template <class Matrix>
class path_cutter {
 public:
  LANEWORK_DEVICE path_cutter(const Matrix& a, int steps)
      : starts_(clamped_starts(a)), least_(starts_[0]), most_(starts_[a.rows()]), steps_(steps) {}

  /// One thread searches for where a tile begins, four ways at a time.
  [[nodiscard]] LANEWORK_DEVICE std::size_t rows_before(unsigned tile) const {
    const std::size_t rows = starts_.count - 1;
    const std::size_t step = std::size_t{tile} * steps_;
    std::size_t found = 0;
#pragma unroll 1
    for (int shift = (63 - __clzll(static_cast<long long>(rows))) & ~1; shift >= 0; shift -= 2) {
      unsigned ended = 0;  // with no branch, so that the loads overlap
#pragma unroll
      for (int way = 0; way < 3; ++way) {
        const std::size_t count = found + (static_cast<std::size_t>(way + 1) << shift);
        const bool reached = starts_[lesser(count, rows)] + count <= step;
        ended |= (unsigned{reached} & unsigned{count <= rows}) << way;
      }
      found += static_cast<std::size_t>(leading_lanes(ended)) << shift;
    }
    return found;
  }

  /// A block searches for where a tile begins and ends, in under 2^27 steps. Each round is a trip
  /// to L2, and goes 2^Bits ways.
  template <int Bits>
  [[nodiscard]] LANEWORK_DEVICE pack<unsigned, 2> rows_around(unsigned tile) const {
    const auto rows = static_cast<unsigned>(starts_.count - 1);
    const unsigned way = threadIdx.x + 1;
    const int top = (31 - __clz(static_cast<int>((rows - 1) | 1))) / Bits * Bits;
    pack<unsigned, 2> found{};
#pragma unroll 1
    for (int shift = top; shift >= 0; shift -= Bits) {
      const unsigned ways = (1 << Bits) - (shift < top);  // the last was the round before's
      const auto ended = make_pack<2>([&](int k) {
        const unsigned count = found[k] + (lesser(way, ways) << shift);
        const auto start = static_cast<unsigned>(starts_[lesser(count, rows)]);
        return unsigned{start + count <= (tile + k) * steps_} & unsigned{count <= rows} &
               unsigned{way <= ways};
      });
#pragma unroll
      for (int k = 0; k < 2; ++k) found[k] += __syncthreads_count(ended[k]) << shift;
    }
    return found;
  }

  /// Given the rows before this tile and before the next.
  [[nodiscard]] LANEWORK_DEVICE share_of<Matrix> share(unsigned tile, std::size_t first_row,
                                                       std::size_t next_row) const {
    // There are more rows than steps only where the starts decrease.
    const auto rows = static_cast<int>(lesser<std::size_t>(next_row - first_row, 1 << 27));
    const std::size_t first = std::size_t{tile} * steps_ - first_row;
    const std::size_t last = lesser(first + greater(steps_ - rows, 0), most_);
    const std::size_t origin = first & ~std::size_t{warp_size - 1};
    const int begin = count_within(greater(first, least_), origin, steps_ + warp_size);
    const int end = greater(count_within(last, origin, steps_ + warp_size), begin);
    const auto entry = [&](int slot) {
      return static_cast<value_t<decltype(Matrix::starts)>>(lesser(origin + slot, most_));
    };
    return {.first_row = first_row,
            .origin = origin,
            .low = entry(begin),
            .high = entry(end),
            .begin = static_cast<std::uint16_t>(begin),
            .end = static_cast<std::uint16_t>(end),
            .rows = rows};
  }

 private:
  boundaries<decltype(Matrix::starts)> starts_;
  std::size_t least_, most_;
  int steps_;
};

/// The share of this block, in a path of under 2^27 steps.
template <int Threads, class Matrix>
LANEWORK_DEVICE share_of<Matrix> find_own_share(const Matrix& a, int steps) {
  __shared__ share_of<Matrix> share;
  constexpr int bits = Threads >= 256 ? 8 : 5;
  const path_cutter cutter(a, steps);
  const auto rows = cutter.template rows_around<bits>(blockIdx.x);
  if (threadIdx.x == 0) share = cutter.share(blockIdx.x, rows[0], rows[1]);
  __syncthreads();
  return share;
}

inline constexpr int shares_threads = 128;
/// The last lane of each warp only finds where its neighbour's tile ends.
inline constexpr int shares_per_block = shares_threads / warp_size * (warp_size - 1);

inline namespace LANEWORK_BUILD {

/// Also clears the count of tiles taken. It may run beside the kernel ahead, and outlasts it.
template <class Matrix>
LANEWORK_KERNEL(shares_threads)
void find_shares_kernel(Matrix a, int steps, unsigned tiles, share_of<Matrix>* shares,
                        unsigned* taken) {
  admit_next_kernel();
  const unsigned tile =
      blockIdx.x * shares_per_block + warp_index() * (warp_size - 1) + lane_index();
  const path_cutter cutter(a, steps);
  const std::size_t first_row = cutter.rows_before(tile);
  const auto share = cutter.share(tile, first_row, shuffle_down(first_row, 1));
  wait_for_previous_kernel();
  if (tile == 0) *taken = 0;
  if (tile < tiles && lane_index() < warp_size - 1) shares[tile] = share;
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
