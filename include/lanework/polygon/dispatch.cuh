// Checks, sizes and launches for points_in_polygon.
#pragma once

#include <lanework/polygon/build.cuh>
#include <lanework/polygon/direct.cuh>
#include <lanework/polygon/query.cuh>
#include <lanework/select/checks.cuh>

namespace lanework::detail::polygon {

inline constexpr std::size_t most_vertices = std::size_t{1} << 28;

/// The type of a point's coordinates, or void if the host cannot know it.
template <class Item>
struct coordinate {
  using type = decltype(Item::x);
};
template <>
struct coordinate<void> {
  using type = void;
};
template <class X, class Y>
struct coordinate<cuda::std::tuple<X, Y>> {
  using type = accumulator_t<X, Y>;
};
template <class View>
using coordinate_t = typename coordinate<value_t<View>>::type;

constexpr std::size_t marks_bytes(int rows) { return sizeof(unsigned) * rows * pitch; }

constexpr std::size_t query_bytes(int rows, tiling tile) {
  return marks_bytes(rows) + sizeof(std::size_t) * queue_size * (tile.threads / warp_size);
}

/// An edge touches about one cell for each boundary that it crosses, and where it crosses a row's
/// boundary at a shallow angle, it may touch some columns in both rows.
constexpr plan plan_grid(std::size_t vertices, tiling tile, const device_facts& device) {
  const std::size_t budget = lesser(columns * vertices, 2 * vertices + (1 << 18));
  return {.rows = query_bytes(columns, tile) <= device.shared_per_block ? columns : columns / 2,
          .edges = static_cast<unsigned>(vertices),
          .budget = static_cast<unsigned>(budget),
          .links = static_cast<unsigned>(4 * vertices + 3 * budget + 1)};
}

/// Enough blocks to keep 1024 threads on each multiprocessor. More would only copy the marks again.
constexpr geometry query_geometry(std::size_t points, int rows, tiling tile,
                                  const device_facts& device) {
  const std::size_t fit = device.shared_per_multiprocessor / (query_bytes(rows, tile) + 1024);
  const std::size_t each = std::clamp<std::size_t>(fit, 1, 1024 / tile.threads);
  return {.blocks = lesser(ceil_div(points, std::size_t{1} * tile.threads * tile.items),
                           each * device.multiprocessors),
          .threads = tile.threads,
          .shared_bytes = marks_bytes(rows),
          .early = true};
}

/// Points the grid's arrays into `memory`, and returns the bytes that they take.
template <class T>
std::size_t lay_out(grid<T>& index, std::byte* memory) {
  std::size_t bytes = 0;
  const auto place = [&]<class Item>(Item*& array, std::size_t count) {
    if (memory != nullptr) array = reinterpret_cast<Item*>(memory + bytes);
    bytes += round_up(count * sizeof(Item), 256);
  };
  place(index.state, 1);
  place(index.surveys, survey_blocks);
  place(index.edge_at, index.edges);
  place(index.marks, index.cells() / cells_in_word);
  place(index.heads, index.cells());
  place(index.link_at, index.links);
  return bytes;
}

inline namespace LANEWORK_BUILD {

template <tiling Asked, class Points, class Vertices, class Offset, class Output>
void locate(const Points& given, const Vertices& corners, rings<Offset> loops, operands others,
            const Output& output, const executor& where) {
  constexpr const char* operation = "points_in_polygon";
  static_assert(Vertices::rank == 1, "lanework: a polygon's vertices must have one axis");
  static_assert(!std::is_void_v<coordinate_t<Vertices>>,
                "lanework: a polygon's vertices set the precision, so they cannot be a map");
  using T = accumulator_t<float, coordinate_t<Vertices>, coordinate_t<Points>>;
  constexpr tiling tile = or_default<Asked>({.threads = 1024, .items = 32 / sizeof(T)});
  static_assert(tile.items <= 32, "lanework: points_in_polygon takes up to 32 items per thread");

  const auto points = as_sequence(operation, "points", given);
  const auto vertices = as_sequence(operation, "vertices", corners);
  const auto inside = as_sequence(operation, "inside", output);
  check_arrays(operation, others);
  check_output_shape(operation, describe("inside", output),
                     common_shape(operation, describe("points", given)));
  check_overlap(operation, points.arrays + vertices.arrays + others, inside.arrays,
                in_place::forbidden);
  if (vertices.size > most_vertices) {
    reject(operation, "the polygon has ", vertices.size, " vertices; the limit is ", most_vertices);
  }
  if (points.size == 0) return;

  const device_facts& device = facts(operation);
  if (const int lanes = plan_direct(points.size, vertices.size, sizeof(T), device)) {
    return launch<direct_kernel<T, decltype(points.view), decltype(vertices.view), Offset,
                                decltype(inside.view)>>(
        operation,
        {.blocks = ceil_div(points.size * lanes, direct_threads), .threads = direct_threads}, where,
        points.view, inside.view, points.size, vertices.view, loops, vertices.size, lanes);
  }
  grid<T> index{plan_grid(vertices.size, tile, device)};
  const scratch memory(operation, lay_out(index, nullptr), where);
  lay_out(index, memory.as<std::byte>());
  build(operation, vertices.view, loops, index, where);

  constexpr int n = pack_size(greater(Points::widest, Output::widest), tile.items);
  launch<
      query_kernel<tile.threads, tile.items, n, T, decltype(points.view), decltype(inside.view)>>(
      operation, query_geometry(points.size, index.rows, tile, device), where, points.view,
      inside.view, points.size, packs_align(points.arrays + inside.arrays, n), index);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::polygon
