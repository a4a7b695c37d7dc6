// How a warp makes up to 32 output rows from the input rows that pass by, in order. Lane k knows
// the sources of row k. All weights are multiplied by a `gain`.
#pragma once

#include <lanework/block/warp.cuh>
#include <lanework/resize/raw_byte.cuh>
#include <lanework/resize/sampling.cuh>

namespace lanework::detail {

LANEWORK_DEVICE int lanes_where(bool condition) { return __popc(__ballot_sync(~0U, condition)); }

/// Blends each output row from the two input rows around it, which must be finite.
template <int Count>
class rows_between {
 public:
  LANEWORK_DEVICE rows_between(const resize_axis<float>& axis, int first_row, int rows, float gain)
      : gain_(gain) {
    const auto down = axis.adjacent(first_row + lesser(lane_index(), rows - 1));
    top = shuffle(down.low, 0);
    end = shuffle(down.high, warp_size - 1) + 1;
    lower_row_ = lane_index() < rows ? down.high - top : INT_MAX;
    weight_ = down.weight * gain;
  }

  /// Takes input row `top` + `row`, and writes the output rows that it completes.
  LANEWORK_DEVICE void add(int row, const pack<float, Count>& lower, const auto& write) {
#pragma unroll 1
    for (const int ready = lanes_where(lower_row_ <= row); y_ < ready; ++y_) {
      const float below = shuffle(weight_, y_);
      const float above = gain_ - below;
      write(make_pack<Count>([&](int k) { return fma(below, lower[k], above * upper_[k]); }));
    }
    upper_ = lower;
  }

  int top, end;  ///< rows of the input

 private:
  float gain_, weight_;
  int lower_row_;
  int y_ = 0;
  pack<float, Count> upper_{};
};

/// Adds each input row to the two output rows that it lies between. The image must not grow taller.
template <int Count, class Real>
class rows_under_triangles {
 public:
  LANEWORK_DEVICE rows_under_triangles(const resize_axis<Real>& axis, int first_row, int rows,
                                       Real gain) {
    auto& window = own_.window = axis.triangle(first_row + lesser(lane_index(), rows - 1));
    top = shuffle(window.first, 0);
    end = shuffle(window.end, warp_size - 1);
    // Rounding can put an input row in three windows, of which the last does without it.
    const int taken = shuffle_up(window.end, 2);
    if (lane_index() >= 2) window.first = greater(window.first, taken);
    own_.scale = gain * (1 / window.area());
    if (lane_index() >= rows) own_.scale = 0;
    last_row_ = lane_index() < rows ? window.end - 1 - top : INT_MAX;
    current_ = row_of_lane(0);
    next_ = row_of_lane(1);
  }

  /// Takes input row `top` + `row`, as numbers or raw bytes, and writes the output rows that it
  /// completes.
  LANEWORK_DEVICE void add(int row, const auto& items, const auto& write) {
    accumulate(total_, items, current_.scale * current_.window.weight(top + row));
    // A weight of 0 would spread a NaN.
    const Real weight = next_.scale * next_.window.weight(top + row);
    if (weight > 0) accumulate(next_total_, items, weight);
#pragma unroll 1
    for (const int ready = lanes_where(last_row_ <= row); y_ < ready; ++y_) {
      write(total_);
      total_ = next_total_;
      next_total_ = {};
      current_ = next_;
      next_ = row_of_lane(y_ + 2);
    }
  }

  int top, end;  ///< rows of the input

 private:
  struct output_row {
    typename resize_axis<Real>::window window;
    Real scale;
  };

  [[nodiscard]] LANEWORK_DEVICE output_row row_of_lane(int lane) const {
    output_row row = own_;
    row.window.centre = shuffle(row.window.centre, lane);
    row.scale = shuffle(row.scale, lane);
    return row;
  }

  template <class Item>
  LANEWORK_DEVICE static void accumulate(pack<Real, Count>& total, const pack<Item, Count>& items,
                                         Real weight) {
#pragma unroll
    for (int k = 0; k < Count; ++k) {
      if constexpr (std::is_same_v<Item, raw_byte>) {
        total[k] = items[k].times_plus(weight, total[k]);
      } else {
        total[k] += weight * items[k];
      }
    }
  }

  output_row own_, current_, next_;
  int last_row_;
  int y_ = 0;
  pack<Real, Count> total_{}, next_total_{};
};

}  // namespace lanework::detail
