// The checks of operations that write a list and its length.
#pragma once

#include <lanework/core.cuh>

namespace lanework::detail {

/// An input in row-major order, with what the checks need to know about it.
template <class View>
struct sequence {
  View view;
  std::size_t size;
  operands arrays;
};

template <class Data>
auto as_sequence(const char* operation, const char* role, Data&& data) {
  static_assert(view_t<Data>::rank > 0, "lanework: a broadcast has no length of its own");
  const shape extents = common_shape(operation, describe(role, as_view(data)));
  auto view = arrange(as_view(data), extents);
  return sequence<decltype(view)>{view, extents.size(), describe(role, view)};
}

/// Two inputs in step, as a zip.
template <class A, class B>
auto as_sequence(const char* operation, const char* a_role, A&& a, const char* b_role, B&& b) {
  const shape extents =
      common_shape(operation, describe(a_role, as_view(a)) + describe(b_role, as_view(b)));
  auto view = arrange(lanework::zip(a, b), extents);
  return sequence<decltype(view)>{view, extents.size(),
                                  describe(a_role, cuda::std::get<0>(view.views)) +
                                      describe(b_role, cuda::std::get<1>(view.views))};
}

/// A tile of runs compares its first key with the last of the tile before, which may have been
/// written by then. So a key array may be overwritten only by plain copies of its own items.
template <class Keys, class Output>
void check_key_overlap(const char* operation, const operands& keys, const operands& outputs) {
  constexpr bool copies = std::is_same_v<value_t<view_t<Keys>>, value_t<view_t<Output>>>;
  for (const operand& output : outputs) {
    for (const operand& key : keys) {
      if (copies && key.number == output.number) continue;
      check_overlap(operation, {key}, {output}, in_place::forbidden);
    }
  }
}

/// Where the count goes. It may be a device scalar of the inputs, such as the count of a `take`:
/// the last tile writes it, when the others have read all they need.
template <class Count>
auto* checked_count(const char* operation, Count&& count, std::size_t size, operands inputs,
                    const operands& outputs) {
  using integer = result_t<Count>;
  static_assert(std::is_integral_v<integer>, "lanework: a count must be an integer");
  const device_item<integer> item(count);
  operands written;
  item.describe("count", written);
  check_arrays(operation, written);
  check_index_type<integer>(operation, "count", size);
  std::erase_if(inputs, [](const operand& array) { return array.single; });
  check_overlap(operation, inputs + outputs, written, in_place::forbidden);
  return item.get();
}

}  // namespace lanework::detail
