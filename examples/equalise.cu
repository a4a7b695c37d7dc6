// Histogram equalisation: spreads a photograph's grey levels so that each is about as common.
//
//   equalise [INPUT [OUTPUT.png]]
//
// With no input, it makes a dull picture of its own. Colour is read as grey.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <lanework/histogram.cuh>
#include <lanework/scan.cuh>
#include <lanework/transform.cuh>
#include <support/image.hpp>

namespace lw = lanework;

namespace {

constexpr int levels = 256;

/// Sends a level to its rank among the pixels, scaled to the range of levels. Pixels of one level
/// share the middle of their ranks.
struct new_level {
  const unsigned* counts;
  const unsigned* darker;  // pixels below each level
  std::uint64_t pixels;

  __device__ std::uint8_t operator()(std::uint8_t level) const {
    const std::uint64_t twice_rank = std::uint64_t{2} * darker[level] + counts[level];
    return twice_rank * (levels / 2) / pixels;
  }
};

example::image equalise(const example::image& picture) {
  const lw::stream stream;
  lw::buffer pixels(picture.pixels, stream);
  lw::buffer<unsigned> counts(levels, stream);
  lw::buffer<unsigned> darker(levels, stream);

  lw::bincount(pixels, counts, stream);
  lw::exclusive_sum(counts, darker, stream);
  lw::transform(pixels, pixels, new_level{counts.data(), darker.data(), pixels.size()}, stream);
  return {.width = picture.width, .height = picture.height, .pixels = pixels.to_host()};
}

/// Finds the same ranks by sorting on the host.
bool is_equalised(const example::image& before, const example::image& after) {
  std::vector<std::uint8_t> sorted = before.pixels;
  std::ranges::sort(sorted);
  std::vector<std::size_t> wanted;
  for (int level = 0; level < levels; ++level) {
    const auto [first, last] = std::ranges::equal_range(sorted, level);
    wanted.push_back(((first - sorted.begin()) + (last - sorted.begin())) * levels / 2 /
                     sorted.size());
  }
  return std::ranges::equal(before.pixels, after.pixels, {},
                            [&](int level) { return wanted[level]; });
}

/// Ripples in fog, within a fifth of the range of levels.
example::image dull_picture() {
  example::image picture{.width = 640, .height = 480};
  for (int y = 0; y < picture.height; ++y) {
    for (int x = 0; x < picture.width; ++x) {
      const double radius = std::hypot(x - 400, y - 200);
      const double ripple = std::cos(radius / 9) * std::exp(-radius / 200);
      picture.pixels[y * picture.width + x] =
          static_cast<std::uint8_t>(110 + y / 24.0 + 20 * ripple);
    }
  }
  return picture;
}

void print_levels(const char* name, const example::image& picture) {
  const auto [darkest, lightest] = std::ranges::minmax(picture.pixels);
  std::printf("%s: %d x %d pixels, levels %d to %d\n", name, picture.width, picture.height, darkest,
              lightest);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 3 || (argc > 1 && argv[1][0] == '-')) {
    std::fputs("usage: equalise [INPUT [OUTPUT.png]]\n", stderr);
    return 2;
  }
  const example::image before = argc > 1 ? example::read_grey(argv[1]) : dull_picture();
  print_levels("before", before);
  if (!lw::has_device()) {
    std::puts("no CUDA device");
    return 0;
  }

  const example::image after = equalise(before);
  if (!is_equalised(before, after)) throw std::runtime_error("the result differs from the host's");
  print_levels("after", after);
  const char* output = argc > 2 ? argv[2] : "equalised.png";
  example::write_png(output, after);
  std::printf("wrote %s\n", output);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "equalise: %s\n", failure.what());
  return 1;
}
