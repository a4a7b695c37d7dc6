// A block's share of the signal in shared memory, and the peaks whose plateaus end in it.
#pragma once

#include <lanework/block/reduce.cuh>
#include <lanework/block/stage.cuh>
#include <lanework/peaks/relief.cuh>

namespace lanework::detail {

/// Samples staged on each side of a tile.
inline constexpr int peak_halo = 8;

/// Among a thread's consecutive samples, those that may end a peak.
struct peak_ends {
  std::uint64_t bits = 0;
  bool tied = false;  ///< if not, all are peaks one sample wide, unless they touch a row's end
};

/// Each thread has `items` consecutive samples. NaN stands for those past the signal's ends.
template <int Threads, class T, class View>
class signal_tile {
 public:
  /// The pack in which samples are loaded.
  static constexpr int n = pack_size(greater(View::widest, sizeof(T)));

  /// `shared` has room for the tile and both halos.
  LANEWORK_DEVICE signal_tile(const pyramid<T, View>& signal, const divisor& row_length, int items,
                              T* shared)
      : signal_(signal),
        row_length_(row_length),
        staged_(shared + peak_halo),
        first_(std::int64_t{blockIdx.x} * Threads * items),
        items_(items) {}

  [[nodiscard]] LANEWORK_DEVICE std::int64_t first() const { return first_; }
  [[nodiscard]] LANEWORK_DEVICE int size() const { return Threads * items_; }
  /// This thread's first sample within the tile.
  [[nodiscard]] LANEWORK_DEVICE int mine() const { return static_cast<int>(threadIdx.x) * items_; }
  [[nodiscard]] LANEWORK_DEVICE const T* staged() const { return staged_; }

  /// Any sample up to the end of the halo.
  [[nodiscard]] LANEWORK_DEVICE T operator[](std::int64_t position) const {
    return position >= first_ - peak_halo ? staged_[static_cast<int>(position - first_)]
                                          : signal_[position];
  }

  /// Loads the tile, and prefetches one that is `ahead` tiles later.
  LANEWORK_DEVICE void stage(unsigned ahead) const {
    const int warp_items = warp_size * items_;
    const auto warp_run = [&](std::size_t tile_first) {
      const std::size_t from = tile_first + warp_index() * warp_items;
      return run{from, count_within(signal_.size, from, warp_items), signal_.size};
    };
    const int t = static_cast<int>(threadIdx.x);
    const int beside = t < peak_halo ? t - peak_halo : size() + t - peak_halo;
    const bool real = t < 2 * peak_halo && static_cast<std::size_t>(first_ + beside) < signal_.size;
    const T halo = real ? signal_[first_ + beside] : T(NAN);

    const run own = warp_run(first_);
    T* const to = staged_ + warp_index() * warp_items;
    stage_in<n>(signal_.samples, own, signal_.aligned, to, [&] {
      prefetch_run(signal_.samples, warp_run(first_ + std::size_t{ahead} * size()));
    });
    for (int i = own.count + lane_index(); i < warp_items; i += warp_size) to[i] = NAN;
    if (t < 2 * peak_halo) staged_[beside] = halo;
    __syncthreads();
  }

  /// The samples of at least `least` that are above the next and not below the one before. All
  /// threads call this, before any calls `peak_at`.
  LANEWORK_DEVICE peak_ends find_ends(T least) {
    constexpr int m = pack_size(sizeof(T));
    const T* const x = staged_ + mine();
    peak_ends ends;
    T after = x[items_];
    auto here = load_pack<m>(x + items_ - m);
#pragma unroll 2
    for (int i = items_ - m; i >= 0; i -= m) {
      const auto earlier = load_pack<m>(x + i - m);
      unsigned bits = 0;
#pragma unroll
      for (int k = 0; k < m; ++k) {
        const T left = k == 0 ? earlier[m - 1] : here[k - 1];
        const T right = k == m - 1 ? after : here[k + 1];
        if (here[k] >= least && here[k] >= left && here[k] > right) bits |= 1U << k;
        ends.tied |= here[k] == left;
      }
      ends.bits = ends.bits << m | bits;
      after = here[0];
      here = earlier;
    }
    trace_plateaus(ends);
    return ends;
  }

  /// Whether `find_ends` saw two equal neighbours anywhere in the tile.
  [[nodiscard]] LANEWORK_DEVICE bool has_ties() const { return has_ties_; }

  /// Whether this thread's samples include the first or last of a row, in a batch.
  [[nodiscard]] LANEWORK_DEVICE bool touches_row_end() const {
    if constexpr (View::rank == 1) return false;
    const std::uint64_t column = row_length_.remainder(first_ + mine());
    return column == 0 || column + items_ >= row_length_.value();
  }

  /// The run of equal samples that ends at item i of the tile.
  [[nodiscard]] LANEWORK_DEVICE peak<T> peak_at(int i) const {
    const std::int64_t right = first_ + i;
    peak<T> found{staged_[i], right, right, 0, 0, static_cast<std::int64_t>(signal_.size)};
    if (staged_[i - 1] == found.height) found.left = run_start(i);
    if constexpr (View::rank > 1) {
      found.row = row_length_.quotient(right);
      found.row_first = found.row * row_length_.value();
      found.row_end = found.row_first + row_length_.value();
    }
    return found;
  }

 private:
  static constexpr std::int64_t unknown = -1;

  /// For each thread, whether all its samples equal the one before them.
  LANEWORK_DEVICE static bool* flat() {
    __shared__ bool flags[Threads];
    return flags;
  }

  [[nodiscard]] LANEWORK_DEVICE std::int64_t run_start(int i) const {
    for (int thread = i / items_; thread >= 0; i = (thread + 1) * items_ - 1) {
#pragma unroll 1
      for (; i >= thread * items_; --i) {
        if (staged_[i - 1] != staged_[i]) return first_ + i;
      }
      for (--thread; thread >= 0 && flat()[thread];) --thread;
    }
    return entering_;
  }

  /// Prepares `run_start`. Only the tile in which a plateau ends searches back for its start.
  LANEWORK_DEVICE void trace_plateaus(const peak_ends& ends) {
    bool level = ends.tied;
#pragma unroll 1
    for (int i = mine(); level && i < mine() + items_; ++i) level = staged_[i - 1] == staged_[i];
    flat()[threadIdx.x] = level;
    has_ties_ = __syncthreads_or(ends.tied) != 0;
    if (staged_[-1] != staged_[0]) return;
    const int end = mine() + __ffsll(static_cast<long long>(ends.bits)) - 1;
    if (__syncthreads_or(ends.bits != 0 && run_start(end) == unknown) == 0) return;

    constexpr int batch = 16;
    const std::int64_t row_first = View::rank > 1 ? first_ - row_length_.remainder(first_) : 0;
    for (entering_ = first_; entering_ > row_first; entering_ -= batch * Threads) {
      int equal = INT_MAX;
#pragma unroll
      for (int k = batch - 1; k >= 0; --k) {
        const int back = k * Threads + static_cast<int>(threadIdx.x);
        if (signal_[greater(entering_ - 1 - back, row_first)] != staged_[0]) equal = back;
      }
      if (__syncthreads_or(equal != INT_MAX) != 0) {
        entering_ -= block::reduce<Threads>(equal, minimum{});
        return;
      }
    }
    entering_ = row_first;
  }

  const pyramid<T, View>& signal_;
  const divisor& row_length_;
  T* staged_;
  std::int64_t first_;
  int items_;
  bool has_ties_ = false;
  std::int64_t entering_ = unknown;  // where the run that enters the tile starts
};

}  // namespace lanework::detail
