#include <array_survey.cuh>
#include <lanework/peaks.cuh>
#include <support/data.cuh>

namespace {

constexpr std::size_t samples = std::size_t{1} << 24;

struct normal {
  __device__ float operator()(std::size_t i) const {
    const bench::uniform<float> radius{1};
    const bench::uniform<float> angle{2};
    return sqrtf(-2 * logf(1 - radius(i))) * cospif(2 * angle(i));
  }
};

/// Each peak is above all before it, and its left base is at the start.
struct saw_tooth {
  __device__ float operator()(std::size_t i) const {
    return static_cast<float>((i >> 1) + 2 * (i % 2));
  }
};

struct one_plateau {
  __device__ float operator()(std::size_t i) const { return i > 0 && i + 1 < samples ? 1 : 0; }
};

/// The peaks of at least a height and a prominence, and then spaced out, by their definitions.
std::vector<std::int64_t> plain_peaks(const std::vector<float>& x,
                                      const lw::find_peaks_options& options) {
  const std::int64_t size = std::ssize(x);
  const auto reach = static_cast<std::int64_t>(options.wlen.at_most(2 * size) / 2);
  const auto distance = static_cast<std::int64_t>(options.distance.value);
  const auto falls = [&](std::int64_t peak, int step) {
    for (std::int64_t i = peak;
         i >= 0 && i < size && std::abs(i - peak) <= reach && x[i] <= x[peak]; i += step) {
      if (double{x[peak]} - x[i] >= options.prominence.min.value) return true;
    }
    return false;
  };
  std::vector<std::int64_t> peaks;
  for (std::int64_t left = 1, right = 1; left + 1 < size; left = ++right) {
    while (right + 2 < size && x[right + 1] == x[left]) ++right;
    const std::int64_t peak = (left + right) / 2;
    if (x[left - 1] < x[peak] && x[right + 1] < x[peak] && x[peak] >= options.height.min.value &&
        falls(peak, -1) && falls(peak, 1)) {
      peaks.push_back(peak);
    }
  }
  if (distance == 1) return peaks;

  std::vector<std::int64_t> by_height = peaks;
  std::ranges::stable_sort(by_height, std::greater{}, [&](std::int64_t i) { return x[i]; });
  std::vector<bool> removed(size + distance);
  for (const std::int64_t peak : by_height) {
    for (std::int64_t k = 1; k < distance && !removed[peak]; ++k) {
      removed[peak + k] = removed[std::max<std::int64_t>(peak - k, 0)] = true;
    }
  }
  std::erase_if(peaks, [&](std::int64_t i) { return removed[i]; });
  return peaks;
}

/// With `properties`, the call also writes those that SciPy returns for its conditions.
template <lw::tiling Tile = lw::tiling{}, class Signal = normal>
void find_peaks(bench::context& run, lw::find_peaks_options options, bool properties = false,
                Signal signal = {}, std::size_t size = samples,
                bench::timing method = bench::timing::stream) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<float>(size, stream, signal);
  lw::buffer<std::int64_t> indices(size / 2, stream);
  lw::buffer<std::int64_t> count(1, stream);
  lw::buffer<double> values(size / 2, stream);
  lw::buffer<std::int64_t> left(size / 2, stream);
  lw::buffer<std::int64_t> right(size / 2, stream);
  if (properties && std::isfinite(options.height.min.value)) {
    options.properties = {.peak_heights = values};
  } else if (properties) {
    options.properties = {.prominences = values, .left_bases = left, .right_bases = right};
  }
  run.measure({
      .ours = [&] { lw::find_peaks<Tile>(x, indices, count, options, stream); },
      .peer_name = "",
      .peer = {},
      .check =
          [&] {
            auto found = indices.to_host();
            found.resize(count.value());
            return found == plain_peaks(x.to_host(), options);
          },
      .bytes = 4.0 * size,
      .method = method,
  });
}

struct is_maximum {
  const float* x;
  std::size_t side;

  __device__ std::uint8_t operator()(std::size_t i) const {
    if (i < side || i >= side * (side - 1) || (i + 1) % side < 2) return 0;
    int below = 0;
    for (std::size_t k = 0; k < 9; ++k)
      below += x[i + k / 3 * side + k % 3 - side - 1] < x[i] ? 1 : 0;
    return below == 8 ? 1 : 0;
  }
};

void local_maxima(bench::context& run, std::size_t side) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<float>(side * side, stream, normal{});
  const auto flags =
      bench::generate<std::uint8_t>(x.size(), stream, is_maximum{x.data(), side}).to_host();
  lw::buffer<std::int64_t> indices(std::ranges::count(flags, 1), stream);
  lw::buffer<std::int64_t> count(1, stream);
  run.measure({
      .ours = [&] { lw::local_maxima(lw::matrix(x, side, side), indices, count, stream); },
      .peer_name = "read ceiling",
      .peer = bench::read_ceiling(x.data(), 4 * x.size(), stream),
      .check =
          [&] {
            return count.value() == std::ssize(indices) &&
                   std::ranges::all_of(indices.to_host(),
                                       [&](std::int64_t i) { return flags[i] == 1; });
          },
      .bytes = 4.0 * x.size(),
  });
}

/// CuPy waits for the GPU, so neither side is timed in a graph.
void survey() {
  bench::array_survey rows(8);
  rows.array("peaks_height_f32", [](auto& run, std::size_t size) {
    find_peaks(run, {.height = {.min = 1}}, true, normal{}, size);
  });
  rows.array("peaks_prominence_f32", [](auto& run, std::size_t size) {
    find_peaks(run, {.prominence = {.min = 1}, .wlen = 1001}, true, normal{}, size);
  });
}

}  // namespace

void bench::register_benchmarks() {
  static const lw::find_peaks_options height{.height = {.min = 1}};
  static const lw::find_peaks_options prominence{.prominence = {.min = 1}, .wlen = 1001};
  add("case/peaks_height", [](context& run) { find_peaks(run, height); });
  add("case/peaks_prominence", [](context& run) { find_peaks(run, prominence); });
  add("more/peaks_height_with_heights", [](context& run) { find_peaks(run, height, true); });
  add("more/peaks_prominence_with_bases", [](context& run) { find_peaks(run, prominence, true); });
  add("more/peaks_height_100k",
      [](context& run) { find_peaks(run, height, false, normal{}, 100'000, timing::graph); });
  add("more/peaks_distance_150", [](context& run) { find_peaks(run, {.distance = 150}); });
  add("more/peaks_distance_staircase",
      [](context& run) { find_peaks(run, {.distance = 3}, false, saw_tooth{}); });
  add("more/peaks_bases_saw_tooth", [](context& run) { find_peaks(run, {}, true, saw_tooth{}); });
  add("more/peaks_one_plateau", [](context& run) { find_peaks(run, {}, false, one_plateau{}); });
  add("more/local_maxima_4096", [](context& run) { local_maxima(run, 4096); });
  // With items of 0, the tile is sized at run time to the input and the device.
  sweep<tile<256, 0>, tile<256, 28>>(
      "peaks_height", []<class Tile>(context& run, Tile) { find_peaks<Tile::value>(run, height); });
  survey();
}
