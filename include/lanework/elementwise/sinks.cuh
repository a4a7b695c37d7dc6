// Outputs that send each (value, index) to destination[index], and what they do on arrival.
#pragma once

#include <cuda/std/bit>
#include <lanework/core.cuh>
#include <lanework/elementwise/exact_sum.cuh>

namespace lanework::detail {

/// A negative index converts to a number past any size.
template <class Index>
LANEWORK_DEVICE bool in_range(Index index, std::size_t size) {
  static_assert(std::is_integral_v<Index>, "lanework: indices must be integers");
  return static_cast<std::size_t>(index) < size;
}

template <class T, class Update>
struct sink_view : shapeless_view<sink_view<T, Update>> {
  static constexpr bool writable = true;

  T* destination;
  std::size_t size;
  Update update;

  sink_view(array_view<T> array, Update f) : destination(array.data), size(array.size), update(f) {}

  void describe(operands& list) const { list.push_back(table(destination, size, "output")); }

  LANEWORK_DEVICE void set(std::size_t /*position*/, const auto& item) const {
    const auto index = cuda::std::get<1>(item);
    if (in_range(index, size)) update(destination + index, cuda::std::get<0>(item));
  }
  template <class Item, int N>
  LANEWORK_DEVICE void store(std::size_t i, const pack<Item, N>& items) const {
#pragma unroll
    for (int k = 0; k < N; ++k) set(i + k, items[k]);
  }
};

struct overwrite {
  template <class T>
  LANEWORK_DEVICE void operator()(T* to, const auto& value) const {
    *to = convert<T>(value);
  }
};

/// The integer type of the atomic instructions that work on a T of 4 or 8 bytes.
template <class T, bool Signed = false>
using atomic_word_t = std::conditional_t<sizeof(T) == 4, std::conditional_t<Signed, int, unsigned>,
                                         std::conditional_t<Signed, long long, unsigned long long>>;

/// Calls f(k, part k) for the one part of a real number, or the two of a complex one.
template <class T, class F>
LANEWORK_DEVICE void for_each_part(const T& x, const F& f) {
  if constexpr (complex_number<T>) {
    f(0, x.real());
    f(1, x.imag());
  } else {
    f(0, x);
  }
}

struct add_atomically {
  template <class T>
  LANEWORK_DEVICE void operator()(T* to, const auto& value) const {
    using part = std::conditional_t<std::is_integral_v<T>, atomic_word_t<T>, real_t<T>>;
    for_each_part(convert<T>(value), [&](int k, real_t<T> x) {
      atomicAdd(reinterpret_cast<part*>(to) + k, static_cast<part>(x));
    });
  }
};

template <bool Largest>
struct extreme_atomically {
  template <class T>
  LANEWORK_DEVICE void operator()(T* to, const auto& value) const {
    using word = atomic_word_t<T, std::is_integral_v<T> && std::is_signed_v<T>>;
    auto* target = reinterpret_cast<word*>(to);
    const T x = convert<T>(value);
    if constexpr (std::is_integral_v<T>) {
      Largest ? atomicMax(target, static_cast<word>(x)) : atomicMin(target, static_cast<word>(x));
    } else {
      // The destination only improves, so a value that loses to a stale read has lost for good.
      for (word seen = *target;;) {
        const auto best =
            cuda::std::bit_cast<word>(extreme<Largest>(cuda::std::bit_cast<T>(seen), x));
        if (best == seen) return;
        const word found = atomicCAS(target, seen, best);
        if (found == seen) return;
        seen = found;
      }
    }
  }
};

/// An exact_sum for each part of a T.
template <class T>
using exact_sums = pack<exact_sum, complex_number<T> ? 2 : 1>;

template <class T>
using doubled_t = typename parts<T>::template with<double>;

template <class T>
struct make_room_exactly {
  LANEWORK_DEVICE void operator()(exact_sums<T>* to, const auto& value) const {
    for_each_part(convert<doubled_t<T>>(value),
                  [&](int k, double x) { (*to)[k].make_room_for(x); });
  }
};

template <class T>
struct add_exactly {
  int bits;

  LANEWORK_DEVICE void operator()(exact_sums<T>* to, const auto& value) const {
    for_each_part(convert<doubled_t<T>>(value), [&](int k, double x) { (*to)[k].add(x, bits); });
  }
};

template <class T>
struct plus_exact_sums {
  int bits;

  LANEWORK_DEVICE doubled_t<T> operator()(const T& old, const exact_sums<T>& sums) const {
    if constexpr (complex_number<T>) {
      return convert<doubled_t<T>>(old) + doubled_t<T>(sums[0].value(bits), sums[1].value(bits));
    } else {
      return convert<double>(old) + sums[0].value(bits);
    }
  }
};

}  // namespace lanework::detail
