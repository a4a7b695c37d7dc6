// Decoding: a few queries of each sequence over a long cache of keys and values.
#pragma once

#include <lanework/attention/checks.cuh>
#include <lanework/attention/decode/dispatch.cuh>

namespace lanework {

namespace detail {

inline constexpr const char* decode_name = "attention_decode";

/// Checks a paged cache, and returns the shape in which the sequences see it, with no memory.
inline operand checked_paged_cache(const operand& q, const operand& k, const operand& v,
                                   const operand& table) {
  if (k.extents != v.extents) reject_shapes(decode_name, k, v);
  if (k.extents.extent[3] != q.extents.extent[3]) reject_shapes(decode_name, q, k);
  if (table.extents.rank != 2 || table.extents.extent[0] != q.extents.extent[0]) {
    reject(decode_name, "page_table has ", table.extents.name(),
           " but must be a matrix with a row for each of the ", q.extents.extent[0], " sequences");
  }
  check_arrays(decode_name, {k, v, table});
  const std::size_t pages = k.extents.extent[0], size = k.extents.extent[2];
  const std::size_t columns = table.extents.extent[1];
  if (std::max({pages, size, columns}) > max_tokens || columns * size > max_tokens) {
    reject(decode_name, "k has ", pages, " pages of ", size, " tokens, and page_table has ",
           columns, " for each sequence; the limit on pages, and on a sequence's tokens, is ",
           max_tokens);
  }
  if (pages == 0 && table.extents.size() > 0)
    reject(decode_name, "page_table has ", table.extents.name(), " but k has no pages");
  operand seen{.extents = k.extents, .role = "the paged cache"};
  seen.extents.extent[0] = q.extents.extent[0];
  seen.extents.extent[2] = columns * size;
  return seen;
}

/// Makes all checks of a decode, and describes its pages if it has any.
template <class T, class F>
attention_problem<T> checked_decode(const operand& q, const operand& k, const operand& v,
                                    const operand& o, const F& functor,
                                    const attention_decode_options& options, int known_size,
                                    cache_pages& pages) {
  std::optional<operand> table = options.page_table.array;
  if (table) table->role = "page_table";
  const operand keys = table ? checked_paged_cache(q, k, v, *table) : k;
  attention_problem<T> problem =
      checked_attention<T>(decode_name, q, keys, table ? keys : v, o, functor,
                           {.scale = options.scale,
                            .key_lengths = options.key_lengths,
                            .log_sum_exp = options.log_sum_exp},
                           known_size);
  if (const std::size_t rows = q.extents.extent[1] * q.extents.extent[2]; rows > max_tokens)
    reject(decode_name, "q has ", rows, " queries over all heads; the limit is ", max_tokens);
  if (!table) return problem;

  operands outputs{o};
  if (options.log_sum_exp.array)
    outputs.push_back(checked_log_sum_exp(decode_name, *options.log_sum_exp.array, q));
  check_overlap(decode_name, {k, v, *table}, outputs, in_place::forbidden);
  problem.k = head_rows_of<const T>(k);
  problem.v = head_rows_of<const T>(v);
  pages = {.table = static_cast<const int*>(table->data),
           .batch_stride = table->stride[0],
           .page_stride = table->stride[1],
           .size = divisor(greater<std::size_t>(k.extents.extent[2], 1)),
           .last = static_cast<int>(k.extents.extent[0]) - 1};
  return problem;
}

}  // namespace detail

inline namespace LANEWORK_BUILD {

/// `attention` for a few queries of each sequence, split over the keys, which may be paged. Lengths
/// and page numbers are read on the device and clamped to the arrays, so one graph serves every
/// step. Rows past a length are never read. The Choices are a `head_size`, a `tiling`, or both.
///
/// Results repeat bit for bit for the same lengths. Throws as `attention` does, and if the page
/// table has not one row for each sequence.
template <auto... Choices, class Q, class K, class V, class O, detail::attention_functor F>
void attention_decode(const Q& q, const K& k, const V& v, const O& o, const F& functor,
                      const attention_decode_options& options, const executor& where = {}) {
  using namespace detail;
  using T = result_t<O>;
  static_assert(each_is_either<head_size, tiling, Choices...>,
                "lanework: attention_decode's template arguments are a head_size and a tiling");
  if constexpr (takes<4, Q, K, V> && gives<4, O>) {
    constexpr int threads = or_default<chosen<tiling, Choices...>()>({}).threads;
    const operand queries = attention_array<T>("q", q);
    constexpr int known = known_head_size<Q, Choices...>();
    cache_pages pages;
    const attention_problem<T> problem =
        checked_decode<T>(queries, attention_array<T>("k", k), attention_array<T>("v", v),
                          attention_array<T>("o", o), functor, options, known, pages);
    if (o.empty()) return;
    const auto rule = make_attention_rule(functor, options.causal);
    if constexpr (half_float<T>) {
      const bool done = with_head_class<known>(problem.shape.dim, [&]<int Size>() {
        return try_mma_decode<Size>(decode_name, problem, pages, rule, threads, where);
      });
      if (done) return;
    }
    run_plain_decode(decode_name, problem, pages, rule, threads, where);
  }
}

template <auto... Choices, class Q, class K, class V, class O, detail::attention_functor F>
void attention_decode(const Q& q, const K& k, const V& v, const O& o, const F& functor,
                      const executor& where = {}) {
  attention_decode<Choices...>(q, k, v, o, functor, attention_decode_options{}, where);
}

template <auto... Choices, class Q, class K, class V, class O>
void attention_decode(const Q& q, const K& k, const V& v, const O& o,
                      const attention_decode_options& options, const executor& where = {}) {
  attention_decode<Choices...>(q, k, v, o, detail::no_attention_functor{}, options, where);
}

template <auto... Choices, class Q, class K, class V, class O>
void attention_decode(const Q& q, const K& k, const V& v, const O& o, const executor& where = {}) {
  attention_decode<Choices...>(q, k, v, o, detail::no_attention_functor{},
                               attention_decode_options{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
