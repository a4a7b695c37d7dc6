// Points and sums with several members: arrays, tuples, and CUDA's vector types.
#pragma once

#include <lanework/pairwise/functor.cuh>

namespace lanework::detail::pairs {

template <class T>
inline constexpr bool is_array = false;
template <class T, std::size_t N>
inline constexpr bool is_array<cuda::std::array<T, N>> = true;

template <class T>
inline constexpr std::size_t named_members =
    2 + int{requires(T v) { v.z; }} + int{requires(T v) { v.w; }};

/// Nothing but x, y, and perhaps z and w, all of one type.
template <class T>
concept named_vector = requires(T v) {
  requires std::is_same_v<decltype(v.x), decltype(v.y)>;
  requires sizeof(T) == named_members<T> * sizeof(v.x);
};

template <class Point>
LANEWORK_HOST_DEVICE auto coordinates(const Point& point) {
  if constexpr (is_array<Point>) {
    return point;
  } else if constexpr (named_vector<Point>) {
    cuda::std::array<decltype(point.x), named_members<Point>> result{point.x, point.y};
    if constexpr (named_members<Point> > 2) result[2] = point.z;
    if constexpr (named_members<Point> > 3) result[3] = point.w;
    return result;
  } else {
    static_assert(real_number<Point>,
                  "lanework: a point is a number, a cuda::std::array, or a vector such as float3");
    return cuda::std::array<Point, 1>{point};
  }
}

/// T with float in place of each 16-bit float.
template <class T>
struct wide {
  using type = widened_t<T>;
};
template <class T, std::size_t N>
struct wide<cuda::std::array<T, N>> {
  using type = cuda::std::array<typename wide<T>::type, N>;
};
template <class... Members>
struct wide<cuda::std::tuple<Members...>> {
  using type = cuda::std::tuple<typename wide<Members>::type...>;
};

/// The array or tuple of f(0), f(1) and so on, where f gets each number as a constant.
template <class T, class F, std::size_t... I>
LANEWORK_DEVICE T from_members(const F& f, std::index_sequence<I...> /*indices*/) {
  return T{f(std::integral_constant<std::size_t, I>{})...};
}
template <class T, class F>
LANEWORK_DEVICE T from_members(const F& f) {
  return from_members<T>(f, std::make_index_sequence<cuda::std::tuple_size_v<T>>{});
}

/// `convert`, member by member.
template <class To, class From>
LANEWORK_DEVICE To recast(const From& x) {
  if constexpr (std::is_same_v<From, no_pair_value>) {
    return blank<To>();
  } else if constexpr (!std::is_same_v<To, From> && (is_array<To> || is_tuple<To>)) {
    static_assert(cuda::std::tuple_size_v<To> == cuda::std::tuple_size_v<From>,
                  "lanework: the functor's value must have as many members as an output item");
    return from_members<To>([&]<class I>(I) {
      return recast<cuda::std::tuple_element_t<I::value, To>>(cuda::std::get<I::value>(x));
    });
  } else {
    return convert<To>(x);
  }
}

/// a + b, member by member where T has no operator for it.
template <class T>
LANEWORK_DEVICE T plus(const T& a, const T& b) {
  if constexpr (is_array<T> || is_tuple<T>) {
    return from_members<T>([&]<class I>(I) {
      return pairs::plus(cuda::std::get<I::value>(a), cuda::std::get<I::value>(b));
    });
  } else if constexpr (named_vector<T> && !requires { a + b; }) {
    T sum = a;
    sum.x += b.x;
    sum.y += b.y;
    if constexpr (named_members<T> > 2) sum.z += b.z;
    if constexpr (named_members<T> > 3) sum.w += b.w;
    return sum;
  } else {
    return static_cast<T>(a + b);
  }
}

}  // namespace lanework::detail::pairs
