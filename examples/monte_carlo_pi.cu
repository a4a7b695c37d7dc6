// Estimates pi from four billion random points, as one fused reduction that stores none of them.
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <lanework/reduce.cuh>
#include <numbers>

namespace lw = lanework;

/// Whether random point number i of the unit square lies inside the unit circle.
struct inside_circle {
  __device__ bool operator()(std::uint64_t i) const {
    std::uint64_t bits = (i + 1) * 0x9e3779b97f4a7c15;  // SplitMix64
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    bits ^= bits >> 31;
    const float x = static_cast<float>(static_cast<std::uint32_t>(bits)) * 0x1p-32F;
    const float y = static_cast<float>(static_cast<std::uint32_t>(bits >> 32)) * 0x1p-32F;
    return x * x + y * y < 1;
  }
};

int main() try {
  if (!lw::has_device()) {
    std::puts("no CUDA device");
    return 0;
  }
  const std::size_t points = std::size_t{1} << 32;
  lw::buffer<std::uint64_t> hits(1);
  lw::count(lw::map(lw::iota(points), inside_circle{}), hits);

  const double share = static_cast<double>(hits.value()) / static_cast<double>(points);
  const double deviation = 4 * std::sqrt(share * (1 - share) / static_cast<double>(points));
  std::printf("pi = %.6f +- %.6f from %zu points\n", 4 * share, deviation, points);
  return std::abs(4 * share - std::numbers::pi) < 5 * deviation ? 0 : 1;
} catch (const lw::error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
