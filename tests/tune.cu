#include <catch2/generators/catch_generators.hpp>
#include <lanework/transform.cuh>
#include <lanework/tune.cuh>
#include <support/gpu.cuh>

namespace {

__global__ void spin(long long cycles) {
  for (const long long start = clock64(); clock64() - start < cycles;) {
  }
}

std::vector<std::size_t> order(const lw::ranking& found) {
  std::vector<std::size_t> indices;
  indices.reserve(found.results.size());
  for (const lw::tune_result& each : found.results) indices.push_back(each.index);
  return indices;
}

}  // namespace

TEST_CASE("candidates run by index, and are named by their values") {
  constexpr lw::candidates<3, 5, 8> all;
  int chosen = 0;
  const auto note = [&]<int N>() { chosen = 10 * chosen + N; };
  all.run(2, note);
  all.run(0, note);
  CHECK(chosen == 83);
  test::require_error("there are 3 candidates", [&] { all.run(3, note); });
  test::require_error("rounds is 0", [&] { lw::tune(all, note, {.rounds = 0}); });

  CHECK(lw::detail::spelling<5>() == "5");
  CHECK(lw::detail::spelling<lw::tiling{.threads = 128, .items = 4}>() == "tiling{128, 4}");
}

TEST_CASE("a ranking's table gives times and the causes of failures") {
  const lw::ranking found{{{1, "long name", 2, 2, ""}, {0, "b", 3, 3, ""}, {2, "c", 0, 0, "why"}}};
  CHECK(found.table() ==
        "long name        2.00 us   1.00 x\n"
        "b                3.00 us   1.50 x\n"
        "c          why\n");
}

TEST_CASE("tuning leaves arguments that are changed in place as they were") {
  test::require_gpu();
  const lw::stream stream;
  const lw::buffer x(std::vector{1, 2}, stream);
  lw::buffer y(std::vector{10, 20}, stream);
  constexpr lw::candidates<lw::tiling{32, 4}, lw::tiling{64, 4}, lw::tiling{128, 4},
                           lw::tiling{256, 4}, lw::tiling{512, 4}>
      all;
  const auto add = [&]<lw::tiling Tile>() { lw::add<Tile>(y, x, y, stream); };
  const lw::ranking found = lw::tune(all, add,
                                     {.restore = lw::snapshot(y, stream),
                                      .verify = [&] { return y.to_host() == std::vector{11, 22}; },
                                      .method = GENERATE(lw::timing::stream, lw::timing::graph)},
                                     stream);
  for (const lw::tune_result& each : found.results) CHECK(each.failure.empty());
  all.run(found.best().index, add);
  CHECK(y.to_host() == std::vector{11, 22});
}

TEST_CASE("tuning ranks by time, and passes over what cannot launch or is wrong") {
  test::require_large_gpu();  // a sanitizer distorts the times
  const lw::stream stream;
  int last = 0;
  const auto call = [&]<int Threads>() {
    last = Threads;
    if (Threads == 96) lw::detail::reject("spin", "too much shared memory");
    spin<<<1, Threads, 0, stream.get()>>>(Threads * 1000LL);
  };
  const lw::ranking found = lw::tune(lw::candidates<2048, 512, 96, 32, 64>{}, call,
                                     {.verify = [&] { return last != 64; }}, stream);
  REQUIRE(order(found) == std::vector<std::size_t>{3, 1, 0, 2, 4});
  CHECK(found.results[2].failure.find("the launch failed") != std::string::npos);
  CHECK(found.results[3].failure == "lanework::spin: too much shared memory");
  CHECK(found.results[4].failure == "wrong result");
  CHECK(cudaGetLastError() == cudaSuccess);

  test::require_error("no candidate worked:\n96  lanework::spin",
                      [&] { lw::tune(lw::candidates<96>{}, call, stream); });
}
