// find_peaks by its definitions, one sample at a time.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

namespace reference {

struct range {
  double min = -HUGE_VAL;
  double max = HUGE_VAL;

  [[nodiscard]] bool admits(double x) const {
    return (min == -HUGE_VAL && max == HUGE_VAL) || (min <= x && x <= max);
  }
};

struct conditions {
  range height = {};
  range threshold = {};
  std::int64_t distance = 1;
  range prominence = {};
  range width = {};
  std::int64_t wlen = INT64_MAX;
  double rel_height = 0.5;
  range plateau_size = {};
};

struct side {
  std::int64_t edge, base;
  double threshold, ip;
};

struct peak {
  std::int64_t index;
  double height, prominence, width_height;
  side left, right;

  [[nodiscard]] std::int64_t plateau_size() const { return right.edge - left.edge + 1; }
  [[nodiscard]] double width() const { return right.ip - left.ip; }
};

inline std::vector<peak> plateaus(std::span<const double> x) {
  std::vector<peak> peaks;
  for (std::int64_t first = 0, end = 0; first < std::ssize(x); first = end) {
    for (end = first + 1; end < std::ssize(x) && x[end] == x[first];) ++end;
    const bool above =
        first > 0 && end < std::ssize(x) && x[first - 1] < x[first] && x[end] < x[first];
    if (!above) continue;
    const std::int64_t i = (first + end - 1) / 2;
    peaks.push_back(
        {i, x[i], 0, 0, {first, i, x[i] - x[i - 1], 0}, {end - 1, i, x[i] - x[i + 1], 0}});
  }
  return peaks;
}

inline void space_out(std::vector<peak>& peaks, std::int64_t size, std::int64_t distance) {
  std::vector<peak> by_height = peaks;
  std::ranges::stable_sort(by_height, std::greater{}, &peak::height);
  std::vector<bool> removed(size);
  for (const peak& p : by_height) {
    if (removed[p.index]) continue;
    const std::int64_t end = std::min(p.index + distance, size);
    for (std::int64_t i = std::max<std::int64_t>(p.index - distance + 1, 0); i < end; ++i)
      removed[i] = i != p.index;
  }
  std::erase_if(peaks, [&](const peak& p) { return removed[p.index]; });
}

inline void measure(peak& p, std::span<const double> x, const conditions& given) {
  const auto base = [&](int step) {
    std::int64_t lowest = p.index;
    for (std::int64_t i = p.index;
         i >= 0 && i < std::ssize(x) && std::abs(i - p.index) <= given.wlen / 2 && x[i] <= p.height;
         i += step) {
      if (x[i] < x[lowest]) lowest = i;
    }
    return lowest;
  };
  const auto crossing = [&](int step, std::int64_t end) {
    std::int64_t i = p.index;
    while (i != end && x[i] > p.width_height) i += step;
    const double inwards =
        x[i] < p.width_height ? (p.width_height - x[i]) / (x[i - step] - x[i]) : 0;
    return static_cast<double>(i) - step * inwards;
  };
  p.left.base = base(-1);
  p.right.base = base(1);
  p.prominence = p.height - std::max(x[p.left.base], x[p.right.base]);
  const volatile double drop = p.prominence * given.rel_height;  // rounded on its own
  p.width_height = p.height - drop;
  p.left.ip = crossing(-1, p.left.base);
  p.right.ip = crossing(1, p.right.base);
}

inline std::vector<peak> find_peaks(std::span<const double> x, const conditions& given) {
  std::vector<peak> peaks = plateaus(x);
  std::erase_if(peaks, [&](const peak& p) {
    return !given.plateau_size.admits(static_cast<double>(p.plateau_size())) ||
           !given.height.admits(p.height) || !given.threshold.admits(p.left.threshold) ||
           !given.threshold.admits(p.right.threshold);
  });
  space_out(peaks, std::ssize(x), given.distance);
  for (peak& p : peaks) measure(p, x, given);
  std::erase_if(peaks, [&](const peak& p) {
    return !given.prominence.admits(p.prominence) || !given.width.admits(p.width());
  });
  return peaks;
}

}  // namespace reference
