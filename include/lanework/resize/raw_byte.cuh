// Weighing bytes without converting them.
#pragma once

#include <lanework/arch/subnormal.cuh>
#include <lanework/resize/sampling.cuh>

namespace lanework::detail {

/// The bits of a byte b are those of the float b * 2^-149. A weight can make up for most
/// of that factor, and the product is rounded just as that of the converted byte would be.
struct raw_byte {
  static constexpr float weight_gain = 0x1p100F;
  static constexpr float product_gain = 0x1p49F;  ///< turns products into their true values

  unsigned bits;

  [[nodiscard]] LANEWORK_DEVICE float times(float gained_weight) const {
    return subnormal_multiply(__uint_as_float(bits), gained_weight);
  }
  [[nodiscard]] LANEWORK_DEVICE float times_plus(float gained_weight, float sum) const {
    return subnormal_fma(__uint_as_float(bits), gained_weight, sum);
  }
};

template <class In, class Out>
inline constexpr bool takes_raw_bytes =
    std::is_same_v<In, std::uint8_t> && std::is_same_v<resize_real_t<In, Out>, float>;

}  // namespace lanework::detail
