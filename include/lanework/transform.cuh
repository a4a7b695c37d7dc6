// Elementwise operations.
//
// Inputs and outputs have one length. With two or more axes, inputs broadcast to the output's shape
// as in NumPy. An output may be an input itself, with the same layout; any other overlap, like
// mismatched shapes or null data, throws lanework::error before anything is written.
#pragma once

#include <lanework/core.cuh>
#include <lanework/elementwise/kernel.cuh>
#include <lanework/scatter.cuh>

namespace lanework {
namespace detail {

template <class Result>
struct widened_add {
  template <class A, class B>
  LANEWORK_DEVICE auto operator()(const A& a, const B& b) const {
    using T = accumulator_t<Result, A, B>;
    return convert<T>(a) + convert<T>(b);
  }
};

struct widened_axpy {
  template <class Alpha, class X, class Y>
  LANEWORK_DEVICE auto operator()(const Alpha& alpha, const X& x, const Y& y) const {
    using T = accumulator_t<Y, X, Alpha>;
    if constexpr (number<T>) {
      return multiply(convert<T>(alpha), convert<T>(x)) + convert<T>(y);
    } else {
      return alpha * x + y;
    }
  }
};

}  // namespace detail

inline namespace LANEWORK_BUILD {

/// output[i] = f(input[i]), converted to the output's type; f is called once per item. For several
/// inputs, `zip` them and give f a parameter for each. For several outputs, `zip` them and have f
/// return a cuda::std::tuple, pair or array.
template <tiling Tile = tiling{}, class Input, class Output, class F>
void transform(Input&& input, Output&& output, const F& f, const executor& where = {}) {
  detail::transform<Tile>("transform", detail::as_view(input), detail::as_output(output), f, where);
}

/// output[i] = input[i], converted to the output's type. This stores a lazy input.
template <tiling Tile = tiling{}, class Input, class Output>
void copy(Input&& input, Output&& output, const executor& where = {}) {
  detail::transform<Tile>("copy", detail::as_view(input), detail::as_output(output),
                          detail::unchanged{}, where);
}

/// output[i] = value: a host value, or a scalar on the device.
template <tiling Tile = tiling{}, class Output, class Value>
void fill(Output&& output, Value&& value, const executor& where = {}) {
  detail::transform<Tile>("fill", lanework::broadcast(value), detail::as_output(output),
                          detail::unchanged{}, where);
}

/// output[i] = a[i] + b[i], computed in the common type of the three.
template <tiling Tile = tiling{}, class A, class B, class Output>
void add(A&& a, B&& b, Output&& output, const executor& where = {}) {
  detail::transform<Tile>("add", lanework::zip(a, b), detail::as_output(output),
                          detail::widened_add<detail::result_t<Output>>{}, where);
}

/// y[i] += alpha * x[i], computed in the common type of the three. `alpha` is a host value, or a
/// scalar on the device.
template <tiling Tile = tiling{}, class Alpha, class X, class Y>
void axpy(Alpha&& alpha, X&& x, Y&& y, const executor& where = {}) {
  detail::transform<Tile>("axpy", lanework::zip(lanework::broadcast(alpha), x, y),
                          detail::as_output(y), detail::widened_axpy{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
