// Boils a checked product down to what kernels take.
#pragma once

#include <lanework/gemm/checks.cuh>

namespace lanework::detail {

/// One launch's worth of a product, without its types.
struct gemm_slice {
  using array = matrices<const std::byte>;

  gemm_size size;
  array a, b, c, d, row_scales, column_scales;  ///< `b` is n x k; only `data` counts bytes
  std::size_t first_batch = 0, batch_step = 1;
  std::size_t stacked_rows = max_size;
  bool transposed = false;
  conjugations conjugated;

  /// Batches that share one B and follow each other evenly are the rows of one tall matrix.
  void stack_batches() {
    const std::array tall{&a, &c, &d, &row_scales};
    const auto follows = [&](const array* x) {
      return size.m == 1 || x->batch_stride == size.m * x->row_stride;
    };
    if (size.batches == 1 || b.batch_stride != 0 || column_scales.batch_stride != 0 ||
        !std::ranges::all_of(tall, follows)) {
      return;
    }
    for (array* const x : tall) {
      if (size.m == 1) x->row_stride = x->batch_stride;
      x->batch_stride = 0;
    }
    stacked_rows = size.m;
    size.m *= std::exchange(size.batches, 1);
  }

  /// Exchanges the roles of A and B, which gives the transpose of D.
  void turn() {
    transposed = !transposed;
    std::swap(size.m, size.n);
    std::swap(a, b);
    std::swap(conjugated.a, conjugated.b);
    std::swap(row_scales, column_scales);
    for (array* const x : {&c, &d, &row_scales, &column_scales}) *x = x->transposed();
  }

  /// Turns the product round if D is column-major, and lets axes of one item count as contiguous.
  void orient() {
    if (size.m > 1 && (size.n == 1 ? d.row_stride == 1 : d.row_stride < d.column_stride)) turn();
    const auto settle = [](array& x, std::size_t rows, std::size_t columns) {
      if (columns == 1) x.column_stride = rows > 1 && x.row_stride == 1 ? 0 : 1;
      if (rows == 1) x.row_stride = x.column_stride == 1 ? 0 : 1;
    };
    settle(a, size.m, size.k);
    settle(b, size.n, size.k);
    if (size.n == 1) c.column_stride = d.column_stride = 1;
  }
};

/// Kernels take one axis of batches. Neighbouring axes merge where the strides allow, the longest
/// goes to the kernels, and any others are looped over here. Where no epilogue asks for the
/// indices, batches of vectors that share one A can be stacked too.
inline std::vector<gemm_slice> slices_of(const gemm_arrays& x, bool needs_indices) {
  const std::array arrays{&x.a, &x.b, &x.c, &x.d, &x.a_scale, &x.b_scale};
  const int rank = x.d.extents.rank;
  struct batch_axis {
    std::size_t extent, number_step;
    std::array<std::size_t, 6> stride;
  };
  std::vector<batch_axis> axes{{1, 1, {}}};
  std::size_t batches = 1;
  for (int axis = rank - 3; axis >= 0; batches *= x.d.extents.extent[axis--]) {
    batch_axis next{x.d.extents.extent[axis], batches, {}};
    bool merges = true;
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      next.stride[i] = arrays[i]->stride[axis];
      merges = merges && next.stride[i] == axes.back().stride[i] * axes.back().extent;
    }
    if (merges) {
      axes.back().extent *= next.extent;
    } else if (next.extent > 1) {
      axes.push_back(next);
    }
  }
  std::swap(axes.front(), *std::ranges::max_element(axes, {}, &batch_axis::extent));

  std::vector<gemm_slice> slices(batches / axes.front().extent);
  for (std::size_t number = 0; number < slices.size(); ++number) {
    gemm_slice& slice = slices[number];
    const std::array views{&slice.a, &slice.b,          &slice.c,
                           &slice.d, &slice.row_scales, &slice.column_scales};
    for (std::size_t i = 0; i < arrays.size(); ++i) {
      *views[i] = {static_cast<const std::byte*>(arrays[i]->data), axes.front().stride[i],
                   arrays[i]->stride[rank - 2], arrays[i]->stride[rank - 1]};
    }
    for (std::size_t axis = 1, rest = number; axis < axes.size(); rest /= axes[axis++].extent) {
      const std::size_t index = rest % axes[axis].extent;
      slice.first_batch += index * axes[axis].number_step;
      for (std::size_t i = 0; i < arrays.size(); ++i)
        views[i]->data += index * axes[axis].stride[i] * arrays[i]->item_bytes;
    }
    slice.b = slice.b.transposed();
    slice.size = {axes.front().extent, x.d.extents.extent[rank - 2], x.d.extents.extent[rank - 1],
                  x.a.extents.extent[rank - 1]};
    slice.conjugated = x.conjugated;
    slice.batch_step = axes.front().number_step;
    if (!needs_indices && slice.size.batches > 1 && slice.a.batch_stride == 0 && slice.size.n == 1)
      slice.turn();
    slice.stack_batches();
    slice.orient();
  }
  return slices;
}

template <class T>
matrices<T> typed(const gemm_slice::array& x) {
  return {reinterpret_cast<T*>(const_cast<std::byte*>(x.data)), x.batch_stride, x.row_stride,
          x.column_stride};
}

}  // namespace lanework::detail
