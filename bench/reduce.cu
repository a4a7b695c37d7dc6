#include <array_survey.cuh>
#include <cub/device/device_reduce.cuh>
#include <lanework/reduce.cuh>
#include <support/data.cuh>

#ifdef LANEWORK_HAVE_CUBLAS
#include <cublas_v2.h>
#endif

namespace {

constexpr std::size_t large = std::size_t{1} << 28;
constexpr double tolerance = 1e-4;  // float sums of positive terms, a few thousand roundings deep

template <class T = float, lw::tiling Tile = lw::tiling{}>
void sum(bench::context& run, std::size_t size, bench::timing method = bench::timing::stream) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<T>(size, stream);
  lw::buffer<T> ours(1, stream);
  lw::buffer<T> theirs(1, stream);
  const auto cub_sum = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceReduce::Sum(scratch, bytes, x.data(), theirs.data(), static_cast<int>(size),
                                  stream);
  };
  const bench::contest entry{
      .ours = [&] { lw::sum<Tile>(x, ours, stream); },
      .peer_name = "CUB DeviceReduce",
      .peer = bench::with_scratch(cub_sum, stream),
      .check =
          [&] {
            return bench::agree(ours.data(), theirs.data(), 1, stream,
                                std::is_integral_v<T> ? 0 : tolerance);
          },
      .bytes = 1.0 * sizeof(T) * size,
      .method = method,
  };
  run.measure(entry, bench::read_ceiling(x.data(), sizeof(T) * size, stream));
}

#ifdef LANEWORK_HAVE_CUBLAS
void dot(bench::context& run) {
  cudaStream_t stream = run.stream();
  const auto a = bench::generate<float>(large, stream, bench::uniform<float>{1});
  const auto b = bench::generate<float>(large, stream, bench::uniform<float>{2});
  lw::buffer<float> ours(1, stream);
  lw::buffer<float> theirs(1, stream);
  lw::buffer<std::byte> workspace(32 << 20, stream);
  cublasHandle_t handle = nullptr;
  cublasCreate(&handle);
  cublasSetStream(handle, stream);
  cublasSetWorkspace(handle, workspace.data(), workspace.size());
  cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
  const auto products = lw::map(lw::zip(a, b), cuda::std::multiplies{});
  run.measure({
      .ours = [&] { lw::reduce(products, ours, 0.F, cuda::std::plus{}, stream); },
      .peer_name = "cuBLAS Sdot",
      .peer = [&] { cublasSdot(handle, large, a.data(), 1, b.data(), 1, theirs.data()); },
      .check = [&] { return bench::agree(ours.data(), theirs.data(), 1, stream, tolerance); },
      .bytes = 8.0 * large,
  });
  cublasDestroy(handle);
}
#endif

template <class T>
void argmax(bench::context& run, std::size_t size) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<T>(size, stream);
  lw::buffer<T> value(2, stream);
  lw::buffer<std::int64_t> index(2, stream);
  const auto cub_argmax = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceReduce::ArgMax(scratch, bytes, x.data(), value.data() + 1, index.data() + 1,
                                     size, stream);
  };
  run.measure({
      .ours = [&] { lw::argmax(x, lw::zip(value.span(0, 1), index.span(0, 1)), stream); },
      .peer_name = "CUB DeviceReduce",
      .peer = bench::with_scratch(cub_argmax, stream),
      .check =
          [&] {
            return bench::agree(value.data(), value.data() + 1, 1, stream) &&
                   bench::agree(index.data(), index.data() + 1, 1, stream);
          },
      .bytes = 1.0 * sizeof(T) * size,
      .method = bench::timing_for(size),
  });
}

/// The sum of every `step`th item from i * `spacing`, in double.
struct plain_sum {
  const float* x;
  std::size_t spacing, step, length;

  __device__ float operator()(std::size_t i) const {
    double total = 0;
    for (std::size_t k = 0; k < length; ++k) total += x[i * spacing + k * step];
    return static_cast<float>(total);
  }
};

/// Against peers/reduce.py, or else a read.
template <bool PythonPeer = false>
void sum_along(bench::context& run, std::size_t rows, std::size_t columns, int axis) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<float>(rows * columns, stream);
  const std::size_t results = axis == 1 ? rows : columns;
  const plain_sum reference =
      axis == 1 ? plain_sum{x.data(), columns, 1, columns} : plain_sum{x.data(), 1, columns, rows};
  const auto wanted = bench::generate<float>(results, stream, reference);
  lw::buffer<float> sums(results, stream);
  const auto ceiling = bench::read_ceiling(x.data(), 4 * x.size(), stream);
  const bench::contest entry{
      .ours = [&] { lw::sum(lw::matrix(x, rows, columns), sums, {.axis = axis}, stream); },
      .peer_name = PythonPeer ? "" : "read ceiling",
      .peer = PythonPeer ? nullptr : ceiling,
      .check = [&] { return bench::agree(sums.data(), wanted.data(), results, stream, tolerance); },
      .bytes = 4.0 * (x.size() + results),
      .method = bench::timing_for(x.size()),
  };
  run.measure(entry, PythonPeer ? ceiling : nullptr);
}

/// An operator that the library cannot know to commute.
struct ordered_plus {
  __device__ float operator()(float a, float b) const { return a + b; }
};

/// Another reduction of uniform floats from 0 to 1, whose result is known to three digits.
void against_ceiling(bench::context& run, float expected, const auto& reduction) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<float>(large, stream);
  lw::buffer<float> result(1, stream);
  run.measure({
      .ours = [&] { reduction(x, result, stream); },
      .peer_name = "read ceiling",
      .peer = bench::read_ceiling(x.data(), 4 * large, stream),
      .check = [&] { return std::abs(result.value() / expected - 1) < 1e-3; },
      .bytes = 4.0 * large,
  });
}

constexpr lw::tiling defaults =
    lw::detail::reduce_tiling<lw::tiling{}, lw::detail::array_view<float>, float>();
using tuned = bench::tile<defaults.threads, defaults.items>;

void survey() {
  bench::array_survey rows(2);
  const auto sum_of = []<class T>(T) {
    return [](auto& run, std::size_t size) { sum<T>(run, size, bench::timing_for(size)); };
  };
  rows.array("sum_f32", sum_of(0.F));
  rows.array("sum_f64", sum_of(0.0));
  rows.array("sum_u32", sum_of(0U));
  rows.array("argmax_f32", &argmax<float>);
  rows.array("argmax_u8", &argmax<std::uint8_t>);
  for (const int axis : {1, 0, 1, 0}) {
    rows.matrix(axis == 1 ? "sum_rows_f32" : "sum_columns_f32",
                [=](auto& run, std::size_t m, std::size_t n) { sum_along<true>(run, m, n, axis); });
  }
}

}  // namespace

void bench::register_benchmarks() {
  add("case/sum_f32_256m", [](context& run) { sum(run, large); });
  add("case/sum_f32_1m", [](context& run) { sum(run, 1 << 20, timing::graph); });
  add("case/sum_f32_64k", [](context& run) { sum(run, 1 << 16, timing::graph); });
  add("case/sum_f32_1m_eager", [](context& run) { sum(run, 1 << 20, timing::eager); });
#ifdef LANEWORK_HAVE_CUBLAS
  add("case/dot_f32_256m", dot);
#endif
  add("case/argmax_f32_256m", [](context& run) { argmax<float>(run, large); });
  add("case/sum_rows_f32", [](context& run) { sum_along(run, 16384, 16384, 1); });
  add("case/sum_columns_f32", [](context& run) { sum_along(run, 16384, 16384, 0); });

  add("more/argmax_u8", [](context& run) { argmax<std::uint8_t>(run, large); });
  add("more/variance_f32", [](context& run) {
    against_ceiling(run, 1.F / 12, [](auto& x, auto& out, auto on) { lw::variance(x, out, on); });
  });
  add("more/ordered_sum_f32", [](context& run) {
    against_ceiling(run, 0.5F * large, [](auto& x, auto& out, auto on) {
      lw::reduce(x, out, 0.F, ordered_plus{}, on);
    });
  });
  for (const std::size_t columns : {3, 32, 1001, 1 << 22}) {
    add(lw::detail::text("more/sum_rows_of_", columns),
        [=](context& run) { sum_along(run, large / columns, columns, 1); });
  }
  for (const std::size_t columns : {128, 1001, 1 << 22}) {
    add(lw::detail::text("more/sum_", columns, "_columns"),
        [=](context& run) { sum_along(run, large / columns, columns, 0); });
  }
  over_sizes("sum_f32", sum<>);
  sweep<tuned, tile<128, 16>, tile<256, 16>, tile<512, 8>, tile<1024, 16>>(
      "sum_f32_256m", []<class Tile>(context& run, Tile) { sum<float, Tile::value>(run, large); });
  sweep<tuned, tile<128, 16>, tile<256, 16>, tile<512, 8>, tile<1024, 16>>(
      "sum_f32_1m",
      []<class Tile>(context& run, Tile) { sum<float, Tile::value>(run, 1 << 20, timing::graph); });
  survey();
}
