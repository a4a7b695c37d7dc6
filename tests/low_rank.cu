#include <complex>
#include <cuda/std/complex>
#include <lanework/low_rank.cuh>
#include <support/ordeal.cuh>

namespace {

using status = lw::low_rank_status;
using exact = std::complex<double>;
using wave = cuda::std::complex<float>;
using cuda::std::span;

/// Two rows and three columns for each pair of numbers.
struct components {
  static constexpr int rows = 2;
  static constexpr int columns = 3;
  enum kind : int { smooth, decoupled, rank_six, noise, zero, poisoned } which = smooth;

  __host__ __device__ cuda::std::array<double, 6> operator()(double t, double s) const {
    const double g = 1 / (3 + s - t);
    if (which == smooth) return {g, g * g, t * g, s * g, sqrt(g), g * g * g};
    // A pivot in one component leads only to others in it.
    if (which == decoupled) return {g, 0, 0, 0, 0, 1e-3 * g * g};
    if (which == rank_six) return {1 + t * s, s, t * t, t, 2, t * t * s};
    const double x = which == zero ? 0 : which == noise ? sin(1e5 * t * s) : t > 0.5 ? NAN : g;
    return {x, x * x, x * x * x, x * t, x * x * s, x * x * x * x};
  }
  [[nodiscard]] exact entry(double t, double s, int r, int c) const {
    return (*this)(t, s)[r * columns + c];
  }
};

struct helmholtz {
  __host__ __device__ wave operator()(double t, double s) const {
    const double r = sqrt((3 + s - t) * (3 + s - t) + 4 * (s + t) * (s + t));
    return {static_cast<float>(cos(4 * r) / r), static_cast<float>(sin(4 * r) / r)};
  }
  [[nodiscard]] exact entry(double t, double s, int /*r*/, int /*c*/) const {
    return widen((*this)(t, s));
  }
  static exact widen(wave z) { return {z.real(), z.imag()}; }
};

exact widen(double x) { return x; }
exact widen(wave z) { return helmholtz::widen(z); }

template <class T>
exact entry_of(const lw::low_rank_block& block, std::span<const T> factors, int i, int j) {
  exact sum = 0;
  const T* term = factors.data() + block.start;
  for (int k = 0; k < block.rank; ++k, term += block.rows + block.columns) {
    sum += widen(term[i]) * widen(term[block.rows + j]);
  }
  return sum;
}

template <class T, class F>
double frobenius_error(const lw::low_rank_block& block, std::span<const T> factors, const F& f,
                       std::span<const double> targets, std::span<const double> sources) {
  constexpr int height = lw::detail::pair_rows<F>;
  constexpr int width = lw::detail::pair_columns<F>;
  double squares = 0;
  for (int i = 0; i < block.rows; ++i) {
    for (int j = 0; j < block.columns; ++j) {
      const exact wanted =
          f.entry(targets[(block.first_row + i) / height],
                  sources[(block.first_column + j) / width], i % height, j % width);
      squares += std::norm(entry_of(block, factors, i, j) - wanted);
    }
  }
  return std::sqrt(squares);
}

/// The tolerance is an estimate and no bound. A block's residual is near its next term's norm if
/// its singular values fall quickly, as here, and an order of magnitude is the customary allowance.
constexpr double allowance = 10;

template <class T, class F, lw::tiling Tile = lw::tiling{}>
void check_lists(const F& f, double tolerance) {
  test::trials(12, [&](test::trial& t) {
    const std::size_t most = t.size() == 5 ? 300 : 70;
    const auto targets = t.input<double>(most);
    const auto sources = t.input<double>(most - 9);
    const auto blocks = t.input<lw::pair_block>(t.size() % 4, [=](auto list, test::random& rng) {
      const auto draw = [&](std::size_t least) {
        return static_cast<std::int64_t>(least + rng.below(most / 4)) - 3;
      };
      for (auto& block : list) block = {draw(0), draw(5 * most / 6), draw(0), draw(3 * most / 4)};
    });
    const auto results = t.output<lw::low_rank_block>(blocks.size());
    const auto factors = t.output<T>(blocks.size() * most * 5 * 45);
    const auto needed = t.output<std::int64_t>(1);
    t.run(
        [&](cudaStream_t stream) {
          lw::cross_approximation<Tile>(
              targets.span(), sources.span(), blocks.span(),
              lw::low_rank(results.span(), factors.span()), needed.span(), f,
              {.tolerance = tolerance, .max_rank = 40, .seed = t.size()}, stream);
        },
        [&] {
          std::int64_t end = 0;
          for (std::size_t b = 0; b < blocks.size(); ++b) {
            const lw::pair_block& asked = blocks.host()[b];
            const lw::low_rank_block& block = results.host()[b];
            const std::int64_t first = std::max<std::int64_t>(asked.target_begin, 0);
            const std::int64_t last = std::min<std::int64_t>(asked.target_end, targets.size());
            REQUIRE(block.first_row == first * lw::detail::pair_rows<F>);
            REQUIRE(block.rows == (last - first) * lw::detail::pair_rows<F>);
            REQUIRE(block.start >= end);
            end = block.start + std::int64_t{block.rank} * (block.rows + block.columns);
            REQUIRE(block.status == status::converged);
            REQUIRE(block.error < tolerance);
            REQUIRE(frobenius_error(block, factors.host(), f, targets.host(), sources.host()) <
                    allowance * tolerance);
          }
          REQUIRE(needed.host()[0] >= end);
        });
  });
}

std::vector<double> numbers(std::size_t size, unsigned seed) {
  test::random rng(seed);
  return test::tabulate(size, [&](std::size_t) { return rng.between(-1, 1); });
}

/// Blocks of a matrix of 60 targets and 50 sources, with the room they ask for less `shortfall`.
struct approximated {
  std::vector<double> t = numbers(60, 1);
  std::vector<double> s = numbers(50, 2);
  components f;
  lw::buffer<lw::low_rank_block> results;
  lw::buffer<double> factors;
  std::vector<lw::low_rank_block> blocks;

  approximated(components::kind which, const lw::cross_approximation_options& options,
               const std::vector<lw::pair_block>& asked = {{0, 60, 0, 50}}, int shortfall = 0)
      : f{which}, results(asked.size()) {
    lw::buffer targets(t);
    lw::buffer sources(s);
    lw::buffer list(asked);
    lw::buffer<std::int64_t> needed(1);
    lw::cross_approximation(targets, sources, list, matrix(), needed, f, options);
    factors = lw::buffer(std::vector<double>(needed.value() - shortfall, NAN));
    lw::cross_approximation(targets, sources, list, matrix(), {}, f, options);
    blocks = results.to_host();
  }

  lw::detail::low_rank_view<lw::low_rank_block, double> matrix() {
    return lw::low_rank(results, factors);
  }
  [[nodiscard]] double error(std::size_t b = 0) const {
    return frobenius_error<double>(blocks[b], factors.to_host(), f, t, s);
  }
};

}  // namespace

TEST_CASE("cross_approximation meets its tolerance on separated blocks") {
  check_lists<double>(components{}, 1e-8);
}

TEST_CASE("cross_approximation takes complex floats and a tiling") {
  check_lists<wave, helmholtz, lw::tiling{.threads = 32}>({}, 1e-3);
}

TEST_CASE("cross_approximation finds components that do not touch each other") {
  test::require_gpu();
  const approximated a(components::decoupled, {.tolerance = 1e-9});
  CHECK(a.blocks[0].status == status::converged);
  CHECK(a.error() < allowance * 1e-9);
}

TEST_CASE("a block of exactly low rank takes at most one term more") {
  test::require_gpu();
  const approximated a(components::rank_six, {.relative_tolerance = 1e-12});
  CHECK(a.blocks[0].status == status::converged);
  CHECK(a.blocks[0].rank <= 7);
  CHECK(a.error() < 1e-12);

  const approximated nothing(components::zero, {});
  CHECK(nothing.blocks[0].status == status::converged);
  CHECK(nothing.blocks[0].rank == 0);
}

TEST_CASE("cross_approximation reports rank limits, NaN and lack of room") {
  test::require_gpu();
  const approximated full(components::noise, {.tolerance = 1e-6, .max_rank = 20},
                          {{0, 60, 0, 50}, {0, 9, 0, 3}, {5, 5, 0, 50}, {9, 2, 70, 99}});
  CHECK(full.blocks[0].status == status::rank_limit);
  CHECK(full.blocks[0].rank == 20);
  CHECK(full.blocks[0].error > 1e-6);
  CHECK(full.blocks[1].status == status::rank_limit);
  CHECK(full.blocks[1].rank == 4);
  for (const int empty : {2, 3}) {
    CHECK(full.blocks[empty].status == status::converged);
    CHECK(full.blocks[empty].rank == 0);
  }

  CHECK(approximated(components::poisoned, {}).blocks[0].status == status::not_finite);

  const approximated cramped({}, {.tolerance = 1e-6}, {{0, 60, 0, 50}, {0, 30, 0, 50}}, 1);
  CHECK(cramped.error(0) < allowance * 1e-6);
  CHECK(cramped.blocks[1].status == status::no_room);
  CHECK(cramped.blocks[1].rank == 0);
}

TEST_CASE("a block's terms do not depend on its place in a long list") {
  test::require_gpu();
  const std::size_t count = test::small_run() ? 3 : 70'000;
  const approximated a({}, {.max_rank = 2}, std::vector(count, lw::pair_block{3, 7, 1, 4}));
  const std::vector factors = a.factors.to_host();
  const std::size_t room = factors.size() / count;
  bool alike = true;
  for (std::size_t b = 0; b < count; ++b) {
    alike = alike && a.blocks[b].rank == 2 && std::cmp_equal(a.blocks[b].start, b * room) &&
            std::equal(&factors[0], &factors[2 * (8 + 9)], &factors[b * room]);
  }
  CHECK(alike);
}

TEST_CASE("packed blocks multiply a vector") {
  test::trials(4, [](test::trial& t) {
    approximated a({}, {.tolerance = 1e-7},
                   {{0, 60, 0, 20}, {7, 7, 0, 9}, {0, 25, 20, 50}, {25, 60, 20, 50}});
    const std::vector factors = a.factors.to_host();
    std::int64_t size = 0;
    for (const auto& block : a.blocks) size += block.rank * (block.rows + block.columns);
    const auto blocks = t.output<lw::low_rank_block>(a.blocks.size());
    const auto packed = t.output<double>(size);
    const auto needed = t.output<std::int64_t>(1);
    const auto x = t.input<double>(150);
    const bool whole = t.size() < 2;  // otherwise two blocks reach past y
    const auto y = t.input_output<double>(whole ? 120 : 119);
    const bool repeatable = t.size() % 2 == 1;
    t.run(
        [&](cudaStream_t stream) {
          const auto matrix = lw::low_rank(blocks.span(), packed.span());
          lw::pack_low_rank(a.matrix(), matrix, needed.span(), stream);
          lw::low_rank_multiply_add(matrix, x.span(), y.span(), {.repeatable = repeatable}, stream);
        },
        [&] {
          REQUIRE(needed.host()[0] == size);
          // The error bound is (sums' length) * roundoff * sum of |u| |v| |x|.
          std::vector wanted = test::tabulate(y.size(), [&](std::size_t i) {
            return test::bounded{y.before()[i], 4 * test::roundoff<double>};
          });
          for (const auto& block : a.blocks) {
            if (std::cmp_greater(block.first_row + block.rows, y.size())) continue;
            for (int k = 0; k < block.rank; ++k) {
              const double* u = &factors[block.start + k * (block.rows + block.columns)];
              for (int e = 0; e < block.rows * block.columns; ++e) {
                const int j = e % block.columns;
                const long double part = test::exact(u[e / block.columns]) * u[block.rows + j] *
                                         x.host()[block.first_column + j];
                test::bounded& sum = wanted[block.first_row + e / block.columns];
                sum.value += part;
                sum.bound +=
                    (block.columns + block.rank + 4) * test::roundoff<double> * std::abs(part);
              }
            }
          }
          test::require_close(y.host(), wanted);
        },
        repeatable ? test::repeats::bit_for_bit : test::repeats::roughly);
  });
}

TEST_CASE("faulty descriptions of blocks add nothing") {
  test::require_gpu();
  const auto block = [](std::int64_t row, std::int64_t start, int rows, int rank) {
    return lw::low_rank_block{row, 0, start, rows, 2, rank, status::converged, 0};
  };
  lw::buffer blocks(std::vector{block(-1, 0, 2, 1), block(0, -4, 2, 1), block(0, 1, 2, 1),
                                block(0, 0, -2, 1), block(0, 0, 2, -1), block(0, 0, 2, 1)});
  lw::buffer factors(std::vector{1.0, 2.0, 3.0, 4.0});
  lw::buffer x(std::vector{1.0, 1.0});
  lw::buffer y(std::vector{0.0, 0.0});
  lw::low_rank_multiply_add(lw::low_rank(blocks, factors), x, y);
  test::require_equal(y.to_host(), {7, 14});
}

TEST_CASE("low-rank calls reject bad arguments") {
  const span numbers(test::address<double>(), 10);
  const span blocks(test::address<lw::pair_block>(), 2);
  const span results(test::address<lw::low_rank_block>(), 2);
  const auto output = lw::low_rank(results, span(test::address<double>(10), 100));
  const auto rejects = [&](const char* words, const auto& to,
                           const lw::cross_approximation_options& options) {
    test::require_error(words, [&] {
      lw::cross_approximation(numbers, numbers, blocks, to, {}, components{}, options);
    });
  };
  rejects("max_rank is 0", output, {.max_rank = 0});
  rejects("max_rank is 1025", output, {.max_rank = 1025});
  rejects("tolerance is -1", output, {.tolerance = -1});
  rejects("relative_tolerance is nan", output, {.relative_tolerance = NAN});
  rejects("the output has 1 blocks but the input has 2",
          lw::low_rank(results.first(1), span<double>()), {});
  rejects("the output's factors overlaps targets", lw::low_rank(results, numbers), {});
  test::require_error("the limit of a side", [&] {
    lw::cross_approximation(span(numbers.data(), 1 << 30), numbers, blocks, output, {},
                            components{}, {});
  });
  test::require_error("overlaps the input's blocks",
                      [&] { lw::pack_low_rank(output, output, {}); });
  test::require_error("y overlaps x", [&] { lw::low_rank_multiply_add(output, numbers, numbers); });
}
