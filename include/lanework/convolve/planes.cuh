// From the number of a block to the place of its plane in a batch.
#pragma once

#include <bit>
#include <cstdint>
#include <lanework/core/config.cuh>
#include <lanework/core/operand.cuh>

namespace lanework::detail {

/// For numbers below 2^20, in a quarter of the instructions of an integer division.
LANEWORK_DEVICE int small_quotient(int n, int d) {
  return static_cast<int>(__fdividef(static_cast<float>(n) + 0.5F, static_cast<float>(d)));
}

/// Divides numbers of blocks, which are below 2^31, in a third of the instructions of a `divisor`.
class block_divisor {
 public:
  block_divisor() = default;
  explicit block_divisor(std::uint64_t d) : value_(d) {
    if (d >= 1U << 31) return;  // such a launch is refused
    shift_ = static_cast<int>(std::bit_width(d - 1));
    magic_ = static_cast<unsigned>((std::uint64_t{1} << (31 + shift_)) / d + 1);
  }

  [[nodiscard]] LANEWORK_HOST_DEVICE std::size_t value() const { return value_; }

  /// Returns the remainder, and leaves the quotient in `n`.
  LANEWORK_DEVICE unsigned split(unsigned& n) const {
    const unsigned whole = n;
    n = __umulhi(magic_, 2 * n) >> shift_;
    return whole - n * static_cast<unsigned>(value_);
  }

 private:
  std::size_t value_ = 1;
  unsigned magic_ = (1U << 31) + 1;
  int shift_ = 0;
};

/// Where each plane starts, from the axes of the batch.
class plane_map {
 public:
  struct offsets {
    std::size_t input, output;
  };

  /// Adds an axis outside those that it has, or extends the last if their items are evenly spaced.
  void add(std::size_t extent, offsets stride) {
    if (extent == 1) return;
    const std::size_t inner = extent_[outermost_].value();
    if (inner == 1) {
      stride_[outermost_] = stride;
    } else if (stride.input == inner * stride_[outermost_].input &&
               stride.output == inner * stride_[outermost_].output) {
      extent *= inner;
    } else {
      stride_[++outermost_] = stride;
    }
    extent_[outermost_] = block_divisor(extent);
  }

  [[nodiscard]] LANEWORK_DEVICE offsets operator()(unsigned plane) const {
    offsets sum{};
    offsets stride = stride_[0];
#pragma unroll 1
    for (int axis = 0; axis < outermost_; stride = stride_[++axis]) {
      const unsigned at = extent_[axis].split(plane);
      sum = {sum.input + at * stride.input, sum.output + at * stride.output};
    }
    return {sum.input + plane * stride.input, sum.output + plane * stride.output};
  }

  /// How many planes, such as the channels of a pixel, lie within `stride` items of the output.
  [[nodiscard]] std::size_t interleaved(std::size_t stride) const {
    return stride_[0].output < stride ? extent_[0].value() : 1;
  }

  /// Removes the innermost axis if it is `count` adjacent items on both sides, and says so.
  bool remove_adjacent(std::size_t count) {
    if (extent_[0].value() != count || stride_[0].input != 1 || stride_[0].output != 1)
      return false;
    plane_map rest;
    for (int axis = 1; axis <= outermost_; ++axis) rest.add(extent_[axis].value(), stride_[axis]);
    *this = rest;
    return true;
  }

  /// The bits that are set in any stride.
  [[nodiscard]] offsets stride_bits() const {
    offsets bits{};
    for (const offsets& stride : stride_)
      bits = {bits.input | stride.input, bits.output | stride.output};
    return bits;
  }

  /// The same planes, with those of the input or of the output packed `size` items apart.
  [[nodiscard]] plane_map packing(std::size_t offsets::* side, std::size_t size) const {
    plane_map result = *this;
    for (int axis = 0; axis <= outermost_; size *= extent_[axis++].value())
      result.stride_[axis].*side = size;
    return result;
  }

 private:
  int outermost_ = 0;
  offsets stride_[max_rank - 2] = {};
  block_divisor extent_[max_rank - 2];
};

}  // namespace lanework::detail
