#include <lanework/convolve.cuh>
#include <numeric>
#include <support/data.cuh>
#include <survey_sides.cuh>

#ifdef LANEWORK_HAVE_NPP
#include <nppi_filtering_functions.h>
#endif

namespace {

using std::uint8_t;

struct extent {
  int rows, columns;
  int planes = 1;
  bool interleaved = false;  ///< as the channels of pixels are

  [[nodiscard]] __host__ __device__ std::size_t size() const {
    return static_cast<std::size_t>(planes) * rows * columns;
  }
  /// From one column to the next.
  [[nodiscard]] __host__ __device__ int step() const { return interleaved ? planes : 1; }

  template <class T>
  [[nodiscard]] auto over(T* data) const {
    const cuda::std::dextents<int, 3> sizes(planes, rows, columns);
    const cuda::std::array strides{interleaved ? 1 : rows * columns, columns * step(), step()};
    return cuda::std::mdspan(
        data, cuda::std::layout_stride::mapping<cuda::std::dextents<int, 3>>(sizes, strides));
  }
};

constexpr extent square{4096, 4096};
constexpr lw::convolve_options clamped{.mode = lw::convolve_mode::same,
                                       .border = lw::border::clamp};

/// Positive, unequal, and summing to 1.
std::vector<float> make_taps(std::size_t count) {
  std::vector<float> taps(count);
  for (std::size_t k = 0; k < count; ++k) {
    taps[k] = static_cast<float>(1 + bench::random_bits(k, count) % 99);
  }
  const float total = std::reduce(taps.begin(), taps.end());
  for (float& tap : taps) tap /= total;
  return taps;
}

std::vector<float> outer(const std::vector<float>& down, const std::vector<float>& across) {
  std::vector<float> taps;
  for (const float a : down) {
    for (const float b : across) taps.push_back(a * b);
  }
  return taps;
}

/// Convolves at every `step`th item by the definition. Each product may have been rounded once for
/// each tap, and once more.
template <class T>
__global__ void check_kernel(const T* x, const T* y, extent image, const float* taps, extent window,
                             std::size_t step, int* differs) {
  const std::size_t i = (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) * step;
  if (i >= image.size()) return;
  const auto column = static_cast<int>(i / image.step() % image.columns);
  const auto row = static_cast<int>(i / image.step() / image.columns % image.rows);
  double sum = 0;
  for (int r = 0; r < window.rows; ++r) {
    const std::int64_t down = min(max(row + (window.rows - 1) / 2 - r, 0), image.rows - 1) - row;
    for (int c = 0; c < window.columns; ++c) {
      const int across =
          min(max(column + (window.columns - 1) / 2 - c, 0), image.columns - 1) - column;
      sum += double{taps[r * window.columns + c]} *
             x[i + (down * image.columns + across) * image.step()];
    }
  }
  const double bound = (window.size() + 1) * 0x1p-24 * sum + (std::is_integral_v<T> ? 0.5 : 0);
  if (!(fabs(y[i] - sum) <= bound)) *differs = 1;
}

#ifdef LANEWORK_HAVE_NPP
NppStreamContext npp_context(cudaStream_t stream) {
  NppStreamContext context{};
  cudaDeviceProp device{};
  bench::cuda(cudaGetDevice(&context.nCudaDeviceId));
  bench::cuda(cudaGetDeviceProperties(&device, context.nCudaDeviceId));
  bench::cuda(cudaStreamGetFlags(stream, &context.nStreamFlags));
  context.hStream = stream;
  context.nMultiProcessorCount = device.multiProcessorCount;
  context.nMaxThreadsPerMultiProcessor = device.maxThreadsPerMultiProcessor;
  context.nMaxThreadsPerBlock = device.maxThreadsPerBlock;
  context.nSharedMemPerBlock = device.sharedMemPerBlock;
  context.nCudaDevAttrComputeCapabilityMajor = device.major;
  context.nCudaDevAttrComputeCapabilityMinor = device.minor;
  return context;
}

/// Runs one of NPP's filters with a border. `taps` is the taps, their size and their centre.
template <class T>
void npp_call(auto function, const T* x, T* y, extent image, const NppStreamContext& context,
              auto... taps) {
  const NppiSize size{image.columns, image.rows};
  const int step = image.columns * image.step() * static_cast<int>(sizeof(T));
  if (function(x, step, size, NppiPoint{0, 0}, y, step, size, taps..., NPP_BORDER_REPLICATE,
               context) != NPP_SUCCESS) {
    throw std::runtime_error("NPP failed");
  }
}

/// Of one plane, or of three that are interleaved.
template <class T>
bench::call npp_filter(const T* x, T* y, extent image, const float* taps, extent window,
                       cudaStream_t stream) {
  const auto function = [&] {
    if constexpr (std::is_same_v<T, float>) {
      return image.interleaved ? nppiFilterBorder_32f_C3R_Ctx : nppiFilterBorder_32f_C1R_Ctx;
    } else {
      return image.interleaved ? nppiFilterBorder32f_8u_C3R_Ctx : nppiFilterBorder32f_8u_C1R_Ctx;
    }
  }();
  return [=, context = npp_context(stream)] {
    npp_call(function, x, y, image, context, taps, NppiSize{window.columns, window.rows},
             NppiPoint{window.columns / 2, window.rows / 2});
  };
}

/// A pass along the rows, and one down the columns if the window has several rows.
bench::call npp_by_axis(const float* x, float* y, extent image, extent window,
                        cudaStream_t stream) {
  const auto taps = std::make_shared<lw::buffer<float>>(make_taps(window.columns), stream);
  const auto between = std::make_shared<lw::buffer<float>>(image.size(), stream);
  return [=, context = npp_context(stream)] {
    npp_call(nppiFilterRowBorder_32f_C1R_Ctx, x, window.rows > 1 ? between->data() : y, image,
             context, taps->data(), window.columns, window.columns / 2);
    if (window.rows == 1) return;
    npp_call(nppiFilterColumnBorder_32f_C1R_Ctx, between->data(), y, image, context, taps->data(),
             window.rows, window.rows / 2);
  };
}
#endif

enum class peer : uint8_t { npp, npp_by_axis, copy };

/// Times `ours(input, output)`, which should equal a clamped convolution with these `taps`.
template <class T>
void measure(bench::context& run, extent image, const std::vector<float>& taps, extent window,
             double products, peer against, const auto& ours) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<T>(image.size(), stream);
  lw::buffer<T> y(x.size(), stream);
  lw::buffer<T> other(x.size(), stream);
  const lw::buffer on_device(taps, stream);
  bench::contest entry{
      .ours = [&] { ours(image.over(x.data()), image.over(y.data())); },
      .peer_name = against == peer::copy ? "copy ceiling" : "",
      .peer = against == peer::copy ? bench::copy_ceiling(x.data(), other.data(),
                                                          x.size() * sizeof(T) / 16 * 16, stream)
                                    : bench::call{},
      .check =
          [&] {
            const std::size_t step = taps.size() > 300 ? 1009 : 1;
            lw::buffer differs(std::vector{0}, stream);
            check_kernel<<<x.size() / step / 256 + 1, 256, 0, stream>>>(
                x.data(), y.data(), image, on_device.data(), window, step, differs.data());
            return differs.value() == 0;
          },
      .bytes = 2.0 * sizeof(T) * x.size(),
      .flops = 2 * products * x.size(),
      .method = x.size() < square.size() / 4 ? bench::timing::graph : bench::timing::stream};
#ifdef LANEWORK_HAVE_NPP
  if (against == peer::npp) {
    entry.peer_name = "NPP";
    entry.peer = npp_filter(x.data(), other.data(), image, on_device.data(), window, stream);
    // NPP's filter of interleaved bytes can fail while a graph is being captured.
    if (image.interleaved && sizeof(T) == 1) entry.method = bench::timing::stream;
  }
  if constexpr (std::is_same_v<T, float>) {
    if (against == peer::npp_by_axis) {
      entry.peer_name = "NPP";
      entry.peer = npp_by_axis(x.data(), other.data(), image, window, stream);
    }
  }
#endif
  run.measure(entry);
}

template <class T, int Side, lw::tiling Tile = lw::tiling{}>
void by_value(bench::context& run, extent image = square, peer against = peer::npp) {
  const auto values = make_taps(std::size_t{Side} * Side);
  float taps[Side][Side];
  std::memcpy(taps, values.data(), sizeof(taps));
  measure<T>(run, image, values, {Side, Side}, Side * Side, against,
             [&](auto x, auto y) { lw::convolve<Tile>(x, taps, y, clamped, run.stream()); });
}

template <class T>
void on_device(bench::context& run, int side, extent image = square, peer against = peer::npp) {
  const auto values = make_taps(extent{side, side}.size());
  const lw::buffer taps(values, run.stream());
  measure<T>(run, image, values, {side, side}, side * side, against, [&](auto x, auto y) {
    lw::convolve(x, lw::matrix(taps, side, side), y, clamped, run.stream());
  });
}

template <class T>
void separable(bench::context& run, int side, extent image = square, peer against = peer::copy) {
  const auto values = make_taps(side);
  const lw::buffer taps(values, run.stream());
  measure<T>(run, image, outer(values, values), {side, side}, 2 * side, against,
             [&](auto x, auto y) {
               lw::convolve(x, lw::separable(taps, taps), y, clamped, run.stream());
             });
}

/// Along the rows or the columns of `image`, whichever `window` is.
void one_axis(bench::context& run, extent window, extent image, peer against = peer::copy) {
  const auto values = make_taps(window.size());
  const lw::buffer taps(values, run.stream());
  lw::convolve_options options = clamped;
  options.axis = window.rows > 1 ? -2 : -1;
  measure<float>(run, image, values, window, static_cast<double>(taps.size()), against,
                 [&](auto x, auto y) { lw::convolve(x, taps, y, options, run.stream()); });
}

/// The correlation of two long signals at a few lags, checked at the last.
void lags(bench::context& run, std::size_t length, std::size_t count) {
  const auto x = bench::generate<float>(length + count - 1, run.stream());
  const auto taps = bench::generate<float>(length, run.stream(), bench::uniform<float>{1});
  lw::buffer<float> y(count, run.stream());
  run.measure(
      {.ours = [&] { lw::correlate(x, taps, y, {.mode = lw::convolve_mode::valid}, run.stream()); },
       .peer_name = "",
       .peer = {},
       .check =
           [&] {
             const auto weights = taps.to_host();
             const double sum =
                 std::inner_product(weights.begin(), weights.end(), &x.to_host()[count - 1], 0.0);
             return std::abs(y.to_host().back() - sum) <=
                    static_cast<double>(length) * 0x1p-24 * sum;
           },
       .flops = 2.0 * length * count});
}

void add_survey() {
  bench::survey_sides side(2);
  const auto survey = [&](const char* name, int taps, int planes, int unit, const auto& body) {
    const extent image{side(256, 8192), side(256, 8192, unit), planes, planes > 1};
    bench::add(
        lw::detail::text("survey/", name, "_", image.rows, "x", image.columns, "_taps_", taps),
        [=](bench::context& run) { body(run, taps, image); });
  };
  using bench::context;
  survey("filter_f32", 3, 1, 1, [](context& run, int, extent x) { by_value<float, 3>(run, x); });
  survey("filter_u8", 5, 1, 1, [](context& run, int, extent x) { by_value<uint8_t, 5>(run, x); });
  survey("filter_rgb_u8", 3, 3, 8,
         [](context& run, int, extent x) { by_value<uint8_t, 3>(run, x); });
  survey("filter_rgb_f32", 5, 3, 1,
         [](context& run, int, extent x) { by_value<float, 5>(run, x); });
  survey("device_taps_f32", side(3, 32) | 1, 1, 8,
         [](context& run, int taps, extent x) { on_device<float>(run, taps, x); });
  survey("separable_f32", side(5, 64) | 1, 1, 1, [](context& run, int taps, extent x) {
    separable<float>(run, taps, x, peer::npp_by_axis);
  });
  survey("row_filter_f32", side(3, 256), 1, 8,
         [](context& run, int taps, extent x) { one_axis(run, {1, taps}, x, peer::npp_by_axis); });
}

}  // namespace

void bench::register_benchmarks() {
  const auto more = [](const std::function<void(context&)>& body, const auto&... name) {
    add(lw::detail::text("more/", name...), body);
  };
  add("case/filter_3x3", [](context& run) { by_value<float, 3>(run); });
  add("case/filter_7x7", [](context& run) { by_value<float, 7>(run); });
  add("case/filter_17x17", [](context& run) { by_value<float, 17>(run); });
  add_survey();

  more([](context& run) { by_value<float, 5>(run); }, "filter_5x5");
  more([](context& run) { by_value<float, 11>(run); }, "filter_11x11");
  more([](context& run) { by_value<uint8_t, 3>(run); }, "filter_3x3_u8");
  more([](context& run) { by_value<uint8_t, 5>(run); }, "filter_5x5_u8");
  more([](context& run) { by_value<float, 3>(run, {4097, 4097}); }, "filter_3x3_4097");
  more([](context& run) { by_value<float, 17>(run, {4097, 4097}); }, "filter_17x17_4097");
  more([](context& run) { by_value<float, 7>(run, {1080, 1920}); }, "filter_7x7_1080p");
  more([](context& run) { by_value<float, 3>(run, {32, 32, 16384}, peer::copy); },
       "filter_3x3_32x32_images");
  more([](context& run) { by_value<float, 3>(run, {224, 224, 336}, peer::copy); },
       "filter_3x3_224x224_images");
  more([](context& run) { by_value<uint8_t, 3>(run, {4096, 4096, 3, true}, peer::copy); },
       "filter_3x3_rgb_u8");
  more([](context& run) { by_value<uint8_t, 5>(run, {4096, 4096, 4, true}, peer::copy); },
       "filter_5x5_rgba_u8");
  more([](context& run) { by_value<float, 3>(run, {4096, 4096, 3, true}, peer::copy); },
       "filter_3x3_rgb_f32");
  more([](context& run) { separable<uint8_t>(run, 9, {4096, 4096, 3, true}); },
       "separable_9_rgb_u8");
  more([](context& run) { separable<uint8_t>(run, 17, {4096, 4096, 3, true}); },
       "separable_17_rgb_u8");
  for (const int side : {3, 7, 17, 33}) {
    more([=](context& run) { on_device<float>(run, side); }, "device_taps_", side, "x", side);
  }
  more([](context& run) { on_device<uint8_t>(run, 5); }, "device_taps_5x5_u8");
  more([](context& run) { on_device<float>(run, 5, {32, 32, 16384}, peer::copy); },
       "device_taps_5x5_32x32_images");
  for (const int side : {5, 17, 65, 257}) {
    more([=](context& run) { separable<float>(run, side); }, "separable_", side);
  }
  more([](context& run) { separable<uint8_t>(run, 9); }, "separable_9_u8");
  for (const int taps : {8, 64, 1024}) {
    more([=](context& run) { one_axis(run, {1, taps}, {1, 1 << 24}); }, "signal_", taps);
  }
  more([](context& run) { one_axis(run, {33, 1}, square); }, "columns_33");
  more([](context& run) { lags(run, 1 << 20, 1024); }, "lags_1024");

  sweep<tile<128, 16>, tile<256, 16>, tile<128, 8>, tile<128, 32>>(
      "filter_7x7", []<class Tile>(context& run, Tile) {
        by_value<float, 7, Tile::value>(run, square, peer::copy);
      });
}
