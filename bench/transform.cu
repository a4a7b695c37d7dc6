#include <array_survey.cuh>
#include <cub/device/device_transform.cuh>
#include <lanework/transform.cuh>
#include <support/data.cuh>

namespace {

constexpr std::size_t large = std::size_t{1} << 28;

/// c = a + b, with each array that many items past an aligned address.
template <class T, lw::tiling Tile = lw::tiling{}>
void add(bench::context& run, std::size_t size = large, std::size_t a_shift = 0,
         std::size_t b_shift = 0, std::size_t c_shift = 0) {
  cudaStream_t stream = run.stream();
  const auto a = bench::generate<T>(a_shift + size, stream, bench::uniform<T>{1});
  const auto b = bench::generate<T>(b_shift + size, stream, bench::uniform<T>{2});
  lw::buffer<T> ours(c_shift + size, stream);
  lw::buffer<T> theirs(c_shift + size, stream);
  const auto inputs = cuda::std::tuple(a.data() + a_shift, b.data() + b_shift);
  run.measure({
      .ours = [&] { lw::add<Tile>(a.span(a_shift), b.span(b_shift), ours.span(c_shift), stream); },
      .peer_name = "CUB DeviceTransform",
      .peer =
          [&] {
            bench::cuda(cub::DeviceTransform::Transform(inputs, theirs.data() + c_shift,
                                                        static_cast<int>(size),
                                                        cuda::std::plus<T>{}, stream));
          },
      .check =
          [&] {
            return bench::agree(ours.data() + c_shift, theirs.data() + c_shift, size, stream);
          },
      .bytes = 3.0 * sizeof(T) * size,
      .method = bench::timing_for(size),
  });
}

struct biased {
  const float *x, *bias;
  std::size_t columns;

  __device__ float operator()(std::size_t i) const { return x[i] + bias[i % columns]; }
};

/// Against peers/transform.py, or else a copy.
template <bool PythonPeer = false>
void add_bias(bench::context& run, std::size_t rows, std::size_t columns) {
  cudaStream_t stream = run.stream();
  const std::size_t size = rows * columns;
  const auto x = bench::generate<float>(size, stream);
  const auto bias = bench::generate<float>(columns, stream);
  const auto wanted = bench::generate<float>(size, stream, biased{x.data(), bias.data(), columns});
  lw::buffer<float> y(size, stream);
  lw::buffer<float> copy(size, stream);
  const auto ceiling = bench::copy_ceiling(x.data(), copy.data(), 4 * size, stream);
  const bench::contest entry{
      .ours =
          [&] {
            lw::add(lw::matrix(x, rows, columns), bias, lw::matrix(y, rows, columns), stream);
          },
      .peer_name = PythonPeer ? "" : "copy ceiling",
      .peer = PythonPeer ? nullptr : ceiling,
      .check = [&] { return bench::agree(y.data(), wanted.data(), size, stream); },
      .bytes = 8.0 * size,
      .method = bench::timing_for(size),
  };
  run.measure(entry, PythonPeer ? ceiling : nullptr);
}

template <lw::tiling Tile>
void copy(bench::context& run) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<float>(large, stream);
  lw::buffer<float> ours(large, stream);
  lw::buffer<float> theirs(large, stream);
  run.measure({
      .ours = [&] { lw::copy<Tile>(x, ours, stream); },
      .peer_name = "copy ceiling",
      .peer = bench::copy_ceiling(x.data(), theirs.data(), 4 * large, stream),
      .check = [&] { return bench::agree(ours.data(), x.data(), large, stream); },
      .bytes = 8.0 * large,
  });
}

using floats = lw::detail::array_view<float>;
template <class Input>
constexpr lw::tiling defaults = lw::detail::elementwise_tiling<lw::tiling{}, Input, floats>();
template <class Input>
using tuned = bench::tile<defaults<Input>.threads, defaults<Input>.items>;

void survey() {
  bench::array_survey rows(1);
  rows.array("add_f32", [](auto& run, std::size_t size) { add<float>(run, size); });
  rows.array("add_f16", [](auto& run, std::size_t size) { add<__half>(run, size); });
  rows.array("add_u8", [](auto& run, std::size_t size) { add<std::uint8_t>(run, size); });
  for (int repeat = 0; repeat < 2; ++repeat) rows.matrix("bias_f32", &add_bias<true>);
}

}  // namespace

void bench::register_benchmarks() {
  bench::add("case/add_f32_256m", [](context& run) { ::add<float>(run); });
  bench::add("case/add_f32_256m_offset", [](context& run) { ::add<float>(run, large, 1, 1, 1); });
  bench::add("more/add_f32_three_offsets", [](context& run) { ::add<float>(run, large, 1, 2, 3); });
  bench::add("more/add_f16", [](context& run) { ::add<__half>(run); });
  bench::add("more/add_u8", [](context& run) { ::add<std::uint8_t>(run); });
  bench::add("more/bias_16384_columns", [](context& run) { add_bias(run, 16384, 16384); });
  bench::add("more/bias_1001_columns", [](context& run) { add_bias(run, large / 1001, 1001); });
  sweep<tuned<lw::detail::zip_view<floats, floats>>, tile<128, 4>, tile<256, 4>, tile<1024, 4>,
        tile<256, 16>>("add_f32",
                       []<class Tile>(context& run, Tile) { ::add<float, Tile::value>(run); });
  sweep<tuned<floats>, tile<128, 4>, tile<1024, 4>, tile<512, 8>>(
      "copy_f32", []<class Tile>(context& run, Tile) { copy<Tile::value>(run); });
  survey();
}
