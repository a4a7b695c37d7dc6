// Views: what kernels read and write through. Every argument is first turned into one.
//
// On the host a view can `describe` its arrays, and be `arranged` along a walk, which numbers its
// items from 0. An arranged view has these members in a kernel:
//
//   get(i), set(i, item)        one item
//   load<N>(i), store(i, pack)  N items at once, where `packs_align` says so
//   limit(size)                 the size, shortened by any `take`
//   prefetch(i)                 starts moving item i into the L2 cache
//
// A view that is just one array also has `address(i)`, and `repeats()` if its packs are one item.
#pragma once

#include <cuda/std/mdspan>
#include <cuda/std/span>
#include <lanework/arch/memory.cuh>
#include <lanework/core/buffer.cuh>
#include <lanework/core/index_map.cuh>
#include <lanework/core/pack.cuh>

namespace lanework::detail {

/// Views derive from this and redefine what differs.
struct view_base {
  using value_type = void;                  ///< void where only device code can know it
  static constexpr int rank = 1;            ///< 0 for a value that is the same everywhere
  static constexpr std::size_t bytes = 0;   ///< of memory per position, over all arrays
  static constexpr std::size_t widest = 0;  ///< bytes of the widest array's item
  static constexpr bool writable = false;
  static constexpr bool flattens = false;  ///< `flat()` gives its items as they lie, row-major

  [[nodiscard]] LANEWORK_DEVICE static std::size_t limit(std::size_t size) { return size; }
  LANEWORK_DEVICE static void prefetch(std::size_t /*position*/) {}
};

template <class View>
using value_t = typename View::value_type;

/// A one-dimensional view, addressed through an index map.
template <class Base, int Rank>
struct strided_view : view_base {
  using value_type = value_t<Base>;
  static constexpr int rank = Rank;
  static constexpr std::size_t bytes = Base::bytes;
  static constexpr std::size_t widest = Base::widest;
  static constexpr bool writable = Base::writable;

  Base base;
  index_map<Rank> offset;

  void describe(operands& list) const {
    base.describe(list);
    offset.describe(list.back());
  }

  [[nodiscard]] LANEWORK_DEVICE auto get(std::size_t i) const { return base.get(offset(i)); }
  template <int N>
  [[nodiscard]] LANEWORK_DEVICE auto load(std::size_t i) const {
    const std::size_t first = offset(i);
    if (!offset.repeats()) return base.template load<N>(first);
    const auto item = base.get(first);
    return make_pack<N>([&](int) { return item; });
  }
  LANEWORK_DEVICE void set(std::size_t i, const auto& item) const { base.set(offset(i), item); }
  LANEWORK_DEVICE void store(std::size_t i, const auto& items) const {
    base.store(offset(i), items);
  }
  LANEWORK_DEVICE void prefetch(std::size_t i) const { base.prefetch(offset(i)); }

  [[nodiscard]] LANEWORK_DEVICE auto* address(std::size_t i) const
    requires(bytes > 0)
  {
    return base.address(offset(i));
  }
  [[nodiscard]] LANEWORK_DEVICE bool repeats() const { return offset.repeats(); }
};

/// Arranges a contiguous view of `size` items: as it is on one axis, and broadcast on more.
template <int Rank, class View>
auto arrange_contiguous(const View& view, std::size_t size, const walk& path) {
  if constexpr (Rank <= 1) {
    return view;
  } else {
    return strided_view<View, Rank>{{}, view, {{.rank = 1, .extent = {size}}, {1}, path}};
  }
}

inline operand contiguous(const void* data, std::size_t item_bytes, std::size_t size) {
  return {.data = data,
          .item_bytes = item_bytes,
          .extents = {.rank = 1, .extent = {size}},
          .stride = {1}};
}

/// Contiguous items in device memory.
template <class T>
struct array_view : view_base {
  using value_type = std::remove_const_t<T>;
  static constexpr std::size_t bytes = sizeof(T);
  static constexpr std::size_t widest = sizeof(T);
  static constexpr bool writable = !std::is_const_v<T>;
  static_assert(std::is_trivially_copy_constructible_v<T> && std::is_trivially_destructible_v<T>,
                "lanework: items must be trivially copyable");

  T* data;
  std::size_t size;

  LANEWORK_HOST_DEVICE array_view(T* first, std::size_t count) : data(first), size(count) {}

  void describe(operands& list) const { list.push_back(contiguous(data, sizeof(T), size)); }
  template <int Rank>
  [[nodiscard]] auto arranged(const walk& path) const {
    return arrange_contiguous<Rank>(*this, size, path);
  }

  [[nodiscard]] LANEWORK_DEVICE value_type get(std::size_t i) const { return data[i]; }
  template <int N>
  [[nodiscard]] LANEWORK_DEVICE pack<value_type, N> load(std::size_t i) const {
    return load_pack<N, value_type>(data + i);
  }
  LANEWORK_DEVICE void set(std::size_t i, const auto& item) const { data[i] = convert<T>(item); }
  template <class Item, int N>
  LANEWORK_DEVICE void store(std::size_t i, const pack<Item, N>& items) const {
    store_pack(data + i, make_pack<N>([&](int k) { return convert<T>(items[k]); }));
  }
  LANEWORK_DEVICE void prefetch(std::size_t i) const { prefetch_l2(data + i); }

  [[nodiscard]] LANEWORK_DEVICE T* address(std::size_t i) const { return data + i; }
  [[nodiscard]] LANEWORK_DEVICE static bool repeats() { return false; }
};

template <class View>
inline constexpr bool is_plain_array = false;
template <class T>
inline constexpr bool is_plain_array<array_view<T>> = true;

/// An mdspan, until it is arranged.
template <class T, int Rank, bool RowMajor>
struct tensor_view : view_base {
  using value_type = std::remove_const_t<T>;
  static constexpr int rank = Rank;
  static constexpr std::size_t bytes = sizeof(T);
  static constexpr std::size_t widest = sizeof(T);
  static constexpr bool writable = !std::is_const_v<T>;

  static constexpr bool flattens = RowMajor;

  T* data = nullptr;
  shape extents{.rank = Rank};
  per_axis stride{};

  void describe(operands& list) const {
    list.push_back({.data = data, .item_bytes = sizeof(T), .extents = extents, .stride = stride});
  }
  template <int ToRank>
  [[nodiscard]] auto arranged(const walk& path) const {
    return strided_view<array_view<T>, greater(ToRank, 1)>{{}, {data, 0}, {extents, stride, path}};
  }
  [[nodiscard]] array_view<T> flat() const { return {data, extents.size()}; }
};

template <class T>
inline constexpr bool is_span = false;
template <class T, std::size_t Extent>
inline constexpr bool is_span<cuda::std::span<T, Extent>> = true;
template <class T>
inline constexpr bool is_span<buffer<T>> = true;

template <class T>
inline constexpr bool is_mdspan = false;
template <class... Parameters>
inline constexpr bool is_mdspan<cuda::std::mdspan<Parameters...>> = true;

/// thrust::device_vector and its kin, whose data() is a wrapped pointer.
template <class T>
concept device_container = requires(T& x) {
  requires std::is_pointer_v<decltype(x.data().get())>;
  x.size();
};

template <class T>
concept contiguous_data = is_span<std::remove_cvref_t<T>> || device_container<T>;

/// What `as_view` takes.
template <class T>
concept device_data = contiguous_data<T> || is_mdspan<std::remove_cvref_t<T>> ||
                      std::is_base_of_v<view_base, std::remove_cvref_t<T>>;

template <class Data>
auto as_view(Data&& x) {
  using type = std::remove_cvref_t<Data>;
  if constexpr (std::is_base_of_v<view_base, type>) {
    return x;
  } else if constexpr (is_span<type>) {
    return array_view(x.data(), x.size());
  } else if constexpr (device_container<Data>) {
    return array_view(x.data().get(), x.size());
  } else if constexpr (is_mdspan<type>) {
    constexpr int rank = type::rank();
    static_assert(rank <= max_rank, "lanework: an mdspan may have up to 8 axes");
    using plain = cuda::std::default_accessor<typename type::element_type>;
    static_assert(type::is_always_strided() && std::is_same_v<typename type::accessor_type, plain>,
                  "lanework: an mdspan must have a strided layout and the default accessor");
    constexpr bool row_major = std::is_same_v<typename type::layout_type, cuda::std::layout_right>;
    tensor_view<typename type::element_type, rank, row_major> view;
    view.data = x.data_handle();
    if constexpr (rank > 0) {
      for (int axis = 0; axis < rank; ++axis) {
        view.extents.extent[axis] = static_cast<std::size_t>(x.extent(axis));
        view.stride[axis] = static_cast<std::size_t>(x.stride(axis));
      }
    }
    return view;
  } else if constexpr (std::is_pointer_v<type>) {
    static_assert(!std::is_pointer_v<type>,
                  "lanework: a pointer has no size: pass cuda::std::span{pointer, size}");
    return array_view(x, 0);
  } else {
    static_assert(
        std::is_void_v<type>,
        "lanework: this is a host container, or no array at all: pass a lanework::buffer, "
        "or a cuda::std::span or mdspan of device memory");
    if constexpr (requires { x.data()[0]; }) {  // its own items cause no further errors
      return array_view(x.data(), 0);
    } else {
      return array_view<int>(nullptr, 0);
    }
  }
}

template <class Data>
using view_t = decltype(as_view(std::declval<Data&>()));

template <class Data>
auto as_output(Data&& x) {
  static_assert(view_t<Data>::writable,
                "lanework: an output must be writable: not const, and not a map, iota or take");
  if constexpr (view_t<Data>::writable) {
    return as_view(x);
  } else {  // a stand-in, which causes no further errors
    using item = value_t<view_t<Data>>;
    return array_view<std::conditional_t<std::is_void_v<item>, int, item>>(nullptr, 0);
  }
}

/// An output that may also be a device pointer to one item.
template <class Data>
auto as_result(Data&& x) {
  if constexpr (std::is_pointer_v<std::remove_cvref_t<Data>>) {
    return as_output(array_view(x, 1));
  } else {
    return as_output(x);
  }
}

/// The item type of an output or result.
template <class Data>
using result_t = value_t<decltype(as_result(std::declval<Data&>()))>;

/// Numbers a view's items in row-major order over its own shape.
template <class View>
auto arrange(const View& view, const shape& extents) {
  return view.template arranged<View::rank>(walk{.extents = extents});
}

}  // namespace lanework::detail
