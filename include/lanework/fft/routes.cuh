// The trips through memory that a transform of one axis takes. All of it is constexpr, so a length
// that is known when compiling picks its kernels by the same rules.
//
// A long line of n = a b c items is seen as an array of that shape, and transformed along each axis
// in turn, with twiddles in between. Two passes have b = 1.
#pragma once

#include <bit>
#include <lanework/fft/steps.cuh>

namespace lanework::detail::fourier {

struct factors {
  unsigned a = 0, b = 0, c = 0;  ///< 0 if there are none that fit
};

/// The most nearly equal two factors whose lines fit, side by side over `bytes`.
constexpr factors split_in_two(unsigned n, const chip& on, std::size_t bytes, bool twice) {
  unsigned a = 0;
  for (unsigned bit = longest_line; bit > 0; bit /= 2) a += (a + bit) * (a + bit) <= n ? bit : 0;
  for (; a > 1 && n / a <= longest_line; --a) {
    if (n % a == 0 && on.holds(a, bytes, false) && on.holds(n / a, twice ? 0 : bytes, twice)) {
      return {a, 1, n / a};
    }
  }
  return {};
}

/// Two factors if their columns coalesce, and otherwise three.
constexpr factors split(unsigned n, const chip& on, bool twice) {
  if (const factors two = split_in_two(n, on, 64, twice); two.a != 0) return two;
  unsigned a = 2;
  while ((a + 1) * (a + 1) * (a + 1) <= n) ++a;
  for (; a > 1; --a) {
    if (n % a != 0 || !on.holds(a, 0, false)) continue;
    if (const factors rest = split_in_two(n / a, on, 0, twice); rest.a != 0)
      return {a, rest.a, rest.c};
  }
  return {};
}

/// The passes along the first two axes, which leave rows of c items to be transformed. Only the
/// first `kept` bins of the first axis are stored.
constexpr route down_to_rows(factors f, unsigned kept) {
  const auto [a, b, c] = f;
  const placement outer{1, 0, b * c};
  const placement middle{1, b * c, c};
  route plan{.work_items = kept * b * c};
  plan.add({.length = a,
            .tasks = in_parts | twiddle_after,
            .lows = b * c,
            .in = outer,
            .out = outer,
            .out_count = kept,
            .root = a * b * c,
            .slope = {1, 0}});
  if (b > 1) {
    plan.add({.length = b,
              .tasks = in_parts | twiddle_after,
              .lows = c,
              .highs = kept,
              .in = middle,
              .out = middle,
              .root = b * c,
              .slope = {1, 0}});
  }
  return plan;
}

/// The last pass transposes, which leaves the bins in order. Real samples need only half the rows.
constexpr route long_transform(factors f, bool real) {
  const auto [a, b, c] = f;
  const unsigned kept = real ? a / 2 + 1 : a;
  route plan = down_to_rows(f, kept);
  plan.add({.length = c,
            .tasks = in_parts,
            .lows = kept,
            .highs = b,
            .in = {b * c, c, 1},
            .out = {1, a, a * b},
            .period = real ? a : 0});
  return plan;
}

/// Goes down to the rows, filters them, and comes back up; the bins are never put in order. The
/// filter is in order, or else as the way down leaves it.
constexpr route convolution(unsigned n, const chip& on, bool across, bool filter_in_order) {
  if (on.holds(n, across ? 32 : 0, true)) return one_pass({.length = n, .tasks = filters});
  const factors f = split(n, on, true);
  const placement rows{f.c, f.b * f.c, 1};
  route plan = down_to_rows(f, f.a);
  plan.add({.length = f.c,
            .tasks = in_parts | filters,
            .lows = f.b,
            .highs = f.a,
            .in = rows,
            .out = rows,
            .filter = filter_in_order ? placement{f.a, 1, f.a * f.b} : rows});
  for (int s = plan.count - 2; s >= 0; --s) plan.add(plan.steps[s].reversed());
  return plan;
}

/// A length from `least` that is quick to transform. One too long for a chip is at most a fifth
/// more.
constexpr unsigned fast_length(unsigned least) {
  if (least <= 16) return least;
  unsigned best = 0;
  unsigned best_cost = ~0U;
  for (const unsigned share : {18, 20, 21, 24, 28, 30, 32}) {
    const unsigned n = std::bit_ceil(least) / 32 * share;
    if (n < least) continue;
    if (n > longest_line) return best != 0 ? best : n;
    const line_plan plan(n, sizeof(complex<float>), false);
    const unsigned cost = (n + run_time_slots / 2 * plan.needs.threads) * (plan.stages + 1);
    if (cost < best_cost) {
      best = n;
      best_cost = cost;
    }
  }
  return best;
}

/// The length of the convolution that transforms n items.
constexpr unsigned padded_length(unsigned n, const chip& on, bool across) {
  const unsigned least = 2 * n - 2;
  const auto rounded = static_cast<unsigned>(round_up(least, ceil_div(std::bit_ceil(least), 8)));
  return on.has_short_chirp(rounded, across) ? rounded : fast_length(least);
}

/// Bluestein's algorithm: any transform is a convolution with a chirp, between two more chirps.
constexpr route chirp_transform(unsigned n, const chip& on, bool across) {
  const unsigned padded = padded_length(n, on, across);
  route plan = convolution(padded, on, across, false);
  plan.chirp_length = n;
  plan.padded = padded;
  plan.first().chirp = plan.last().chirp = plan.first().in;
  plan.first().tasks |= chirp_before;
  plan.last().tasks |= chirp_after;
  plan.first().in_count = plan.last().out_count = ceil_div(n, plan.first().in.step);
  return plan;
}

/// Turns Bluestein's filter into its spectrum in place, as its convolution wants it.
constexpr route way_down(route plan) {
  if ((plan.steps[plan.count / 2].tasks & (filters | chirp_before)) != filters) {
    return one_pass({.length = plan.padded});
  }
  plan.count = plan.count / 2 + 1;
  plan.first().tasks &= in_parts | twiddle_after;
  plan.last().tasks &= in_parts;
  plan.first().in_count = plan.first().length;
  return plan;
}

/// A chirp along rows of a prime length alone, which stay on chip. Empty if they do not fit.
constexpr route chirp_in_rows(unsigned n, unsigned prime, const chip& on, bool real) {
  if (prime > longest_line) return route();
  const unsigned padded = padded_length(prime, on, true);
  const factors rest = on.holds(n / prime, 32, false) ? factors{n / prime, 1, 1}
                                                      : split_in_two(n / prime, on, 32, false);
  if (rest.a == 0 || !on.holds(padded, 32, true)) return route();
  route plan = long_transform({rest.a, rest.c, prime}, real);
  plan.chirp_length = prime;
  plan.padded = plan.last().length = padded;
  plan.last().tasks |= chirp_before | filters | chirp_after;
  return plan;
}

constexpr route complex_transform(unsigned n, const chip& on, bool across, bool real = false) {
  if (on.holds(n, across ? 32 : 0, false)) return one_pass({.length = n});
  const unsigned rough = rough_part(n, on.largest_prime);
  if (rough == 1 && (n > 1024 || is_smooth(n))) {
    if (const factors f = split(n, on, false); f.a != 0) return long_transform(f, real);
  }
  // A short line is quicker in one pass, although its chirp is longer.
  if (rough > 1 && n > 2048 && n / rough >= 4) {
    if (const route plan = chirp_in_rows(n, rough, on, real); plan.count != 0) return plan;
  }
  return chirp_transform(n, on, across);
}

/// An even length that fits on chip is a complex transform of half the length.
constexpr route real_transform(unsigned n, const chip& on, bool across, bool inverse) {
  if (n % 2 == 0) {
    if (route half = complex_transform(n / 2, on, across); half.count == 1) {
      half.first().tasks |= inverse ? pairs_out : pairs_in;
      half.first().root = n;
      return half;
    }
  }
  route plan = complex_transform(n, on, across, true);
  if (plan.last().period != 0 && inverse) {
    const route forward = plan;
    for (int s = 0; s < plan.count; ++s)
      plan.steps[s] = forward.steps[plan.count - 1 - s].reversed();
  }
  if (inverse) plan.first().tasks |= mirror_in;
  if (plan.last().period != 0) plan.last().tasks |= mirror_out;
  return plan;
}

/// `across` says that neighbours in memory belong to different lines. A convolution's n is smooth.
constexpr route plan_route(kind what, unsigned n, const chip& on, bool across) {
  if (what == kind::forward || what == kind::inverse) return complex_transform(n, on, across);
  if (what == kind::from_real || what == kind::to_real) {
    return real_transform(n, on, across, what == kind::to_real);
  }
  route plan = convolution(n, on, across, true);
  if (what == kind::convolve_real) plan.steps[plan.count / 2].tasks |= mirror_filter;
  return plan;
}

}  // namespace lanework::detail::fourier
