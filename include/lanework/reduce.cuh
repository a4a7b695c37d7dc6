// Reductions of a whole array, or along one axis of an mdspan.
//
// A whole-array result goes to a one-element buffer or span, or to a device pointer. With an axis,
// the output has the input's shape without that axis (or with it as 1), or is flat and row-major.
// Numbers accumulate in the common type of the input and the output, and at least in float if they
// are 16-bit floats. Results are the same bits on every run, for one GPU, build and alignment.
// A wrong shape or axis, null data, or an output that overlaps the input throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/reduce/dispatch.cuh>
#include <lanework/reduce/types.cuh>
#include <optional>

namespace lanework {

struct reduce_options {
  std::optional<int> axis = std::nullopt;  ///< -1 is the last; none reduces the whole array
};

struct variance_options {
  std::optional<int> axis = std::nullopt;  ///< -1 is the last; none reduces the whole array
  int ddof = 0;                            ///< the divisor is the count less this
};

inline namespace LANEWORK_BUILD {

/// op(init, x0, x1, ...) for an associative `op`, which is given items in order unless it is known
/// to be `commutative`. `init` is a host value or a device scalar, which may be a whole-array
/// reduction's own output; it is used once, so it need not be an identity.
template <tiling Tile = tiling{}, class Input, class Output, class Init, class Op>
void reduce(Input&& input, Output&& output, Init&& init, const Op& op, const executor& where = {}) {
  detail::reduce<Tile>("reduce", detail::as_view(input), detail::as_result(output),
                       detail::make_fold_reducer<Input, Output>(init, op), detail::whole_array{},
                       where);
}
template <tiling Tile = tiling{}, class Input, class Output, class Init, class Op>
void reduce(Input&& input, Output&& output, Init&& init, const Op& op,
            const reduce_options& options, const executor& where = {}) {
  detail::reduce<Tile>("reduce", detail::as_view(input), detail::as_result(output),
                       detail::make_fold_reducer<Input, Output>(init, op), options.axis, where);
}

/// The sum; 0 for no items.
template <tiling Tile = tiling{}, class Input, class Output>
void sum(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("sum", detail::as_view(input), detail::as_result(output),
                       detail::sum_reducer<detail::sum_t<Input, Output>>{}, detail::whole_array{},
                       where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void sum(Input&& input, Output&& output, const reduce_options& options,
         const executor& where = {}) {
  detail::reduce<Tile>("sum", detail::as_view(input), detail::as_result(output),
                       detail::sum_reducer<detail::sum_t<Input, Output>>{}, options.axis, where);
}

/// The sum of a[i] * b[i], with no complex conjugate.
template <tiling Tile = tiling{}, class A, class B, class Output>
void dot(A&& a, B&& b, Output&& output, const executor& where = {}) {
  const auto products =
      lanework::map(lanework::zip(a, b), detail::widened_product<detail::result_t<Output>>{});
  detail::reduce<Tile>("dot", products, detail::as_result(output),
                       detail::sum_reducer<detail::dot_t<A, B, Output>>{}, detail::whole_array{},
                       where);
}
template <tiling Tile = tiling{}, class A, class B, class Output>
void dot(A&& a, B&& b, Output&& output, const reduce_options& options, const executor& where = {}) {
  const auto products =
      lanework::map(lanework::zip(a, b), detail::widened_product<detail::result_t<Output>>{});
  detail::reduce<Tile>("dot", products, detail::as_result(output),
                       detail::sum_reducer<detail::dot_t<A, B, Output>>{}, options.axis, where);
}

// The next three are constrained so that `using namespace lanework` does not capture min(a, b).

/// The least real number, or NaN if there is one. For no items: infinity, or the type's largest.
template <tiling Tile = tiling{}, detail::device_data Input, class Output>
void min(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("min", detail::as_view(input), detail::as_result(output),
                       detail::extreme_reducer<detail::compared_t<Input, Output>, false>{},
                       detail::whole_array{}, where);
}
template <tiling Tile = tiling{}, detail::device_data Input, class Output>
void min(Input&& input, Output&& output, const reduce_options& options,
         const executor& where = {}) {
  detail::reduce<Tile>("min", detail::as_view(input), detail::as_result(output),
                       detail::extreme_reducer<detail::compared_t<Input, Output>, false>{},
                       options.axis, where);
}

/// The greatest real number, or NaN if there is one. For no items: -infinity, or the type's lowest.
template <tiling Tile = tiling{}, detail::device_data Input, class Output>
void max(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("max", detail::as_view(input), detail::as_result(output),
                       detail::extreme_reducer<detail::compared_t<Input, Output>, true>{},
                       detail::whole_array{}, where);
}
template <tiling Tile = tiling{}, detail::device_data Input, class Output>
void max(Input&& input, Output&& output, const reduce_options& options,
         const executor& where = {}) {
  detail::reduce<Tile>("max", detail::as_view(input), detail::as_result(output),
                       detail::extreme_reducer<detail::compared_t<Input, Output>, true>{},
                       options.axis, where);
}

/// `min` and `max` in one pass, to zip(least, greatest).
template <tiling Tile = tiling{}, detail::device_data Input, class Output>
void minmax(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("minmax", detail::as_view(input), detail::as_result(output),
                       detail::make_minmax_reducer<Input, Output>(), detail::whole_array{}, where);
}
template <tiling Tile = tiling{}, detail::device_data Input, class Output>
void minmax(Input&& input, Output&& output, const reduce_options& options,
            const executor& where = {}) {
  detail::reduce<Tile>("minmax", detail::as_view(input), detail::as_result(output),
                       detail::make_minmax_reducer<Input, Output>(), options.axis, where);
}

/// The first index of `min`, row-major for a whole mdspan; -1 for no items. The output is the
/// index, or zip(value, index).
template <tiling Tile = tiling{}, class Input, class Output>
void argmin(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("argmin", detail::as_view(input), detail::as_result(output),
                       detail::make_arg_reducer<false, Input, Output>(), detail::whole_array{},
                       where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void argmin(Input&& input, Output&& output, const reduce_options& options,
            const executor& where = {}) {
  detail::reduce<Tile>("argmin", detail::as_view(input), detail::as_result(output),
                       detail::make_arg_reducer<false, Input, Output>(), options.axis, where);
}

/// The first index of `max`, row-major for a whole mdspan; -1 for no items. The output is the
/// index, or zip(value, index).
template <tiling Tile = tiling{}, class Input, class Output>
void argmax(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("argmax", detail::as_view(input), detail::as_result(output),
                       detail::make_arg_reducer<true, Input, Output>(), detail::whole_array{},
                       where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void argmax(Input&& input, Output&& output, const reduce_options& options,
            const executor& where = {}) {
  detail::reduce<Tile>("argmax", detail::as_view(input), detail::as_result(output),
                       detail::make_arg_reducer<true, Input, Output>(), options.axis, where);
}

/// The number of items that are not zero. `map` a predicate to count anything else.
template <tiling Tile = tiling{}, class Input, class Output>
void count(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("count", detail::as_view(input), detail::as_result(output),
                       detail::count_reducer<detail::tally::count>{}, detail::whole_array{}, where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void count(Input&& input, Output&& output, const reduce_options& options,
           const executor& where = {}) {
  detail::reduce<Tile>("count", detail::as_view(input), detail::as_result(output),
                       detail::count_reducer<detail::tally::count>{}, options.axis, where);
}

/// Whether some item is not zero; false for no items.
template <tiling Tile = tiling{}, class Input, class Output>
void any(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("any", detail::as_view(input), detail::as_result(output),
                       detail::count_reducer<detail::tally::any>{}, detail::whole_array{}, where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void any(Input&& input, Output&& output, const reduce_options& options,
         const executor& where = {}) {
  detail::reduce<Tile>("any", detail::as_view(input), detail::as_result(output),
                       detail::count_reducer<detail::tally::any>{}, options.axis, where);
}

/// Whether no item is zero; true for no items.
template <tiling Tile = tiling{}, class Input, class Output>
void all(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("all", detail::as_view(input), detail::as_result(output),
                       detail::count_reducer<detail::tally::all>{}, detail::whole_array{}, where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void all(Input&& input, Output&& output, const reduce_options& options,
         const executor& where = {}) {
  detail::reduce<Tile>("all", detail::as_view(input), detail::as_result(output),
                       detail::count_reducer<detail::tally::all>{}, options.axis, where);
}

/// The mean; NaN for no items. Integers are averaged in double.
template <tiling Tile = tiling{}, class Input, class Output>
void mean(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("mean", detail::as_view(input), detail::as_result(output),
                       detail::mean_reducer<detail::moment_t<Input, Output>>{},
                       detail::whole_array{}, where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void mean(Input&& input, Output&& output, const reduce_options& options,
          const executor& where = {}) {
  detail::reduce<Tile>("mean", detail::as_view(input), detail::as_result(output),
                       detail::mean_reducer<detail::moment_t<Input, Output>>{}, options.axis,
                       where);
}

/// The variance, in one pass, accurate also when the mean is large; NaN for no items.
template <tiling Tile = tiling{}, class Input, class Output>
void variance(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("variance", detail::as_view(input), detail::as_result(output),
                       detail::make_moments_reducer<false, Input, Output>(0), detail::whole_array{},
                       where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void variance(Input&& input, Output&& output, const variance_options& options,
              const executor& where = {}) {
  detail::reduce<Tile>("variance", detail::as_view(input), detail::as_result(output),
                       detail::make_moments_reducer<false, Input, Output>(options.ddof),
                       options.axis, where);
}

/// `mean` and `variance` in one pass, to zip(mean, variance).
template <tiling Tile = tiling{}, class Input, class Output>
void mean_variance(Input&& input, Output&& output, const executor& where = {}) {
  detail::reduce<Tile>("mean_variance", detail::as_view(input), detail::as_result(output),
                       detail::make_moments_reducer<true, Input, Output>(0), detail::whole_array{},
                       where);
}
template <tiling Tile = tiling{}, class Input, class Output>
void mean_variance(Input&& input, Output&& output, const variance_options& options,
                   const executor& where = {}) {
  detail::reduce<Tile>("mean_variance", detail::as_view(input), detail::as_result(output),
                       detail::make_moments_reducer<true, Input, Output>(options.ddof),
                       options.axis, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
