// 8-bit products.
#include <lanework/core/matrix.cuh>

#include "variants.cuh"

using namespace gemm_test;

std::vector<variant> gemm_test::byte_variants() {
  return {public_call<__nv_fp8_e4m3, __nv_bfloat16, mark_place>("fp8"),
          public_call<std::int8_t, std::int32_t, mark_place>("int8"),
          public_call<std::int8_t, std::int8_t, lw::detail::no_epilogue, lw::gemm_tiling{128, 128}>(
              "int8 to int8, in tiles of 128")};
}

TEST_CASE("every Hopper plan multiplies fp8") {
  check_hopper_plans<__nv_fp8_e4m3, __nv_bfloat16>();
}

TEST_CASE("int8 products are exact over the whole range") {
  test::require_gpu();
  const std::size_t k = 5000;
  const lw::buffer a(std::vector<std::int8_t>(64 * k, -128));
  const lw::buffer b(std::vector<std::int8_t>(64 * k, 127));
  lw::buffer<std::int32_t> d(64 * 64);
  lw::gemm(lw::matrix(a, 64, k), lw::matrix(b, k, 64), lw::matrix(d, 64, 64), mark_place{});
  test::require_equal(d.to_host(), test::tabulate(d.size(), [](std::size_t i) {
                        return mark_place{}(-128 * 127 * 5000, i / 64, i % 64, 0);
                      }));
}

TEST_CASE("small fp8 products are not lost beside a large sum") {
  test::require_large_gpu();
  using fp8 = __nv_fp8_e4m3;
  // 2^16, then 8192 quarters. An accumulator of 14 bits would stay at 2^16.
  const std::size_t side = 2048;
  const std::size_t k = 128 + 8192;
  std::vector<fp8> line(k, fp8(0.5F));
  std::fill_n(line.begin(), 128, fp8(0.F));
  line[0] = fp8(256.F);
  const lw::buffer x(test::tabulate(side * k, [&](std::size_t i) { return line[i % k]; }));
  lw::buffer<__nv_bfloat16> d(side * side);
  lw::gemm(lw::matrix(x, side, k), lw::transposed(lw::matrix(x, side, k)),
           lw::matrix(d, side, side), mark_place{}, {.a_scale = 0.5, .b_scale = 4.0});
  CHECK(static_cast<float>(d.to_host()[0]) == 2 * (65536 + 2048));
}

TEST_CASE("scales of the wrong number are an error") {
  const auto a = lw::matrix(test::address<__nv_fp8_e4m3>(), 2, 3);
  const auto b = lw::matrix(test::address<__nv_fp8_e4m3>(100), 3, 4);
  const auto d = lw::matrix(test::address<__nv_bfloat16>(), 2, 4);
  const cuda::std::span three(test::address<float>(), 3);
  test::require_error("a_scale has", [&] { lw::gemm(a, b, d, mark_place{}, {.a_scale = three}); });
  test::require_error("b_scale has", [&] { lw::gemm(a, b, d, mark_place{}, {.b_scale = three}); });
}
