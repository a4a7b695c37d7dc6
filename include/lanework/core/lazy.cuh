// Lazy inputs: expressions that an operation evaluates as it reads, so that nothing is stored.
// They refer to their arrays and do not own them.
#pragma once

#include <cstdint>
#include <cuda/std/tuple>
#include <lanework/core/scalar.cuh>
#include <lanework/core/view.cuh>

namespace lanework {
namespace detail {

/// f(item, rest...), with the tuple of a `zip` spread over f's parameters if f takes it that way.
template <class F, class Item, class... Rest>
LANEWORK_DEVICE auto call(const F& f, const Item& item, Rest&... rest) {
  require_functor<F>();
  constexpr bool fits = requires { f(item, rest...); };
  static_assert(fits,
                "lanework: the functor does not take these items: it needs a const "
                "operator() with a parameter for the input, or for each array of a zip");
  if constexpr (fits) {
    return f(item, rest...);
  } else {
    return 0;  // which causes no further error
  }
}
template <class F, class... Items, class... Rest>
  requires requires(const F& f, const Items&... items, Rest&... rest) { f(items..., rest...); }
LANEWORK_DEVICE auto call(const F& f, const cuda::std::tuple<Items...>& items, Rest&... rest) {
  require_functor<F>();
  return cuda::std::apply([&](const Items&... each) { return f(each..., rest...); }, items);
}

/// A view that has the shape and the memory of the one it wraps.
template <class Base>
struct adaptor : view_base {
  static constexpr int rank = Base::rank;
  static constexpr std::size_t bytes = Base::bytes;
  static constexpr std::size_t widest = Base::widest;

  Base base;

  [[nodiscard]] LANEWORK_DEVICE std::size_t limit(std::size_t size) const {
    return base.limit(size);
  }
  LANEWORK_DEVICE void prefetch(std::size_t i) const { base.prefetch(i); }
};

template <class Base, class F>
struct map_view : adaptor<Base> {
  static constexpr bool flattens = Base::flattens;

  F f;

  void describe(operands& list) const {
    this->base.describe(list);
    if constexpr (requires { f.describe(list); }) f.describe(list);  // our functors' own arrays
  }
  template <int Rank>
  [[nodiscard]] auto arranged(const walk& path) const {
    const auto items = this->base.template arranged<Rank>(path);
    return map_view<std::remove_const_t<decltype(items)>, F>{{{}, items}, f};
  }
  [[nodiscard]] auto flat() const {
    return map_view<decltype(this->base.flat()), F>{{{}, this->base.flat()}, f};
  }

  [[nodiscard]] LANEWORK_DEVICE auto get(std::size_t i) const { return call(f, this->base.get(i)); }
  template <int N>
  [[nodiscard]] LANEWORK_DEVICE auto load(std::size_t i) const {
    const auto items = this->base.template load<N>(i);
    return make_pack<N>([&](int k) { return call(f, items[k]); });
  }
};

template <class... Values>
struct tuple_if_known {
  using type = void;
};
template <class... Values>
  requires(!std::is_void_v<Values> && ...)
struct tuple_if_known<Values...> {
  using type = cuda::std::tuple<Values...>;
};

template <class... Views>
struct zip_view : view_base {
  using value_type = typename tuple_if_known<value_t<Views>...>::type;
  static constexpr int rank = std::max({Views::rank...});
  static constexpr std::size_t bytes = (Views::bytes + ...);
  static constexpr std::size_t widest = std::max({Views::widest...});
  static constexpr bool writable = (Views::writable && ...);

  cuda::std::tuple<Views...> views;

  explicit zip_view(const Views&... each) : views(each...) {}

  void describe(operands& list) const { describe(list, indices{}); }
  template <int Rank>
  [[nodiscard]] auto arranged(const walk& path) const {
    return arranged<Rank>(path, indices{});
  }

  [[nodiscard]] LANEWORK_DEVICE auto get(std::size_t i) const {
    return spread([&](const Views&... v) { return gather_items(v.get(i)...); });
  }
  template <int N>
  [[nodiscard]] LANEWORK_DEVICE auto load(std::size_t i) const {
    const auto interleave = [](const auto&... packs) {
      return make_pack<N>([&](int k) { return gather_items(packs[k]...); });
    };
    return spread([&](const Views&... v) { return interleave(v.template load<N>(i)...); });
  }
  LANEWORK_DEVICE void set(std::size_t i, const auto& item) const { set(i, item, indices{}); }
  LANEWORK_DEVICE void store(std::size_t i, const auto& items) const { store(i, items, indices{}); }
  [[nodiscard]] LANEWORK_DEVICE std::size_t limit(std::size_t size) const {
    spread([&](const Views&... v) { ((size = v.limit(size)), ...); });
    return size;
  }
  LANEWORK_DEVICE void prefetch(std::size_t i) const {
    spread([&](const Views&... v) { (v.prefetch(i), ...); });
  }

 private:
  using indices = std::index_sequence_for<Views...>;

  LANEWORK_DEVICE auto spread(const auto& f) const { return cuda::std::apply(f, views); }

  template <class... Items>
  LANEWORK_DEVICE static auto gather_items(const Items&... items) {
    if constexpr (sizeof...(Items) == 2) {  // clang cannot parse CCCL 3.0's tuple(x, complex)
      return cuda::std::tuple<Items...>(cuda::std::pair<Items...>(items...));
    } else {
      return cuda::std::tuple<Items...>(items...);
    }
  }

  template <std::size_t... I>
  void describe(operands& list, std::index_sequence<I...> /*indices*/) const {
    (cuda::std::get<I>(views).describe(list), ...);
  }
  template <int Rank, std::size_t... I>
  [[nodiscard]] auto arranged(const walk& path, std::index_sequence<I...> /*indices*/) const {
    return zip_view<decltype(std::declval<Views>().template arranged<Rank>(path))...>(
        cuda::std::get<I>(views).template arranged<Rank>(path)...);
  }
  template <class Item, std::size_t... I>
  LANEWORK_DEVICE void set(std::size_t i, const Item& item,
                           std::index_sequence<I...> /*indices*/) const {
    static_assert(cuda::std::tuple_size_v<Item> == sizeof...(I),
                  "lanework: the result must be a tuple with one member for each zipped output");
    (cuda::std::get<I>(views).set(i, cuda::std::get<I>(item)), ...);
  }
  template <std::size_t I, class Item, int N>
  LANEWORK_DEVICE void store_member(std::size_t i, const pack<Item, N>& items) const {
    cuda::std::get<I>(views).store(
        i, make_pack<N>([&](int k) { return cuda::std::get<I>(items[k]); }));
  }
  template <class Items, std::size_t... I>
  LANEWORK_DEVICE void store(std::size_t i, const Items& items,
                             std::index_sequence<I...> /*indices*/) const {
    (store_member<I>(i, items), ...);
  }
};

/// A view with a size and no memory.
template <class Self>
struct generated_view : view_base {
  std::size_t size = 0;

  void describe(operands& list) const { list.push_back(contiguous(nullptr, 0, size)); }
  template <int Rank>
  [[nodiscard]] auto arranged(const walk& path) const {
    return arrange_contiguous<Rank>(static_cast<const Self&>(*this), size, path);
  }
};

struct iota_view : generated_view<iota_view> {
  using value_type = std::int64_t;

  std::int64_t first = 0;

  [[nodiscard]] LANEWORK_DEVICE std::int64_t get(std::size_t i) const {
    return first + static_cast<std::int64_t>(i);
  }
  template <int N>
  [[nodiscard]] LANEWORK_DEVICE auto load(std::size_t i) const {
    return make_pack<N>([&](int k) { return get(i + k); });
  }
};

template <class Base, class Count>
struct take_view : adaptor<Base> {
  using value_type = value_t<Base>;

  device_item<const Count> count;

  void describe(operands& list) const {
    this->base.describe(list);
    count.describe("the count of take", list);
  }
  template <int Rank>
  [[nodiscard]] auto arranged(const walk& path) const {
    static_assert(Rank == 1, "lanework: take works in one dimension only");
    const auto items = this->base.template arranged<1>(path);
    return take_view<std::remove_const_t<decltype(items)>, Count>{{{}, items}, count};
  }

  [[nodiscard]] LANEWORK_DEVICE auto get(std::size_t i) const { return this->base.get(i); }
  template <int N>
  [[nodiscard]] LANEWORK_DEVICE auto load(std::size_t i) const {
    return this->base.template load<N>(i);
  }
  [[nodiscard]] LANEWORK_DEVICE std::size_t limit(std::size_t size) const {
    const Count wanted = greater<Count>(*count.get(), 0);
    return lesser(this->base.limit(size), static_cast<std::size_t>(wanted));
  }
};

/// A view that fits any shape.
template <class Self>
struct shapeless_view : view_base {
  static constexpr int rank = 0;

  template <int Rank>
  [[nodiscard]] Self arranged(const walk& /*path*/) const {
    return static_cast<const Self&>(*this);
  }
};

template <class T>
struct broadcast_view : shapeless_view<broadcast_view<T>> {
  using value_type = T;

  scalar<T> value;

  void describe(operands& list) const { value.describe("the scalar", list); }

  [[nodiscard]] LANEWORK_DEVICE T get(std::size_t /*position*/) const { return value.get(); }
  template <int N>
  [[nodiscard]] LANEWORK_DEVICE auto load(std::size_t /*position*/) const {
    const T item = value.get();
    return make_pack<N>([&](int) { return item; });
  }
};

template <class T>
struct discard_view : shapeless_view<discard_view<T>> {
  using value_type = T;
  static constexpr bool writable = true;

  void describe(operands& /*list*/) const {}
  LANEWORK_DEVICE void set(std::size_t /*position*/, const auto& /*item*/) const {}
  LANEWORK_DEVICE void store(std::size_t /*position*/, const auto& /*items*/) const {}
};

}  // namespace detail

/// The items f(x) for each x of `input`. f may be called more than once for an item, so it should
/// have no side effects. Over a `zip`, it takes one parameter per array, or their tuple.
template <class Input, class F>
[[nodiscard]] auto map(Input&& input, const F& f) {
  return detail::map_view<detail::view_t<Input>, F>{{{}, detail::as_view(input)}, f};
}

/// Several arrays in step, as an input or as an output. Its items are cuda::std::tuple.
template <class... Data>
[[nodiscard]] auto zip(Data&&... arrays) {
  return detail::zip_view<detail::view_t<Data>...>(detail::as_view(arrays)...);
}

/// The 64-bit integers first, ..., last - 1.
[[nodiscard]] inline detail::iota_view iota(std::int64_t first, std::int64_t last) {
  if (last < first) detail::reject("iota", "the range from ", first, " to ", last, " is reversed");
  return {{{}, static_cast<std::size_t>(last) - static_cast<std::size_t>(first)}, first};
}

/// The 64-bit integers 0, ..., size - 1.
[[nodiscard]] inline detail::iota_view iota(std::size_t size) { return {{{}, size}, 0}; }

/// The first `count` items of `input`, where `count` is an integer on the device, read when the
/// kernel runs and clamped to [0, size]. Outputs are sized for the whole input; their items past
/// the count are left as they were.
template <class Input, detail::device_scalar Count>
[[nodiscard]] auto take(Input&& input, Count&& count) {
  using integer = detail::scalar_value_t<Count>;
  static_assert(std::is_integral_v<integer>, "lanework: the count of take must be an integer");
  return detail::take_view<detail::view_t<Input>, integer>{{{}, detail::as_view(input)}, count};
}

/// One value at every position of whatever it is zipped with: a host value, or one on the device.
template <class Value>
[[nodiscard]] auto broadcast(Value&& value) {
  return detail::broadcast_view<detail::scalar_value_t<Value>>{{}, value};
}

/// An output of T that keeps nothing, for the members of a zipped result that are not wanted.
template <class T>
[[nodiscard]] detail::discard_view<T> discard() {
  return {};
}

}  // namespace lanework
