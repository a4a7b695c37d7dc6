#include <array_survey.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_select.cuh>
#include <lanework/select.cuh>
#include <support/data.cuh>

namespace {

constexpr int size = 1 << 28;

template <class T>
struct below {
  T limit;

  __device__ bool operator()(T x) const { return x < limit; }
};

/// Keeps `share` of the items, which are those below `limit`.
template <class T, lw::tiling Tile = lw::tiling{}>
void keep(bench::context& run, T limit, double share, int items = size,
          bench::timing method = bench::timing::stream) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<T>(items, stream);
  lw::buffer<T> ours(items, stream);
  lw::buffer<T> theirs(items, stream);
  lw::buffer<int> our_count(1, stream);
  lw::buffer<int> their_count(1, stream);
  const auto cub_select = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceSelect::If(scratch, bytes, x.data(), theirs.data(), their_count.data(), items,
                                 below<T>{limit}, stream);
  };
  run.measure({
      .ours = [&] { lw::select<Tile>(x, ours, our_count, below<T>{limit}, stream); },
      .peer_name = "CUB DeviceSelect",
      .peer = bench::with_scratch(cub_select, stream),
      .check =
          [&] {
            return our_count.value() == their_count.value() &&
                   bench::agree(ours.data(), theirs.data(), our_count.value(), stream);
          },
      .bytes = (1 + share) * sizeof(T) * items,
      .method = method,
  });
}

/// Runs of 8 items on average.
struct steps {
  __device__ int operator()(std::size_t i) const {
    return static_cast<int>(i / 8 + (i % 8 > bench::random_bits(i / 8, 0) % 8 ? 1 : 0));
  }
};

void run_lengths(bench::context& run, int items) {
  cudaStream_t stream = run.stream();
  const auto x = bench::generate<int>(items, stream, steps{});
  lw::buffer<int> ours(items, stream);
  lw::buffer<int> theirs(items, stream);
  lw::buffer<int> our_count(1, stream);
  lw::buffer<int> their_count(1, stream);
  const int half = items / 2;  // values, then lengths
  const auto cub_encode = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRunLengthEncode::Encode(scratch, bytes, x.data(), theirs.data(),
                                              theirs.data() + half, their_count.data(), items,
                                              stream);
  };
  run.measure({
      .ours = [&] { lw::run_lengths(x, ours.span(0, half), ours.span(half), our_count, stream); },
      .peer_name = "CUB DeviceRunLengthEncode",
      .peer = bench::with_scratch(cub_encode, stream),
      .check =
          [&] {
            const int runs = our_count.value();
            return runs == their_count.value() &&
                   bench::agree(ours.data(), theirs.data(), runs, stream) &&
                   bench::agree(ours.data() + half, theirs.data() + half, runs, stream);
          },
      .bytes = 5.0 * items,
      .method = bench::timing_for(items),
  });
}

void survey() {
  bench::array_survey rows(5);
  rows.array("select_f32", [](auto& run, std::size_t items) {
    keep(run, 0.1F, 0.1, static_cast<int>(items), bench::timing_for(items));
  });
  rows.array("select_u8", [](auto& run, std::size_t items) {
    keep<std::uint8_t>(run, 128, 0.5, static_cast<int>(items), bench::timing_for(items));
  });
  rows.array("run_lengths_i32",
             [](auto& run, std::size_t items) { run_lengths(run, static_cast<int>(items)); });
}

}  // namespace

void bench::register_benchmarks() {
  add("case/select_f32_256m", [](context& run) { keep(run, 0.5F, 0.5); });
  add("more/select_f32_few", [](context& run) { keep(run, 0.01F, 0.01); });
  add("more/select_f32_all", [](context& run) { keep(run, 1.F, 1); });
  add("more/select_f32_1m", [](context& run) { keep(run, 0.5F, 0.5, 1 << 20, timing::graph); });
  add("more/select_u8", [](context& run) { keep<std::uint8_t>(run, 128, 0.5); });
  add("more/run_lengths_i32", [](context& run) { run_lengths(run, size); });
  // With items of 0, the tile is sized at run time to the input and the device.
  sweep<tile<256, 0>, tile<256, 36>, tile<128, 0>>(
      "select_f32_256m",
      []<class Tile>(context& run, Tile) { keep<float, Tile::value>(run, 0.5F, 0.5); });
  survey();
}
