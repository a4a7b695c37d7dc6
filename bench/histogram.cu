#include <array_survey.cuh>
#include <bit>
#include <cub/device/device_histogram.cuh>
#include <lanework/histogram.cuh>
#include <support/data.cuh>

namespace {

constexpr std::size_t large = std::size_t{1} << 28;

/// Uniform items, of which `percent` are replaced by one value.
template <class T>
struct skewed {
  unsigned percent;

  __device__ T operator()(std::size_t i) const {
    return bench::uniform<T>{}(bench::random_bits(i, 1) % 100 < percent ? 0 : i);
  }
};

/// Even bins over all that `uniform` draws from. With a power of two of them, CUB's edges are ours.
template <class T, lw::tiling Tile = lw::tiling{}>
void against_cub(bench::context& run, std::size_t size, int bins, unsigned percent = 0,
                 bench::timing method = bench::timing::stream) {
  using level = std::conditional_t<std::is_integral_v<T>, int, T>;
  constexpr level upper = std::is_integral_v<T> ? 256 : 1;
  cudaStream_t stream = run.stream();
  auto x = bench::generate<T>(size, stream, skewed<T>{percent});
  lw::buffer<unsigned> ours(bins, stream);
  lw::buffer<unsigned> theirs(bins, stream);
  const auto cub_histogram = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceHistogram::HistogramEven(scratch, bytes, x.data(), theirs.data(), bins + 1,
                                               level{0}, upper, static_cast<int>(size), stream);
  };
  run.measure({
      .ours = [&] { lw::histogram<Tile>(x, ours, {.lower = 0, .upper = upper}, stream); },
      .peer_name = "CUB DeviceHistogram",
      .peer = bench::with_scratch(cub_histogram, stream),
      .check = [&] { return bench::agree(ours.data(), theirs.data(), bins, stream); },
      .bytes = 1.0 * sizeof(T) * size,
      .method = method,
  });
}

/// `uniform` floats are multiples of 2^-24, so this is exact for a power of two of bins.
template <class Sum>
__global__ void plain_histogram(const float* x, const float* weights, Sum* sums,
                                std::size_t row_length, std::size_t bins) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const auto bin = static_cast<std::size_t>(x[i] * static_cast<float>(bins));
  atomicAdd(sums + i / row_length * bins + bin, weights == nullptr ? 1 : weights[i]);
}

struct even_edge {
  std::size_t bins;

  __device__ float operator()(std::size_t k) const { return static_cast<float>(k) / bins; }
};

template <class T>
struct rounded {
  const double* sums;

  __device__ T operator()(std::size_t i) const { return static_cast<T>(sums[i]); }
};

/// Times `call(x, weights, out, stream)` against reading its input. Float outputs are weighted.
template <class T>
void against_reading(bench::context& run, std::size_t rows, std::size_t bins, unsigned percent,
                     const auto& call) {
  constexpr bool weighted = std::is_floating_point_v<T>;
  constexpr std::size_t size = weighted ? large / 2 : large;
  cudaStream_t stream = run.stream();
  auto input = bench::generate<float>(large, stream, skewed<float>{percent});
  const auto weights = input.span(size);
  lw::buffer<double> sums(rows * bins, stream);
  bench::cuda(cudaMemsetAsync(sums.data(), 0, sums.size() * sizeof(double), stream));
  plain_histogram<<<size / 256, 256, 0, stream>>>(input.data(), weighted ? weights.data() : nullptr,
                                                  sums.data(), size / rows, bins);
  const auto wanted = bench::generate<T>(sums.size(), stream, rounded<T>{sums.data()});
  lw::buffer<T> out(sums.size(), stream);
  run.measure({
      .ours = [&] { call(input.span(0, size), weights, out, stream); },
      .peer_name = "read ceiling",
      .peer = bench::read_ceiling(input.data(), 4 * large, stream),
      .check =  // a float sum passes through some 300 roundings, or 30,000 in a popular bin
      [&] {
        return bench::agree(out.data(), wanted.data(), out.size(), stream,
                            !weighted      ? 0
                            : percent == 0 ? 2e-5
                                           : 2e-3);
      },
      .bytes = 4.0 * large,
  });
}

void even(bench::context& run, std::size_t bins, unsigned percent) {
  against_reading<unsigned>(run, 1, bins, percent, [](auto x, auto, auto& counts, auto stream) {
    lw::histogram(x, counts, {.upper = 1}, stream);
  });
}

void given_edges(bench::context& run, std::size_t bins) {
  const auto edges = bench::generate<float>(bins + 1, run.stream(), even_edge{bins});
  against_reading<unsigned>(run, 1, bins, 0, [&](auto x, auto, auto& counts, auto stream) {
    lw::histogram(x, edges, counts, stream);
  });
}

struct squared_edge {
  std::size_t bins;

  __device__ float operator()(std::size_t k) const {
    return static_cast<float>(k * k) / static_cast<float>(bins * bins);
  }
};

void uneven_edges(bench::context& run, std::size_t size, std::size_t bins) {
  cudaStream_t stream = run.stream();
  auto x = bench::generate<float>(size, stream);
  const auto edges = bench::generate<float>(bins + 1, stream, squared_edge{bins});
  lw::buffer<unsigned> ours(bins, stream);
  lw::buffer<unsigned> theirs(bins, stream);
  const auto cub_histogram = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceHistogram::HistogramRange(scratch, bytes, x.data(), theirs.data(),
                                                static_cast<int>(bins + 1), edges.data(),
                                                static_cast<int>(size), stream);
  };
  run.measure({
      .ours = [&] { lw::histogram(x, edges, ours, stream); },
      .peer_name = "CUB DeviceHistogram",
      .peer = bench::with_scratch(cub_histogram, stream),
      .check = [&] { return bench::agree(ours.data(), theirs.data(), bins, stream); },
      .bytes = 4.0 * size,
      .method = bench::timing_for(size),
  });
}

void each_row(bench::context& run, std::size_t rows, std::size_t bins) {
  against_reading<unsigned>(run, rows, bins, 0, [=](auto x, auto, auto& counts, auto stream) {
    lw::histogram(lw::matrix(x, rows, large / rows), lw::matrix(counts, rows, bins), {.upper = 1},
                  stream);
  });
}

void weighted(bench::context& run, std::size_t bins, bool repeatable, unsigned percent = 0) {
  against_reading<float>(run, 1, bins, percent, [=](auto x, auto weights, auto& sums, auto stream) {
    lw::histogram(lw::weighted(x, weights), sums, {.upper = 1, .repeatable = repeatable}, stream);
  });
}

void survey() {
  bench::array_survey rows(4);
  for (int repeat = 0; repeat < 2; ++repeat) {
    const int bins = static_cast<int>(std::bit_floor(rows.draw(4, 15)));
    rows.array(lw::detail::text("histogram_f32_", bins, "_of"), [=](auto& run, std::size_t size) {
      against_cub<float>(run, size, bins, 0, bench::timing_for(size));
    });
    rows.array("histogram_u8_256_of", [](auto& run, std::size_t size) {
      against_cub<std::uint8_t>(run, size, 256, 0, bench::timing_for(size));
    });
  }
  const std::size_t bins = rows.draw(3, 10);
  rows.array(lw::detail::text("histogram_edges_f32_", bins, "_of"),
             [=](auto& run, std::size_t size) { uneven_edges(run, size, bins); });
}

}  // namespace

void bench::register_benchmarks() {
  using byte = std::uint8_t;
  add("case/histogram_f32_256", [](context& run) { against_cub<float>(run, large, 256); });
  add("case/histogram_f32_4096", [](context& run) { against_cub<float>(run, large, 4096); });
  add("case/histogram_f32_65536", [](context& run) { against_cub<float>(run, large, 65536); });
  add("case/histogram_f32_1m", [](context& run) { against_cub<float>(run, large, 1 << 20); });
  add("case/histogram_u8_uniform", [](context& run) { against_cub<byte>(run, 4 * large, 256); });
  add("case/histogram_u8_skewed", [](context& run) { against_cub<byte>(run, 4 * large, 256, 90); });
  add("more/histogram_u8_512x512",
      [](context& run) { against_cub<byte>(run, 1 << 18, 256, 0, timing::graph); });
  add("more/histogram_f32_256_of_1m",
      [](context& run) { against_cub<float>(run, 1 << 20, 256, 0, timing::graph); });
  add("more/histogram_f32_4096_skewed", [](context& run) { even(run, 4096, 90); });
  add("more/histogram_f32_65536_skewed", [](context& run) { even(run, 65536, 90); });
  add("more/histogram_f32_1m_skewed", [](context& run) { even(run, 1 << 20, 90); });
  add("more/histogram_f32_16m", [](context& run) { even(run, 1 << 24, 0); });
  add("more/histogram_edges_256", [](context& run) { given_edges(run, 256); });
  add("more/histogram_rows_of_1m", [](context& run) { each_row(run, 256, 256); });
  add("more/histogram_rows_of_1024", [](context& run) { each_row(run, 1 << 18, 64); });
  add("more/histogram_weighted_256", [](context& run) { weighted(run, 256, false); });
  add("more/histogram_weighted_256_skewed", [](context& run) { weighted(run, 256, false, 90); });
  add("more/histogram_weighted_32768_skewed",
      [](context& run) { weighted(run, 32768, false, 90); });
  add("more/histogram_repeatable_256", [](context& run) { weighted(run, 256, true); });
  sweep<tile<1024, 64>, tile<1024, 32>, tile<512, 64>, tile<256, 64>>(
      "histogram_u8_uniform",
      []<class Tile>(context& run, Tile) { against_cub<byte, Tile::value>(run, 4 * large, 256); });
  survey();
}
