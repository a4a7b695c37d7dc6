// Tells which photographs came from one camera, by the fixed noise pattern of its sensor.
//
//   camera_noise [IMAGE IMAGE...]
//
// The images must have one size, and must not have been scaled. With none, it checks itself on
// pictures of its own, and then on the photographs in $LANEWORK_DATA_DIR/prnu if that is set.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <lanework/fft.cuh>
#include <lanework/peaks.cuh>
#include <lanework/reduce.cuh>
#include <lanework/stencil.cuh>
#include <lanework/transform.cuh>
#include <random>
#include <support/image.hpp>

namespace lw = lanework;

namespace {

using complex = cuda::std::complex<float>;

constexpr float match_threshold = 60;
constexpr int least_side = 12;  // a score leaves out 11 x 11 pixels round its peak

/// The central difference, or the one-sided one at an edge. It needs a clamped border.
template <int Axis>
__device__ float slope(const auto& u) {
  const float rise = Axis == 0 ? u(1, 0) - u(-1, 0) : u(0, 1) - u(0, -1);
  return u.index(Axis) == 0 || u.index(Axis) == u.extent(Axis) - 1 ? rise : rise / 2;
}

/// The gradient, held below a length of 1 so that the scene's edges count for little.
struct damped_gradient {
  __device__ auto operator()(const auto& grey) const {
    const float down = slope<0>(grey);
    const float across = slope<1>(grey);
    const float damping = 1 + sqrtf(down * down + across * across);
    return cuda::std::tuple(down / damping, across / damping);
  }
};

struct divergence {
  __device__ float operator()(const auto& down, const auto& across) const {
    return slope<0>(down) + slope<1>(across);
  }
};

/// Damps the frequencies that are stronger than white noise of the same energy would be, judged by
/// the quietest of four boxes round each.
struct wiener_gain {
  float white;

  __device__ float operator()(const auto& power) const {
    float sum = power(0, 0);
    float least = INFINITY;
#pragma unroll
    for (int r = 1; r <= 4; ++r) {
#pragma unroll
      for (int k = -r; k < r; ++k) sum += power(-r, k) + power(k, r) + power(r, -k) + power(-k, -r);
      least = fminf(least, sum * (1.F / ((2 * r + 1) * (2 * r + 1))));
    }
    return white / fmaxf(white, least);
  }
};

struct power {
  __device__ float operator()(complex z) const { return cuda::std::norm(z); }
};

struct real_part {
  __device__ float operator()(complex z) const { return z.real(); }
};

struct times_conjugate {
  __device__ complex operator()(complex a, complex b) const { return a * cuda::std::conj(b); }
};

struct fingerprint {
  std::string name;
  lw::buffer<complex> spectrum;
  float energy;
};

struct scores {
  float unshifted, searched;  ///< peak to correlation energy, at no shift and at the best one
  int row, column;            ///< the best shift
  float coefficient;          ///< of correlation, at no shift
};

/// Takes and compares the fingerprints of pictures of one size.
class laboratory {
 public:
  laboratory(int height, int width) : height_(height), width_(width) {}

  fingerprint examine(const std::string& name, const example::image& picture) {
    // What is left of a picture without its scene.
    real_.copy_from(std::vector<float>(picture.pixels.begin(), picture.pixels.end()));
    const auto gradient = lw::zip(grid(first_), grid(second_));
    lw::stencil(grid(real_), gradient, lw::radius<1, 1>, damped_gradient{},
                {.border = lw::border::clamp}, stream_);
    lw::stencil(gradient, grid(real_), lw::radius<1, 1>, divergence{},
                {.border = lw::border::clamp}, stream_);

    // Cameras of one model share stripes and periodic patterns, which must go.
    for (const int axis : {0, 1}) {
      for (const int parity : {0, 1}) remove_means(axis, parity);
    }
    const float white = energy() / (1 - 1.F / static_cast<float>(size_));
    if (white == 0) throw std::runtime_error(name + " has no noise: is it a photograph?");
    lw::buffer<complex> spectrum(size_, stream_);
    to_spectrum(spectrum);
    lw::transform(spectrum, first_, power{}, stream_);
    lw::stencil<lw::stencil_tiling{.rows = 1, .columns = 2}>(
        grid(first_), grid(second_), lw::radius<4, 4>, wiener_gain{white},
        {.border = lw::border::constant}, stream_);
    lw::transform(lw::zip(spectrum, second_), work_, cuda::std::multiplies{}, stream_);
    from_spectrum();

    to_spectrum(spectrum);
    return {name, std::move(spectrum), energy()};
  }

  scores compare(const fingerprint& a, const fingerprint& b) {
    lw::transform(lw::zip(a.spectrum, b.spectrum), work_, times_conjugate{}, stream_);
    from_spectrum();

    lw::buffer<float> score(1, stream_);
    lw::buffer<int> row(1, stream_);
    lw::buffer<int> column(1, stream_);
    const auto pce = [&](const lw::peak_to_correlation_energy_options& options) {
      lw::peak_to_correlation_energy(grid(real_), lw::zip(score, row, column), options, stream_);
      return score.value();
    };
    lw::copy(real_.span(0, 1), score, stream_);
    const float coefficient = score.value() / std::sqrt(a.energy) / std::sqrt(b.energy);
    return {pce({.shift = {{0, 0}}}), pce({}), row.value(), column.value(), coefficient};
  }

 private:
  template <class T>
  cuda::std::mdspan<T, cuda::std::dextents<std::size_t, 2>> grid(lw::buffer<T>& items) const {
    return lw::matrix(items, height_, width_);
  }

  /// Along `axis`, from the items at its even or at its odd places.
  void remove_means(int axis, int parity) {
    cuda::std::array extent{height_, width_};
    cuda::std::array stride{width_, std::size_t{1}};
    float* first = real_.data() + parity * stride[axis];
    extent[axis] = (extent[axis] + 1 - parity) / 2;
    stride[axis] *= 2;
    const cuda::std::dextents<std::size_t, 2> shape(extent);
    const cuda::std::mdspan part(first, cuda::std::layout_stride::mapping(shape, stride));
    extent[axis] = 1;
    const auto means = lw::matrix(first_, extent[0], extent[1]);
    lw::mean(part, means, {.axis = axis}, stream_);
    lw::transform(lw::zip(part, means), part, cuda::std::minus{}, stream_);
  }

  float energy() {
    lw::buffer<float> total(1, stream_);
    lw::dot(real_, real_, total, stream_);
    return total.value();
  }

  void to_spectrum(lw::buffer<complex>& spectrum) {
    lw::copy(real_, spectrum, stream_);
    lw::fft2(grid(spectrum), grid(spectrum), stream_);
  }

  void from_spectrum() {
    lw::ifft2(grid(work_), grid(work_), stream_);
    lw::transform(work_, real_, real_part{}, stream_);
  }

  std::size_t height_, width_, size_ = height_ * width_;
  lw::stream stream_;
  lw::buffer<float> real_{size_, stream_}, first_{size_, stream_}, second_{size_, stream_};
  lw::buffer<complex> work_{size_, stream_};
};

struct photograph {
  std::string name;
  example::image picture;
};

/// Prints and returns the scores of each photograph against each later one.
std::vector<scores> compare_all(const std::vector<photograph>& photographs) {
  laboratory lab(photographs[0].picture.height, photographs[0].picture.width);
  std::vector<fingerprint> prints;
  prints.reserve(photographs.size());
  for (const auto& [name, picture] : photographs) prints.push_back(lab.examine(name, picture));

  std::puts("PCE unshifted  PCE searched     at shift  correlation  verdict");
  std::vector<scores> all;
  for (auto a = prints.begin(); a != prints.end(); ++a) {
    for (auto b = a + 1; b != prints.end(); ++b) {
      const scores s = all.emplace_back(lab.compare(*a, *b));
      const bool same = std::max(s.unshifted, s.searched) > match_threshold;
      std::printf("%13.4f %13.4f %6d %5d %12.7f  %s: %s, %s\n", s.unshifted, s.searched, s.row,
                  s.column, s.coefficient, same ? "one camera" : "no match", a->name.c_str(),
                  b->name.c_str());
    }
  }
  return all;
}

std::vector<photograph> read_photographs(const std::vector<std::string>& paths) {
  std::vector<photograph> all;
  for (const std::string& path : paths) {
    all.push_back({std::filesystem::path(path).filename(), example::read_grey(path)});
    const example::image& first = all.front().picture;
    const example::image& last = all.back().picture;
    const auto size = [](const example::image& picture) {
      return std::to_string(picture.width) + " x " + std::to_string(picture.height) + " pixels";
    };
    if (last.width != first.width || last.height != first.height) {
      throw std::runtime_error(path + " has " + size(last) + " but " + paths[0] + " has " +
                               size(first) + ": turn them the same way, and crop them to one size");
    }
    if (std::min(last.width, last.height) < least_side) {
      throw std::runtime_error(path + " has " + size(last) + ", but a side needs at least " +
                               std::to_string(least_side));
    }
  }
  return all;
}

/// Rolling hills, through a sensor whose gain varies by 1% from pixel to pixel, cropped at
/// `corner`.
example::image invent_picture(unsigned camera, unsigned scene, std::array<int, 2> corner = {}) {
  constexpr int sensor_side = 700;
  std::mt19937 factory(camera);
  std::vector<double> gain(sensor_side * sensor_side);
  std::normal_distribution spread(1.0, 0.01);
  std::ranges::generate(gain, [&] { return spread(factory); });

  std::mt19937 light(100 + scene);
  std::normal_distribution noise(0.0, 3.0);
  example::image picture{.width = 625, .height = 480};
  for (int y = 0; y < picture.height; ++y) {
    for (int x = 0; x < picture.width; ++x) {
      const double level = 128 + 60 * std::sin(x / (20.0 + scene) + 3 * std::cos(y / 40.0 + scene));
      picture.pixels[y * picture.width + x] = static_cast<std::uint8_t>(
          level * gain[(y + corner[0]) * sensor_side + x + corner[1]] + noise(light));
    }
  }
  return picture;
}

void check_invented() {
  const std::vector<scores> all = compare_all({{"first", invent_picture(1, 1)},
                                               {"second", invent_picture(1, 2)},
                                               {"cropped", invent_picture(1, 3, {3, 7})},
                                               {"stranger", invent_picture(2, 4)}});
  const auto matches_at = [](const scores& s, int row, int column) {
    return s.searched > match_threshold && s.row == row && s.column == column &&
           (s.unshifted > match_threshold) == (row == 0 && column == 0);
  };
  const auto differs = [](const scores& s) { return std::abs(s.searched) < match_threshold; };
  if (!matches_at(all[0], 0, 0) || !matches_at(all[1], 3, 7) || !matches_at(all[3], 3, 7) ||
      !differs(all[2]) || !differs(all[4]) || !differs(all[5])) {
    throw std::runtime_error("the matches found are not those that were planted");
  }
}

void check_real(const std::string& folder) {
  const std::vector<scores> all =
      compare_all(read_photographs({folder + "canon_0466.pgm", folder + "canon_0506.pgm",
                                    folder + "canon_0606.pgm", folder + "dji_0025.pgm"}));
  // Rounding moves a correlation by about 1e-6 of its noise for each of some tens of steps. The
  // root of a PCE is in units of that noise, and so is about 1000 times a coefficient.
  const auto root = [](float pce) { return std::copysign(std::sqrt(std::abs(pce)), pce); };
  const auto near = [](float a, float b) { return std::abs(a - b) < 1e-4F; };

  const std::string path = folder + "expected_scores.csv";
  std::ifstream table(path);
  std::string skipped;
  std::getline(table, skipped);  // the header
  for (const scores& got : all) {
    std::getline(std::getline(table, skipped, ','), skipped, ',');  // the two names
    scores wanted{};
    char comma = 0;
    table >> wanted.unshifted >> comma >> wanted.searched >> comma >> wanted.row >> comma >>
        wanted.column >> comma >> wanted.coefficient;
    if (!table) throw std::runtime_error("cannot read six rows of scores from " + path);
    if (!near(root(got.unshifted), root(wanted.unshifted)) ||
        !near(root(got.searched), root(wanted.searched)) || got.row != wanted.row ||
        got.column != wanted.column || !near(1000 * got.coefficient, 1000 * wanted.coefficient)) {
      throw std::runtime_error("the scores differ from those in " + path);
    }
  }
  std::printf("these agree with %s\n", path.c_str());
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc == 2 || (argc > 1 && argv[1][0] == '-')) {
    std::fputs("usage: camera_noise [IMAGE IMAGE...]\n", stderr);
    return 2;
  }
  const std::vector<photograph> photographs = read_photographs({argv + 1, argv + argc});
  if (!lw::has_device()) {
    std::puts("no CUDA device");
    return 0;
  }
  if (!photographs.empty()) {
    compare_all(photographs);
    return 0;
  }
  check_invented();
  if (const char* data = std::getenv("LANEWORK_DATA_DIR")) check_real(data + std::string("/prnu/"));
} catch (const std::exception& failure) {
  std::fprintf(stderr, "camera_noise: %s\n", failure.what());
  return 1;
}
