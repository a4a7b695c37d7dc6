// Kinds of argument that several families take, and the compile-time checks on them.
#pragma once

#include <lanework/core/executor.cuh>
#include <lanework/core/view.cuh>
#include <optional>

namespace lanework::detail {

template <class View, int Axes>
constexpr bool has_axes() {
  static_assert(View::rank >= Axes,
                "lanework: an array has too few axes for this operation: give it a shape with "
                "lanework::matrix or lanework::tensor");
  return View::rank >= Axes;
}

template <class Data, int Axes>
constexpr bool is_input() {
  using view = view_t<Data>;  // which reports what is not device data
  if constexpr (device_data<Data>) return has_axes<view, Axes>();
  return false;
}

template <class Data, int Axes>
constexpr bool is_output() {
  using view = decltype(as_output(std::declval<Data&>()));  // which reports what is const
  if constexpr (device_data<Data> && view_t<Data>::writable) return has_axes<view, Axes>();
  return false;
}

/// Whether each is an input, or an output, with at least so many axes. If not, an assertion has
/// said why, and an operation that stops there adds no errors of its own.
template <int Axes, class... Data>
inline constexpr bool takes = (is_input<Data, Axes>() && ...);
template <int Axes, class... Data>
inline constexpr bool gives = (is_output<Data, Axes>() && ...);

/// Tells an optional functor from the array or the executor that may stand in its place.
template <class T>
concept functor_argument =
    std::is_class_v<T> && !std::is_convertible_v<T, executor> && !device_data<T>;

/// The one of the Choices that is a T, or else the default.
template <class T, auto... Choices>
constexpr T chosen() {
  T result{};
  [[maybe_unused]] const auto take = [&]([[maybe_unused]] auto choice) {
    if constexpr (std::is_same_v<decltype(choice), T>) result = choice;
  };
  (take(Choices), ...);
  return result;
}

template <class A, class B, auto... Choices>
inline constexpr bool each_is_either =
    ((std::is_same_v<std::remove_cvref_t<decltype(Choices)>, A> ||
      std::is_same_v<std::remove_cvref_t<decltype(Choices)>, B>) &&
     ...);

/// Optionally, an array of T on the device, of any rank. It may be const only if T is.
template <class T>
struct optional_array {
  std::optional<operand> array;

  optional_array() = default;
  template <device_data Data>
  optional_array(Data&& x) : array(describe("", as_view(x)).front()) {
    static_assert(std::is_same_v<value_t<view_t<Data>>, std::remove_const_t<T>> &&
                      (std::is_const_v<T> || view_t<Data>::writable) &&
                      !std::is_base_of_v<view_base, std::remove_cvref_t<Data>>,
                  "lanework: this option's array has the wrong item type, is lazy, or is const but "
                  "receives a result");
  }
};

}  // namespace lanework::detail
