// The checks of a product's arrays, which also bring them to one rank.
#pragma once

#include <lanework/core/checks.cuh>
#include <lanework/gemm/problem.cuh>

namespace lanework::detail {

/// Those that a product can do without are null.
struct gemm_arrays {
  operand a, b, c, d, a_scale, b_scale;
  conjugations conjugated;
};

/// The shape of A B, as NumPy's matmul has it.
inline shape product_shape(const operand& a, const operand& b) {
  const auto from_back = [](const operand& x, int place) {
    return place <= x.extents.rank ? x.extents.extent[x.extents.rank - place] : 1;
  };
  const auto refuse = [&](const char* why) {
    reject(gemm_name, "A has ", a.extents.name(), " and B has ", b.extents.name(), ": ", why);
  };
  if (from_back(a, 1) != from_back(b, b.extents.rank == 1 ? 1 : 2))
    refuse("A's columns and B's rows differ in number");
  shape result;
  for (int place = std::max(a.extents.rank, b.extents.rank); place > 2; --place) {
    const std::size_t left = from_back(a, place);
    const std::size_t right = from_back(b, place);
    if (left != right && left != 1 && right != 1) refuse("their batches do not broadcast");
    result.extent[result.rank++] = left == 1 ? right : left;
  }
  if (a.extents.rank > 1) result.extent[result.rank++] = from_back(a, 2);
  if (b.extents.rank > 1) result.extent[result.rank++] = from_back(b, 1);
  if (result.rank == 0) result.extent[result.rank++] = 1;
  return result;
}

/// Gives `x` the shape `to`, with strides of 0 where it repeats.
inline bool broadcast(operand& x, const shape& to) {
  per_axis stride{};
  if (x.extents.rank > to.rank) return false;
  for (int own = 0, axis = to.rank - x.extents.rank; axis < to.rank; ++own, ++axis) {
    if (x.extents.extent[own] == 1) continue;
    if (x.extents.extent[own] != to.extent[axis]) return false;
    stride[axis] = x.stride[own];
  }
  x.extents = to;
  x.stride = stride;
  return true;
}

/// Inserts an axis of one item, with `after` axes after it.
inline void insert_axis(operand& x, int after) {
  int axis = x.extents.rank++;
  for (; after > 0; --after, --axis) {
    x.extents.extent[axis] = x.extents.extent[axis - 1];
    x.stride[axis] = x.stride[axis - 1];
  }
  x.extents.extent[axis] = 1;
  x.stride[axis] = 0;
}

inline void exchange_last_axes(operand& x) {
  const int last = x.extents.rank - 1;
  std::swap(x.extents.extent[last - 1], x.extents.extent[last]);
  std::swap(x.stride[last - 1], x.stride[last]);
}

/// Scales broadcast to D's batches and then its rows, or its columns. This spreads them over D.
inline void spread_scales(operand& scales, const shape& d, bool by_row) {
  if (scales.item_bytes == 0) return;
  shape lines = d;
  --lines.rank;
  lines.extent[lines.rank - 1] = d.extent[d.rank - (by_row ? 2 : 1)];
  if (!broadcast(scales, lines)) {
    reject(gemm_name, scales.name(), " has ", scales.extents.name(),
           ", which does not broadcast to ", lines.name());
  }
  insert_axis(scales, by_row ? 0 : 1);
  broadcast(scales, d);
}

/// Makes every check, and leaves all arrays with D's batch axes and then two more. `others` are
/// further inputs, which D must not overlap.
inline void check_gemm(gemm_arrays& x, const operands& others) {
  operands inputs = operands{x.a, x.b, x.a_scale, x.b_scale} + others;
  check_arrays(gemm_name, inputs + operands{x.c, x.d});
  check_output_shape(gemm_name, {x.d}, product_shape(x.a, x.b));
  check_overlap(gemm_name, inputs, {x.d}, in_place::forbidden);
  check_overlap(gemm_name, {x.c}, {x.d}, in_place::allowed);
  if (!broadcast(x.c, x.d.extents))
    reject(gemm_name, "C has ", x.c.extents.name(), ", which does not broadcast to D's ",
           x.d.extents.name());

  // A vector is one row of A, or one column of B.
  const bool row = x.a.extents.rank == 1;
  const bool column = x.b.extents.rank == 1;
  if (row) insert_axis(x.a, 1);
  if (column) insert_axis(x.b, 0);
  for (operand* const result : {&x.c, &x.d}) {
    if (column) insert_axis(*result, 0);
    if (row && !column) insert_axis(*result, 1);  // a dot product's D has an axis to spare
  }
  const shape d = x.d.extents;
  broadcast(x.d, d);
  for (operand* const factor : {&x.a, &x.b}) {
    shape full = d;
    std::copy_n(&factor->extents.extent[factor->extents.rank - 2], 2, &full.extent[d.rank - 2]);
    broadcast(*factor, full);
  }
  spread_scales(x.a_scale, d, true);
  spread_scales(x.b_scale, d, false);

  // A x is computed as x^T A^T, so that an epilogue's column is always along D's last axis.
  if (!column) return;
  std::swap(x.a, x.b);
  std::swap(x.a_scale, x.b_scale);
  std::swap(x.conjugated.a, x.conjugated.b);
  for (operand* const each : {&x.a, &x.b, &x.c, &x.d, &x.a_scale, &x.b_scale}) {
    if (each->item_bytes > 0) exchange_last_axes(*each);
  }
}

}  // namespace lanework::detail
