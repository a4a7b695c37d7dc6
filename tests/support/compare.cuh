// Comparisons with a reference. Each reports the first item that differs.
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <cmath>
#include <cstring>
#include <span>
#include <support/values.cuh>
#include <vector>

namespace test {

/// NaN is close only to NaN, and an infinity only to itself.
inline bool close(long double got, long double wanted, long double bound) {
  if (std::isnan(wanted)) return std::isnan(got);
  return got == wanted || (std::isfinite(wanted) && std::abs(got - wanted) <= bound);
}

/// A reference value, and how far from it rounding can take a correct result.
struct bounded {
  long double value;
  long double bound;
};

template <class Got>
void require_close(const Got& got, const std::vector<bounded>& wanted) {
  REQUIRE(std::size(got) == wanted.size());
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    if (close(exact(got[i]), wanted[i].value, wanted[i].bound)) continue;
    FAIL("item " << i << " is " << exact(got[i]) << ", not " << wanted[i].value << " within "
                 << wanted[i].bound << "; off by " << exact(got[i]) - wanted[i].value);
  }
}

/// Bit for bit.
template <class Got, class Wanted = std::vector<typename Got::value_type>>
void require_equal(const Got& got, const Wanted& wanted) {
  using T = std::remove_cvref_t<decltype(got[0])>;
  static_assert(std::is_same_v<T, std::remove_cvref_t<decltype(wanted[0])>>);
  REQUIRE(std::size(got) == std::size(wanted));
  for (std::size_t i = 0; i < std::size(got); ++i) {
    if (std::memcmp(static_cast<const void*>(&got[i]), static_cast<const void*>(&wanted[i]),
                    sizeof(T)) == 0)
      continue;
    if constexpr (std::is_arithmetic_v<T> || roundoff<T> > 0) {
      FAIL("item " << i << " is " << exact(got[i]) << ", not " << exact(wanted[i]));
    } else {
      FAIL("item " << i << " differs");
    }
  }
}

/// The vector f(0), ..., f(size - 1).
template <class F>
auto tabulate(std::size_t size, const F& f) {
  std::vector<decltype(f(size))> items;
  items.reserve(size);
  for (std::size_t i = 0; i < size; ++i) items.push_back(f(i));
  return items;
}

}  // namespace test
