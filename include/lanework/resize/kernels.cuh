// The resizing kernels. Each thread finds the sources of its few columns once, and then walks down
// the rows of a strip.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/resize/strip.cuh>

namespace lanework::detail {

template <int Count, int Pack, class In, class Out>
LANEWORK_DEVICE void resize_nearest(const resize_job<In, Out>& job,
                                    const resize_strip<Count, Pack, In, Out>& strip) {
  using real = resize_real_t<In, Out>;
  const auto source = make_pack<Count>(
      [&](int k) { return strip.source(k, job.x.nearest(strip.elements[k].column)); });

  // Narrow items keep memory busy only if several rows are on their way.
  constexpr int together = sizeof(In) < 4 ? 4 : 1;
  int y = strip.first_row;
  int wanted = job.y.nearest(y);
#pragma unroll 1
  for (int ahead = y;;) {
    // Outside the loop, the assembler would move this ahead of the work above.
    wait_for_previous_kernel();
    int end[together];  // of the output rows that repeat each input row
    pack<In, Count> items[together];
#pragma unroll
    for (int r = 0; r < together; ++r) {
      if (r > 0 && ahead == strip.end_row) break;
      const int held = wanted;
      const In* row = strip.input_row(held);
      items[r] = make_pack<Count>([&](int k) { return row[source[k]]; });
#pragma unroll 1
      do {
        wanted = job.y.nearest(++ahead);
      } while (wanted == held && ahead < strip.end_row);
      end[r] = ahead;
    }
#pragma unroll
    for (int r = 0; r < together; ++r) {
      const auto values = make_pack<Count>([&](int k) {
        if constexpr (std::is_same_v<In, Out>) {
          return items[r][k];
        } else {
          return from_real<Out, In>(to_real<real>(items[r][k]));
        }
      });
#pragma unroll 1
      do {
        strip.store(y, values);
      } while (++y < end[r]);
      if (y == strip.end_row) return;
    }
  }
}

template <int Count, int Pack, class In, class Out>
LANEWORK_DEVICE void resize_bilinear(const resize_job<In, Out>& job,
                                     const resize_strip<Count, Pack, In, Out>& strip) {
  using real = resize_real_t<In, Out>;
  constexpr bool finite = std::is_integral_v<In>;
  pack<unsigned, Count> left;
  pack<unsigned, Count> right;
  pack<real, Count> weight;
#pragma unroll
  for (int k = 0; k < Count; ++k) {
    const auto columns = job.x.template linear<finite>(strip.elements[k].column);
    left[k] = strip.source(k, columns.low);
    right[k] = strip.source(k, columns.high);
    weight[k] = columns.weight;
  }

  // The shorter form would turn an infinite pixel into NaN, or overflow.
  const auto blend = [](real a, real b, real share) {
    return finite ? std::fma(share, b - a, a) : std::fma(share, b, (1 - share) * a);
  };
  const auto fetch = [&](int y) {
    const In* row = strip.input_row(y);
    return make_pack<2 * Count>(
        [&](int k) { return row[k % 2 == 0 ? left[k / 2] : right[k / 2]]; });
  };
  const auto blend_across = [&](const pack<In, 2 * Count>& pairs) {
    return make_pack<Count>([&](int k) {
      return blend(to_real<real>(pairs[2 * k]), to_real<real>(pairs[2 * k + 1]), weight[k]);
    });
  };

  // Each input row is blended across only once, however many output rows it serves.
  pack<real, Count> lower{};
  int held = -1;
  int y = strip.first_row;
  auto rows = job.y.template linear<finite>(y);
  wait_for_previous_kernel();
#pragma unroll 1
  while (y < strip.end_row) {
    const int top = rows.low;
    const auto pairs = fetch(rows.high);
    const auto upper = top == held ? lower : blend_across(fetch(top));
    lower = blend_across(pairs);
    held = rows.high;
#pragma unroll 1
    do {
      strip.store(y, make_pack<Count>([&](int k) {
                    return from_real<Out, In>(blend(upper[k], lower[k], rows.weight));
                  }));
      rows = job.y.template linear<finite>(++y);
    } while (rows.low == top && (finite || rows.high == held) && y < strip.end_row);
  }
}

/// Sums across each input row once. Unless the image grows taller, that sum serves the two output
/// rows that it lies between; if it does, a strip must have one row.
template <int Count, class In, class Out>
LANEWORK_DEVICE void resize_antialiased(const resize_job<In, Out>& job,
                                        const resize_strip<Count, 1, In, Out>& strip) {
  using real = resize_real_t<In, Out>;
  constexpr int together = 4;  // input rows that share the work of finding a column's weight
  const auto across =
      make_pack<Count>([&](int k) { return job.x.triangle(strip.elements[k].column); });
  const auto share = make_pack<Count>([&](int k) { return 1 / across[k].area(); });

  struct output_row {
    typename resize_axis<real>::window down;
    pack<real, Count> sum{};
    real area = 0;
  };
  int y = strip.first_row;
  output_row current{job.y.triangle(y)};
  output_row next{job.y.triangle(y + 1)};
  const int end = job.y.triangle(strip.end_row - 1).end;
  wait_for_previous_kernel();
#pragma unroll 1
  for (int top = current.down.first; top < end; top += together) {
    const auto rows =
        make_pack<together>([&](int r) { return strip.input_row(lesser(top + r, end - 1)); });
    pack<real, Count> sums[together] = {};
#pragma unroll
    for (int k = 0; k < Count; ++k) {
#pragma unroll 2
      for (int x = across[k].first; x < across[k].end; ++x) {
        const real weight = across[k].weight(x);
        const unsigned at = strip.source(k, x);
#pragma unroll
        for (int r = 0; r < together; ++r) sums[r][k] += weight * to_real<real>(rows[r][at]);
      }
    }

#pragma unroll
    for (int r = 0; r < together; ++r) {
      const auto add_to = [&](output_row& row) {
        const real weight = row.down.weight(top + r);
        row.area += weight;
#pragma unroll
        for (int k = 0; k < Count; ++k) row.sum[k] += weight * sums[r][k];
      };
      add_to(current);
      if (top + r >= next.down.first) add_to(next);
#pragma unroll 1
      while (top + r + 1 >= current.down.end) {
        const real scale = 1 / current.area;
        strip.store(y, make_pack<Count>([&](int k) {
                      return round_to<Out>(current.sum[k] * (share[k] * scale));
                    }));
        if (++y == strip.end_row) return;
        current = next;
        next = {job.y.triangle(y + 1)};
      }
    }
  }
}

enum class resize_filter : std::uint8_t { nearest, bilinear, antialiased };

inline namespace LANEWORK_BUILD {

template <int Threads, resize_filter Filter, int Count, int Pack, class In, class Out>
LANEWORK_KERNEL(Threads)
void resize_kernel(const __grid_constant__ resize_job<In, Out> job) {
  admit_next_kernel();
  const resize_strip<Count, Pack, In, Out> strip(job);
  if (strip.empty()) return;
  if constexpr (Filter == resize_filter::nearest) resize_nearest(job, strip);
  if constexpr (Filter == resize_filter::bilinear) resize_bilinear(job, strip);
  if constexpr (Filter == resize_filter::antialiased) resize_antialiased(job, strip);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
