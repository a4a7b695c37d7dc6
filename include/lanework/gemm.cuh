// Matrix products.
#pragma once

#include <lanework/core.cuh>
#include <lanework/gemm/conjugate.cuh>
#include <lanework/gemm/dispatch.cuh>
#include <lanework/gemm/epilogues.cuh>
#include <lanework/gemm/slices.cuh>

namespace lanework {

/// The options of a product from A to D, for a variable that holds them.
template <class A, class D = A>
using gemm_options_for =
    gemm_options<detail::gemm_value_t<detail::gemm_sum_t<detail::value_t<detail::view_t<A>>>,
                                      detail::value_t<detail::view_t<D>>>,
                 detail::value_t<detail::view_t<D>>>;

namespace detail {

template <class F>
concept gemm_epilogue = functor_argument<F> && !requires(F options) { options.a_scale; };

template <class Data>
operand gemm_array(const char* role, Data&& x) {
  static_assert(!std::is_base_of_v<view_base, std::remove_cvref_t<Data>> && view_t<Data>::rank > 0,
                "lanework: gemm takes matrices, batches of them and vectors, but no lazy input");
  return describe(role, as_view(x)).front();
}

inline operand named(const char* role, operand array) {
  array.role = role;
  return array;
}

inline namespace LANEWORK_BUILD {

template <precision Precision, gemm_tiling Tile, class T, class Value, class Out, class Epilogue>
void run_gemm(const operand& a, const operand& b, const operand& d, const Epilogue& epilogue,
              const gemm_options<Value, Out>& options, const executor& where) {
  using output_type = gemm_output<gemm_sum_t<T>, Out, Epilogue>;
  gemm_arrays arrays{.a = a,
                     .b = b,
                     .c = named("C", options.c.array.value_or(d)),
                     .d = d,
                     .a_scale = named("a_scale", options.a_scale.array.value_or(operand{})),
                     .b_scale = named("b_scale", options.b_scale.array.value_or(operand{})),
                     .conjugated = {options.conjugate_a, options.conjugate_b}};
  const float scale = options.a_scale.value * options.b_scale.value;
  if ((!byte_factor<T> || !output_type::scales) &&
      (scale != 1 || options.a_scale.array || options.b_scale.array)) {
    reject(gemm_name,
           "a_scale and b_scale need 8-bit A and B, and a D of floats or narrow integers");
  }
  operands others;
  options.alpha.describe("alpha", others);
  options.beta.describe("beta", others);
  if constexpr (requires { epilogue.per_column(); }) others.push_back(epilogue.per_column());
  check_gemm(arrays, others);
  if constexpr (requires { epilogue.per_column(); }) {
    const std::size_t columns = arrays.d.extents.extent[arrays.d.extents.rank - 1];
    if (others.back().extents.size() != columns)
      reject(gemm_name, "the bias has ", others.back().extents.name(), " but D has ", columns,
             " columns");
  }
  if (d.extents.size() == 0) return;

  const scalar<Value> usual_beta = options.c.array ? 1 : 0;
  for (const gemm_slice& slice : slices_of(arrays, !std::is_same_v<Epilogue, no_epilogue>)) {
    output_type output{.size = slice.size,
                       .d = typed<Out>(slice.d),
                       .c = typed<const Out>(slice.c),
                       .row_scales = typed<const float>(slice.row_scales),
                       .column_scales = typed<const float>(slice.column_scales),
                       .alpha = options.alpha,
                       .beta = options.beta ? options.beta : usual_beta,
                       .scale = scale,
                       .epilogue = epilogue,
                       .transposed = slice.transposed,
                       .first_batch = slice.first_batch,
                       .batch_step = slice.batch_step,
                       .stacked = divisor(slice.stacked_rows)};
    constexpr std::size_t run_bytes = access_bytes(output_type::run * sizeof(Out));
    output.runs_align = output.d.rows_align(run_bytes) && output.c.rows_align(run_bytes);
    const gemm_inputs<T> inputs{slice.size, typed<const T>(slice.a), typed<const T>(slice.b)};
    if constexpr (complex_number<T>) {
      dispatch_conjugated<Precision, Tile>(inputs, output, slice.conjugated, where);
    } else {
      dispatch_gemm<Precision, Tile>(inputs, output, where);
    }
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace detail

inline namespace LANEWORK_BUILD {

/// D = epilogue(alpha A B + beta C), with shapes as in NumPy's matmul and any strides. The epilogue
/// takes (value), (value, row, column) or (value, row, column, batch). The Choices are a
/// `precision`, a `gemm_tiling`, or both.
///
/// C is not read where beta is 0. Results repeat bit for bit. Throws if the shapes disagree, or if
/// D overlaps an input other than a C that is exactly D.
template <auto... Choices, class A, class B, class D, detail::gemm_epilogue Epilogue>
void gemm(A&& a, B&& b, D&& d, const Epilogue& epilogue, const gemm_options_for<A, D>& options,
          const executor& where = {}) {
  using namespace detail;
  using T = value_t<view_t<A>>;
  constexpr auto exactness = chosen<precision, Choices...>();
  constexpr auto tile = chosen<gemm_tiling, Choices...>();
  constexpr bool supported = gemm_factor<T> && std::is_same_v<T, value_t<view_t<B>>>;
  static_assert(supported || !takes<0, A, B>,
                "lanework: gemm's A and B must both be __half, __nv_bfloat16, float, double, "
                "__nv_fp8_e4m3, std::int8_t, or complex float or double");
  static_assert(each_is_either<precision, gemm_tiling, Choices...>,
                "lanework: gemm's template arguments are a precision and a gemm_tiling");
  static_assert(exactness == precision::fp32 || std::is_same_v<T, float>,
                "lanework: only a product of floats has a choice of precision");
  static_assert((tile.rows | tile.columns) % 64 == 0 && tile.rows >= 0 && tile.rows <= 256 &&
                    tile.columns >= 0 && tile.columns <= 256,
                "lanework: a gemm_tiling's sides are multiples of 64, up to 256");
  if constexpr (supported && takes<0, A, B> && gives<0, D>) {
    run_gemm<exactness, tile, T>(gemm_array("A", a), gemm_array("B", b),
                                 describe("D", as_output(d)).front(), epilogue, options, where);
  }
}

template <auto... Choices, class A, class B, class D, detail::gemm_epilogue Epilogue>
void gemm(A&& a, B&& b, D&& d, const Epilogue& epilogue, const executor& where = {}) {
  gemm<Choices...>(a, b, d, epilogue, gemm_options_for<A, D>{}, where);
}

template <auto... Choices, class A, class B, class D>
void gemm(A&& a, B&& b, D&& d, const gemm_options_for<A, D>& options, const executor& where = {}) {
  gemm<Choices...>(a, b, d, detail::no_epilogue{}, options, where);
}

template <auto... Choices, class A, class B, class D>
void gemm(A&& a, B&& b, D&& d, const executor& where = {}) {
  gemm<Choices...>(a, b, d, detail::no_epilogue{}, gemm_options_for<A, D>{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
