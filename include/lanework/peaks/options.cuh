// The options of the peak finders.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <lanework/core/border.cuh>
#include <lanework/core/view.cuh>
#include <optional>

namespace lanework {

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

/// The values that pass, both ends included.
struct peak_range {
  peak_limit min = -HUGE_VAL;
  peak_limit max = HUGE_VAL;
};

/// Outputs with the length of the indices, named as in SciPy. Only those given are computed.
struct peak_properties {
  peak_array<std::int64_t> plateau_sizes = {};
  peak_array<std::int64_t> left_edges = {};
  peak_array<std::int64_t> right_edges = {};
  peak_array<double> peak_heights = {};
  peak_array<double> left_thresholds = {};
  peak_array<double> right_thresholds = {};
  peak_array<double> prominences = {};
  peak_array<std::int64_t> left_bases = {};
  peak_array<std::int64_t> right_bases = {};
  peak_array<double> widths = {};
  peak_array<double> width_heights = {};
  peak_array<double> left_ips = {};
  peak_array<double> right_ips = {};
};

/// The arguments of scipy.signal.find_peaks, in its order.
struct find_peaks_options {
  peak_range height = {};
  peak_range threshold = {};  ///< of the drops to the two neighbouring samples
  /// Lower peaks are removed until all are this many samples apart. Of equals, the first stays.
  sample_count distance = 1;
  peak_range prominence = {};
  peak_range width = {};  ///< in samples
  /// Prominence and width look only wlen / 2 samples to each side of a peak.
  sample_count wlen = HUGE_VAL;
  double rel_height = 0.5;  ///< width is measured this share of the prominence below the peak
  peak_range plateau_size = {};
  peak_properties properties = {};
};

struct local_maxima_options {
  std::int64_t radius = 1;    ///< a maximum beats all else within this many rows and columns
  double height = -HUGE_VAL;  ///< the least that a maximum may be
  bool strict = true;         ///< if not, an item also beats its equals at higher indices
  lanework::border border = lanework::border::clamp;
  double fill = 0;  ///< for border::constant
};

/// How a peak is placed between samples, along each axis, from its two neighbours there.
enum class subpixel : std::uint8_t {
  none,
  parabolic,
  gaussian,  ///< a parabola through the logarithms; `parabolic` unless all three are positive
};

struct global_peak_options {
  subpixel refine = subpixel::parabolic;
  bool magnitude = false;  ///< finds the greatest absolute value
  lanework::border border = lanework::border::mirror;
  double fill = 0;  ///< for border::constant
};

struct correlation_energy_options {
  /// The row and column to score, which wrap. None scores the greatest absolute value.
  std::optional<std::array<std::int64_t, 2>> shift = std::nullopt;
  std::int64_t radius = 5;  ///< the energy leaves out the square of 2 * radius + 1 round the peak
};

namespace detail {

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

}  // namespace detail
}  // namespace lanework
