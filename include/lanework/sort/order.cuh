// The order of sorting and of top-k, as unsigned integers.
#pragma once

#include <cstring>
#include <lanework/core/pack.cuh>
#include <optional>

namespace lanework {

struct sort_options {
  /// Puts the largest first, and so NaN. Equal items still keep their order.
  bool descending = false;
  /// Treats each line along this axis on its own; -1 is the last. None treats the whole array.
  std::optional<int> axis = std::nullopt;
};

namespace detail {

/// Gives each T a code; what comes earlier has the lesser code. The two zeros share one, and all
/// NaNs share the one above infinity's.
template <class T>
class key_order {
  static_assert(real_number<T> && sizeof(T) <= 8,
                "lanework: keys must be real numbers; for a map, the output names their type");

 public:
  using item = T;
  using code = std::conditional_t<sizeof(T) <= 4, unsigned, unsigned long long>;
  using word = std::conditional_t<sizeof(T) == 8, code, word_t<sizeof(T)>>;  ///< as wide as a T
  static constexpr int bits = 8 * sizeof(T);
  static constexpr code last = ~code{0} >> (8 * sizeof(code) - bits);
  static constexpr bool is_lossy = !std::is_integral_v<T>;

  explicit key_order(bool descending) : flip_(descending ? last : 0) {}

  template <class Item>
  LANEWORK_HOST_DEVICE code operator()(const Item& x) const {
    const code raw = bits_of(convert<T>(x));
    if constexpr (is_lossy) {
      const code magnitude = raw & (sign - 1);
      const code rising = raw >= sign ? sign - magnitude : sign + magnitude;
      return (magnitude > infinity ? last : rising) ^ flip_;
    } else {
      return (std::is_signed_v<T> ? raw ^ sign : raw) ^ flip_;
    }
  }

  /// An item with this code.
  [[nodiscard]] LANEWORK_HOST_DEVICE T decode(code c) const {
    code raw = c ^ flip_;
    if constexpr (is_lossy) {
      raw = raw >= sign ? raw - sign : (sign - raw) | sign;
    } else if constexpr (std::is_signed_v<T>) {
      raw ^= sign;
    }
    return from_bits(raw);
  }

  /// Whether x is -0 or NaN, whose bits its code may not give back.
  LANEWORK_HOST_DEVICE static bool forgets(const T& x) {
    return is_lossy && (bits_of(x) == sign || (bits_of(x) & (sign - 1)) > infinity);
  }

  [[nodiscard]] LANEWORK_HOST_DEVICE code zero() const { return sign ^ flip_; }
  [[nodiscard]] LANEWORK_HOST_DEVICE code nan() const { return last ^ flip_; }

  LANEWORK_HOST_DEVICE static code bits_of(const T& x) {
    word raw = 0;
    memcpy(&raw, static_cast<const void*>(&x), sizeof(T));
    return raw;
  }
  LANEWORK_HOST_DEVICE static T from_bits(code raw) {
    T x;
    memcpy(static_cast<void*>(&x), &raw, sizeof(T));
    return x;
  }

 private:
  static constexpr code sign = code{1} << (bits - 1);
  static constexpr code infinity = static_cast<code>(std::is_same_v<T, __half> ? 0x7c00
                                                     : sizeof(T) == 2          ? 0x7f80
                                                     : sizeof(T) == 4 ? 0x7f80'0000
                                                                      : 0x7ff0'0000'0000'0000);
  code flip_;
};

}  // namespace detail
}  // namespace lanework
