// Adds two vectors on the GPU.
#include <cstdio>
#include <lanework/transform.cuh>
#include <numeric>
#include <vector>

namespace lw = lanework;

int main() try {
  if (!lw::has_device()) {
    std::puts("no CUDA device");
    return 0;
  }
  std::vector<float> host(1'000'000);
  std::iota(host.begin(), host.end(), 0.F);

  const lw::stream stream;
  const lw::buffer a(host, stream);
  lw::buffer<float> b(a.size(), stream);
  lw::buffer<float> c(a.size(), stream);
  lw::fill(b, 0.5F, stream);
  lw::add(a, b, c, stream);
  const std::vector<float> sums = c.to_host();  // waits for the stream

  const bool right =
      std::ranges::equal(host, sums, [](float x, float sum) { return sum == x + 0.5F; });
  std::printf("%zu sums are %s; the last is %.1f\n", sums.size(), right ? "right" : "WRONG",
              sums.back());
  return right ? 0 : 1;
} catch (const lw::error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
