// Random strided layouts of three axes.
#pragma once

#include <algorithm>
#include <array>
#include <cuda/std/mdspan>
#include <support/values.cuh>

namespace test {

using index3 = std::array<std::size_t, 3>;

struct layout3 {
  index3 extent;
  index3 stride;
  std::size_t span;  ///< items of memory, padding included

  /// Half are row-major; the others have their axes in any order. A third are padded.
  static layout3 draw(index3 extent, random& rng) {
    std::array<int, 3> order = {2, 1, 0};
    for (std::size_t k = rng.below(2) * rng.below(6); k > 0; --k)
      std::ranges::next_permutation(order);
    const std::size_t padding = rng.below(3) == 0 ? 1 + rng.below(4) : 0;
    layout3 result{.extent = extent, .stride = {}, .span = 1};
    for (const int axis : order) {
      result.stride[axis] = result.span;
      result.span = result.span * extent[axis] + padding;
    }
    return result;
  }

  /// Extents of up to `most` items in all; half are multiples of 4, so that packs can align.
  static index3 draw_extents(std::size_t most, random& rng) {
    index3 extent{};
    const std::size_t multiple = rng.below(2) == 0 ? 4 : 1;
    std::size_t left = most / (multiple * multiple * multiple);
    const std::size_t first = rng.below(3);
    for (std::size_t k = 0; k < 3; ++k) {
      const std::size_t drawn = k == 2 ? 1 + rng.below(left) : rng.extent(left);
      extent[(first + k) % 3] = drawn * multiple;
      left = std::max<std::size_t>(left / drawn, 1);
    }
    return extent;
  }

  [[nodiscard]] std::size_t size() const { return extent[0] * extent[1] * extent[2]; }

  /// An extent of 1 broadcasts.
  [[nodiscard]] std::size_t offset(index3 at) const {
    std::size_t sum = 0;
    for (int axis = 0; axis < 3; ++axis) sum += extent[axis] == 1 ? 0 : at[axis] * stride[axis];
    return sum;
  }

  /// Calls f(index) in row-major order.
  template <class F>
  void for_each(const F& f) const {
    for (std::size_t i = 0; i < extent[0]; ++i) {
      for (std::size_t j = 0; j < extent[1]; ++j) {
        for (std::size_t k = 0; k < extent[2]; ++k) f(index3{i, j, k});
      }
    }
  }

  template <class T>
  [[nodiscard]] auto over(T* data) const {
    using extents = cuda::std::dextents<std::size_t, 3>;
    const cuda::std::layout_stride::mapping<extents> mapping(
        extents(extent[0], extent[1], extent[2]),
        cuda::std::array<std::size_t, 3>{stride[0], stride[1], stride[2]});
    return cuda::std::mdspan<T, extents, cuda::std::layout_stride>(data, mapping);
  }
};

}  // namespace test
