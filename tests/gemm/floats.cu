// Float products in each precision, and their errors on numbers that are not whole.
#include <lanework/core/matrix.cuh>

#include "variants.cuh"

using namespace gemm_test;

std::vector<variant> gemm_test::float_variants() {
  return {public_call<float, float, mark_place>("float"),
          public_call<float, float, mark_place, lw::precision::tf32>("tf32"),
          public_call<float, float, mark_place, lw::precision::split>("split"),
          public_call<float, float, mark_place, lw::precision::split, lw::gemm_tiling{128, 128}>(
              "split at any size"),
          public_call<float, float, mark_place, lw::gemm_tiling{128, 64}>("float in tiles of 128"),
          on_cuda_cores(public_call<float, float, mark_place>("float"))};
}

TEST_CASE("every Hopper plan multiplies tf32") { check_hopper_plans<float, float>(); }

TEST_CASE("each precision keeps its bound, whatever the sizes of the rows and columns") {
  const std::size_t m = 520;
  const std::size_t n = 516;
  const std::size_t k = 1028;
  // Each factor is off by one rounding to 11 or 22 bits, and a split product lacks its last term.
  // Adding costs at most K roundings, which may be truncations.
  const double factor_errors[] = {0, 2 * 0x1p-11 + 0x1p-22, 3 * 0x1p-22};
  test::trials(3, [&](test::trial& t) {
    const variant way = float_variants()[t.size()];
    CAPTURE(way.name);
    const auto lines = [&](std::span<float> items, test::random& rng) {
      for (std::size_t i = 0; i < items.size(); ++i)
        items[i] = std::ldexp(test::draw<float>(rng), static_cast<int>(i / k % 8) * 11 - 20);
    };
    const auto a = t.input<float>(m * k, lines);
    const auto b = t.input<float>(n * k, lines);
    const auto d = t.output<float>(m * n);
    const product job{.size = {1, m, n, k},
                      .a = {a.data(), {{1, m, k}, {m * k, k, 1}, 0}},
                      .b = {b.data(), {{1, k, n}, {n * k, 1, k}, 0}},
                      .c = {},
                      .d = {d.data(), {{1, m, n}, {m * n, n, 1}, 0}},
                      .a_scale = {},
                      .b_scale = {}};
    t.run([&](cudaStream_t stream) { way.call(job, stream); },
          [&] {
            // The epilogue adds nothing to these items.
            double squares = 0;
            double count = 0;
            for (std::size_t i = 0; i < m; i += 2) {
              for (std::size_t j = i % 7; j < n; j += 39) {
                double sum = 0;
                double size = 0;
                for (std::size_t l = 0; l < k; ++l) {
                  const double term = double{a.host()[i * k + l]} * b.host()[j * k + l];
                  sum += term;
                  size += std::abs(term);
                }
                const double error = std::abs(d.host()[i * n + j] - sum) / size;
                if (!(error <= factor_errors[t.size()] + k * 0x1p-23))
                  FAIL("D(" << i << ", " << j << ") is off by " << error);
                squares += error * error;
                ++count;
              }
            }
            // Errors of random sign add as squares. A running sum of K terms, each of mean size 1,
            // is about 4/3 sqrt(K / 2); each step rounds it by a third of 2^-23 or less.
            const double typical = 4 / 3.0 * (factor_errors[t.size()] / std::sqrt(k) + 0x1p-23 / 3);
            CHECK(std::sqrt(squares / count) <= typical);
          });
  });
}
