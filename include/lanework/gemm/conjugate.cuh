// Products with a conjugate factor.
//
// Kernels multiply factors as they are, and can conjugate the sums. As conj(a) b = conj(a conj(b)),
// that leaves at most one factor to copy, and it may be the smaller: for A^H x, the vector.
#pragma once

#include <lanework/core/matrix.cuh>
#include <lanework/core/scratch.cuh>
#include <lanework/elementwise/kernel.cuh>
#include <lanework/gemm/dispatch.cuh>

namespace lanework::detail {

struct conjugate {
  template <class T>
  LANEWORK_DEVICE T operator()(const T& z) const {
    return {z.real(), -z.imag()};
  }
};

/// The items of a factor of so many lines, less those that are broadcast.
template <class T>
auto distinct_items(const matrices<T>& x, const gemm_size& size, std::size_t lines) {
  const auto count = [](std::size_t items, std::size_t stride) { return stride == 0 ? 1 : items; };
  const auto step = [](std::size_t stride) { return greater<std::size_t>(stride, 1); };
  return strided_mdspan<3>(x.data,
                           extents<3>(count(size.batches, x.batch_stride),
                                      count(lines, x.row_stride), count(size.k, x.column_stride)),
                           {step(x.batch_stride), step(x.row_stride), step(x.column_stride)});
}

inline namespace LANEWORK_BUILD {

template <precision Precision, gemm_tiling Tile, class T, class Output>
void dispatch_conjugated(gemm_inputs<T> inputs, Output output, conjugations asked,
                         const executor& where) {
  output.conjugates = asked.a;
  if (asked.a == asked.b || inputs.size.k == 0)
    return dispatch_gemm<Precision, Tile>(inputs, output, where);

  const auto a = distinct_items(inputs.a, inputs.size, inputs.size.m);
  const auto b = distinct_items(inputs.b, inputs.size, inputs.size.n);
  const bool copies_a = a.size() < b.size();
  const auto& from = copies_a ? a : b;
  matrices<const T>& factor = copies_a ? inputs.a : inputs.b;
  output.conjugates = copies_a ? asked.b : asked.a;

  // The copy runs along the same axis, so that it needs no transposition.
  const std::size_t lines = from.extent(1), k = from.extent(2);
  const bool along_k = runs_along_k(factor);
  const scratch copy(gemm_name, from.size() * sizeof(T), where);
  const auto to = strided_mdspan<3>(copy.as<T>(), from.extents(),
                                    {lines * k, along_k ? k : 1, along_k ? 1 : lines});
  transform<tiling{}>(gemm_name, as_view(from), as_output(to), conjugate{}, where);
  const auto stride = [&](int axis, std::size_t old) { return old == 0 ? 0 : to.stride(axis); };
  factor = {copy.as<T>(), stride(0, factor.batch_stride), stride(1, factor.row_stride),
            stride(2, factor.column_stride)};
  dispatch_gemm<Precision, Tile>(inputs, output, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
