// Keys that trouble sorting and selection, and the order that they must come in.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <support/values.cuh>
#include <vector>

namespace test {

/// Each call draws one distribution: random, sorted either way, all equal, few values, close
/// values, or full of zeros, infinities and NaNs of both signs.
struct awkward_keys {
  template <class T>
  void operator()(std::span<T> keys, random& rng) const {
    using wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
    const std::size_t kind = rng.below(std::is_integral_v<T> ? 6 : 8);
    const double special[] = {0.0, -0.0, INFINITY, -INFINITY, NAN, -NAN, std::nan("0x4000000000")};
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const auto step = static_cast<std::int64_t>(i / 3) - 1000;
      if (kind == 0 || (kind == 6 && rng.below(100) > 0)) {
        keys[i] = draw<T>(rng);
      } else if (kind <= 4) {
        const std::int64_t few = static_cast<std::int64_t>(rng.below(5)) - 2;
        keys[i] = static_cast<wide>(kind == 1 ? step : kind == 2 ? -step : kind == 3 ? 7 : few);
      } else if (kind == 5) {
        keys[i] = static_cast<wide>(rng.below(1000) == 0 ? 0 : 16'000'000 + rng.below(3000));
      } else {
        keys[i] = static_cast<wide>(special[rng.below(std::size(special))]);
      }
    }
  }
};

/// The stable argsort of keys[first + i * stride] for i below `count`, as values of i.
template <class T>
std::vector<std::size_t> stable_order(std::span<const T> keys, bool descending, std::size_t first,
                                      std::size_t count, std::size_t stride = 1) {
  using wide = std::conditional_t<std::is_arithmetic_v<T>, T, float>;
  using entry = std::pair<wide, std::size_t>;
  std::vector<entry> entries(count);
  for (std::size_t i = 0; i < count; ++i) entries[i] = {keys[first + i * stride], i};
  const auto less = [](wide a, wide b) { return a < b || (std::isnan(b) && !std::isnan(a)); };
  std::stable_sort(entries.begin(), entries.end(), [&](const entry& a, const entry& b) {
    return descending ? less(b.first, a.first) : less(a.first, b.first);
  });
  std::vector<std::size_t> order(count);
  for (std::size_t i = 0; i < count; ++i) order[i] = entries[i].second;
  return order;
}

}  // namespace test
