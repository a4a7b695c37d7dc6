// Host-side logic: addresses, overlap, shapes, and the tests' own comparison.
#include <lanework/core.cuh>
#include <limits>
#include <set>
#include <support/compare.cuh>
#include <support/gpu.cuh>
#include <support/layout.cuh>

namespace {

using namespace lw::detail;

operand random_array(test::random& rng) {
  operand array{.data = test::address<char>(rng.below(200)), .item_bytes = 1 + rng.below(4)};
  array.extents.rank = 1 + static_cast<int>(rng.below(3));
  for (int axis = 0; axis < array.extents.rank; ++axis) {
    array.extents.extent[axis] = 1 + rng.below(4);
    array.stride[axis] = rng.below(20);
  }
  return array;
}

std::multiset<const char*> bytes_of(const operand& array) {
  std::multiset<const char*> bytes;
  for (std::size_t i = 0; i < array.extents.size(); ++i) {
    std::size_t offset = 0;
    std::size_t rest = i;
    for (int axis = 0; axis < array.extents.rank; rest /= array.extents.extent[axis++]) {
      offset += rest % array.extents.extent[axis] * array.stride[axis];
    }
    for (std::size_t k = 0; k < array.item_bytes; ++k) {
      bytes.insert(static_cast<const char*>(array.data) + offset * array.item_bytes + k);
    }
  }
  return bytes;
}

}  // namespace

TEST_CASE("the comparison rejects NaN and wrong infinities") {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  const double infinity = std::numeric_limits<double>::infinity();
  CHECK(test::close(1.05, 1, 0.1));
  CHECK_FALSE(test::close(1.2, 1, 0.1));
  CHECK_FALSE(test::close(nan, 1, infinity));
  CHECK_FALSE(test::close(1, nan, infinity));
  CHECK_FALSE(test::close(1, infinity, infinity));
  CHECK(test::close(nan, nan, 0));
}

TEST_CASE("division by multiplication is exact below 2^63") {
  test::random rng(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const std::uint64_t d = trial < 57 ? std::uint64_t{1} << trial : rng.extent(max_size);
    const std::uint64_t multiple = (rng.bits() >> 1) / d * d;
    for (const std::uint64_t n :
         {multiple, multiple - (multiple > 0 ? 1 : 0), d - 1, UINT64_MAX >> 1}) {
      if (divisor(d).quotient(n) != n / d) FAIL(n << " / " << d);
    }
  }
  CHECK(divisor(7).remainder(100) == 2);
}

TEST_CASE("an index map visits a broadcast strided array in order") {
  test::random rng(2);
  for (int trial = 0; trial < 300; ++trial) {
    const auto whole =
        test::layout3::draw({1 + rng.below(4), 1 + rng.below(4), 1 + rng.below(4)}, rng);
    test::index3 extent = whole.extent;
    for (std::size_t& each : extent) each = rng.below(4) == 0 ? 1 : each;
    const auto own = test::layout3::draw(extent, rng);
    const index_map<3> map(
        {.rank = 3, .extent = {extent[0], extent[1], extent[2]}},
        {own.stride[0], own.stride[1], own.stride[2]},
        {.extents = {.rank = 3, .extent = {whole.extent[0], whole.extent[1], whole.extent[2]}}});
    std::size_t position = 0;
    whole.for_each([&](test::index3 at) { REQUIRE(map(position++) == own.offset(at)); });
  }
}

TEST_CASE("overlap agrees with comparing every byte") {
  test::random rng(3);
  int overlapping = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    const operand a = random_array(rng);
    const operand b = random_array(rng);
    const auto a_bytes = bytes_of(a);
    const bool expected =
        std::ranges::any_of(bytes_of(b), [&](const char* p) { return a_bytes.contains(p); });
    REQUIRE(overlap(a, b) == expected);
    if (std::ranges::adjacent_find(a_bytes) != a_bytes.end()) REQUIRE(overlaps_itself(a));
    overlapping += expected ? 1 : 0;
  }
  CHECK(overlapping > 500);
  CHECK(overlapping < 4500);
}

TEST_CASE("disjoint blocks and interleaved items of a huge array do not overlap") {
  const std::size_t side = 1 << 20;
  const auto block = [&](std::size_t column) {
    return describe("x", as_view(lw::matrix(test::address<float>(column), side, 100, side)))[0];
  };
  CHECK_FALSE(overlap(block(0), block(100)));
  CHECK(overlap(block(0), block(99)));
  const auto every = [&](std::size_t step, std::size_t from) {
    return describe("x", as_view(lw::matrix(test::address<float>(from), side * side, 1, step)))[0];
  };
  CHECK_FALSE(overlap(every(4, 0), every(6, 1)));
  CHECK(overlap(every(4, 0), every(6, 2)));
}

TEST_CASE("packs start where every array is aligned") {
  const auto from = [](std::size_t first) {
    return contiguous(test::address<float>(first), 4, 1000);
  };
  CHECK(first_pack({from(0), from(4)}, 4) == 0);
  CHECK(first_pack({from(1), from(5)}, 4) == 31);
  CHECK(first_pack({from(1), from(2)}, 4) == no_packs);
}

TEST_CASE("matrix and tensor check their extents") {
  const cuda::std::span<float> twelve(test::address<float>(), 12);
  CHECK(&lw::transposed(lw::matrix(twelve, 2, 3, 5))(2, 1) == &twelve[7]);
  CHECK(&lw::tensor(twelve, 2, 3, 2)(1, 2, 1) == &twelve[11]);
  test::require_error("needs 15 items but the array has 12",
                      [&] { (void)lw::matrix(twelve, 3, 5); });
  test::require_error("pitch 2 is less than the 3 columns",
                      [&] { (void)lw::matrix(twelve, 2, 3, 2); });
  test::require_error("extents -1 0 are negative", [&] { (void)lw::matrix(twelve.data(), -1, 0); });
  test::require_error("overflow", [&] { (void)lw::tensor(twelve.data(), 1L << 32, 1L << 32); });
  test::require_error("reversed", [] { (void)lw::iota(5, 4); });
}

TEST_CASE("an executor takes any kind of stream, and settles what null means") {
  struct converts {
    operator cudaStream_t() const { return cudaStreamPerThread; }
  };
  CHECK(lw::executor(converts{}).stream() == cudaStreamPerThread);
  CHECK(lw::executor().stream() == cudaStreamLegacy);
  static_assert(std::is_same_v<decltype(lw::buffer(std::span<const int>{})), lw::buffer<int>>);
}

TEST_CASE("an arena reuses space like a stack") {
  auto* base = test::address<std::byte>();
  lw::arena memory(base, 1024);
  void* first = memory.allocate(100, nullptr);
  void* second = memory.allocate(300, nullptr);
  CHECK(second == base + 256);
  memory.deallocate(first, 100, nullptr);
  test::require_error(
      "asked for 300 bytes with 556 of 1024", [&] { (void)memory.allocate(300, nullptr); },
      lw::errc::out_of_memory);
  memory.deallocate(second, 300, nullptr);
  CHECK(memory.allocate(1024, nullptr) == base);
  CHECK(memory.peak() == 1024);
}
