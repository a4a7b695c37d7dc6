// Draws a stencil's shapes, borders and layouts, runs it, and compares it with the reference.
#pragma once

#include <lanework/stencil.cuh>
#include <support/ordeal.cuh>

#include "reference.hpp"

namespace harness {

using reference::point;

/// One array of a call, without its type.
struct array {
  point extent, stride;
  void* data = nullptr;
  std::function<double(std::size_t, bool after)> item{};

  [[nodiscard]] std::size_t offset(point p) const {
    std::size_t sum = 0;
    for (int d = 0; d < 4; ++d) sum += extent[d] == 1 ? 0 : p[d] * stride[d];
    return sum;
  }
  [[nodiscard]] std::size_t span() const {
    if (std::ranges::count(extent, 0) > 0) return 0;
    return offset({extent[0] - 1, extent[1] - 1, extent[2] - 1, extent[3] - 1}) + 1;
  }

  /// The batch and the last `Axes` axes.
  template <class T, std::size_t Axes>
  [[nodiscard]] auto view() const {
    cuda::std::array<std::size_t, Axes + 1> sizes{};
    cuda::std::array<std::size_t, Axes + 1> strides{};
    for (std::size_t axis = 0; axis <= Axes; ++axis) {
      sizes[axis] = extent[axis == 0 ? 0 : 3 - Axes + axis];
      strides[axis] = stride[axis == 0 ? 0 : 3 - Axes + axis];
    }
    return lw::detail::strided_mdspan<Axes + 1>(static_cast<T*>(data),
                                                lw::detail::extents<Axes + 1>(sizes), strides);
  }
};

enum class use : std::uint8_t { input, output, both };

using allocator = void (*)(test::trial&, array&, use);

template <class T>
void allocate(test::trial& t, array& a, use role) {
  const test::array<T> memory = role == use::input    ? t.input<T>(a.span())
                                : role == use::output ? t.output<T>(a.span())
                                                      : t.input_output<T>(a.span());
  a.data = memory.data();
  a.item = [memory](std::size_t i, bool after) {
    return static_cast<double>(test::exact((after ? memory.host() : memory.before())[i]));
  };
}

struct call {
  reference::setup setup;
  bool is_single = true;  ///< `stencil`, and not `stencil_steps`
  std::vector<array> inputs, outputs;
  void* residual = nullptr;
  lw::residual_norm norm = lw::residual_norm::max;

  /// Input k has the constant k + 1.
  template <class Options>
  [[nodiscard]] Options options(const auto& fill) const {
    const auto& e = setup.ends;
    Options result{.border = setup.axes == 1   ? lw::borders{e[3]}
                             : setup.axes == 2 ? lw::borders{e[2], e[3]}
                                               : lw::borders{e[1], e[2], e[3]},
                   .fill = fill,
                   .norm = norm};
    if (residual != nullptr) {
      result.residual = static_cast<decltype(result.residual.get())>(residual);
    }
    return result;
  }
};

struct subject {
  std::vector<int> radius;
  std::vector<allocator> inputs;
  std::size_t outputs = 1;  ///< they have the types of the first inputs
  allocator residual = allocate<double>;
  reference::rule rule;
  double error_per_step = 0;
  std::function<void(const call&, cudaStream_t)> launch;
};

/// The usual calls are those of the direct kernel: row-major, with no constant and no residual.
/// Their rows are mostly whole packs, which chance would seldom give.
enum class calls : std::uint8_t { any, usual };

/// Mostly row-major: packed, padded to whole packs, or padded by any amount.
inline array draw_layout(point extent, calls kind, test::random& rng) {
  std::array<int, 4> order = {3, 2, 1, 0};
  if (kind == calls::any && rng.below(8) == 0) std::swap(order[0], order[1 + rng.below(3)]);
  const std::size_t padding = rng.below(4);
  array result{.extent = extent, .stride = {}};
  std::int64_t size = 1;
  for (const int d : order) {
    result.stride[d] = size;
    size *= std::max<std::int64_t>(extent[d], 1);
    if (padding == 1) size += static_cast<std::int64_t>(rng.below(4));
    if (padding > 1) size = (size + 15) / 16 * 16;
  }
  return result;
}

inline reference::setup draw_setup(const std::vector<int>& radius, bool is_single, calls kind,
                                   test::random& rng) {
  const auto below = [&](std::size_t bound) { return static_cast<std::int64_t>(rng.below(bound)); };
  const auto any_border = [&] {
    const auto mode = static_cast<lw::border>(rng.below(7));
    return kind == calls::usual && mode == lw::border::constant ? lw::border::fixed : mode;
  };
  const int axes = static_cast<int>(radius.size());
  reference::setup result{.axes = axes, .steps = is_single ? 1 : below(axes == 3 ? 9 : 28)};
  // Some grids are smaller than the radius, and some span several tiles along every axis.
  const point most = axes == 1            ? point{3, 1, 1, 4000}
                     : axes == 2          ? point{2, 1, 50, 500}
                     : kind == calls::any ? point{2, 8, 30, 140}
                                          : point{2, 14, 20, 300};
  const bool is_large = rng.below(test::small_run() || kind == calls::usual ? 2 : 4) == 0;
  const lw::border common = any_border();
  const bool is_mixed = rng.below(2) == 0;
  result.extent[0] = is_large ? 1 : 1 + below(most[0]);
  for (int d = 4 - axes; d < 4; ++d) {
    lw::axis_border& ends = result.ends[d];
    ends = is_mixed ? lw::axis_border(any_border(), any_border()) : common;
    if (ends.low == lw::border::wrap || ends.high == lw::border::wrap) ends = lw::border::wrap;
    result.radius[d] = radius[d - 4 + axes];
    result.extent[d] =
        is_large ? most[d] - below(most[d] / 2) : static_cast<std::int64_t>(rng.extent(most[d]));
    if (kind == calls::usual && d == 3)
      result.extent[d] -= result.extent[d] % (rng.below(3) == 0 ? 2 : 8);
    if (ends.low == lw::border::halo) result.extent[d] += result.radius[d] * result.steps;
    if (ends.high == lw::border::halo) result.extent[d] += result.radius[d] * result.steps;
  }
  return result;
}

inline void verify(const subject& tested, const call& c, const array& residual) {
  std::vector<reference::field> fields;
  for (const array& input : c.inputs) {
    fields.push_back({.items = {}, .fill = static_cast<double>(fields.size() + 1)});
    reference::for_cells({}, c.setup.extent, [&](point p) {
      fields.back().items.push_back(input.item(input.offset(p), false));
    });
  }
  const reference::field before =
      reference::run(c.setup, fields, static_cast<int>(tested.outputs), tested.rule);

  const double bound = tested.error_per_step * static_cast<double>(c.setup.steps);
  const auto box = c.setup.inside(lw::border::halo, c.setup.steps);
  long double norms[3] = {};
  long double cells = 0;
  std::vector<std::vector<bool>> is_cell;
  is_cell.reserve(c.outputs.size());
  for (const array& output : c.outputs) is_cell.emplace_back(output.span());
  reference::for_cells(box[0], box[1], [&](point p) {
    const point q = {p[0], p[1] - box[0][1], p[2] - box[0][2], p[3] - box[0][3]};
    const std::size_t i = c.setup.offset(p);
    for (std::size_t k = 0; k < tested.outputs; ++k) {
      const double got = c.outputs[k].item(c.outputs[k].offset(q), true);
      is_cell[k][c.outputs[k].offset(q)] = true;
      if (test::close(got, fields[k].items[i], bound)) continue;
      FAIL("output " << k << " at " << q[0] << ", " << q[1] << ", " << q[2] << ", " << q[3]
                     << " is " << got << ", not " << fields[k].items[i]);
    }
    const long double change = std::abs(fields[0].items[i] - before.items[i]);
    norms[0] = std::max(norms[0], change);
    norms[1] += change;
    norms[2] += change * change;
    cells += 1;
  });
  for (std::size_t k = 0; k < tested.outputs; ++k) {
    for (std::size_t i = 0; i < is_cell[k].size(); ++i) {
      if (is_cell[k][i] || test::close(c.outputs[k].item(i, true), c.outputs[k].item(i, false), 0))
        continue;
      FAIL("output " << k << " has changed between its cells, at item " << i);
    }
  }
  SUCCEED("every cell matches");
  if (c.residual == nullptr) return;

  // Each change is off by two bounds at most, and a sum of n terms by n roundings.
  norms[2] = std::sqrt(norms[2]);
  const long double norm_of_ones[] = {1, cells, std::sqrt(cells)};
  const auto n = static_cast<int>(c.norm);
  const double roundoff = tested.residual == allocate<float> ? 0x1p-24 : 0x1p-53;
  test::require_close(
      std::vector{residual.item(0, true)},
      {{norms[n], 2 * bound * norm_of_ones[n] + (n == 0 ? 1 : cells + 2) * roundoff * norms[n]}});
}

inline void exercise(unsigned trials, const subject& tested, calls kind = calls::any) {
  test::trials(trials, [&](test::trial& t) {
    test::random& rng = t.rng();
    call c;
    c.is_single = t.size() % 2 == 0 || (kind == calls::usual && tested.radius.size() < 3);
    c.setup = draw_setup(tested.radius, c.is_single, kind, rng);
    const auto box = c.setup.inside(lw::border::halo, c.setup.steps);
    point output = c.setup.extent;
    std::string story = lw::detail::text(c.setup.steps, " steps");
    for (int d = 0; d < 4; ++d) {
      output[d] = box[1][d] - box[0][d];
      story += lw::detail::text(", ", c.setup.extent[d], " between borders ",
                                static_cast<int>(c.setup.ends[d].low), " and ",
                                static_cast<int>(c.setup.ends[d].high));
    }
    const bool in_place = !c.is_single && output == c.setup.extent && rng.below(3) == 0;
    CAPTURE(story, c.is_single, in_place);

    const test::random layouts(rng.bits());
    const bool alike = rng.below(4) > 0;
    const auto add = [&](std::vector<array>& list, point extent, std::size_t k, use role) {
      test::random same = layouts;
      list.push_back(draw_layout(extent, kind, alike ? same : rng));
      tested.inputs[k](t, list.back(), role);
    };
    for (std::size_t k = 0; k < tested.inputs.size(); ++k) {
      point extent = c.setup.extent;
      if (k >= tested.outputs && rng.below(2) == 0) extent[rng.below(4)] = 1;  // it broadcasts
      add(c.inputs, extent, k, in_place && k < tested.outputs ? use::both : use::input);
      if (k >= tested.outputs) continue;
      in_place ? c.outputs.push_back(c.inputs[k]) : add(c.outputs, output, k, use::output);
    }
    array residual{.extent = {1, 1, 1, 1}, .stride = {}};
    if (kind == calls::any && rng.below(2) == 0) tested.residual(t, residual, use::output);
    c.residual = residual.data;
    c.norm = static_cast<lw::residual_norm>(rng.below(3));

    t.run([&](cudaStream_t stream) { tested.launch(c, stream); },
          [&] { verify(tested, c, residual); });
  });
}

}  // namespace harness
