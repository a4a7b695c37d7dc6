// The shapes that reach each path of the kernels that use no tensor cores.
#include <algorithm>
#include <catch2/generators/catch_generators.hpp>

#include "harness.cuh"

using namespace gemm_test;

namespace {

/// Checks a shape in several layouts, a third of them aligned, for each variant with a given name.
void check_shape(const gemm_size& size, unsigned count, const std::vector<std::string>& names) {
  std::size_t found = 0;
  for (const variant& way : all_variants()) {
    if (std::ranges::find(names, way.name) == names.end()) continue;
    ++found;
    test::trials(count, [&](test::trial& t) {
      t.rng() = test::random(size.m * 1000 + size.k + 100 * found + t.size());
      check(way, size, t);
    });
  }
  REQUIRE(found == names.size());
}

}  // namespace

TEST_CASE("register tiles for thin and small products") {
  const gemm_size size = GENERATE(gemm_size{3, 12, 3000, 40}, gemm_size{3, 3000, 12, 40},
                                  gemm_size{140, 28, 60, 40}, gemm_size{140, 60, 60, 36});
  check_shape(size, 4, {"float", "float on the CUDA cores", "complex float on the CUDA cores"});
}

TEST_CASE("register tiles for large products") {
  test::require_large_gpu();
  const gemm_size size = GENERATE(gemm_size{1, 1000, 1020, 200}, gemm_size{1, 2044, 2040, 200});
  check_shape(size, 2, {"float", "float on the CUDA cores"});
}

TEST_CASE("a long matrix times a tiny one is cut into boxes") {
  const gemm_size size = GENERATE(gemm_size{1, 17'000, 3, 4}, gemm_size{2, 4, 9004, 3},
                                  gemm_size{17, 1001, 9, 16}, gemm_size{1, 17'001, 1, 5});
  check_shape(size, 4, {"float", "bfloat16", "complex double"});
}

TEST_CASE("batches of small matrices that fill a block") {
  const gemm_size size = GENERATE(gemm_size{270, 32, 31, 29}, gemm_size{300, 8, 12, 100});
  check_shape(size, 4, {"float", "bfloat16", "complex double"});
}

TEST_CASE("a large matrix times a vector, item by item where it is unaligned") {
  test::require_large_gpu();
  const gemm_size size = GENERATE(gemm_size{1, 1, 1203, 707}, gemm_size{3, 50, 1, 9001});
  check_shape(size, 5, {"float", "bfloat16", "int8"});
}

TEST_CASE("a few long dot products split K") {
  const gemm_size size =
      GENERATE(gemm_size{1, 1, 1, 70'001}, gemm_size{2, 24, 1, 5000}, gemm_size{1, 3, 40, 4004});
  check_shape(size, 4, {"float", "bfloat16", "complex float"});
}
