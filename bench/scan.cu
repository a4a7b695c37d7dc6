#include <array_survey.cuh>
#include <cub/device/device_scan.cuh>
#include <lanework/scan.cuh>
#include <support/data.cuh>

namespace {

constexpr std::size_t large = std::size_t{1} << 28;

/// CUB adds the totals of some 10^5 tiles one after another, and may round each.
template <class T>
constexpr double tolerance = std::is_integral_v<T> ? 0 : 1e-3;

/// An inclusive sum, from `shift` items past an aligned address.
template <class T, lw::tiling Tile = lw::tiling{}>
void scan(bench::context& run, std::size_t size, bench::timing method = bench::timing::stream,
          std::size_t shift = 0) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<T>(shift + size, stream);
  lw::buffer<T> ours(shift + size, stream);
  lw::buffer<T> theirs(shift + size, stream);
  const auto cub_scan = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSum(scratch, bytes, x.data() + shift, theirs.data() + shift,
                                         static_cast<int>(size), stream);
  };
  const bench::contest entry{
      .ours = [&] { lw::inclusive_sum<Tile>(x.span(shift), ours.span(shift), stream); },
      .peer_name = "CUB DeviceScan",
      .peer = bench::with_scratch(cub_scan, stream),
      .check =
          [&] {
            return bench::agree(ours.data() + shift, theirs.data() + shift, size, stream,
                                tolerance<T>);
          },
      .bytes = 2.0 * sizeof(T) * size,
      .method = method,
  };
  run.measure(entry, bench::copy_ceiling(x.data(), theirs.data(), sizeof(T) * size, stream));
}

/// A thread for each line, which starts at a multiple of `spacing` and takes every `step`th item.
__global__ void plain_scan(const float* __restrict__ x, float* __restrict__ sums, std::size_t lines,
                           std::size_t spacing, std::size_t step, std::size_t length) {
  const std::size_t line = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  double total = 0;
  for (std::size_t k = 0; k < length && line < lines; ++k) {
    total += x[line * spacing + k * step];
    sums[line * spacing + k * step] = static_cast<float>(total);
  }
}

/// Against peers/scan.py, or else a copy.
template <bool PythonPeer = false>
void scan_along(bench::context& run, std::size_t rows, std::size_t columns, int axis) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<float>(rows * columns, stream);
  lw::buffer<float> wanted(x.size(), stream);
  lw::buffer<float> sums(x.size(), stream);
  lw::buffer<float> copy(x.size(), stream);
  const std::size_t lines = axis == 1 ? rows : columns;
  plain_scan<<<lw::detail::ceil_div(lines, 64), 64, 0, stream>>>(
      x.data(), wanted.data(), lines, axis == 1 ? columns : 1, axis == 1 ? 1 : columns,
      x.size() / lines);
  const auto ceiling = bench::copy_ceiling(x.data(), copy.data(), 4 * x.size(), stream);
  const bench::contest entry{
      .ours =
          [&] {
            lw::inclusive_sum(lw::matrix(x, rows, columns), lw::matrix(sums, rows, columns),
                              {.axis = axis}, stream);
          },
      .peer_name = PythonPeer ? "" : "copy ceiling",
      .peer = PythonPeer ? nullptr : ceiling,
      .check =
          [&] {
            return bench::agree(sums.data(), wanted.data(), x.size(), stream, tolerance<float>);
          },
      .bytes = 8.0 * x.size(),
      .method = bench::timing_for(x.size()),
  };
  run.measure(entry, PythonPeer ? ceiling : nullptr);
}

void survey() {
  bench::array_survey rows(3);
  const auto scan_of = []<class T>(T) {
    return [](auto& run, std::size_t size) { scan<T>(run, size, bench::timing_for(size)); };
  };
  rows.array("scan_i32", scan_of(0));
  rows.array("scan_f32", scan_of(0.F));
  rows.array("scan_f64", scan_of(0.0));
  rows.array("scan_u8", scan_of(std::uint8_t{}));
  for (const int axis : {1, 0}) {
    rows.matrix(
        axis == 1 ? "scan_rows_f32" : "scan_columns_f32",
        [=](auto& run, std::size_t m, std::size_t n) { scan_along<true>(run, m, n, axis); });
  }
}

}  // namespace

void bench::register_benchmarks() {
  add("case/scan_i32_256m", [](context& run) { scan<int>(run, large); });
  add("case/scan_f32_256m", [](context& run) { scan<float>(run, large); });
  add("case/scan_f32_64k", [](context& run) { scan<float>(run, 1 << 16, timing::graph); });
  add("more/scan_f32_1m", [](context& run) { scan<float>(run, 1 << 20, timing::graph); });
  add("more/scan_f32_16m", [](context& run) { scan<float>(run, 1 << 24); });
  add("more/scan_f32_offset", [](context& run) { scan<float>(run, large, timing::stream, 1); });
  add("more/scan_u8", [](context& run) { scan<std::uint8_t>(run, large); });
  add("more/scan_f64", [](context& run) { scan<double>(run, large); });
  add("more/scan_rows_of_1001", [](context& run) { scan_along(run, large / 1001, 1001, 1); });
  for (const std::size_t columns : {128, 1001, 16384}) {
    add(lw::detail::text("more/scan_", columns, "_columns"),
        [=](context& run) { scan_along(run, large / columns, columns, 0); });
  }
  over_sizes("scan_f32",
             [](context& run, std::size_t size, timing method) { scan<float>(run, size, method); });
  // With items of 0, the tile is sized at run time to the input and the device.
  sweep<tile<256, 0>, tile<128, 0>, tile<512, 0>, tile<256, 36>, tile<256, 52>>(
      "scan_f32_256m",
      []<class Tile>(context& run, Tile) { scan<float, Tile::value>(run, large); });
  survey();
}
