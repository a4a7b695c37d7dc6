// Short ways to make the mdspans that operations take.
#pragma once

#include <concepts>
#include <cuda/std/mdspan>
#include <lanework/core/checks.cuh>
#include <lanework/core/view.cuh>

namespace lanework {
namespace detail {

template <std::size_t Rank>
using extents = cuda::std::dextents<std::size_t, Rank>;

template <std::size_t Rank, class T>
auto strided_mdspan(T* data, const extents<Rank>& sizes,
                    cuda::std::array<std::size_t, Rank> stride) {
  using result = cuda::std::mdspan<T, extents<Rank>, cuda::std::layout_stride>;
  for (std::size_t axis = 0; axis < Rank; ++axis) {
    if (sizes.extent(axis) == 0) stride.fill(1);  // layout_stride allows no 0
  }
  return result(data, typename result::mapping_type(sizes, stride));
}

/// The pointer itself, or that of an array that holds at least `needed` items.
template <class Data>
auto* pointer_to(const char* operation, Data&& data, std::size_t needed) {
  if constexpr (std::is_pointer_v<std::decay_t<Data>>) {
    return data;
  } else {
    const auto array = as_view(data);
    if (array.size < needed) {
      reject(operation, "the shape needs ", needed, " items but the array has ", array.size);
    }
    return array.data;
  }
}

template <std::integral... Extents>
shape checked_shape(const char* operation, Extents... sizes) {
  static_assert(sizeof...(sizes) <= max_rank, "lanework: an mdspan may have up to 8 axes");
  const shape result{.rank = sizeof...(sizes), .extent = {static_cast<std::size_t>(sizes)...}};
  if (result.size() > max_size || ((static_cast<std::size_t>(sizes) > max_size) || ...)) {
    reject(operation, "the extents", text(" ", sizes)...,
           " are negative, or overflow the limit of 2^56");
  }
  return result;
}

}  // namespace detail

/// A packed row-major array of any rank, over a device pointer, buffer or span.
template <class Data, std::integral... Extents>
[[nodiscard]] auto tensor(Data&& data, Extents... sizes) {
  auto* first =
      detail::pointer_to("tensor", data, detail::checked_shape("tensor", sizes...).size());
  return cuda::std::mdspan(first, detail::extents<sizeof...(sizes)>(sizes...));
}

/// A packed row-major matrix, over a device pointer, buffer or span.
template <class Data>
[[nodiscard]] auto matrix(Data&& data, std::integral auto rows, std::integral auto columns) {
  const std::size_t size = detail::checked_shape("matrix", rows, columns).size();
  return cuda::std::mdspan(detail::pointer_to("matrix", data, size),
                           detail::extents<2>(rows, columns));
}

/// A row-major matrix whose rows start `pitch` items apart.
template <class Data>
[[nodiscard]] auto matrix(Data&& data, std::integral auto rows, std::integral auto columns,
                          std::integral auto pitch) {
  const auto [m, n] = std::pair<std::size_t, std::size_t>(rows, columns);
  const auto step = static_cast<std::size_t>(pitch);
  const std::size_t size = detail::checked_shape("matrix", rows, columns).size();
  detail::checked_shape("matrix", rows, pitch);
  if (step < n) detail::reject("matrix", "the pitch ", step, " is less than the ", n, " columns");
  auto* first = detail::pointer_to("matrix", data, size == 0 ? 0 : (m - 1) * step + n);
  return detail::strided_mdspan<2>(first, detail::extents<2>(m, n), {step, 1});
}

/// The same memory with the last two axes exchanged.
template <class T, class Extents, class Layout>
[[nodiscard]] auto transposed(const cuda::std::mdspan<T, Extents, Layout>& x) {
  constexpr std::size_t rank = Extents::rank();
  static_assert(rank >= 2, "lanework: transposed needs two or more axes");
  cuda::std::array<std::size_t, rank> sizes{};
  cuda::std::array<std::size_t, rank> stride{};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const std::size_t from = axis + 2 < rank ? axis : 2 * rank - 3 - axis;
    sizes[axis] = x.extent(from);
    stride[axis] = x.stride(from);
  }
  return detail::strided_mdspan<rank>(x.data_handle(), detail::extents<rank>(sizes), stride);
}

}  // namespace lanework
