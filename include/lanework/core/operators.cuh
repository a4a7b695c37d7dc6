// Binary operators for reductions and scans.
#pragma once

#include <cuda/std/functional>
#include <cuda/std/limits>
#include <lanework/arch/arithmetic.cuh>
#include <lanework/core/numeric.cuh>

namespace lanework {
namespace detail {

template <bool Largest, class T>
LANEWORK_HOST_DEVICE T extreme(const T& a, const T& b) {
  if constexpr (half_float<T>) {
    return convert<T>(extreme<Largest>(convert<float>(a), convert<float>(b)));
  } else if constexpr (std::is_floating_point_v<T>) {
    return Largest ? max_or_nan(a, b) : min_or_nan(a, b);
  } else {
    return (Largest ? a < b : b < a) ? b : a;
  }
}

/// The number that every other beats or equals: infinite where the type has infinities.
template <bool Largest, class T>
LANEWORK_HOST_DEVICE constexpr T least_extreme() {
  using limits = cuda::std::numeric_limits<T>;
  if constexpr (limits::has_infinity) {
    return Largest ? -limits::infinity() : limits::infinity();
  } else {
    return Largest ? limits::lowest() : limits::max();
  }
}

}  // namespace detail

/// The lesser of two items, the first if neither is less. NaN wins, as in NumPy.
struct minimum {
  template <class T>
  LANEWORK_HOST_DEVICE T operator()(const T& a, const T& b) const {
    return detail::extreme<false>(a, b);
  }
};

/// The greater of two items, the first if neither is greater. NaN wins, as in NumPy.
struct maximum {
  template <class T>
  LANEWORK_HOST_DEVICE T operator()(const T& a, const T& b) const {
    return detail::extreme<true>(a, b);
  }
};

/// Wraps an operator to promise that op(a, b) equals op(b, a), so that a reduction may take items
/// in the order that is fastest to read.
template <class Op>
struct commutative {
  Op op;

  template <class T>
  LANEWORK_DEVICE T operator()(const T& a, const T& b) const {
    return static_cast<T>(op(a, b));
  }
};
template <class Op>
commutative(Op) -> commutative<Op>;

namespace detail {

template <class Op, template <class> class Kind>
inline constexpr bool is_a = false;
template <class T, template <class> class Kind>
inline constexpr bool is_a<Kind<T>, Kind> = true;

template <class Op, class T>
inline constexpr bool commutes =
    is_a<Op, commutative> ||
    (number<T> &&
     (is_a<Op, cuda::std::plus> || is_a<Op, cuda::std::multiplies> ||
      is_a<Op, cuda::std::bit_and> || is_a<Op, cuda::std::bit_or> || is_a<Op, cuda::std::bit_xor> ||
      std::is_same_v<Op, minimum> || std::is_same_v<Op, maximum>));

/// op(a, b) as a T: the operators of small integers return int.
template <class T, class Op>
LANEWORK_DEVICE T combine(const Op& op, const T& a, const T& b) {
  require_functor<Op>();
  constexpr bool fits = requires { op(a, b); };
  static_assert(fits, "lanework: the operator needs a const operator() that takes two values");
  if constexpr (fits) {
    return convert<T>(op(a, b));
  } else {
    return a;
  }
}

}  // namespace detail
}  // namespace lanework
