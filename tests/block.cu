#include <catch2/catch_template_test_macros.hpp>
#include <lanework/block/reduce.cuh>
#include <lanework/block/scan.cuh>
#include <numeric>
#include <support/ordeal.cuh>

namespace {

using test::affine;

struct findings {
  affine inclusive, exclusive, tile_total, warp_inclusive, warp_total;
};

/// One block walks the array tile by tile, calling the collectives back to back.
template <int Threads>
__global__ void walk_tiles(const affine* x, findings* found, int size, affine carry) {
  for (int first = 0; first < size; first += Threads) {
    const int valid = size - first;  // more than Threads in all tiles but the last
    const int thread = static_cast<int>(threadIdx.x);
    const affine mine = thread < valid ? x[first + thread] : affine{};
    const auto scanned = lw::block::scan<Threads>(mine, carry, test::compose{}, valid);
    const affine tile_total = lw::block::reduce<Threads>(mine, test::compose{}, valid);
    const int lanes = max(min(valid - thread / 32 * 32, 32), 1);
    const findings all{scanned.inclusive, scanned.exclusive, tile_total,
                       lw::warp::inclusive_scan(mine, test::compose{}, lanes),
                       lw::warp::reduce(mine, test::compose{}, lanes)};
    if (thread < valid) found[first + thread] = all;
    carry = scanned.total;
  }
}

}  // namespace

TEMPLATE_TEST_CASE_SIG("block and warp collectives keep order and give every thread the result", "",
                       ((int Threads), Threads), 32, 96, 256, 1024) {
  test::ordeal(
      [](test::trial& t) {
        const std::size_t n = t.size();
        const affine init{3, 5};
        const auto x = t.input<affine>(n);
        const auto found = t.output<findings>(n);
        const auto fold = [&](std::size_t first, std::size_t end) {
          const auto items = x.host().subspan(first, std::min(end, n) - first);
          return std::accumulate(items.begin(), items.end(), affine{1, 0}, test::compose{});
        };
        t.run(
            [&](cudaStream_t stream) {
              walk_tiles<Threads>
                  <<<1, Threads, 0, stream>>>(x.data(), found.data(), static_cast<int>(n), init);
            },
            [&] {
              affine running = init;
              test::require_equal(found.host(), test::tabulate(n, [&](std::size_t i) {
                                    const affine before = std::exchange(
                                        running, test::compose{}(running, x.host()[i]));
                                    const std::size_t tile = i - i % Threads;
                                    const std::size_t warp = i - i % 32;
                                    return findings{running, before, fold(tile, tile + Threads),
                                                    fold(warp, i + 1), fold(warp, warp + 32)};
                                  }));
            });
      },
      2500);
}
