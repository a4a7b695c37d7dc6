// Sieves say which items of a view to `keep`, and the `value` to write for each.
#pragma once

#include <lanework/core.cuh>

namespace lanework::detail {

template <class Predicate>
struct by_predicate {
  Predicate predicate;

  LANEWORK_DEVICE bool keep(const auto& item) const {
    return static_cast<bool>(call(predicate, item));
  }
  LANEWORK_DEVICE static auto value(const auto& item) { return item; }
};

/// For zip(input, flags).
struct by_flag {
  LANEWORK_DEVICE static bool keep(const auto& item) {
    return convert<bool>(cuda::std::get<1>(item));
  }
  LANEWORK_DEVICE static auto value(const auto& item) { return cuda::std::get<0>(item); }
};

template <class T>
struct neighbours {
  T previous, current;
  bool is_first;
};

/// Each item of a view, with the one before it.
template <class Base>
struct neighbours_view : adaptor<Base> {
  void describe(operands& list) const { this->base.describe(list); }
  template <int Rank>
  [[nodiscard]] auto arranged(const walk& path) const {
    const auto items = this->base.template arranged<Rank>(path);
    return neighbours_view<std::remove_const_t<decltype(items)>>{{{}, items}};
  }

  [[nodiscard]] LANEWORK_DEVICE auto get(std::size_t i) const {
    return neighbours<decltype(before(i))>{before(i), this->base.get(i), i == 0};
  }
  template <int N>
  [[nodiscard]] LANEWORK_DEVICE auto load(std::size_t i) const {
    const auto items = this->base.template load<N>(i);
    return make_pack<N>([&](int k) {
      return neighbours<decltype(before(i))>{k == 0 ? before(i) : items[k - 1], items[k],
                                             k == 0 && i == 0};
    });
  }
  [[nodiscard]] LANEWORK_DEVICE auto before(std::size_t i) const {
    return this->base.get(greater<std::size_t>(i, 1) - 1);
  }
};

template <class Data>
neighbours_view<view_t<Data>> with_neighbours(Data&& data) {
  return {{{}, as_view(data)}};
}

/// a == b, also in builds that turn off the operators of 16-bit floats.
struct same_key {
  template <class T>
  LANEWORK_DEVICE bool operator()(const T& a, const T& b) const {
    return convert<widened_t<T>>(a) == convert<widened_t<T>>(b);
  }
};

/// For a neighbours_view: the first item of each run of equal ones.
template <class Equal>
struct run_heads {
  Equal equal;

  LANEWORK_DEVICE bool keep(const auto& item) const {
    return item.is_first || !equal(item.previous, item.current);
  }
  LANEWORK_DEVICE static auto value(const auto& item) { return item.current; }
};

}  // namespace lanework::detail
