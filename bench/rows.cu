// peers/rows.py times the peers of the recorded cases and the survey. The others run against a
// copy.
#include <lanework/norm.cuh>
#include <lanework/softmax.cuh>
#include <support/data.cuh>

namespace {

using bf16 = __nv_bfloat16;

enum class kind : std::uint8_t { softmax, layer_norm, rms_norm, rms_norm_of_sum };

template <class T>
struct spread {
  std::uint64_t seed;

  __device__ T operator()(std::size_t i) const { return T(8 * bench::uniform<float>{seed}(i)-4); }
};

struct plus {
  __device__ float operator()(bf16 a, bf16 b) const {
    return static_cast<float>(a) + static_cast<float>(b);
  }
};

template <class T>
std::vector<double> download(const lw::buffer<T>& x, std::size_t first, std::size_t count) {
  std::vector<T> items(count);
  bench::cuda(cudaMemcpy(items.data(), x.data() + first, count * sizeof(T), cudaMemcpyDefault));
  std::vector<double> wide(count);
  std::ranges::transform(items, wide.begin(), [](T item) { return static_cast<float>(item); });
  return wide;
}

/// Compares one row with the CPU's. `x` already holds any residual.
bool is_right(kind which, const std::vector<double>& x, const std::vector<double>& weight,
              const std::vector<double>& bias, const std::vector<double>& y) {
  double powers = 0, mean = 0, squares = 0;
  for (const double item : x) {
    powers += std::exp(item);
    if (which == kind::layer_norm) mean += item / x.size();
  }
  for (const double item : x) squares += (item - mean) * (item - mean) / x.size();
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double wanted = which == kind::softmax
                              ? std::exp(x[i]) / powers
                              : (x[i] - mean) / std::sqrt(squares + 1e-5) * weight[i] + bias[i];
    const double slack = which == kind::softmax ? 0 : 1e-4;
    if (!(std::abs(y[i] - wanted) <= 0x1p-7 * std::abs(wanted) + slack)) return false;
  }
  return true;
}

template <kind Kind, class T, lw::tiling Tile = lw::tiling{}>
void measure(bench::context& run, std::size_t rows, std::size_t width, bool against_copy) {
  cudaStream_t stream = run.stream();
  constexpr bool sums = Kind == kind::rms_norm_of_sum;
  const std::size_t size = rows * width;
  const auto x = bench::generate<T>((sums ? 2 : 1) * size, stream, spread<T>{0});
  const auto weight = bench::generate<T>(width, stream, spread<T>{1});
  const auto bias = bench::generate<T>(width, stream, spread<T>{2});
  lw::buffer<T> y(size, stream), copied(x.size(), stream);
  const auto in = lw::matrix(x, rows, width);
  const auto out = lw::matrix(y, rows, width);
  lw::norm_options<T> options{.weight = weight, .epsilon = 1e-5};
  constexpr bool biased = Kind != kind::rms_norm;  // PyTorch's has no bias
  if (biased) options.bias = bias;
  const std::size_t bytes = (x.size() + size) * sizeof(T);
  run.measure({
      .ours =
          [&] {
            if constexpr (Kind == kind::softmax) lw::softmax<Tile>(in, out, stream);
            if constexpr (Kind == kind::layer_norm) lw::layer_norm<Tile>(in, out, options, stream);
            if constexpr (Kind == kind::rms_norm) lw::rms_norm<Tile>(in, out, options, stream);
            if constexpr (sums) {
              const auto both = lw::zip(in, lw::matrix(x.data() + size, rows, width));
              lw::rms_norm<Tile>(lw::map(both, plus{}), out, options, stream);
            }
          },
      .peer_name = against_copy ? "copy" : "",
      .peer =
          against_copy ? bench::copy_ceiling(x.data(), copied.data(), bytes / 2, stream) : nullptr,
      .check =
          [&] {
            return std::ranges::all_of(std::array{0UL, rows / 2, rows - 1}, [&](std::size_t row) {
              std::vector<double> items = download(x, row * width, width);
              if (sums) {
                std::ranges::transform(items, download(x, size + row * width, width), items.begin(),
                                       std::plus{});
              }
              return is_right(Kind, items, download(weight, 0, width),
                              biased ? download(bias, 0, width) : std::vector<double>(width),
                              download(y, row * width, width));
            });
          },
      .bytes = static_cast<double>(bytes),
      .method = size < (1 << 24) ? bench::timing::graph : bench::timing::stream,
  });
}

template <kind Kind, class T = bf16>
void add_rows(const std::string& name, std::size_t rows, std::size_t width) {
  bench::add(name, [=](bench::context& run) {
    measure<Kind, T>(run, rows, width, name.starts_with("more/"));
  });
}

/// Shape `n` of the survey, of 2^16 to 2^27 items. Every other width is a multiple of 64.
template <kind Kind, class T>
void survey(int n, const char* operation_and_type) {
  const auto between = [n](int field, double low, double high) {
    const double share = (bench::random_bits(2 * n + field, 2026) >> 11) * 0x1p-53;
    return static_cast<std::size_t>(low * std::pow(high / low, share));
  };
  const std::size_t grain = n % 2 == 0 ? 64 : 1;
  const std::size_t width = between(0, 64, Kind == kind::softmax ? 262144 : 16384) / grain * grain;
  const std::size_t rows = lw::detail::ceil_div(between(1, 0x1p16, 0x1p27), width);
  add_rows<Kind, T>(lw::detail::text("survey/", operation_and_type, "_", rows, "x", width), rows,
                    width);
}

}  // namespace

void bench::register_benchmarks() {
  add_rows<kind::softmax>("case/softmax_4096", 32768, 4096);
  add_rows<kind::softmax>("case/softmax_131072", 1024, 131072);
  add_rows<kind::layer_norm>("case/layer_norm_4096", 32768, 4096);
  for (const std::size_t width : {10, 64, 128, 197, 1000, 32768, 50257, 262144, 1 << 22}) {
    add_rows<kind::softmax>(lw::detail::text("more/softmax_", width), (1 << 27) / width, width);
  }
  add_rows<kind::softmax>("more/softmax_1_x_131072", 1, 131072);
  add_rows<kind::softmax, float>("more/softmax_float_4096", 16384, 4096);
  add_rows<kind::softmax, float>("more/softmax_float_131072", 512, 131072);
  add_rows<kind::layer_norm>("more/layer_norm_768", 174762, 768);
  add_rows<kind::layer_norm>("more/layer_norm_16_x_4096", 16, 4096);
  add_rows<kind::rms_norm_of_sum>("more/rms_norm_of_sum_4096", 32768, 4096);
  for (const int n : {0, 1}) {
    survey<kind::softmax, bf16>(n, "softmax_bf16");
    survey<kind::softmax, float>(2 + n, "softmax_f32");
    survey<kind::layer_norm, bf16>(4 + n, "layer_norm_bf16");
    survey<kind::rms_norm, __half>(6 + n, "rms_norm_f16");
  }
  sweep<tile<512, 32>, tile<512, 16>, tile<256, 64>>(
      "softmax_4096", []<class Tile>(context& run, Tile) {
        measure<kind::softmax, bf16, Tile::value>(run, 32768, 4096, true);
      });
}
