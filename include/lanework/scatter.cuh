// Gather and scatter: reading and writing through an array of indices.
//
// Indices are integers of any type. They live on the device, so one that is negative or too large
// cannot be an exception: it gathers a zero, and scatters nothing. A scatter's output is a buffer
// or span, keeps the items that no index names, and may not overlap the inputs.
#pragma once

#include <lanework/core.cuh>
#include <lanework/elementwise/kernel.cuh>
#include <lanework/elementwise/sinks.cuh>

namespace lanework {

struct scatter_add_options {
  /// Gives the same bits on every run, and rounds once per output. It reads the inputs twice and
  /// takes 24 bytes of scratch for each real output item. Integer sums repeat without it.
  bool repeatable = false;
};

namespace detail {

template <class Source>
struct look_up {
  Source source;
  std::size_t size;

  void describe(operands& list) const {
    for (operand array : detail::describe("source", source)) {
      array.in_step = false;
      list.push_back(array);
    }
  }

  LANEWORK_DEVICE auto operator()(auto index) const {
    return in_range(index, source.limit(size)) ? source.get(static_cast<std::size_t>(index))
                                               : blank<decltype(source.get(0))>();
  }
};

template <class Output>
auto as_destination(Output&& output) {
  static_assert(contiguous_data<Output> || !device_data<Output>,
                "lanework: a scatter's output must be a buffer or a span");
  return as_output(output);
}

inline namespace LANEWORK_BUILD {

/// Makes the checks of a scatter that goes through scratch, and returns the number of values.
template <class Pairs, class T>
std::size_t check_scatter(const char* operation, const Pairs& pairs, array_view<T> output) {
  const operands inputs = describe("input", pairs);
  const operands outputs = {table(output.data, output.size, "output")};
  const std::size_t size = common_shape(operation, inputs + outputs).size();
  check_overlap(operation, inputs, outputs, in_place::forbidden);
  return size;
}

/// The GPU's atomics take 4 or 8 bytes, so narrower outputs are updated in a widened copy.
template <tiling Tile, class Pairs, class T, class Update>
void scatter_atomically(const char* operation, const Pairs& pairs, array_view<T> output,
                        Update update, const executor& where) {
  if constexpr (sizeof(real_t<T>) >= 4) {
    transform<Tile>(operation, pairs, sink_view(output, update), unchanged{}, where);
  } else {
    using wide = std::conditional_t<std::is_integral_v<T>, int, widened_t<T>>;
    if (check_scatter(operation, pairs, output) == 0) return;
    const scratch memory(operation, output.size * sizeof(wide), where);
    const array_view<wide> copy(memory.as<wide>(), output.size);
    transform<tiling{}>(operation, output, copy, unchanged{}, where);
    transform<Tile>(operation, pairs, sink_view(copy, update), unchanged{}, where);
    transform<tiling{}>(operation, copy, output, unchanged{}, where);
  }
}

template <tiling Tile, class Pairs, class T>
void scatter_exactly(const char* operation, const Pairs& pairs, array_view<T> output,
                     const executor& where) {
  const std::size_t size = check_scatter(operation, pairs, output);
  if (size == 0 || output.size == 0) return;
  const int bits = exact_sum::bits_for(size);
  const std::size_t bytes = output.size * sizeof(exact_sums<T>);
  const scratch memory(operation, bytes, where);
  const array_view sums(memory.as<exact_sums<T>>(), output.size);
  check(cudaMemsetAsync(sums.data, 0, bytes, where.stream()), operation, "clearing scratch");
  transform<Tile>(operation, pairs, sink_view(sums, make_room_exactly<T>{}), unchanged{}, where);
  transform<Tile>(operation, pairs, sink_view(sums, add_exactly<T>{bits}), unchanged{}, where);
  transform<tiling{}>(operation, lanework::zip(output, sums), output, plus_exact_sums<T>{bits},
                      where);
}

}  // namespace LANEWORK_BUILD
}  // namespace detail

inline namespace LANEWORK_BUILD {

/// output[i] = source[indices[i]]. The source is one-dimensional and may not overlap the output.
template <tiling Tile = tiling{}, class Source, class Indices, class Output>
void gather(Source&& source, Indices&& indices, Output&& output, const executor& where = {}) {
  static_assert(detail::view_t<Source>::rank == 1, "lanework: gather's source must have one axis");
  const auto table = detail::as_view(source);
  const detail::shape extents = detail::common_shape("gather", detail::describe("source", table));
  const detail::look_up<decltype(detail::arrange(table, extents))> fetch{
      detail::arrange(table, extents), extents.size()};
  detail::transform<Tile>("gather", lanework::map(indices, fetch), detail::as_output(output),
                          detail::unchanged{}, where);
}

/// output[indices[i]] = values[i]. Of values with the same index, an unspecified one wins; items
/// that take more than one store instruction (most structs) may then be a mixture.
template <tiling Tile = tiling{}, class Values, class Indices, class Output>
void scatter(Values&& values, Indices&& indices, Output&& output, const executor& where = {}) {
  detail::transform<Tile>("scatter", lanework::zip(values, indices),
                          detail::sink_view(detail::as_destination(output), detail::overwrite{}),
                          detail::unchanged{}, where);
}

/// output[indices[i]] += values[i], for numbers. It uses atomics, so the rounding of floating-point
/// sums differs from run to run, and float sums flush subnormal numbers to zero.
template <tiling Tile = tiling{}, class Values, class Indices, class Output>
void scatter_add(Values&& values, Indices&& indices, Output&& output, const executor& where = {}) {
  static_assert(detail::number<detail::result_t<Output>>, "lanework: scatter_add adds numbers");
  detail::scatter_atomically<Tile>("scatter_add", lanework::zip(values, indices),
                                   detail::as_destination(output), detail::add_atomically{}, where);
}

template <tiling Tile = tiling{}, class Values, class Indices, class Output>
void scatter_add(Values&& values, Indices&& indices, Output&& output,
                 const scatter_add_options& options, const executor& where = {}) {
  if constexpr (detail::inexact_number<detail::result_t<Output>>) {
    if (options.repeatable) {
      detail::scatter_exactly<Tile>("scatter_add", lanework::zip(values, indices),
                                    detail::as_destination(output), where);
      return;
    }
  }
  lanework::scatter_add<Tile>(values, indices, output, where);
}

/// output[indices[i]] = minimum(output[indices[i]], values[i]), for real numbers. NaN wins.
template <tiling Tile = tiling{}, class Values, class Indices, class Output>
void scatter_min(Values&& values, Indices&& indices, Output&& output, const executor& where = {}) {
  static_assert(detail::real_number<detail::result_t<Output>>,
                "lanework: scatter_min compares real numbers");
  detail::scatter_atomically<Tile>("scatter_min", lanework::zip(values, indices),
                                   detail::as_destination(output),
                                   detail::extreme_atomically<false>{}, where);
}

/// output[indices[i]] = maximum(output[indices[i]], values[i]), for real numbers. NaN wins.
template <tiling Tile = tiling{}, class Values, class Indices, class Output>
void scatter_max(Values&& values, Indices&& indices, Output&& output, const executor& where = {}) {
  static_assert(detail::real_number<detail::result_t<Output>>,
                "lanework: scatter_max compares real numbers");
  detail::scatter_atomically<Tile>("scatter_max", lanework::zip(values, indices),
                                   detail::as_destination(output),
                                   detail::extreme_atomically<true>{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
