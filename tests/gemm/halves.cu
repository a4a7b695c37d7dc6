// 16-bit products, and on their kernels all that concerns the call and not the type.
#include <lanework/core/matrix.cuh>

#include "variants.cuh"

using namespace gemm_test;

std::vector<variant> gemm_test::half_variants() {
  return {public_call<__nv_bfloat16, __nv_bfloat16, mark_place>("bfloat16"),
          public_call<__nv_bfloat16, __nv_bfloat16, mark_place, lw::gemm_tiling{128, 128}>(
              "bfloat16 in tiles of 128"),
          public_call<__half, __half, lw::detail::no_epilogue>("half")};
}

namespace {

lw::buffer<__half> halves(const std::vector<float>& values) {
  return lw::buffer(std::vector<__half>(values.begin(), values.end()));
}

template <class T>
std::vector<float> floats(const lw::buffer<T>& items) {
  const std::vector<T> host = items.to_host();
  return {host.begin(), host.end()};
}

using list = std::vector<float>;

}  // namespace

TEST_CASE("every Hopper plan multiplies bfloat16") {
  check_hopper_plans<__nv_bfloat16, __nv_bfloat16>();
}

TEST_CASE("C is not read where beta is 0, on the host or the device") {
  test::require_gpu();
  const auto a = halves({1, 2, 3, 4});
  const auto b = halves({1, 0, 0, 1});
  const lw::buffer zero(list{0});
  const lw::buffer two(list{2});
  auto d = halves(list(4, NAN));
  lw::gemm(lw::matrix(a, 2, 2), lw::matrix(b, 2, 2), lw::matrix(d, 2, 2), {.beta = 0});
  CHECK(floats(d) == list{1, 2, 3, 4});
  d = halves(list(4, NAN));
  lw::gemm(lw::matrix(a, 2, 2), lw::matrix(b, 2, 2), lw::matrix(d, 2, 2),
           {.alpha = two, .beta = zero});
  CHECK(floats(d) == list{2, 4, 6, 8});
  lw::gemm(lw::matrix(a, 2, 2), lw::matrix(b, 2, 2), lw::matrix(d, 2, 2),
           {.c = lw::matrix(d, 2, 2)});
  CHECK(floats(d) == list{3, 6, 9, 12});
}

TEST_CASE("a 3 x 3 matrix of halves off alignment") {
  test::require_gpu();
  const auto a = halves({NAN, 1, 2, 3, 4, 5, 6, 7, 8, 9});
  auto d = halves(list(10, -1));
  const auto square = lw::matrix(a.data() + 1, 3, 3);
  lw::gemm(square, square, lw::matrix(d.data() + 1, 3, 3));
  CHECK(floats(d) == list{-1, 30, 36, 42, 66, 81, 96, 102, 126, 150});
}

TEST_CASE("A, B and D may be disjoint blocks of one matrix") {
  test::require_gpu();
  auto all = halves({1, 2, 5, 6, 0, 0,  //
                     3, 4, 7, 8, 0, 0});
  const auto block = [&](int column) { return lw::matrix(all.data() + column, 2, 2, 6); };
  lw::gemm(block(0), block(2), block(4));
  CHECK(floats(all) == list{1, 2, 5, 6, 19, 22, 3, 4, 7, 8, 43, 50});
}

TEST_CASE("vectors and batches take their shapes from NumPy's matmul") {
  test::require_gpu();
  const auto a = halves({1, 2, 3, 4, 5, 6});
  const auto pair = halves({1, -1});
  const auto triple = halves({1, 0, 2});
  auto one = halves({0});
  auto two = halves({0, 0});
  auto three = halves({0, 0, 0});
  lw::gemm(lw::matrix(a, 2, 3), triple, two);
  CHECK(floats(two) == list{7, 16});
  lw::gemm(pair, lw::matrix(a, 2, 3), three, {.c = triple});
  CHECK(floats(three) == list{-2, -3, -1});
  lw::gemm(triple, triple, one);
  CHECK(floats(one) == list{5});
  lw::gemm(lw::tensor(a, 3, 1, 2), pair, lw::matrix(three, 3, 1));
  CHECK(floats(three) == list{-1, -1, -1});
  auto four = halves({0, 0, 0, 0});
  lw::gemm(lw::matrix(a, 2, 3), lw::tensor(a, 2, 3, 1), lw::tensor(four, 2, 2, 1));
  CHECK(floats(four) == list{14, 32, 32, 77});

  // Two axes of batches that cannot merge, as the epilogue numbers them.
  using bf16 = __nv_bfloat16;
  const lw::buffer rows(std::vector<bf16>{1.F, 2.F});
  const lw::buffer columns(std::vector<bf16>{10.F, 20.F, 30.F});
  lw::buffer<bf16> outer(6);
  lw::gemm(lw::tensor(rows, 2, 1, 1, 1), lw::tensor(columns, 3, 1, 1),
           lw::tensor(outer, 2, 3, 1, 1), mark_place{});
  CHECK(floats(outer) == list{10, 22, 34, 20, 42, 64});

  // The items of a vector D are columns, whichever side the matrix is on.
  lw::buffer<bf16> result(3);
  lw::gemm(lw::matrix(columns, 3, 1), cuda::std::span(rows.data(), 1), result, mark_place{});
  CHECK(floats(result) == list{10, 19, 28});
}

TEST_CASE("the rows of an operand may overlap") {
  test::require_gpu();
  // Frames of 256 items, 8 apart, of a signal that counts to 3.
  const std::size_t frames = 300;
  const auto signal =
      halves(test::tabulate(8 * frames + 256, [](std::size_t i) { return 1.F * (i % 3); }));
  const auto ones = halves(list(256 * 64, 1));
  auto d = halves(list(frames * 64, -1));
  lw::gemm(
      lw::detail::strided_mdspan<2>(signal.data(), lw::detail::extents<2>(frames, 256), {8, 1}),
      lw::matrix(ones, 256, 64), lw::matrix(d, frames, 64));
  CHECK(floats(d) ==
        test::tabulate(d.size(), [](std::size_t i) { return 255.F + i / 64 * 8 % 3; }));
}

TEST_CASE("a D, a side and a K past 2^32 items") {
  const std::size_t huge = (std::size_t{1} << 32) + 72;
  const std::size_t side = 66'000;
  test::require_large_gpu(2 * sizeof(__half) * side * side);
  lw::buffer<__half> x(huge);
  lw::buffer<__half> d(side * side);
  const auto put = [&](std::size_t i, __half value) {
    test::cuda(cudaMemcpy(x.data() + i, &value, sizeof(value), cudaMemcpyDefault));
  };
  const auto result = [&](std::size_t i) {
    __half value{};
    test::cuda(cudaMemcpy(&value, d.data() + i, sizeof(value), cudaMemcpyDefault));
    return static_cast<float>(value);
  };
  test::cuda(cudaMemset(x.data(), 0, huge * sizeof(__half)));
  put(0, 2.F);
  put(8 * (side - 1), 3.F);
  put(huge - 1, 5.F);

  lw::gemm(lw::matrix(x, side, 8), lw::transposed(lw::matrix(x, side, 8)),
           lw::matrix(d, side, side));
  CHECK(list{result(0), result(side - 1), result(side * side - 2), result(side * side - 1)} ==
        list{4, 6, 0, 9});
  lw::gemm(x, x, cuda::std::span(d.data(), 1));
  CHECK(result(0) == 4 + 9 + 25);
  lw::gemm(lw::matrix(x, huge, 1), lw::matrix(x, 1, 1), lw::matrix(d, huge, 1));
  CHECK(list{result(0), result(huge - 2), result(huge - 1)} == list{4, 0, 10});
}

TEST_CASE("each of two GPUs gets its own shared memory limit") {
  test::require_gpu();
  int devices = 0;
  test::cuda(cudaGetDeviceCount(&devices));
  if (devices < 2) SKIP("needs two GPUs");
  for (const int device : {0, 1, 0}) {
    test::cuda(cudaSetDevice(device));
    const auto ones = halves(list(256 * 256, 1));
    auto d = halves(list(256 * 256, 0));
    lw::gemm(lw::matrix(ones, 256, 256), lw::matrix(ones, 256, 256), lw::matrix(d, 256, 256));
    CHECK(floats(d) == list(256 * 256, 256));
  }
}

TEST_CASE("gemm names what is wrong with its arguments") {
  const auto at = [](std::size_t first, auto... sizes) {
    return lw::tensor(test::address<__half>(first), sizes...);
  };
  const auto a = at(0, 2, 3);
  const auto b = at(100, 3, 4);
  const auto d = at(200, 2, 4);
  test::require_error("A's columns and B's rows differ", [&] { lw::gemm(a, at(100, 4, 3), d); });
  test::require_error("batches do not broadcast",
                      [&] { lw::gemm(at(0, 2, 2, 3), at(100, 3, 3, 4), at(200, 3, 2, 4)); });
  test::require_error("D has", [&] { lw::gemm(a, b, at(200, 4, 2)); });
  test::require_error("overlaps A", [&] { lw::gemm(a, b, at(4, 2, 4)); });
  test::require_error("overlaps B", [&] { lw::gemm(at(0, 3, 3), b, b); });
  test::require_error("overlaps C", [&] { lw::gemm(a, b, d, {.c = at(201, 2, 4)}); });
  test::require_error("does not broadcast", [&] { lw::gemm(a, b, d, {.c = at(300, 2)}); });
  test::require_error("null",
                      [&] { lw::gemm(lw::matrix(static_cast<__half*>(nullptr), 2, 3), b, d); });
  test::require_error("need 8-bit", [&] { lw::gemm(a, b, d, {.a_scale = 2.0}); });
}
