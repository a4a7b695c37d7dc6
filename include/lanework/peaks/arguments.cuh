// What the options of the peak finders are made from, and the type that samples are compared in.
#pragma once

#include <cmath>
#include <lanework/core/view.cuh>

namespace lanework::detail {

/// Optionally, a buffer or span on the device. Where T is double, it may also hold floats.
template <class T>
class peak_array {
  using item = std::remove_const_t<T>;
  using narrow = std::conditional_t<std::is_same_v<item, double>, float, item>;

 public:
  peak_array() = default;
  template <detail::contiguous_data Data>
  peak_array(Data&& items) : data_(detail::as_view(items).data), size_(items.size()) {
    using given = detail::value_t<detail::view_t<Data>>;
    item_bytes_ = sizeof(given);
    static_assert(
        std::is_same_v<given, item> || std::is_same_v<given, narrow>,
        "lanework: a peak's edges, bases and plateau size are std::int64_t, and its other "
        "properties and its limits are float or double");
  }

  LANEWORK_HOST_DEVICE explicit operator bool() const { return item_bytes_ != 0; }
  [[nodiscard]] LANEWORK_DEVICE item get(std::size_t i) const {
    return item_bytes_ == sizeof(T) ? static_cast<T*>(data_)[i]
                                    : static_cast<const narrow*>(data_)[i];
  }
  LANEWORK_DEVICE void set(std::size_t i, item value) const {
    if (item_bytes_ == sizeof(T)) {
      static_cast<T*>(data_)[i] = value;
    } else {
      static_cast<narrow*>(data_)[i] = static_cast<narrow>(value);
    }
  }

  void describe(const char* role, detail::operands& list) const {
    if (item_bytes_ == 0) return;
    list.push_back(detail::table(static_cast<T*>(data_), size_, role));
    list.back().item_bytes = item_bytes_;
  }

 private:
  std::conditional_t<std::is_const_v<T>, const void, void>* data_ = nullptr;
  std::size_t size_ = 0;
  unsigned item_bytes_ = 0;
};

/// A number of samples, of any arithmetic type. A fraction is rounded up, as in SciPy.
struct sample_count {
  double value;

  template <class Number>
    requires std::is_arithmetic_v<Number>
  sample_count(Number count) : value(static_cast<double>(count)) {}

  [[nodiscard]] std::size_t at_most(std::size_t most) const {
    return value < static_cast<double>(most) ? static_cast<std::size_t>(std::ceil(value)) : most;
  }
};

/// A number, or a device array with one for each sample of a signal.
struct peak_limit {
  double value = 0;
  peak_array<const double> per_sample;

  peak_limit(double everywhere) : value(everywhere) {}
  template <detail::contiguous_data Data>
  peak_limit(Data&& items) : per_sample(items) {}
};

/// The type in which samples are compared: float if it holds them all, and otherwise double.
template <class T>
struct sample_type {
  static_assert(real_number<T>, "lanework: peaks are found in real numbers");
  using type = std::conditional_t<std::is_same_v<T, float> || sizeof(T) <= 2, float, double>;
};
template <>
struct sample_type<void> {
  using type = double;
};
template <class View>
using sample_t = typename sample_type<value_t<View>>::type;

/// The least T that is not below `limit`, so that comparing with either gives the same answer.
template <class T>
T rounded_up(double limit) {
  const auto nearest = static_cast<T>(limit);
  return nearest < limit ? std::nextafter(nearest, static_cast<T>(HUGE_VAL)) : nearest;
}

}  // namespace lanework::detail
