// What the reduction kernels compute. A reducer has a `state` and these members:
//
//   identity()                       the state of no items
//   absorb(state, items, position)   takes in a pack; position(k) is item k's place in its row, and
//                                    rises with k and from call to call
//   operator()(earlier, later)       merges two states
//   finish(state, count)             the result
//
// Absorbing a thread's items as a batch lets a reducer pay its dear steps once for many items.
#pragma once

#include <cstdint>
#include <lanework/core.cuh>

namespace lanework::detail {

struct reducer_base {
  static constexpr bool commutes = true;  ///< states may merge in any order
  static constexpr bool uses_position = false;

  void describe(operands& /*list*/) const {}
};

/// Combines item(Begin), ..., item(End - 1) in order as a balanced tree, which rounds least and
/// leaves the most instructions independent.
template <int End, int Begin = 0, class Op, class Item>
LANEWORK_DEVICE auto fold_tree(const Op& op, const Item& item) {
  if constexpr (End - Begin == 1) {
    return item(Begin);
  } else {
    constexpr int middle = (Begin + End) / 2;
    return combine(op, fold_tree<middle, Begin>(op, item), fold_tree<End, middle>(op, item));
  }
}

template <class T, class Op, class Item, int N>
LANEWORK_DEVICE T fold_pack(const Op& op, const pack<Item, N>& items) {
  return fold_tree<N>(op, [&](int k) { return convert<T>(items[k]); });
}

/// The user's operator, which has no known identity and sees only real items.
template <class T, class Op, class Init>
struct fold_reducer : reducer_base {
  static constexpr bool commutes = detail::commutes<Op, T>;
  struct state {
    T value;
    bool any;
  };

  Op op;
  scalar<Init> init;

  void describe(operands& list) const { init.describe("init", list); }

  [[nodiscard]] LANEWORK_DEVICE state identity() const { return {blank<T>(), false}; }
  LANEWORK_DEVICE state absorb(const state& s, const auto& items, const auto& /*position*/) const {
    return (*this)(s, {fold_pack<T>(op, items), true});
  }
  LANEWORK_DEVICE state operator()(const state& a, const state& b) const {
    if (a.any && b.any) return {combine(op, a.value, b.value), true};
    return {a.any ? a.value : b.value, a.any || b.any};
  }
  [[nodiscard]] LANEWORK_DEVICE T finish(const state& s, std::size_t /*count*/) const {
    return (*this)({convert<T>(init.get()), true}, s).value;
  }
};

template <class T>
struct sum_reducer : reducer_base {
  using state = T;

  [[nodiscard]] LANEWORK_DEVICE T identity() const { return blank<T>(); }
  LANEWORK_DEVICE T absorb(const T& s, const auto& items, const auto& /*position*/) const {
    return (*this)(s, fold_pack<T>(*this, items));
  }
  LANEWORK_DEVICE T operator()(const T& a, const T& b) const { return static_cast<T>(a + b); }
  [[nodiscard]] LANEWORK_DEVICE T finish(const T& s, std::size_t /*count*/) const { return s; }
};

template <class T>
struct mean_reducer : sum_reducer<T> {
  static_assert(number<T>, "lanework: mean takes real or complex numbers");

  [[nodiscard]] LANEWORK_DEVICE T finish(const T& sum, std::size_t count) const {
    return sum / static_cast<real_t<T>>(count);
  }
};

enum class tally : std::uint8_t { count, any, all };

/// Counts the items that are not zero.
template <tally Result>
struct count_reducer : sum_reducer<std::uint64_t> {
  template <class Item, int N>
  LANEWORK_DEVICE state absorb(state s, const pack<Item, N>& items,
                               const auto& /*position*/) const {
    using T = widened_t<Item>;
    return s + fold_tree<N>(cuda::std::plus<unsigned>{},
                            [&](int k) { return convert<T>(items[k]) == T() ? 0U : 1U; });
  }
  [[nodiscard]] LANEWORK_DEVICE state finish(state s, std::size_t count) const {
    if constexpr (Result == tally::count) return s;
    return (Result == tally::any ? s > 0 : s == count) ? 1 : 0;
  }
};

template <class T, bool Largest>
struct extreme_reducer : reducer_base {
  static_assert(real_number<T>,
                "lanework: min, max, argmin and argmax compare real numbers; for other types, call "
                "reduce with lanework::minimum or lanework::maximum");
  using state = T;

  [[nodiscard]] LANEWORK_DEVICE T identity() const { return least_extreme<Largest, T>(); }
  LANEWORK_DEVICE T absorb(T s, const auto& items, const auto& /*position*/) const {
    return (*this)(s, fold_pack<T>(*this, items));
  }
  LANEWORK_DEVICE T operator()(T a, T b) const { return extreme<Largest>(a, b); }
  [[nodiscard]] LANEWORK_DEVICE T finish(T s, std::size_t /*count*/) const { return s; }
};

template <class T>
struct minmax_reducer : reducer_base {
  using state = pack<T, 2>;
  using low = extreme_reducer<T, false>;
  using high = extreme_reducer<T, true>;

  [[nodiscard]] LANEWORK_DEVICE state identity() const {
    return {low{}.identity(), high{}.identity()};
  }
  LANEWORK_DEVICE state absorb(const state& s, const auto& items, const auto& position) const {
    return {low{}.absorb(s[0], items, position), high{}.absorb(s[1], items, position)};
  }
  LANEWORK_DEVICE state operator()(const state& a, const state& b) const {
    return {low{}(a[0], b[0]), high{}(a[1], b[1])};
  }
  [[nodiscard]] LANEWORK_DEVICE auto finish(const state& s, std::size_t /*count*/) const {
    return cuda::std::tuple<T, T>(s[0], s[1]);
  }
};

/// The first position of the extreme, with its value if WithValue.
template <class T, bool Largest, bool WithValue>
struct arg_reducer : reducer_base {
  static constexpr bool uses_position = true;
  static constexpr std::size_t nowhere = SIZE_MAX;  // loses every tie, and reads as -1
  using plain = extreme_reducer<T, Largest>;
  struct state {
    std::size_t position;
    T value;
  };

  LANEWORK_DEVICE static bool beats(T a, T b) {
    return !(Largest ? a <= b : a >= b) && !is_nan(b);  // true also where a alone is NaN
  }

  [[nodiscard]] LANEWORK_DEVICE state identity() const { return {nowhere, plain{}.identity()}; }

  /// One instruction an item, but for the rare batch that sets a new record.
  template <class Item, int N>
  LANEWORK_DEVICE state absorb(const state& s, const pack<Item, N>& items,
                               const auto& position) const {
    const T best = fold_pack<T>(plain{}, items);
    if (!beats(best, s.value) && s.position != nowhere) return s;
    int first = N - 1;
#pragma unroll
    for (int k = N - 2; k >= 0; --k) {
      const T item = convert<T>(items[k]);
      if (item == best || is_nan(item)) first = k;
    }
    return {position(first), best};
  }
  LANEWORK_DEVICE state operator()(const state& a, const state& b) const {
    const bool later =
        beats(b.value, a.value) || (!beats(a.value, b.value) && b.position < a.position);
    return {later ? b.position : a.position, later ? b.value : a.value};
  }
  [[nodiscard]] LANEWORK_DEVICE auto finish(const state& s, std::size_t /*count*/) const {
    const auto index = static_cast<std::int64_t>(s.position);
    if constexpr (WithValue) {
      return cuda::std::tuple<T, std::int64_t>(s.value, index);
    } else {
      return index;
    }
  }
};

/// The variance, after the mean if WithMean. Each batch is centred on its own mean and batches
/// merge by their means' difference, so a large mean never cancels against itself.
template <class T, bool WithMean>
struct moments_reducer : reducer_base {
  using real = real_t<T>;
  struct state {
    T mean;
    real squares;  // of the distances from the mean
    real count;
  };

  int ddof;

  LANEWORK_DEVICE static real square(const T& x) {
    if constexpr (complex_number<T>) {
      return x.real() * x.real() + x.imag() * x.imag();
    } else {
      return x * x;
    }
  }

  [[nodiscard]] LANEWORK_DEVICE state identity() const { return {blank<T>(), 0, 0}; }
  template <class Item, int N>
  LANEWORK_DEVICE state absorb(const state& s, const pack<Item, N>& items,
                               const auto& /*position*/) const {
    const T mean = fold_pack<T>(cuda::std::plus<T>{}, items) * (real{1} / N);
    const real squares = fold_tree<N>(cuda::std::plus<real>{},
                                      [&](int k) { return square(convert<T>(items[k]) - mean); });
    return (*this)(s, {mean, squares, N});
  }
  LANEWORK_DEVICE state operator()(const state& a, const state& b) const {
    if (b.count == 0) return a;
    if (a.count == 0) return b;
    const real count = a.count + b.count;
    const real share = b.count / count;
    const T gap = b.mean - a.mean;
    // An infinite mean has no gap to another, but still has a weighted sum with it.
    const T mean =
        isfinite(square(gap)) ? a.mean + gap * share : a.mean * (a.count / count) + b.mean * share;
    return {mean, a.squares + b.squares + square(gap) * (a.count * share), count};
  }
  [[nodiscard]] LANEWORK_DEVICE auto finish(const state& s, std::size_t count) const {
    const auto nan = static_cast<real>(NAN);
    const real freedom =
        greater<real>(static_cast<real>(static_cast<std::int64_t>(count) - ddof), 0);
    const real variance = count == 0 ? nan : s.squares / freedom;
    if constexpr (WithMean) {
      return cuda::std::tuple<T, real>(count == 0 ? s.mean * nan : s.mean, variance);
    } else {
      return variance;
    }
  }
};

/// Finishes a reduction from the states of its parts.
template <class Reducer>
struct merging_reducer : Reducer {
  using state = typename Reducer::state;

  std::size_t count;  // of the items behind all parts

  LANEWORK_DEVICE state absorb(const state& s, const auto& states, const auto& /*position*/) const {
    return (*this)(s, fold_pack<state>(*this, states));
  }
  [[nodiscard]] LANEWORK_DEVICE auto finish(const state& s, std::size_t /*parts*/) const {
    return Reducer::finish(s, count);
  }
};

}  // namespace lanework::detail
