#include <array_survey.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <lanework/segmented.cuh>
#include <support/data.cuh>

namespace {

constexpr int size = 1 << 28;

std::vector<int> equal_lengths(int length) {
  std::vector<int> offsets(size / length + 1);
  for (std::size_t s = 0; s < offsets.size(); ++s) offsets[s] = static_cast<int>(s) * length;
  return offsets;
}

/// Zipf's law: 2^24 over a random rank. Half the segments are empty, each octave of lengths holds
/// about as many items, and at least one segment has the greatest length.
std::vector<int> mixed_lengths() {
  std::vector<int> offsets{0};
  for (std::size_t s = 0; offsets.back() < size; ++s) {
    const int rank = s == 1 << 20 ? 1 : 1 + static_cast<int>(bench::random_bits(s, 1) % (1 << 25));
    offsets.push_back(std::min(size, offsets.back() + (1 << 24) / rank));
  }
  return offsets;
}

/// Lengths drawn evenly from 0 to twice the mean.
std::vector<int> random_lengths(std::size_t segments, std::size_t mean) {
  std::vector<int> offsets{0};
  for (std::size_t s = 0; s < segments; ++s) {
    offsets.push_back(offsets.back() + static_cast<int>(bench::random_bits(s, 2) % (2 * mean + 1)));
  }
  return offsets;
}

template <lw::tiling Tile = lw::tiling{}>
void sum(bench::context& run, const std::vector<int>& cuts) {
  cudaStream_t stream = run.stream();
  const int segments = static_cast<int>(cuts.size()) - 1;
  const auto x = bench::generate<float>(cuts.back(), stream);
  const lw::buffer offsets(cuts, stream);
  lw::buffer<float> ours(segments, stream);
  lw::buffer<float> theirs(segments, stream);
  const auto cub_sum = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSegmentedReduce::Sum(scratch, bytes, x.data(), theirs.data(), segments,
                                           offsets.data(), offsets.data() + 1, stream);
  };
  run.measure({
      .ours = [&] { lw::segmented_sum<Tile>(x, offsets, ours, stream); },
      .peer_name = "CUB DeviceSegmentedReduce",
      .peer = bench::with_scratch(cub_sum, stream),
      // Each of CUB's threads adds up to 2^16 items one after another.
      .check = [&] { return bench::agree(ours.data(), theirs.data(), segments, stream, 1e-4); },
      .bytes = 4.0 * x.size() + 8.0 * segments,
      .method = bench::timing_for(x.size(), 1 << 22),
  });
}

struct plain_scan {
  const float* x;
  std::size_t length;

  __device__ float operator()(std::size_t i) const {
    float total = 0;
    for (std::size_t k = i - i % length; k <= i; ++k) total += x[k];
    return total;
  }
};

void scan(bench::context& run, int length) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<float>(size, stream);
  const lw::buffer offsets(equal_lengths(length), stream);
  const auto wanted =
      bench::generate<float>(size, stream, plain_scan{x.data(), std::size_t(length)});
  lw::buffer<float> sums(size, stream);
  lw::buffer<float> copy(size, stream);
  run.measure({
      .ours = [&] { lw::segmented_inclusive_sum(x, offsets, sums, stream); },
      .peer_name = "copy ceiling",
      .peer = bench::copy_ceiling(x.data(), copy.data(), 4 * x.size(), stream),
      .check = [&] { return bench::agree(sums.data(), wanted.data(), size, stream, 1e-4); },
      .bytes = 8.0 * size + 4.0 * offsets.size(),
  });
}

/// CUB takes a key for each item in place of offsets. Making the keys is not timed.
void scan_against_keys(bench::context& run, const std::vector<int>& cuts) {
  cudaStream_t stream = run.stream();
  std::vector<int> owners;
  for (const int cut : cuts) owners.resize(cut, cut);
  const auto x = bench::generate<float>(owners.size(), stream);
  const lw::buffer offsets(cuts, stream);
  const lw::buffer keys(owners, stream);
  lw::buffer<float> ours(x.size(), stream);
  lw::buffer<float> theirs(x.size(), stream);
  const auto cub_scan = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceScan::InclusiveSumByKey(scratch, bytes, keys.data(), x.data(), theirs.data(),
                                              cuts.back(), cuda::std::equal_to{}, stream);
  };
  run.measure({
      .ours = [&] { lw::segmented_inclusive_sum(x, offsets, ours, stream); },
      .peer_name = "CUB DeviceScan by key",
      .peer = bench::with_scratch(cub_scan, stream),
      .check = [&] { return bench::agree(ours.data(), theirs.data(), x.size(), stream, 1e-4); },
      .bytes = 8.0 * x.size() + 4.0 * offsets.size(),
      .method = bench::timing_for(x.size()),
  });
}

void survey() {
  bench::array_survey rows(6);
  for (int repeat = 0; repeat < 2; ++repeat) {
    rows.matrix("segmented_sum_f32", [](auto& run, std::size_t segments, std::size_t mean) {
      sum(run, random_lengths(segments, mean));
    });
  }
  rows.matrix("segmented_scan_f32", [](auto& run, std::size_t segments, std::size_t mean) {
    scan_against_keys(run, random_lengths(segments, mean));
  });
}

}  // namespace

void bench::register_benchmarks() {
  add("case/segmented_sum_8", [](context& run) { sum(run, equal_lengths(8)); });
  add("case/segmented_sum_1024", [](context& run) { sum(run, equal_lengths(1024)); });
  add("case/segmented_sum_16m", [](context& run) { sum(run, equal_lengths(1 << 24)); });
  add("case/segmented_sum_mixed", [](context& run) { sum(run, mixed_lengths()); });
  add("more/segmented_scan_8", [](context& run) { scan(run, 8); });
  add("more/segmented_scan_1024", [](context& run) { scan(run, 1024); });
  sweep<tile<32, 28>, tile<256, 28>, tile<32, 12>>(
      "segmented_sum_1024",
      []<class Tile>(context& run, Tile) { sum<Tile::value>(run, equal_lengths(1024)); });
  survey();
}
