// Picks each named reduction's reducer, and the type it computes in, from the arguments' types.
#pragma once

#include <lanework/reduce/reducers.cuh>

namespace lanework::detail {

/// An input's item type, or void if it is a `map`, whose type only device code can know.
template <class Input>
using item_t = value_t<view_t<Input>>;

template <class T>
inline constexpr bool is_pair = false;
template <class A, class B>
inline constexpr bool is_pair<cuda::std::tuple<A, B>> = true;

/// The item types of two zipped outputs, or twice that of a single one.
template <class T>
struct members {
  using first = T;
  using last = T;
};
template <class A, class B>
struct members<cuda::std::tuple<A, B>> {
  using first = A;
  using last = B;
};
template <class Output>
using leading_t = typename members<result_t<Output>>::first;

template <class Input, class Output>
using sum_t = accumulator_t<result_t<Output>, item_t<Input>>;

/// Comparisons are made in the input's own type.
template <class Input, class Output>
using compared_t =
    widened_t<std::conditional_t<std::is_void_v<item_t<Input>>, leading_t<Output>, item_t<Input>>>;

/// Double for integers, as in NumPy, and otherwise at least float.
template <class T>
using fractional_t = std::conditional_t<std::is_integral_v<T>, double, T>;
template <class Input, class Output>
using moment_t = accumulator_t<fractional_t<leading_t<Output>>, fractional_t<item_t<Input>>>;

template <class Input, class Output, class Init, class Op>
auto make_fold_reducer(Init&& init, const Op& op) {
  using first = scalar_value_t<Init>;
  return fold_reducer<accumulator_t<result_t<Output>, item_t<Input>, first>, Op, first>{
      {}, op, init};
}

template <class Input, class Output>
auto make_minmax_reducer() {
  static_assert(is_pair<result_t<Output>>, "lanework: minmax writes to zip(least, greatest)");
  using T = compared_t<Input, Output>;
  return std::conditional_t<is_pair<result_t<Output>>, minmax_reducer<T>,
                            extreme_reducer<T, false>>{};
}

template <bool Largest, class Input, class Output>
auto make_arg_reducer() {
  constexpr bool with_value = is_pair<result_t<Output>>;
  static_assert(
      with_value || !std::is_void_v<item_t<Input>>,
      "lanework: argmin and argmax of a map need its type: write to zip(value, index), or "
      "to zip(discard<float>(), index)");
  return arg_reducer<compared_t<Input, Output>, Largest, with_value>{};
}

template <bool WithMean, class Input, class Output>
auto make_moments_reducer(int ddof) {
  static_assert(
      WithMean == is_pair<result_t<Output>>,
      "lanework: mean_variance writes to zip(mean, variance), and variance to one output");
  return moments_reducer<moment_t<Input, Output>, WithMean>{{}, ddof};
}

template <class Result>
struct widened_product {
  template <class A, class B>
  LANEWORK_DEVICE auto operator()(const A& a, const B& b) const {
    using T = accumulator_t<Result, A, B>;
    return multiply(convert<T>(a), convert<T>(b));
  }
};

template <class A, class B, class Output>
using dot_t = accumulator_t<result_t<Output>, item_t<A>, item_t<B>>;

}  // namespace lanework::detail
