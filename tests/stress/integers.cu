// Trials of integers, whose results are exact.
#include <algorithm>
#include <functional>
#include <lanework/histogram.cuh>
#include <lanework/reduce.cuh>
#include <lanework/scan.cuh>
#include <lanework/segmented.cuh>
#include <lanework/select.cuh>
#include <lanework/sort.cuh>
#include <lanework/stencil.cuh>
#include <lanework/top_k.cuh>
#include <lanework/transform.cuh>
#include <lanework/transpose.cuh>
#include <numeric>
#include <stress/array.hpp>

namespace stress {
namespace {

using numbers = std::vector<unsigned>;

bool add(const setting& at) {
  numbers x = draw(at, at.size);
  const numbers y = draw(at, at.size);
  array a(at, x);
  lw::add(*a, *array(at, y), *a, at.stream);
  std::ranges::transform(x, y, x.begin(), std::plus{});
  return a.starts_with(x);
}

bool sum(const setting& at) {
  const numbers x = draw(at, at.size);
  array total(at, 1);
  lw::sum(*array(at, x), *total, at.stream);
  return total.starts_with({std::reduce(x.begin(), x.end())});
}

bool scan(const setting& at) {
  numbers x = draw(at, at.size);
  array a(at, x);
  lw::inclusive_sum(*a, *a, at.stream);
  std::partial_sum(x.begin(), x.end(), x.begin());
  return a.starts_with(x);
}

struct is_odd {
  __host__ __device__ bool operator()(unsigned x) const { return x % 2 != 0; }
};

bool select(const setting& at) {
  numbers x = draw(at, at.size);
  array a(at, x);
  array count(at, 1);
  lw::select(*a, *a, *count, is_odd{}, at.stream);
  std::erase_if(x, std::not_fn(is_odd{}));
  return count.starts_with({static_cast<unsigned>(x.size())}) && a.starts_with(x);
}

bool segmented_sum(const setting& at) {
  const numbers x = draw(at, at.size);
  numbers offsets = draw(at, 1 + up_to(at, 1000), at.size + 1);
  std::ranges::sort(offsets);
  numbers wanted(offsets.size() - 1);
  for (std::size_t s = 0; s < wanted.size(); ++s) {
    wanted[s] = std::reduce(x.begin() + offsets[s], x.begin() + offsets[s + 1]);
  }
  array sums(at, wanted.size());
  lw::segmented_sum(*array(at, x), *array(at, offsets), *sums, at.stream);
  return sums.starts_with(wanted);
}

bool bincount(const setting& at) {
  numbers wanted(up_to(at, std::size_t{1} << at.random() % 20));
  const numbers x = draw(at, at.size, wanted.size());
  for (const unsigned item : x) ++wanted[item];
  array counts(at, wanted.size());
  lw::bincount(*array(at, x), *counts, at.stream);
  return counts.starts_with(wanted);
}

bool top_k(const setting& at) {
  const numbers x = draw(at, at.size);
  numbers wanted(up_to(at, std::min<std::size_t>(at.size, 500)));
  std::ranges::partial_sort_copy(x, wanted, std::greater{});
  array best(at, wanted.size());
  lw::top_k(*array(at, x), *best, at.stream);
  return best.starts_with(wanted);
}

bool sort(const setting& at) {
  numbers x = draw(at, at.size);
  array a(at, x);
  lw::sort(*a, *a, at.stream);
  std::ranges::sort(x);
  return a.starts_with(x);
}

bool transpose(const setting& at) {
  const std::size_t rows = up_to(at, std::min<std::size_t>(at.size, 2000));
  const std::size_t columns = at.size / rows;
  const numbers x = draw(at, rows * columns);
  numbers wanted(x.size());
  for (std::size_t i = 0; i < x.size(); ++i) wanted[i % columns * rows + i / columns] = x[i];
  array y(at, x.size());
  lw::transpose(lw::matrix(*array(at, x), rows, columns), lw::matrix(*y, columns, rows), at.stream);
  return y.starts_with(wanted);
}

struct neighbours {
  __device__ unsigned operator()(auto u) const { return u(-1) + 3 * u(1); }
};

bool stencil_steps(const setting& at) {
  numbers x = draw(at, at.size);
  const std::size_t steps = up_to(at, 40);
  array u(at, x);
  lw::stencil_steps(*u, *u, lw::radius<1>, neighbours{}, steps, {.border = lw::border::wrap},
                    at.stream);
  for (std::size_t step = 0; step < steps; ++step) {
    const unsigned first = x.front();
    unsigned left = x.back();
    for (std::size_t i = 0; i < x.size(); ++i) {
      left = std::exchange(x[i], left + 3 * (i + 1 < x.size() ? x[i + 1] : first));
    }
  }
  return u.starts_with(x);
}

}  // namespace

std::span<const trial> integer_trials() {
  static constexpr trial all[] = {
      {"add", add, false},
      {"sum", sum, true},
      {"inclusive_sum", scan, true},
      {"select", select, true},
      {"segmented_sum", segmented_sum, true},
      {"bincount", bincount, false},
      {"top_k", top_k, false},
      {"sort", sort, true},
      {"transpose", transpose, false},
      {"stencil_steps", stencil_steps, false},
  };
  return all;
}

}  // namespace stress
