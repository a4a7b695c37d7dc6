// Sparse matrices in compressed rows (CSR): the product with a vector, and conversion from dense.
//
// Nothing is prepared or kept between calls, and results are the same bits on every run. Faulty
// device data causes no access out of bounds: an entry whose column is out of range is left out,
// starts are clamped to the entries, and starts that decrease give unspecified results. A wrong
// length, null data or an output that overlaps an input throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/sparse/csr.cuh>
#include <lanework/sparse/dispatch.cuh>
#include <lanework/sparse/from_dense.cuh>

namespace lanework {

/// T is the type of y, or float for a 16-bit float. Each weight is on the host or the device.
template <class T>
struct spmv_options {
  scalar<T> alpha = 1;
  scalar<T> beta = 0;  ///< where it is 0, y is not read
};

namespace detail {

template <class T>
struct spmv_product {
  LANEWORK_DEVICE T operator()(const auto& value, const auto& item) const {
    return multiply(convert<T>(value), convert<T>(item));
  }
};

template <class Y>
struct spmv_store {
  Y y;

  LANEWORK_DEVICE void operator()(std::size_t row, const auto& sum) const { y.set(row, sum); }
};

template <class Y>
struct spmv_weighted_store {
  using weight = widened_t<value_t<Y>>;

  Y y;
  spmv_options<weight> weights;

  template <class T>
  LANEWORK_DEVICE void operator()(std::size_t row, const T& sum) const {
    const weight beta = weights.beta.get();
    T result = multiply(convert<T>(weights.alpha.get()), sum);
    if (beta != weight{}) result += multiply(convert<T>(beta), convert<T>(y.get(row)));
    y.set(row, result);
  }
};

/// Checks a product's arguments, and returns the views of x and y.
template <class Matrix, class X, class Y>
auto checked_spmv(const Matrix& a, X&& x, Y&& y, const operands& weights = {}) {
  constexpr const char* operation = "spmv";
  const auto in = as_sequence(operation, "x", x);
  const auto out = as_sequence(operation, "y", as_output(y));
  if (in.size != a.width) {
    reject(operation, "x has ", in.size, " items but the matrix has ", a.width, " columns");
  }
  if (out.size != a.rows()) {
    reject(operation, "y has ", out.size, " items but the matrix has ", a.rows(), " rows");
  }
  check_arrays(operation, weights);
  check_overlap(operation, a.arrays() + in.arrays + weights, out.arrays, in_place::forbidden);
  return std::pair(in.view, out.view);
}

template <class T>
auto ordinary_ring() {
  return semiring{T{}, cuda::std::plus<>{}, spmv_product<T>{}};
}

template <class Values, class X, class Y>
using spmv_sum_t = accumulator_t<result_t<Y>, value_t<Values>, value_t<view_t<X>>>;

}  // namespace detail

inline namespace LANEWORK_BUILD {

/// y[i] = add(multiply(value, x[column]), ...) over the entries of row i in order, or `zero` if it
/// has none. Sums have the type of `zero`. x may be lazy.
template <tiling Tile = tiling{}, class Start, class Column, class Values, class X, class Y,
          class T, class Add, class Multiply>
void spmv(const csr_matrix<Start, Column, Values>& a, X&& x, Y&& y,
          const semiring<T, Add, Multiply>& ring, const executor& where = {}) {
  const auto [in, out] = detail::checked_spmv(a, x, y);
  detail::run_spmv<Tile>(a, in, ring, detail::spmv_store<std::remove_const_t<decltype(out)>>{out},
                         where);
}

/// y = A x, computed in the common type of the three.
template <tiling Tile = tiling{}, class Start, class Column, class Values, class X, class Y>
void spmv(const csr_matrix<Start, Column, Values>& a, X&& x, Y&& y, const executor& where = {}) {
  lanework::spmv<Tile>(a, x, y, detail::ordinary_ring<detail::spmv_sum_t<Values, X, Y>>(), where);
}

/// y = alpha A x + beta y.
template <tiling Tile = tiling{}, class Start, class Column, class Values, class X, class Y>
void spmv(const csr_matrix<Start, Column, Values>& a, X&& x, Y&& y,
          const spmv_options<detail::widened_t<detail::result_t<Y>>>& options,
          const executor& where = {}) {
  detail::operands weights;
  options.alpha.describe("alpha", weights);
  options.beta.describe("beta", weights);
  const auto [in, out] = detail::checked_spmv(a, x, y, weights);
  detail::run_spmv<Tile>(
      a, in, detail::ordinary_ring<detail::spmv_sum_t<Values, X, Y>>(),
      detail::spmv_weighted_store<std::remove_const_t<decltype(out)>>{out, options}, where);
}

/// The items of a matrix, which may be lazy, for which `keep` is true, with rising columns in each
/// row. The last start is the true count, or the largest that its type holds; entries past the
/// output's capacity are dropped, and those past the count are left as they were.
template <class Dense, class Start, class Column, class Values, detail::functor_argument Keep>
void dense_to_csr(Dense&& dense, const csr_matrix<Start, Column, Values>& output, const Keep& keep,
                  const executor& where = {}) {
  if constexpr (detail::takes<2, Dense>)
    detail::dense_to_csr(detail::as_view(dense), output, keep, where);
}

/// The same for the items that are not zero, which includes NaN.
template <class Dense, class Start, class Column, class Values>
void dense_to_csr(Dense&& dense, const csr_matrix<Start, Column, Values>& output,
                  const executor& where = {}) {
  lanework::dense_to_csr(dense, output, detail::is_nonzero{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
