// The forward pass: its public calls, and which kernel takes which.
#pragma once

#include <lanework/attention/checks.cuh>
#include <lanework/attention/decode/dispatch.cuh>
#include <lanework/attention/hopper/kernel.cuh>
#include <lanework/attention/mma.cuh>
#include <lanework/attention/plain.cuh>

namespace lanework {
namespace detail::inline LANEWORK_BUILD {

template <int Known, attention_tiling Tile, class T, class F>
void dispatch_attention(const attention_problem<T>& problem, const attention_rule<F>& rule,
                        const executor& where) {
  if (try_decode_attention<Known>(problem, rule, where)) return;
  if constexpr (half_float<T>) {
    const bool done = with_head_class<Known>(problem.shape.dim, [&]<int Size>() {
      return try_hopper_attention<Size, Tile>(problem, rule, where) ||
             try_mma_attention<Size, Tile>(problem, rule, where);
    });
    if (done) return;
  }
  plain_attention(problem, rule, where);
}

}  // namespace detail::inline LANEWORK_BUILD

inline namespace LANEWORK_BUILD {

/// o = softmax(scale q k^T) v for each head, with the functor's mask and scores. The arrays are
/// mdspans of [batch, head, token, dim] with any strides, and k and v may have a whole fraction of
/// the heads. The Choices are a `head_size`, an `attention_tiling`, or both.
///
/// A query that sees no key gives zeros. Results repeat bit for bit. Throws if the shapes disagree,
/// if the head size is past 256, or if an output overlaps another array.
template <auto... Choices, class Q, class K, class V, class O, detail::attention_functor F>
void attention(const Q& q, const K& k, const V& v, const O& o, const F& functor,
               const attention_options& options, const executor& where = {}) {
  using namespace detail;
  using T = result_t<O>;
  static_assert(each_is_either<head_size, attention_tiling, Choices...>,
                "lanework: attention's template arguments are a head_size and an attention_tiling");
  if constexpr (takes<4, Q, K, V> && gives<4, O>) {
    const operand queries = attention_array<T>("q", q);
    constexpr int known = known_head_size<Q, Choices...>();
    const attention_problem<T> problem = checked_attention<T>(
        attention_name, queries, attention_array<T>("k", k), attention_array<T>("v", v),
        attention_array<T>("o", o), functor, options, known);
    if (o.empty() || problem.shape.batches == 0) return;
    dispatch_attention<known, chosen<attention_tiling, Choices...>()>(
        problem, make_attention_rule(functor, options.causal), where);
  }
}

template <auto... Choices, class Q, class K, class V, class O, detail::attention_functor F>
void attention(const Q& q, const K& k, const V& v, const O& o, const F& functor,
               const executor& where = {}) {
  attention<Choices...>(q, k, v, o, functor, attention_options{}, where);
}

template <auto... Choices, class Q, class K, class V, class O>
void attention(const Q& q, const K& k, const V& v, const O& o, const attention_options& options,
               const executor& where = {}) {
  attention<Choices...>(q, k, v, o, detail::no_attention_functor{}, options, where);
}

template <auto... Choices, class Q, class K, class V, class O>
void attention(const Q& q, const K& k, const V& v, const O& o, const executor& where = {}) {
  attention<Choices...>(q, k, v, o, detail::no_attention_functor{}, attention_options{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
