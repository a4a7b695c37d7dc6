#include <lanework/resize.cuh>
#include <lanework/transpose.cuh>
#include <support/data.cuh>
#include <survey_sides.cuh>

namespace {

using byte = std::uint8_t;
using index4 = cuda::std::array<std::size_t, 4>;

std::size_t product(const index4& extent) { return extent[0] * extent[1] * extent[2] * extent[3]; }

template <class T>
auto shaped(T* data, const index4& extent) {
  return lw::tensor(data, extent[0], extent[1], extent[2], extent[3]);
}

/// Asks `right(index)` about the i-th of a series of random places in an array.
template <class Right>
struct spot_check {
  index4 extent;
  Right right;

  __device__ byte operator()(std::size_t i) const {
    index4 at{};
    for (int k = 0; k < 4; ++k) at[k] = bench::random_bits(i, k) % extent[k];
    return right(at);
  }
};

template <class Right>
bool holds_at_random(const index4& extent, const Right& right, cudaStream_t stream) {
  const spot_check<Right> check{extent, right};
  return std::ranges::count(bench::generate<byte>(1 << 20, stream, check).to_host(), 0) == 0;
}

/// Times `ours` against a copy that moves as many bytes.
void against_copy(bench::context& run, std::size_t bytes, const bench::call& ours,
                  const std::function<bool()>& check) {
  const auto from = bench::generate<byte>(bytes / 2, run.stream());
  lw::buffer<byte> to(bytes / 2, run.stream());
  run.measure({.ours = ours,
               .peer_name = "copy ceiling",
               .peer = bench::copy_ceiling(from.data(), to.data(), bytes / 2, run.stream()),
               .check = check,
               .bytes = static_cast<double>(bytes),
               .method = bytes <= 1 << 25 ? bench::timing::graph : bench::timing::stream});
}

template <class Array>
struct is_permuted {
  Array x, y;
  index4 axes;

  __device__ bool operator()(const index4& at) const {
    index4 source{};
    for (int k = 0; k < 4; ++k) source[axes[k]] = at[k];
    return y[at] == x[source];
  }
};

template <class T, lw::tiling Tile = lw::tiling{}>
void permute(bench::context& run, const index4& before, const index4& axes) {
  const index4 after = {before[axes[0]], before[axes[1]], before[axes[2]], before[axes[3]]};
  auto input = bench::generate<T>(product(before), run.stream());
  lw::buffer<T> output(input.size(), run.stream());
  const auto x = shaped(input.data(), before);
  const auto y = shaped(output.data(), after);
  const std::vector<int> order(axes.begin(), axes.end());
  against_copy(
      run, 2 * sizeof(T) * input.size(), [&] { lw::permute<Tile>(x, y, order, run.stream()); },
      [&] { return holds_at_random(after, is_permuted<decltype(x)>{x, y, axes}, run.stream()); });
}

template <class T>
void add_permutation(const std::string& name, const index4& extent,
                     const index4& axes = {0, 1, 3, 2}) {
  bench::add(name, [=](bench::context& run) { permute<T>(run, extent, axes); });
}

/// Compares a pixel with the mean of the input under a box or a triangle.
template <class Array>
struct is_resized {
  Array x, y;
  lw::resize_options options;
  double tolerance;

  __device__ bool operator()(const index4& at) const {
    const bool nearest = options.mode != lw::interpolation::bilinear;
    const auto along = [&](int axis, const auto& value) {
      const double scale = static_cast<double>(x.extent(axis)) / y.extent(axis);
      const double centre = (at[axis] + 0.5) * scale - 0.5;
      if (nearest) return value(static_cast<std::size_t>((at[axis] + 0.5) * scale));
      const double reach = options.antialias ? fmax(scale, 1.0) : 1;
      double sum = 0;
      double total = 0;
      for (auto k = static_cast<std::size_t>(fmax(centre - reach, 0.0));
           k < x.extent(axis) && k < centre + reach; ++k) {
        const double weight = fmax(reach - fabs(k - centre), 0.0);
        sum += weight * value(k);
        total += weight;
      }
      return sum / total;
    };
    const double wanted = along(1, [&](std::size_t i) {
      return along(2, [&](std::size_t j) { return static_cast<double>(x(at[0], i, j, at[3])); });
    });
    return fabs(static_cast<double>(y[at]) - wanted) <= tolerance;
  }
};

/// For images shaped (batch, height, width, channels).
template <class T, lw::tiling Tile = lw::tiling{}>
void resize(bench::context& run, const index4& before, std::size_t height, std::size_t width,
            lw::resize_options options = {}) {
  options.channels_last = true;
  const index4 after = {before[0], height, width, before[3]};
  auto input = bench::generate<T>(product(before), run.stream());
  lw::buffer<T> output(product(after), run.stream());
  const auto x = shaped(input.data(), before);
  const auto y = shaped(output.data(), after);
  // Two roundings of a position along each axis, and the output's own.
  const double shift = 0x1p-23 * static_cast<double>(before[1] + before[2]);
  const double tolerance = std::is_integral_v<T> ? 255 * shift + 0.5 : shift + 0x1p-23;
  const is_resized<decltype(x)> right{x, y, options, tolerance};
  against_copy(
      run, sizeof(T) * (input.size() + output.size()),
      [&] { lw::resize<Tile>(x, y, options, run.stream()); },
      [&] { return holds_at_random(after, right, run.stream()); });
}

template <class T>
void add_resize(const std::string& name, const index4& before, std::size_t height,
                std::size_t width, const lw::resize_options& options = {}) {
  bench::add(name, [=](bench::context& run) { resize<T>(run, before, height, width, options); });
}

void add_survey() {
  bench::survey_sides draw(3);
  const auto side = [&](int low, int high, int unit = 1) {
    return static_cast<std::size_t>(draw(low, high, unit));
  };
  const auto name = [](const char* operation, const index4& e) {
    return lw::detail::text("survey/", operation, "_", e[0], "x", e[1], "x", e[2], "x", e[3]);
  };
  index4 e = {1, 1, side(256, 16384), side(256, 16384)};
  add_permutation<float>(name("transpose_f32", e), e);
  e = {1, side(1, 64), side(64, 4096, 8), side(64, 4096, 8)};
  add_permutation<std::uint16_t>(name("transpose_u16", e), e);
  e = {side(1, 128), side(3, 512), side(14, 224), side(14, 224)};
  add_permutation<byte>(name("nchw_to_nhwc_u8", e), e, {0, 2, 3, 1});

  const auto survey = [&]<class T>(T, const char* operation, std::size_t channels, int unit,
                                   const lw::resize_options& options) {
    const index4 before = {side(1, 32), side(224, 4096), side(224, 4096, unit), channels};
    const std::size_t height = side(224, 4096);
    const std::size_t width = side(224, 4096, unit);
    add_resize<T>(lw::detail::text(name(operation, before), "_to_", height, "x", width), before,
                  height, width, options);
  };
  survey(float{}, "bilinear_f32", 1, 1, {});
  survey(byte{}, "bilinear_u8", 3, 8, {});
  survey(byte{}, "nearest_u8", 1, 1, {lw::interpolation::nearest_exact});
  survey(byte{}, "antialias_u8", 3, 1, {.antialias = true});
}

}  // namespace

void bench::register_benchmarks() {
  constexpr index4 square = {1, 1, 16384, 16384};
  add_permutation<float>("case/transpose_f32", square);
  add_survey();

  add_permutation<float>("more/transpose_f32_odd", {1, 1, 10001, 9999});
  add_permutation<std::uint16_t>("more/transpose_u16", square);
  add_permutation<byte>("more/transpose_u8", square);
  add_permutation<byte>("more/transpose_u8_odd", {1, 1, 16001, 15999});
  add_permutation<byte>("more/transpose_rgb", {1, 8192, 8192, 3}, {0, 2, 1, 3});
  add_permutation<float>("more/transpose_f32_3x5", {1, 1 << 22, 3, 5});
  add_permutation<std::uint16_t>("more/nchw_to_nhwc_u16", {256, 256, 56, 56}, {0, 2, 3, 1});
  add_permutation<std::uint16_t>("more/nhwc_to_nchw_u16", {256, 56, 56, 256}, {0, 3, 1, 2});
  add_permutation<byte>("more/planes_to_rgb", {2048, 3, 224, 224}, {0, 2, 3, 1});
  add_permutation<byte>("more/rgb_to_planes", {2048, 224, 224, 3}, {0, 3, 1, 2});
  add_permutation<std::uint16_t>("more/split_heads_u16", {16, 4096, 32, 128}, {0, 2, 1, 3});
  add_permutation<float>("more/reverse_axes_f32", {101, 102, 103, 104}, {3, 2, 1, 0});

  constexpr index4 planes = {16, 1080, 1920, 1};
  constexpr index4 frames = {64, 1080, 1920, 3};
  add_resize<float>("more/enlarge_f32", planes, 2160, 3840);
  add_resize<float>("more/enlarge_f32_nearest", planes, 2160, 3840,
                    {lw::interpolation::nearest_exact});
  add_resize<float>("more/enlarge_f32_features", {32, 64, 64, 256}, 128, 128);
  add_resize<float>("more/shrink_f32", {16, 2160, 3840, 1}, 1080, 1920);
  add_resize<float>("more/shrink_f32_antialias", {16, 2160, 3840, 1}, 1080, 1920,
                    {.antialias = true});
  add_resize<byte>("more/enlarge_rgb", {16, 1080, 1920, 3}, 2160, 3840);
  add_resize<byte>("more/enlarge_rgb_odd", {16, 1080, 1920, 3}, 1621, 2881);
  add_resize<byte>("more/enlarge_rgb_nearest", {16, 1080, 1920, 3}, 2160, 3840,
                   {lw::interpolation::nearest_exact});
  add_resize<byte>("more/shrink_planes_u8", {1536, 375, 500, 1}, 224, 224);
  add_resize<byte>("more/halve_rgb_antialias", frames, 540, 960, {.antialias = true});
  add_resize<byte>("more/shrink_one_rgb_antialias", {1, 1080, 1920, 3}, 224, 224,
                   {.antialias = true});
  add_resize<byte>("more/shrink_rgb", frames, 720, 1280);
  add_resize<byte>("more/shrink_rgb_antialias", frames, 224, 224, {.antialias = true});

  sweep<tile<256, 16>, tile<256, 4>, tile<256, 32>, tile<128, 32>>(
      "transpose_f32", [=]<class Tile>(context& run, Tile) {
        permute<float, Tile::value>(run, square, {0, 1, 3, 2});
      });
  sweep<tile<128, 8>, tile<128, 2>, tile<128, 64>>(
      "enlarge_f32",
      [=]<class Tile>(context& run, Tile) { resize<float, Tile::value>(run, planes, 2160, 3840); });
}
