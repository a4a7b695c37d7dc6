// The rows of one tile of a sparse product, and the shared memory in which a team sums them.
#pragma once

#include <lanework/arch/barrier.cuh>
#include <lanework/segmented/reduce.cuh>
#include <lanework/sparse/shares.cuh>

namespace lanework::detail {

/// The entries at which a row is too long for one thread to add up.
inline constexpr unsigned spmv_long_row = 16;

struct slot_range {
  unsigned begin, end;
};

/// One thread's part of a tile's rows. The last of those, number `share.rows`, is unfinished.
template <int Threads, class Start>
class spmv_rows {
 public:
  LANEWORK_DEVICE spmv_rows(int member, const spmv_share<Start>& share, const Start* starts)
      : member_(member),
        share_(share),
        starts_(starts + share.first_row),
        kept_(make_pack<keeps>([&](int k) {
          const slot_range range = read(member + k * Threads);
          return range.begin | range.end << 16;
        })) {}

  /// Calls f(row, its slots) for each.
  template <class F>
  LANEWORK_DEVICE void for_each(const F& f) const {
#pragma unroll
    for (int k = 0; k < keeps; ++k) {
      const int row = member_ + k * Threads;
      if (row <= share_.rows) f(row, slot_range{kept_[k] & 0xffff, kept_[k] >> 16});
    }
#pragma unroll 1
    for (int row = member_ + keeps * Threads; row <= share_.rows; row += Threads) f(row, read(row));
  }

 private:
  static constexpr int keeps = 2;  ///< rows in registers, which are read along with the entries

  [[nodiscard]] LANEWORK_DEVICE slot_range read(int row) const {
    const Start end = starts_[lesser(row + 1, share_.rows)];
    return {share_.slot_of(starts_[lesser(row, share_.rows)]),
            share_.slot_of(row < share_.rows ? end : share_.high)};
  }

  int member_;
  spmv_share<Start> share_;
  const Start* starts_;
  pack<unsigned, keeps> kept_;
};

/// A team's shared memory. `member` is a thread's number in the team.
template <class T, int Threads, int Items>
struct alignas(greater<std::size_t>(alignof(T), 16)) spmv_tile {
  static constexpr int per_warp = warp_size * Items;

  shared_items<T, Threads * Items> slots;
  shared_items<T, Threads / warp_size> tails;  ///< each warp's sum after its last row end
  unsigned row_ends[Threads];                  ///< a bit for each of a thread's slots
  unsigned next;                               ///< the team's next tile

  LANEWORK_DEVICE void flag_row_end(unsigned slot) {
    atomicOr(&row_ends[slot / Items], 1U << slot % Items);
  }

  /// Leaves in the last slot of each row the sum of that row's slots within the warp.
  template <class Add>
  LANEWORK_DEVICE void sum_rows(int member, const T& zero, const Add& add) {
    T* const mine = &slots[member * Items];
    const unsigned ends = row_ends[member];
    const auto products = make_pack<Items>([&](int k) { return mine[k]; });
    T sum = zero;
#pragma unroll
    for (int k = 0; k < Items; ++k) {
      sum = combine(add, sum, products[k]);
      if (ends >> k & 1) {
        mine[k] = sum;
        sum = zero;
      }
    }
    open_run<T> warp{zero, false};
    const T before = warp.append(sum, ends != 0, warp_size, add).value;
    if (ends != 0) {
      T& first = mine[__ffs(static_cast<int>(ends)) - 1];
      first = combine(add, before, first);
    }
    if (lane_index() == 0) tails[member / warp_size] = warp.value;
  }

  /// The total of a row, after `sum_rows`. It may have begun in an earlier warp.
  template <class Add>
  LANEWORK_DEVICE T pick_up(slot_range row, const T& zero, const Add& add) {
    if (row.begin >= row.end) return zero;
    T sum = slots[row.end - 1];
#pragma unroll 1
    for (unsigned warp = (row.end - 1) / per_warp; warp * per_warp > row.begin; --warp) {
      sum = combine(add, tails[warp - 1], sum);
    }
    return sum;
  }

  /// The same without `sum_rows`.
  template <class Add>
  LANEWORK_DEVICE T add_up(slot_range row, T sum, const Add& add) {
#pragma unroll 1
    for (unsigned slot = row.begin; slot < row.end; ++slot) sum = combine(add, sum, slots[slot]);
    return sum;
  }
};

}  // namespace lanework::detail
