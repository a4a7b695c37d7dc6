// The highest point of each image, placed between pixels or scored against the rest of the image.
#pragma once

#include <lanework/peaks/image.cuh>
#include <lanework/reduce/dispatch.cuh>

namespace lanework::detail {

/// The offset of the summit from the middle of three samples, of which none is above the middle.
LANEWORK_HOST_DEVICE double subpixel_offset(subpixel method, double before, double middle,
                                            double after) {
  if (method == subpixel::gaussian && before > 0 && middle > 0 && after > 0) {
    before = log(before);
    middle = log(middle);
    after = log(after);
  }
  const double rise = middle - before;
  const double fall = middle - after;
  const double offset = (rise - fall) / (2 * (rise + fall));
  return method != subpixel::none && rise >= 0 && fall >= 0 && !is_nan(offset) ? offset : 0;
}

/// Whether `i` is within `radius` of `centre` on a circle of `size`.
LANEWORK_HOST_DEVICE bool near_on_circle(std::int64_t i, std::int64_t centre, std::int64_t radius,
                                         std::int64_t size) {
  const std::int64_t apart = i < centre ? centre - i : i - centre;
  return apart <= radius || apart >= size - radius;
}

template <class T>
struct peak_strength {
  bool magnitude;

  LANEWORK_DEVICE T operator()(const auto& item) const {
    return magnitude ? fabs(convert<T>(item)) : convert<T>(item);
  }
};

/// Where each image's peak is: at positions within the images that an earlier kernel wrote, or else
/// all at one.
struct peak_places {
  const std::int64_t* found;
  std::int64_t fixed;
  divisor columns;

  LANEWORK_DEVICE pixel operator()(std::int64_t image) const {
    const std::int64_t position = found != nullptr ? found[image] : fixed;
    const auto row = static_cast<std::int64_t>(columns.quotient(position));
    return {image, row, position - row * static_cast<std::int64_t>(columns.value())};
  }
};

/// Stands as the output of the search for the greatest, and refines each result as it is written.
template <class View, class Out>
struct refining_output {
  bordered_images<View> images;
  divisor columns;
  subpixel method;
  bool magnitude;
  Out out;

  LANEWORK_DEVICE void set(std::size_t image, std::int64_t position) const {
    const pixel top = peak_places{nullptr, position, columns}(image);
    const double value = images[images.position(top)];
    const double sign = magnitude && value < 0 ? -1 : 1;
    const auto offset = [&](int down, int across) {
      const auto at = [&](int k) {
        return sign *
               images[images.position({top.image, top.row + k * down, top.column + k * across})];
      };
      return subpixel_offset(method, at(-1), sign * value, at(1));
    };
    out.set(image, cuda::std::tuple(value, top.row + offset(1, 0), top.column + offset(0, 1)));
  }
};

/// A pixel's square, or 0 near its image's peak.
struct energy_outside {
  peak_places places;
  divisor pixels;
  std::int64_t rows, radius;

  LANEWORK_DEVICE double operator()(const auto& item, std::int64_t position) const {
    const auto image = static_cast<std::int64_t>(pixels.quotient(position));
    const pixel top = places(image);
    const pixel at =
        peak_places{nullptr, position - image * static_cast<std::int64_t>(pixels.value()),
                    places.columns}(image);
    const bool near = near_on_circle(at.row, top.row, radius, rows) &&
                      near_on_circle(at.column, top.column, radius, places.columns.value());
    const auto x = convert<double>(item);
    return near ? 0 : x * x;
  }
};

/// Stands as the output of the sum of the energy, and turns each result into a score.
template <class View, class Out>
struct scoring_output {
  bordered_images<View> images;
  peak_places places;
  double pixels_outside;
  Out out;

  LANEWORK_DEVICE void set(std::size_t image, double energy) const {
    const pixel top = places(image);
    const double value = images[images.position(top)];
    const double score = value * fabs(value) / (energy / pixels_outside);
    if constexpr (number<value_t<Out>>) {
      out.set(image, score);
    } else {
      out.set(image, cuda::std::tuple(score, top.row, top.column));
    }
  }
};

/// Checks for one result per image, and returns the input's shape.
template <class In, class Out>
shape check_image_results(const char* operation, const In& input, const Out& output) {
  static_assert(In::rank == 2 || In::rank == 3,
                "lanework: this takes an image or a stack of images");
  static_assert(Out::rank == 1, "lanework: the output must have one dimension");
  const operands inputs = describe("input", input);
  const operands outputs = describe("output", output);
  const shape extents = common_shape(operation, inputs);
  check_arrays(operation, outputs);
  check_output_shape(operation, outputs,
                     {.rank = 1, .extent = {In::rank == 3 ? extents.extent[0] : 1}});
  check_overlap(operation, inputs, outputs, in_place::forbidden);
  if (image_extents(extents).pixels() == 0) {
    reject(operation, "input has ", extents.name(), ", and an empty image has no peak");
  }
  return extents;
}

inline namespace LANEWORK_BUILD {

template <tiling Asked, class In, class Out, class Reducer>
void reduce_images(const char* operation, const In& in, const Out& out, const Reducer& reducer,
                   const image_extents& extents, const executor& where) {
  constexpr tiling tile = reduce_tiling<Asked, In, typename Reducer::state>();
  if (extents.images == 0) return;
  reduce_rows<tile.threads, tile.items, In::rank == 2>(operation, in, out, reducer, extents.images,
                                                       extents.pixels(), where);
}

template <tiling Asked, class View, class Out>
void locate_peaks(const char* operation, const bordered_images<View>& images, bool magnitude,
                  const Out& out, const executor& where) {
  using T = sample_t<View>;
  reduce_images<Asked>(operation, lanework::map(images.view, peak_strength<T>{magnitude}), out,
                       arg_reducer<T, true, false>{}, images.extents, where);
}

template <tiling Asked, class In, class Out>
void global_peak(const char* operation, const In& input, const Out& output,
                 const global_peak_options& options, const executor& where) {
  static_assert(!number<value_t<Out>>, "lanework: global_peak writes to zip(value, row, column)");
  const shape extents = check_image_results(operation, input, output);
  const auto images = with_border(operation, input, extents, options.border, options.fill);
  const auto out = arrange(output, common_shape(operation, describe("output", output)));
  constexpr bool whole_pixels = std::is_integral_v<cuda::std::tuple_element_t<1, value_t<Out>>> ||
                                std::is_integral_v<cuda::std::tuple_element_t<2, value_t<Out>>>;
  const subpixel method = whole_pixels ? subpixel::none : options.refine;
  const refining_output<decltype(images.view), std::remove_const_t<decltype(out)>> refined{
      images, divisor(images.extents.columns), method, options.magnitude, out};
  locate_peaks<Asked>(operation, images, options.magnitude, refined, where);
}

template <tiling Asked, class In, class Out>
void correlation_energy(const char* operation, const In& input, const Out& output,
                        const peak_to_correlation_energy_options& options, const executor& where) {
  const shape extents = check_image_results(operation, input, output);
  const auto images = with_border(operation, input, extents, border::wrap, 0);
  const auto [count, rows, columns] = images.extents;
  if (options.radius < 0)
    reject(operation, "radius is ", options.radius, " but must be at least 0");
  const std::int64_t side = 2 * lesser(options.radius, rows) + 1;
  if (side > lesser(rows, columns) || side * side == rows * columns) {
    reject(operation, "input has ", extents.name(), ", which is too small for a radius of ",
           options.radius);
  }

  const scratch found(operation, options.shift ? 0 : count * sizeof(std::int64_t), where);
  peak_places places{found.as<std::int64_t>(), 0, divisor(columns)};
  if (options.shift) {
    const auto [down, across] = *options.shift;
    places.fixed = wrapped(down % rows, rows) * columns + wrapped(across % columns, columns);
  } else {
    locate_peaks<Asked>(operation, images, true, array_view(found.as<std::int64_t>(), count),
                        where);
  }
  const auto out = arrange(output, common_shape(operation, describe("output", output)));
  const scoring_output<decltype(images.view), std::remove_const_t<decltype(out)>> scored{
      images, places, static_cast<double>(rows * columns - side * side), out};
  const auto energy =
      lanework::map(lanework::zip(images.view, lanework::iota(extents.size())),
                    energy_outside{places, divisor(rows * columns), rows, options.radius});
  reduce_images<Asked>(operation, energy, scored, sum_reducer<double>{}, images.extents, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
