// Sorting in place. The sorts read their inputs to the very end, so an array that is also an output
// is read from a copy.
#pragma once

#include <algorithm>
#include <deque>
#include <lanework/core.cuh>
#include <lanework/elementwise/kernel.cuh>

namespace lanework::detail::inline LANEWORK_BUILD {

/// Owns the copies. `of(view)` gives a view of the same type and items that no output overlaps.
class safe_inputs {
 public:
  safe_inputs(const char* operation, const operands& outputs, const executor& where)
      : operation_(operation), outputs_(outputs), where_(where) {}

  template <class T>
  array_view<T> of(const array_view<T>& array) {
    if (!is_output(array)) return array;
    auto* const copy = room<std::remove_const_t<T>>(array.size);
    check(cudaMemcpyAsync(copy, array.data, array.size * sizeof(T), cudaMemcpyDeviceToDevice,
                          where_.stream()),
          operation_, "copying the input");
    return {copy, array.size};
  }

  template <class T, int Rank, bool RowMajor>
  tensor_view<T, Rank, RowMajor> of(const tensor_view<T, Rank, RowMajor>& array) {
    if (!is_output(array)) return array;
    using item = std::remove_const_t<T>;
    const tensor_view<item, Rank, RowMajor> copy{
        {}, room<item>(array.extents.size()), array.extents, row_major_strides(array.extents)};
    transform<tiling{}>(operation_, array, copy, unchanged{}, where_);
    return {{}, copy.data, copy.extents, copy.stride};
  }

  template <class... Views>
  zip_view<Views...> of(const zip_view<Views...>& zipped) {
    return [&]<std::size_t... I>(std::index_sequence<I...>) {
      return zip_view<Views...>(of(cuda::std::get<I>(zipped.views))...);
    }(std::index_sequence_for<Views...>{});
  }

  template <class Base, class F>
  map_view<Base, F> of(const map_view<Base, F>& mapped) {
    return {{{}, of(mapped.base)}, mapped.f};
  }

  /// Any other view has no array in step.
  template <class View>
  View of(const View& view) {
    return view;
  }

 private:
  template <class View>
  [[nodiscard]] bool is_output(const View& view) const {
    const operand array = describe("input", view)[0];
    return std::ranges::any_of(outputs_, [&](const operand& out) { return overlap(array, out); });
  }

  template <class T>
  T* room(std::size_t size) {
    return copies_.emplace_back(operation_, size * sizeof(T), where_).template as<T>();
  }

  const char* operation_;
  operands outputs_;
  executor where_;
  std::deque<scratch> copies_;
};

}  // namespace lanework::detail::inline LANEWORK_BUILD
