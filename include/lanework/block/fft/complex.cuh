// Complex arithmetic without the care for infinities, and roots of unity.
#pragma once

#include <cstdint>
#include <lanework/core/config.cuh>
#include <type_traits>

namespace lanework::detail::fourier {

template <class T>
struct alignas(2 * sizeof(T)) complex {
  T re, im;

  LANEWORK_HOST_DEVICE friend complex operator+(complex a, complex b) {
    return {a.re + b.re, a.im + b.im};
  }
  LANEWORK_HOST_DEVICE friend complex operator-(complex a, complex b) {
    return {a.re - b.re, a.im - b.im};
  }
  LANEWORK_HOST_DEVICE friend complex operator*(complex a, complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  LANEWORK_HOST_DEVICE friend complex operator*(T a, complex b) { return {a * b.re, a * b.im}; }
  /// a b + c, written so that it takes four instructions.
  LANEWORK_HOST_DEVICE friend complex multiply_add(complex a, complex b, complex c) {
    return {c.re + a.re * b.re - a.im * b.im, c.im + a.re * b.im + a.im * b.re};
  }
  LANEWORK_HOST_DEVICE friend complex conj(complex a) { return {a.re, -a.im}; }
  LANEWORK_HOST_DEVICE friend complex times_minus_i(complex a) { return {a.im, -a.re}; }
};

/// 1/Order! - z/(Order + 2)! + z^2/(Order + 4)! - ..., up to 1/Last!.
template <int Order, int Last, class T>
LANEWORK_HOST_DEVICE constexpr T taylor_tail(T z, double factorial) {
  const auto term = static_cast<T>(1 / factorial);
  if constexpr (Order + 2 > Last) {
    return term;
  } else {
    return term - z * taylor_tail<Order + 2, Last>(z, factorial * (Order + 1) * (Order + 2));
  }
}

/// exp(-2 pi i phase / 2^64). The phase is reduced to an eighth of a turn in integers, so the
/// error is about one rounding at any angle.
template <class T>
LANEWORK_HOST_DEVICE constexpr complex<T> clockwise(std::uint64_t phase) {
  constexpr bool single = std::is_same_v<T, float>;
  using word = std::conditional_t<single, std::uint32_t, std::uint64_t>;
  constexpr int bits = 8 * sizeof(word);
  constexpr int last = single ? 10 : 18;
  constexpr auto unit = static_cast<T>(1.57079632679489661923 * (single ? 0x1p-32 : 0x1p-64));

  const auto turn = static_cast<word>(phase >> (64 - bits));
  const auto quarters = static_cast<unsigned>((turn + (word{1} << (bits - 3))) >> (bits - 2));
  const T x = static_cast<T>(static_cast<std::make_signed_t<word>>(turn << 2)) * unit;
  const T z = x * x;
  const T sine = x - x * z * taylor_tail<3, last>(z, 6);
  const T cosine = 1 - z * taylor_tail<2, last>(z, 2);
  const T re = (quarters & 1) != 0 ? -sine : cosine;
  const T im = (quarters & 1) != 0 ? -cosine : -sine;
  return (quarters & 2) != 0 ? complex<T>{-re, -im} : complex<T>{re, im};
}

/// The n-th roots of unity, for n below 2^32.
class roots {
 public:
  roots() = default;
  LANEWORK_HOST_DEVICE constexpr explicit roots(std::uint32_t n) {
    std::uint64_t rest = 1;
    for (int digit = 0; digit < 3; ++digit) {  // long division of 2^96
      step_ = step_ << 32 | fraction_;
      fraction_ = static_cast<std::uint32_t>((rest << 32) / n);
      rest = (rest << 32) % n;
    }
  }

  /// exp(-2 pi i k / n).
  template <class T>
  [[nodiscard]] LANEWORK_HOST_DEVICE constexpr complex<T> power(std::uint32_t k) const {
    if constexpr (std::is_same_v<T, float>) return clockwise<T>(k * step_);
    return clockwise<T>(k * step_ + (std::uint64_t{k} * fraction_ >> 32));
  }

  /// The same, rounded from double precision: for tables and constants.
  template <class T>
  [[nodiscard]] LANEWORK_HOST_DEVICE constexpr complex<T> rounded_power(std::uint32_t k) const {
    const complex<double> w = power<double>(k);
    return {static_cast<T>(w.re), static_cast<T>(w.im)};
  }

 private:
  std::uint64_t step_ = 0;      // 2^64 / n
  std::uint32_t fraction_ = 0;  // its next 32 bits
};

}  // namespace lanework::detail::fourier
