// Seeded test data, and item types that stand for users' own.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>
#include <cstdint>
#include <span>
#include <type_traits>

namespace test {

/// SplitMix64: the same numbers with every standard library.
class random {
 public:
  explicit random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  std::size_t below(std::size_t bound) { return bound == 0 ? 0 : bits() % bound; }
  double between(double low, double high) {
    return low + (high - low) * static_cast<double>(bits() >> 11) * 0x1p-53;
  }
  /// From 1 to `most`, with every order of magnitude as likely.
  std::size_t extent(std::size_t most) {
    return static_cast<std::size_t>(std::pow(static_cast<double>(most) + 1, between(0, 1)));
  }

 private:
  std::uint64_t state_;
};

/// x -> scale * x + shift, modulo 2^32. Composition is exact and does not commute.
struct affine {
  std::uint32_t scale, shift;

  static affine draw(random& rng) {
    return {static_cast<std::uint32_t>(rng.bits()) | 1, static_cast<std::uint32_t>(rng.bits())};
  }
};

struct compose {
  __host__ __device__ affine operator()(affine first, affine then) const {
    return {then.scale * first.scale, then.scale * first.shift + then.shift};
  }
};

/// Position i as the range [i + 1, i + 2). Joining ranges traps unless both are real and adjacent.
struct range {
  int first, last;
};

struct unit_range {
  __host__ __device__ range operator()(std::int64_t i) const {
    return {static_cast<int>(i) + 1, static_cast<int>(i) + 2};
  }
};

struct join_ranges {
  __host__ __device__ range operator()(range a, range b) const {
#ifdef __CUDA_ARCH__
    if (a.last != b.first || a.first >= a.last || b.first >= b.last) __trap();
#endif
    return {a.first, b.last};
  }
};

/// A struct of any number of words, with no default constructor.
template <int Words>
struct record {
  std::uint32_t word[Words];

  __host__ __device__ explicit record(std::uint32_t seed) {
    for (int k = 0; k < Words; ++k) word[k] = seed * (2 * k + 1);
  }
  static record draw(random& rng) { return record(static_cast<std::uint32_t>(rng.bits())); }

  __host__ __device__ friend record operator+(record a, const record& b) {
    for (int k = 0; k < Words; ++k) a.word[k] += b.word[k];
    return a;
  }
};

/// Integers over their whole range, and other numbers from -1 to 1.
template <class T>
T draw(random& rng) {
  if constexpr (std::is_same_v<T, bool>) {
    return rng.below(2) == 1;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(rng.bits());
  } else if constexpr (requires { T::draw(rng); }) {
    return T::draw(rng);
  } else if constexpr (requires(T z) { z.imag(); }) {
    return {draw<typename T::value_type>(rng), draw<typename T::value_type>(rng)};
  } else if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(rng.between(-1, 1));
  } else {
    return T(draw<float>(rng));
  }
}

struct any_values {
  template <class T>
  void operator()(std::span<T> items, random& rng) const {
    for (T& item : items) item = draw<T>(rng);
  }
};

/// Whole numbers from `low` to `high`, both included.
struct whole_numbers {
  std::int64_t low, high;

  template <class T>
  void operator()(std::span<T> items, random& rng) const {
    for (T& item : items) {
      const std::int64_t value = low + static_cast<std::int64_t>(rng.below(high - low + 1));
      item =
          static_cast<T>(static_cast<std::conditional_t<std::is_arithmetic_v<T>, T, float>>(value));
    }
  }
};

/// Half the distance from 1 to the next number: the relative error of one rounding.
template <class T>
inline constexpr double roundoff = std::is_same_v<T, double>          ? 0x1p-53
                                   : std::is_same_v<T, float>         ? 0x1p-24
                                   : std::is_same_v<T, __half>        ? 0x1p-11
                                   : std::is_same_v<T, __nv_bfloat16> ? 0x1p-8
                                                                      : 0;

/// A real number of any type, exactly.
template <class T>
long double exact(T x) {
  return static_cast<std::conditional_t<std::is_arithmetic_v<T>, T, float>>(x);
}

}  // namespace test
