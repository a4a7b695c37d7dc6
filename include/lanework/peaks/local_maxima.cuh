// Flags the local maxima of images, for `select_flagged` to list.
//
// A thread walks down one column with three rows of three in registers, which settles most pixels.
// The rest search ring by ring. Those that outlast ring r are more than r apart, so the work grows
// only with the logarithm of the radius.
#pragma once

#include <lanework/peaks/image.cuh>
#include <lanework/select.cuh>

namespace lanework::detail {

template <class T>
struct maximum_rule {
  std::int64_t rows, columns;  ///< the radius along each axis
  T least;
  bool strict;
};

template <class View, class T>
LANEWORK_DEVICE bool beats_window(const bordered_images<View>& images, const pixel& centre,
                                  const maximum_rule<T>& rule, std::int64_t first_ring) {
  const std::int64_t own = images.position(centre);
  const T value = images[own];
  for (std::int64_t ring = first_ring; ring <= greater(rule.rows, rule.columns); ++ring) {
    const std::int64_t down = lesser(ring, rule.rows);
    const std::int64_t across = lesser(ring, rule.columns);
    for (std::int64_t i = -down; i <= down; i += across == ring ? 1 : 2 * ring) {
      const std::int64_t step = i == ring || i == -ring ? 1 : 2 * ring;
#pragma unroll 1
      for (std::int64_t j = -across; j <= across; j += step) {
        const std::int64_t other =
            images.position({centre.image, centre.row + i, centre.column + j});
        const T rival = images[other];
        if (!(value > rival || (!rule.strict && value == rival && own < other))) return false;
      }
    }
  }
  return true;
}

/// A pixel, and the greater of those to its left and right.
template <class T>
struct flanked {
  T middle, sides;

  [[nodiscard]] LANEWORK_DEVICE T highest() const { return max_or_nan(middle, sides); }
};

/// The column of Rows pixels down from `top`, with one more at each end.
template <int Rows, class View, class T = sample_t<View>>
LANEWORK_DEVICE pack<flanked<T>, Rows + 2> load_strip(const bordered_images<View>& images,
                                                      const pixel& top) {
  const auto load = [&](const auto& at) {
    return make_pack<Rows + 2>([&](int k) {
      if (View::rank == 1 && k != 1) return flanked<T>{-INFINITY, -INFINITY};
      return flanked<T>{at(k - 1, 0), max_or_nan(at(k - 1, -1), at(k - 1, 1))};
    });
  };
  const std::int64_t rows = images.extents.rows;
  const std::int64_t columns = images.extents.columns;
  const std::int64_t origin = top.image * rows * columns;
  if (top.column > 0 && top.column + 1 < columns &&
      (View::rank == 1 || (top.row > 0 && top.row + Rows < rows))) {
    const std::int64_t first = origin + top.row * columns + top.column;
    return load([&](int i, int j) { return convert<T>(images.view.get(first + i * columns + j)); });
  }
  const std::int64_t above = border_index(images.mode, top.row - 1, rows);
  const std::int64_t below = border_index(images.mode, rows, rows);
  const std::int64_t left = border_index(images.mode, top.column - 1, columns);
  const std::int64_t right = border_index(images.mode, top.column + 1, columns);
  return load([&](int i, int j) {
    const std::int64_t row = i < 0 ? above : top.row + i < rows ? top.row + i : below;
    const std::int64_t column = j < 0 ? left : j > 0 ? right : top.column;
    return images[row < 0 || column < 0 ? -1 : origin + row * columns + column];
  });
}

/// Threads stand on consecutive columns of consecutive strips, so narrow images fill warps too.
struct column_strips {
  divisor columns, strips_per_image;
  std::size_t threads;
};

inline namespace LANEWORK_BUILD {

template <int Threads, int Rows, class View, class T>
LANEWORK_KERNEL(Threads, greater(512 / Threads, 1))
void local_maxima_kernel(bordered_images<View> whole, maximum_rule<T> rule, column_strips strips,
                         std::uint8_t* flags) {
  const std::size_t thread = std::size_t{blockIdx.x} * Threads + threadIdx.x;
  if (thread >= strips.threads) return;
  const auto images = whole.limited();
  const std::size_t strip = strips.columns.quotient(thread);
  const pixel top{static_cast<std::int64_t>(strips.strips_per_image.quotient(strip)),
                  static_cast<std::int64_t>(strips.strips_per_image.remainder(strip)) * Rows,
                  static_cast<std::int64_t>(strips.columns.remainder(thread))};
  const std::int64_t pitch = whole.extents.columns;
  const std::int64_t first = (top.image * images.extents.rows + top.row) * pitch + top.column;
  const int rows = count_within(images.extents.rows, top.row, Rows);
  if (top.column >= images.extents.columns) {
    flags[first] = 0;
    return;
  }

  const auto strip_rows = load_strip<Rows>(images, top);

  unsigned level = 0;  // pixels that no neighbour is above
  unsigned clear = 0;  // and that none equals
#pragma unroll
  for (int k = 0; k < Rows; ++k) {
    const T value = strip_rows[k + 1].middle;
    const T rival = max_or_nan(strip_rows[k + 1].sides,
                               max_or_nan(strip_rows[k].highest(), strip_rows[k + 2].highest()));
    if (k < rows && value >= rule.least && value >= rival) level |= 1U << k;
    if (value > rival) clear |= 1U << k;
  }
  if (rule.strict) level &= clear;
  const bool wide = greater(rule.rows, rule.columns) > 1;
  for (unsigned open = wide ? level : level & ~clear; open != 0; open &= open - 1) {
    const int k = __ffs(static_cast<int>(open)) - 1;
    const pixel centre{top.image, top.row + k, top.column};
    if (!beats_window(images, centre, rule, 1 + (clear >> k & 1))) level ^= 1U << k;
  }
#pragma unroll
  for (int k = 0; k < Rows; ++k) {
    if (k < rows) flags[first + k * pitch] = level >> k & 1;
  }
}

template <tiling Asked, class In, class Indices, class Count>
void local_maxima(const char* operation, const In& input, Indices&& indices, Count&& count,
                  const local_maxima_options& options, const executor& where) {
  using T = sample_t<In>;
  constexpr tiling tile = or_default<Asked>({.threads = 256, .items = 8});
  static_assert(tile.items <= 32, "lanework: local_maxima takes up to 32 items per thread");
  constexpr int rows = In::rank == 1 ? 1 : tile.items;
  const operands inputs = describe("input", input);
  const shape extents = common_shape(operation, inputs);
  const std::size_t size = extents.size();
  const operands outputs = describe("indices", as_output(indices));
  check_arrays(operation, outputs);
  check_index_type<result_t<Indices>>(operation, "indices", size);
  checked_count(operation, count, size, inputs, outputs);
  check_overlap(operation, inputs, outputs, in_place::forbidden);
  if (options.radius < 1)
    reject(operation, "radius is ", options.radius, " but must be at least 1");
  if (std::isnan(options.height)) reject(operation, "height is NaN");
  const auto images = with_border(operation, input, extents, options.border, options.fill);

  // Every border repeats within twice an axis's length.
  const image_extents& whole = images.extents;
  const maximum_rule<T> rule{.rows = In::rank == 1 ? 0 : lesser(options.radius, 2 * whole.rows),
                             .columns = lesser(options.radius, 2 * whole.columns),
                             .least = rounded_up<T>(options.height),
                             .strict = options.strict};
  const scratch flags(operation, size, where);
  if (size > 0) {
    const std::size_t per_image = ceil_div(whole.rows, rows);
    const column_strips strips{divisor(whole.columns), divisor(per_image),
                               whole.images * per_image * whole.columns};
    launch<local_maxima_kernel<tile.threads, rows, decltype(images.view), T>>(
        operation, {.blocks = ceil_div(strips.threads, tile.threads), .threads = tile.threads},
        where, images, rule, strips, flags.as<std::uint8_t>());
  }
  lanework::select_flagged(lanework::iota(size),
                           cuda::std::span(flags.as<const std::uint8_t>(), size), indices, count,
                           where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
