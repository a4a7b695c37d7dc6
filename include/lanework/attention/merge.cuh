// Merging partial results of attention by their log-sum-exp.
#pragma once

#include <lanework/attention/checks.cuh>
#include <lanework/attention/merge_kernel.cuh>

namespace lanework {

namespace detail {

inline constexpr const char* merge_name = "merge";

template <class A, class B>
struct two_parts {
  result_rows<const A> a;
  result_rows<const B> b;

  [[nodiscard]] LANEWORK_DEVICE partial_result gather(const merge_place& at, int /*slice*/,
                                                      int /*slices*/) const {
    const partial_result both[] = {a.load(at), b.load(at)};
    partial_result total = partial_result::empty();
    total.absorb(both[0]);
    total.absorb(both[1]);
    return total;
  }
};

template <class T>
struct stacked_parts {
  result_rows<const T> first;
  std::size_t count, item_stride, sum_stride;

  [[nodiscard]] LANEWORK_DEVICE partial_result gather(const merge_place& at, int slice,
                                                      int slices) const {
    const auto load = [&](std::size_t part) {
      result_rows<const T> rows = first;
      rows.items.data += part * item_stride;
      rows.log_sum_exp.data += part * sum_stride;
      return part < count ? rows.load(at) : partial_result::empty();
    };
    partial_result total = partial_result::empty();
    for (std::size_t part = slice; part < count; part += 2 * slices) {
      const partial_result both[] = {load(part), load(part + slices)};
      total.absorb(both[0]);
      total.absorb(both[1]);
    }
    return total;
  }
};

/// One float for each row of `results`, with their other axes or with one.
inline operand checked_merge_sums(const char* role, operand given, const operand& results) {
  shape wanted = results.extents;
  wanted.extent[--wanted.rank] = 0;
  given.role = role;
  if (given.extents.rank == 1 && given.extents.size() == wanted.size() && given.stride[0] == 1) {
    given.extents = wanted;
    given.stride = row_major_strides(wanted);
  }
  if (given.extents != wanted) reject_shapes(merge_name, given, results);
  return given;
}

/// The array at index 0 of the first axis.
inline operand first_of_stack(operand stack) {
  for (per_axis* axes : {&stack.extents.extent, &stack.stride}) {
    std::shift_left(axes->begin(), axes->end(), 1);
    axes->back() = 0;
  }
  --stack.extents.rank;
  return stack;
}

template <class T>
result_rows<const T> merge_input(const operand& items, const operand& sums, const operand& o) {
  if (items.extents != o.extents) reject_shapes(merge_name, items, o);
  return {head_rows_of<const T>(items), head_rows_of<const float>(sums)};
}

inline namespace LANEWORK_BUILD {

template <class T, class Parts>
void run_merge(const Parts& parts, std::size_t count, const operands& inputs, const operand& o,
               const merge_options& options, const executor& where) {
  const per_axis& extent = o.extents.extent;
  if (extent[3] == 0 || extent[3] > max_head_size)
    reject(merge_name, "the head size is ", extent[3], "; it must be from 1 to ", max_head_size);
  operands outputs{o};
  result_rows<T> out{head_rows_of<T>(o), {}};
  if (options.log_sum_exp.array) {
    outputs.push_back(checked_merge_sums("log_sum_exp", *options.log_sum_exp.array, o));
    out.log_sum_exp = head_rows_of<float>(outputs.back());
  }
  check_arrays(merge_name, inputs + outputs);
  check_overlap(merge_name, inputs, outputs, in_place::allowed);
  if (o.extents.size() == 0) return;
  const merge_plan plan(extent[0], extent[1], extent[2], static_cast<int>(extent[3]), count,
                        facts(merge_name));
  launch<merge_kernel<Parts, T>>(merge_name, plan.grid(), where, parts, out, plan);
}

}  // namespace LANEWORK_BUILD

template <class Data>
operand merge_sums(const char* role, const Data& sums, const operand& results) {
  return checked_merge_sums(role, *optional_array<const float>(sums).array, results);
}

}  // namespace detail

inline namespace LANEWORK_BUILD {

/// Gives o the attention over two disjoint sets of keys, from the result and the log-sum-exp of
/// each. a, b and o are [batch, head, query, dim], and each has its own type and strides. A part
/// whose log-sum-exp is -infinity is ignored.
///
/// o may be a or b, and likewise the log-sum-exp. Throws if shapes disagree or on other overlap.
template <class A, detail::device_data SumsA, detail::device_data B, detail::device_data SumsB,
          detail::device_data O>
void merge(const A& a, const SumsA& a_log_sum_exp, const B& b, const SumsB& b_log_sum_exp,
           const O& o, const merge_options& options, const executor& where = {}) {
  using namespace detail;
  if constexpr (takes<4, A, B> && gives<4, O>) {
    using TA = value_t<view_t<A>>;
    using TB = value_t<view_t<B>>;
    const operand out = attention_array<result_t<O>>("o", o);
    operands in{attention_array<TA>("a", a), attention_array<TB>("b", b)};
    in.push_back(merge_sums("a_log_sum_exp", a_log_sum_exp, in[0]));
    in.push_back(merge_sums("b_log_sum_exp", b_log_sum_exp, in[1]));
    const two_parts<TA, TB> parts{merge_input<TA>(in[0], in[2], out),
                                  merge_input<TB>(in[1], in[3], out)};
    run_merge<result_t<O>>(parts, 2, in, out, options, where);
  }
}

template <class A, detail::device_data SumsA, detail::device_data B, detail::device_data SumsB,
          detail::device_data O>
void merge(const A& a, const SumsA& a_log_sum_exp, const B& b, const SumsB& b_log_sum_exp,
           const O& o, const executor& where = {}) {
  merge(a, a_log_sum_exp, b, b_log_sum_exp, o, merge_options{}, where);
}

/// The same for any number of parts, stacked as [part, batch, head, query, dim] and
/// [part, batch, head, query]. No parts give zeros. The outputs may not overlap them.
template <class Parts, detail::device_data Sums, detail::device_data O>
void merge(const Parts& parts, const Sums& parts_log_sum_exp, const O& o,
           const merge_options& options, const executor& where = {}) {
  using namespace detail;
  if constexpr (takes<5, Parts> && gives<4, O>) {
    using T = value_t<view_t<Parts>>;
    static_assert(is_mdspan<Parts> && view_t<Parts>::rank == 5 && attention_item<T>,
                  "lanework: merge's parts are an mdspan of [part, batch, head, query, dim], of "
                  "__half, __nv_bfloat16 or float");
    const operand out = attention_array<result_t<O>>("o", o);
    operand items = describe("parts", as_view(parts)).front();
    operand sums = merge_sums("parts_log_sum_exp", parts_log_sum_exp, items);
    items.in_step = sums.in_step = false;
    operand part = first_of_stack(items);
    part.role = "each part";
    stacked_parts<T> stack{merge_input<T>(part, first_of_stack(sums), out), parts.extent(0),
                           items.stride[0], sums.stride[0]};
    stack.first.aligned &= stack.item_stride * sizeof(T) % 16 == 0;
    run_merge<result_t<O>>(stack, stack.count, {items, sums}, out, options, where);
  }
}

template <class Parts, detail::device_data Sums, detail::device_data O>
void merge(const Parts& parts, const Sums& parts_log_sum_exp, const O& o,
           const executor& where = {}) {
  merge(parts, parts_log_sum_exp, o, merge_options{}, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework
