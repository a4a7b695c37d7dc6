// An image or a stack of images, read in row-major order and extended by a border.
#pragma once

#include <lanework/core.cuh>
#include <lanework/peaks/options.cuh>

namespace lanework::detail {

/// A signal is an image of one row that has no neighbours above or below.
struct image_extents {
  std::int64_t images, rows, columns;

  explicit image_extents(const shape& extents) {
    const auto from_back = [&](int k) {
      return static_cast<std::int64_t>(k <= extents.rank ? extents.extent[extents.rank - k] : 1);
    };
    images = from_back(3);
    rows = from_back(2);
    columns = from_back(1);
  }
  [[nodiscard]] LANEWORK_HOST_DEVICE std::int64_t pixels() const { return rows * columns; }
};

struct pixel {
  std::int64_t image, row, column;
};

template <class View>
struct bordered_images {
  static_assert(View::rank >= 1 && View::rank <= 3,
                "lanework: this takes a signal, an image, or a stack of images");
  using sample = sample_t<View>;

  View view;
  image_extents extents;
  border mode;
  sample fill;

  /// The position of the item that stands at `at`, or -1 for the constant.
  [[nodiscard]] LANEWORK_DEVICE std::int64_t position(const pixel& at) const {
    const std::int64_t row = border_index(mode, at.row, extents.rows);
    const std::int64_t column = border_index(mode, at.column, extents.columns);
    return row < 0 || column < 0 ? -1 : (at.image * extents.rows + row) * extents.columns + column;
  }
  [[nodiscard]] LANEWORK_DEVICE sample operator[](std::int64_t position) const {
    return position < 0 ? fill : convert<sample>(view.get(position));
  }

  /// These images, with a signal shortened by any `take`.
  [[nodiscard]] LANEWORK_DEVICE bordered_images limited() const {
    bordered_images copy = *this;
    if constexpr (View::rank == 1) copy.extents.columns = view.limit(extents.columns);
    return copy;
  }
};

template <class View>
auto with_border(const char* operation, const View& input, const shape& extents, border mode,
                 double fill) {
  if (mode > border::mirror) reject(operation, "border ", static_cast<int>(mode), " is unknown");
  const auto view = arrange(input, extents);
  return bordered_images<std::remove_const_t<decltype(view)>>{view, image_extents(extents), mode,
                                                              static_cast<sample_t<View>>(fill)};
}

}  // namespace lanework::detail
