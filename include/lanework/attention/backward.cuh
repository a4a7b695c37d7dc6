// The backward pass: its public calls, their checks, and which kernel takes which.
#pragma once

#include <lanework/attention/backward/hopper.cuh>
#include <lanework/attention/backward/mma.cuh>
#include <lanework/attention/backward/plain.cuh>
#include <lanework/attention/checks.cuh>

namespace lanework {

namespace detail::backward {

struct arrays {
  operand q, k, v, o, log_sum_exp, d_o, dq, dk, dv;
};

template <class T, class F>
problem<T> checked(const arrays& x, const F& functor, const attention_backward_options& options,
                   int known_size) {
  operands inputs;
  const attention_shape shape =
      checked_attention_shape(name,
                              {x.q, x.k, x.v, options.query_offsets.array,
                               options.key_offsets.array, options.key_lengths.array},
                              known_size, inputs);
  for (const operand* each : {&x.o, &x.d_o, &x.dq})
    if (each->extents != x.q.extents) reject_shapes(name, *each, x.q);
  if (x.dk.extents != x.k.extents) reject_shapes(name, x.dk, x.k);
  if (x.dv.extents != x.v.extents) reject_shapes(name, x.dv, x.v);
  const operand log_sums = checked_log_sum_exp(name, x.log_sum_exp, x.q);
  inputs = inputs + operands{x.o, log_sums, x.d_o};
  const operands outputs{x.dq, x.dk, x.dv};
  check_attention_functor(name, functor, shape, inputs);
  check_arrays(name, inputs + outputs);
  check_overlap(name, inputs, outputs, in_place::forbidden);
  return {.shape = shape,
          .q = head_rows_of<const T>(x.q),
          .k = head_rows_of<const T>(x.k),
          .v = head_rows_of<const T>(x.v),
          .o = head_rows_of<const T>(x.o),
          .d_o = head_rows_of<const T>(x.d_o),
          .log_sum_exp = head_rows_of<const float>(log_sums),
          .dq = head_rows_of<T>(x.dq),
          .dk = head_rows_of<T>(x.dk),
          .dv = head_rows_of<T>(x.dv),
          .scale = checked_attention_scale(name, options.scale, shape.dim),
          .repeatable = options.repeatable};
}

inline namespace LANEWORK_BUILD {

template <int Known, class T, class F>
void dispatch(const problem<T>& x, const attention_rule<F>& rule, const executor& where) {
  if (x.shape.batches == 0 || x.shape.key_heads == 0) return;
  if (x.shape.queries.extent == 0 && x.shape.keys.extent == 0) return;
  if constexpr (half_float<T>) {
    const auto on_tensor_cores = [&]<int Size>() {
      return try_hopper<tuned_hopper_tile<Size, side::keys, F>,
                        tuned_hopper_tile<Size, side::queries, F>>(x, rule, where) ||
             try_mma<Size>(x, rule, where);
    };
    if (with_head_class<Known>(x.shape.dim, on_tensor_cores)) return;
  }
  run_plain(x, rule, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace detail::backward

inline namespace LANEWORK_BUILD {

/// Given d_o, the gradient of a loss by the output of `attention`, overwrites dq, dk and dv with
/// its gradients by q, k and v. `o` and `log_sum_exp` are what the forward call wrote, and the
/// functor and options must be that call's. A functor that changes scores needs a member
/// `derivative`.
///
/// Unless `repeatable`, dq may be added up by float atomics. Keys past `key_lengths` get zeros.
/// Throws if the shapes disagree, if the head size is past 256, or if an output overlaps another
/// array.
template <head_size Size = head_size{}, class Q, class K, class V, class O, class DO, class DQ,
          class DK, class DV, detail::attention_functor F>
void attention_backward(const Q& q, const K& k, const V& v, const O& o,
                        const detail::optional_array<const float>& log_sum_exp, const DO& d_o,
                        const DQ& dq, const DK& dk, const DV& dv, const F& functor,
                        const attention_backward_options& options, const executor& where = {}) {
  using namespace detail;
  if constexpr (takes<4, Q, K, V, O, DO> && gives<4, DQ, DK, DV>) {
    using T = std::common_type_t<result_t<DQ>, result_t<DK>, result_t<DV>>;
    const backward::arrays given{
        attention_array<T>("q", q),
        attention_array<T>("k", k),
        attention_array<T>("v", v),
        attention_array<T>("o", o),
        log_sum_exp.array.value_or(operand{.extents = {.rank = 1}, .stride = {1}}),
        attention_array<T>("d_o", d_o),
        attention_array<T>("dq", dq),
        attention_array<T>("dk", dk),
        attention_array<T>("dv", dv)};
    constexpr int known = known_head_size<Q, Size>();
    backward::dispatch<known>(backward::checked<T>(given, functor, options, known),
                              make_attention_rule(functor, options.causal), where);
  }
}

template <head_size Size = head_size{}, class Q, class K, class V, class O, class DO, class DQ,
          class DK, class DV, detail::attention_functor F>
void attention_backward(const Q& q, const K& k, const V& v, const O& o,
                        const detail::optional_array<const float>& log_sum_exp, const DO& d_o,
                        const DQ& dq, const DK& dk, const DV& dv, const F& functor,
                        const executor& where = {}) {
  attention_backward<Size>(q, k, v, o, log_sum_exp, d_o, dq, dk, dv, functor,
                           attention_backward_options{}, where);
}

template <head_size Size = head_size{}, class Q, class K, class V, class O, class DO, class DQ,
          class DK, class DV>
void attention_backward(const Q& q, const K& k, const V& v, const O& o,
                        const detail::optional_array<const float>& log_sum_exp, const DO& d_o,
                        const DQ& dq, const DK& dk, const DV& dv,
                        const attention_backward_options& options, const executor& where = {}) {
  attention_backward<Size>(q, k, v, o, log_sum_exp, d_o, dq, dk, dv, detail::no_attention_functor{},
                           options, where);
}

template <head_size Size = head_size{}, class Q, class K, class V, class O, class DO, class DQ,
          class DK, class DV>
void attention_backward(const Q& q, const K& k, const V& v, const O& o,
                        const detail::optional_array<const float>& log_sum_exp, const DO& d_o,
                        const DQ& dq, const DK& dk, const DV& dv, const executor& where = {}) {
  attention_backward<Size>(q, k, v, o, log_sum_exp, d_o, dq, dk, dv, detail::no_attention_functor{},
                           attention_backward_options{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
