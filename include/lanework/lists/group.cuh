// Grouping by key: a radix sort on as few bits as the keys need, then a search for each list's
// start.
#pragma once

#include <bit>
#include <lanework/lists/build.cuh>
#include <lanework/sort/dispatch.cuh>

namespace lanework::detail {

/// Keys out of range come after all others.
struct clamp_key {
  unsigned lists;

  template <class Key>
  LANEWORK_DEVICE unsigned operator()(Key key) const {
    static_assert(std::is_integral_v<Key>, "lanework: the keys of group_by_key must be integers");
    return static_cast<unsigned>(lesser<std::size_t>(static_cast<std::size_t>(key), lists));
  }
};

struct count_lesser_keys {
  const unsigned* sorted;
  std::size_t size;

  LANEWORK_DEVICE std::size_t operator()(std::int64_t key) const {
    return count_before(size, [&](std::size_t i) { return sorted[i] < key; });
  }
};

inline namespace LANEWORK_BUILD {

template <tiling Tile, class Keys, class Values, class Start, class Items>
void group_by_key(const Keys& keys, const Values& values, const lists_view<Start, Items>& output,
                  const executor& where) {
  constexpr const char* operation = "group_by_key";
  const shape extents = shape_of_pairs(operation, keys, values);
  const std::size_t size = extents.size();
  operands outputs;
  output.describe(outputs);
  check_arrays(operation, outputs);
  check_output_shape(operation, describe("items", output.items), {.rank = 1, .extent = {size}});
  check_overlap(operation, describe("keys", keys) + describe("values", values), outputs,
                in_place::forbidden);
  check_pair_limit(operation, "keys", size);
  check_pair_limit(operation, "starts", output.starts.size);
  check_index_type<Start>(operation, "starts", size);

  const auto lists = static_cast<unsigned>(output.starts.size - 1);
  const scratch sorted(operation, size * sizeof(unsigned), where);
  if (size > 0) {
    sort_whole<Tile>(
        operation, key_order<unsigned>(false), static_cast<int>(std::bit_width(lists | 1)), size,
        lanework::map(arrange(keys, extents), clamp_key{lists}), arrange(values, extents),
        array_view(sorted.as<unsigned>(), size), output.items, where);
  }
  transform_arranged<tiling{.threads = 256, .items = 1}>(
      operation, iota(output.starts.size), output.starts,
      count_lesser_keys{sorted.as<unsigned>(), size}, output.starts.size, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
