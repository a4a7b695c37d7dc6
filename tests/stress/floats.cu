// Trials of floats. Their data are small whole numbers, so most sums are exact in any order.
#include <cmath>
#include <complex>
#include <lanework/attention.cuh>
#include <lanework/convolve.cuh>
#include <lanework/fft.cuh>
#include <lanework/gemm.cuh>
#include <lanework/softmax.cuh>
#include <lanework/sparse.cuh>
#include <numbers>
#include <numeric>
#include <stress/array.hpp>

namespace stress {
namespace {

using bfloat16 = __nv_bfloat16;
using floats = std::vector<float>;

std::size_t root(std::size_t n) { return static_cast<std::size_t>(std::sqrt(n)); }

/// Up to `most`, and half of the time a multiple of 8, which the fastest paths need.
std::size_t side(const setting& at, std::size_t most) {
  const std::size_t length = up_to(at, most);
  return at.random() % 2 == 0 ? length : (length + 7) / 8 * 8;
}

/// Half of the time the same, and otherwise with aligned arrays.
setting often_aligned(const setting& at) {
  return {at.size, at.random() % 2 * at.offset, at.stream, at.random};
}

/// Freivalds's check: D x = A (B x) for a drawn x.
bool gemm(const setting& given) {
  const setting at = often_aligned(given);
  const std::size_t most = 2 * root(at.size);
  const std::size_t m = side(at, most), n = side(at, most), k = side(at, most);
  const auto a = draw<bfloat16>(at, m * k, 4), b = draw<bfloat16>(at, k * n, 4);
  array<float> d(at, m * n);
  lw::gemm(lw::matrix(*array(at, a), m, k), lw::matrix(*array(at, b), k, n), lw::matrix(*d, m, n),
           at.stream);
  const auto times = [](const auto& matrix, const std::vector<double>& x) {
    std::vector<double> y(matrix.size() / x.size());
    for (std::size_t i = 0; i < matrix.size(); ++i) {
      y[i / x.size()] += static_cast<float>(matrix[i]) * x[i % x.size()];
    }
    return y;
  };
  const auto x = draw<double>(at, n, 1000);
  return times(d.items(), x) == times(a, times(b, x));
}

/// One bin against its definition, and all by the inverse, which must round back to the input.
bool fft(const setting& at) {
  using complex = cuda::std::complex<float>;
  const std::size_t n = up_to(at, std::min(at.size, std::size_t{2} << at.random() % 20));
  const std::size_t lines = at.size / n, bin = at.random() % n;
  const floats x = draw<float>(at, lines * n, 16);
  array z(at, std::vector<complex>(x.begin(), x.end()));
  const auto all = lw::matrix(*z, lines, n);
  lw::fft(all, all, at.stream);
  const complex got = z.items()[bin];
  std::complex<double> error(got.real(), got.imag());
  for (std::size_t j = 0; j < n; ++j) {
    error -= std::polar<double>(x[j], -2 * std::numbers::pi * (j * bin % n) / n);
  }
  lw::ifft(all, all, at.stream);
  const auto rounds_to = [](complex back, float item) { return abs(back - item) < 0.01F; };
  return std::abs(error) <= 16e-5 * n && std::ranges::equal(z.items(), x, rounds_to);
}

/// Some queries against the definition. The weights and the result are each rounded to 8 bits.
bool attention(const setting& given) {
  constexpr std::size_t dim = 64, heads = 2;
  const setting at = often_aligned(given);
  const std::size_t keys = up_to(at, 1 + at.size / (2 * dim * heads));
  const std::size_t queries =
      up_to(at, at.random() % 2 == 0 ? keys : std::min<std::size_t>(keys, 8));
  const auto q = draw<bfloat16>(at, heads * queries * dim, 3);
  const auto k = draw<bfloat16>(at, heads * keys * dim, 3), v = draw<bfloat16>(at, k.size(), 8);
  array<bfloat16> o(at, q.size());
  const auto view = [](auto items) {
    return lw::tensor(items, 1, heads, items.size() / heads / dim, dim);
  };
  lw::attention<lw::head_size{dim}>(view(*array(at, q)), view(*array(at, k)), view(*array(at, v)),
                                    view(*o), {.causal = true}, at.stream);
  const auto got = o.items();
  for (int sample = 0; sample < 8; ++sample) {
    const std::size_t row = at.random() % (heads * queries), column = at.random() % dim;
    const std::size_t first = row / queries * keys;
    double sum = 0, total = 0;
    for (std::size_t key = first; key <= first + keys - queries + row % queries; ++key) {
      double score = 0;
      for (std::size_t d = 0; d < dim; ++d)
        score += float(q[row * dim + d]) * float(k[key * dim + d]);
      total += std::exp(score / 8);
      sum += std::exp(score / 8) * float(v[key * dim + column]);
    }
    if (!(std::abs(float(got[row * dim + column]) * total - sum) <= 0x1.1p-7 * sum)) return false;
  }
  return true;
}

bool softmax(const setting& at) {
  const std::size_t width = up_to(at, std::min(at.size, std::size_t{2} << at.random() % 20));
  const std::size_t rows = at.size / width;
  const floats x = draw<float>(at, rows * width, 8);
  array y(at, x);
  lw::softmax(lw::matrix(*y, rows, width), lw::matrix(*y, rows, width), at.stream);
  const floats got = y.items();
  for (std::size_t first = 0; first < x.size(); first += width) {
    double total = 0;
    for (std::size_t i = first; i < first + width; ++i) total += std::exp(x[i]);
    for (std::size_t i = first; i < first + width; ++i) {
      if (!(std::abs(got[i] * total / std::exp(x[i]) - 1) < 1e-4)) return false;
    }
  }
  return true;
}

bool convolve(const setting& at) {
  const floats x = draw<float>(at, at.size, 16), taps = draw<float>(at, up_to(at, 20), 16);
  floats wanted(x.size() + taps.size() - 1);
  for (std::size_t k = 0; k < taps.size(); ++k) {
    for (std::size_t i = 0; i < x.size(); ++i) wanted[i + k] += taps[k] * x[i];
  }
  array<float> y(at, wanted.size());
  lw::convolve(*array(at, x), *array(at, taps), *y, at.stream);
  return y.starts_with(wanted);
}

bool spmv(const setting& at) {
  auto starts = draw<int>(at, 1 + up_to(at, at.size), at.size + 1);
  std::ranges::sort(starts);
  const floats x = draw<float>(at, up_to(at, at.size), 2), values = draw<float>(at, at.size, 2);
  const auto columns = draw<int>(at, at.size, x.size());
  floats wanted(starts.size() - 1);
  for (std::size_t row = 0; row < wanted.size(); ++row) {
    for (int i = starts[row]; i < starts[row + 1]; ++i) wanted[row] += values[i] * x[columns[i]];
  }
  array<float> y(at, wanted.size());
  lw::spmv(lw::csr(*array(at, starts), *array(at, columns), *array(at, values), x.size()),
           *array(at, x), *y, at.stream);
  return y.starts_with(wanted);
}

}  // namespace

std::span<const trial> float_trials() {
  static constexpr trial all[] = {
      {"gemm", gemm, false},       {"fft", fft, false},           {"attention", attention, false},
      {"softmax", softmax, false}, {"convolve", convolve, false}, {"spmv", spmv, true},
  };
  return all;
}

}  // namespace stress
