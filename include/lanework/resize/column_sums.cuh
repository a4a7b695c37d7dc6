// The vertical half of `shrink_kernel`.
#pragma once

#include <lanework/arch/memory.cuh>
#include <lanework/block/warp.cuh>
#include <lanework/resize/raw_byte.cuh>
#include <lanework/resize/strip.cuh>

namespace lanework::detail {

template <class In, class Out>
struct shrink_tile {
  using real = resize_real_t<In, Out>;
  using word = std::conditional_t<(sizeof(In) < 4), std::uint32_t, In>;

  static constexpr bool raw = std::is_same_v<In, std::uint8_t> && std::is_same_v<real, float>;
  static constexpr real weight_gain = raw ? raw_byte::weight_gain : 1;
  static constexpr real product_gain = raw ? raw_byte::product_gain : 1;

  static constexpr int threads = 128;
  static constexpr int per_word = sizeof(word) / sizeof(In);
  static constexpr int words = 4;                    ///< of a thread, in each row
  static constexpr int step = warp_size * per_word;  ///< items from one of those to the next
  static constexpr int per_thread = words * per_word;
  static constexpr int per_warp = warp_size * per_thread;
  static constexpr int items = threads * per_thread;  ///< of a row of the input
  static constexpr int rows = lesser<int>((32 << 10) / (items * sizeof(real)), 8);  ///< of output
};

/// A thread's items of one row, in the aligned words that they straddle.
template <class In, class Out>
class row_words {
  using tile = shrink_tile<In, Out>;
  static constexpr int n = tile::per_word;

 public:
  /// Starts loading from the thread's first item, after which the tile has `left`. Unless `Exact`,
  /// it may read up to two words past those.
  template <bool Exact>
  LANEWORK_DEVICE void load(const In* at, int left) {
    const auto past = static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(at) % 4);
    if constexpr (!Exact) shift_ = 8 * past;
#pragma unroll
    for (int w = 0; w < tile::words; ++w) {
      const int first = w * tile::step;
      if (first >= left) continue;
      if constexpr (n == 1) {
        lower_[w] = at[first];
      } else if constexpr (Exact) {
        const auto items = make_pack<n>([&](int k) { return at[lesser(first + k, left - 1)]; });
        lower_[w] = words<pack<In, n>>::of(items).word[0];
      } else {
        const auto* aligned = reinterpret_cast<const std::uint32_t*>(at - past / sizeof(In));
        lower_[w] = aligned[w * warp_size];
        upper_[w] = aligned[w * warp_size + 1];
      }
    }
  }

  /// As numbers, or as raw bytes.
  [[nodiscard]] LANEWORK_DEVICE auto items() const {
    using real = typename tile::real;
    return make_pack<tile::per_thread>([&](int k) {
      if constexpr (n == 1) {
        return to_real<real>(lower_[k]);
      } else {
        const std::uint32_t word = __funnelshift_r(lower_[k / n], upper_[k / n], shift_);
        if constexpr (tile::raw) {
          return raw_byte{__byte_perm(word, 0, 0x4440 + k % n)};
        } else {
          return to_real<real>(words<pack<In, n>>{{word}}.value()[k % n]);
        }
      }
    });
  }

 private:
  pack<typename tile::word, tile::words> lower_{}, upper_{};
  unsigned shift_ = 0;
};

/// Visits each input row of a tile once, and adds it to the two output rows that it lies between.
template <class In, class Out>
class column_sums {
  using tile = shrink_tile<In, Out>;
  using real = typename tile::real;
  using sums = pack<real, tile::per_thread>;

 public:
  /// For `rows` rows of the output from `first_row`, and `span` items of the input's from `from`.
  LANEWORK_DEVICE column_sums(const resize_job<In, Out>& job, const In* from, int span,
                              int first_row, int rows)
      : image_(job.from), span_(span), rows_(rows) {
    auto& window = own_.window = job.y.triangle(first_row + lesser(lane_index(), rows - 1));
    top_ = shuffle(window.first, 0);
    end_ = shuffle(window.end, warp_size - 1);
    corner_ = from + top_ * image_.row;
    // Rounding can put an input row in three windows, of which the last does without it.
    const int taken = shuffle_up(window.end, 2);
    if (lane_index() >= 2) window.first = greater(window.first, taken);
    own_.scale = tile::weight_gain * (1 / window.area());
    if (lane_index() >= rows) window.first = end_;
  }

  /// For the whole block. The sums are yet to be multiplied by `product_gain`.
  LANEWORK_DEVICE void write(real (&shared)[tile::rows][tile::items]) const {
    prefetch();
    if constexpr (tile::per_word > 1) {
      const In* last_row = corner_ + (end_ - 1 - top_) * image_.row;
      if (corner_ - image_.data >= tile::per_word &&
          image_.end - last_row >= span_ + 2 * tile::per_word) {
        return descend<false>(shared);
      }
    }
    descend<true>(shared);
  }

 private:
  struct output_row {
    typename resize_axis<real>::window window;
    real scale;
  };

  /// Registers then need to hold only one row that is on its way.
  LANEWORK_DEVICE void prefetch() const {
    constexpr int line = 128 / sizeof(In);
    constexpr int lines = tile::per_warp / line;
    const int column = warp_index() * tile::per_warp + lane_index() % lines * line;
    if (column >= span_) return;
#pragma unroll 1
    for (int row = lane_index() / lines; row < end_ - top_; row += warp_size / lines) {
      prefetch_l2(corner_ + row * image_.row + column);
    }
  }

  LANEWORK_DEVICE static void add(sums& total, const auto& items, real weight) {
#pragma unroll
    for (int k = 0; k < tile::per_thread; ++k) {
      if constexpr (tile::raw) {
        total[k] = items[k].times_plus(weight, total[k]);
      } else {
        total[k] += weight * items[k];
      }
    }
  }

  template <bool Exact>
  LANEWORK_DEVICE void descend(real (&shared)[tile::rows][tile::items]) const {
    constexpr int n = tile::per_word;
    const int column = warp_index() * tile::per_warp + lane_index() * n;
    const In* at = corner_ + column;
    row_words<In, Out> ahead;
    ahead.template load<Exact>(at, span_ - column);

    int y = top_;
    output_row row = shuffle(own_, 0);
    sums total{};
#pragma unroll 1
    for (int r = 0; r < rows_; ++r) {
      const output_row next_row = shuffle(own_, r + 1);
      sums next_total{};
#pragma unroll 1
      for (; y < row.window.end; ++y) {
        const auto items = ahead.items();
        at += image_.row;
        ahead.template load<Exact>(at, y + 1 < end_ ? span_ - column : 0);
        add(total, items, row.scale * row.window.weight(y));
        if (y >= next_row.window.first)
          add(next_total, items, next_row.scale * next_row.window.weight(y));
      }
#pragma unroll
      for (int w = 0; w < tile::words; ++w) {
        store_pack(&shared[r][column + w * tile::step],
                   make_pack<n>([&](int k) { return total[w * n + k]; }));
      }
      row = next_row;
      total = next_total;
    }
  }

  const image_stack<const In>& image_;
  int span_, rows_;
  int top_, end_;  // rows of the input
  const In* corner_;
  output_row own_;  // lane k knows row k
};

}  // namespace lanework::detail
