// A floating-point sum that many threads add to in any order, with the same bits every time.
//
// Integer addition is associative, so terms are added in fixed point. A first pass over the terms
// finds the largest exponent, which places the point; a second adds them.
#pragma once

#include <bit>
#include <lanework/core/numeric.cuh>

namespace lanework::detail {

/// Starts as zero bytes.
struct exact_sum {
  unsigned long long high;  // two's complement, in units of 2^(exponent - bits)
  unsigned long long low;   // the same, `bits` further down
  int biased_exponent;      // of a power of two above every term; 0 while there is none

  /// The bits of a term that one word can take with no overflow from `terms` of them.
  static constexpr int bits_for(std::size_t terms) {
    return 62 - static_cast<int>(std::bit_width(terms));
  }

  LANEWORK_DEVICE void make_room_for(double x) {
    if (x == 0) return;
    const int needed = isfinite(x) ? ilogb(x) + 1 + bias : not_finite;
    if (needed > biased_exponent) atomicMax(&biased_exponent, needed);
  }

  LANEWORK_DEVICE void add(double x, int bits) {
    if (x == 0) return;
    if (biased_exponent == not_finite) {  // then `high` holds flags; a NaN counts as both signs
      if (!isfinite(x)) atomicOr(&high, (x < 0 ? 0 : positive) | (x > 0 ? 0 : negative));
      return;
    }
    const double scaled = scalbn(x, bits - (biased_exponent - bias));
    const double whole = rint(scaled);
    const long long rest = llrint(scalbn(scaled - whole, bits));
    atomicAdd(&high, static_cast<unsigned long long>(static_cast<long long>(whole)));
    if (rest != 0) atomicAdd(&low, static_cast<unsigned long long>(rest));
  }

  [[nodiscard]] LANEWORK_DEVICE double value(int bits) const {
    if (biased_exponent == 0) return -0.0;  // changes nothing that it is added to
    if (biased_exponent == not_finite) {
      return ((high & positive) != 0 ? HUGE_VAL : 0) - ((high & negative) != 0 ? HUGE_VAL : 0);
    }
    const auto as_double = [](unsigned long long word) {
      return static_cast<double>(static_cast<long long>(word));
    };
    return scalbn(as_double(high) + scalbn(as_double(low), -bits), biased_exponent - bias - bits);
  }

 private:
  static constexpr int bias = 1100;
  static constexpr int not_finite = 4096;
  static constexpr unsigned long long positive = 1;
  static constexpr unsigned long long negative = 2;
};

}  // namespace lanework::detail
