// The peer of the recorded cases and the survey is timed by peers/top_k.py.
#include <array_survey.cuh>
#include <lanework/top_k.cuh>
#include <support/data.cuh>

namespace {

constexpr std::size_t large = std::size_t{1} << 26;

enum class values : std::uint8_t { uniform, rising, equal };

struct make_value {
  values kind;

  __device__ float operator()(std::size_t i) const {
    if (kind == values::uniform) return bench::uniform<float>{}(i);
    return kind == values::rising ? static_cast<float>(i) : 1;
  }
};

/// Counts, for each row, the items that come before its last result.
__global__ void count_better(const float* x, std::size_t size, std::size_t length,
                             const std::int64_t* indices, std::size_t k, unsigned* better) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= size) return;
  const std::size_t row = i / length;
  const std::size_t last = row * length + indices[row * k + k - 1];
  if (x[i] > x[last] || (x[i] == x[last] && i < last)) atomicAdd(better + row, 1);
}

/// Whether a result is the item at its index and follows the result before it.
struct in_order {
  const float *x, *top;
  const std::int64_t* indices;
  std::size_t length, k;

  __device__ char operator()(std::size_t i) const {
    const bool follows =
        i % k == 0 || top[i - 1] > top[i] || (top[i - 1] == top[i] && indices[i - 1] < indices[i]);
    return follows && top[i] == x[i / k * length + indices[i]] ? 1 : 0;
  }
};

struct problem {
  std::size_t rows, length, k;
  values kind = values::uniform;
  bool only_last = false;
};

template <lw::tiling Tile = lw::tiling{}>
void top_k(bench::context& run, problem p) {
  cudaStream_t stream = run.stream();
  const std::size_t kept = p.only_last ? 1 : p.k;
  const auto x = bench::generate<float>(p.rows * p.length, stream, make_value{p.kind});
  lw::buffer<float> top(p.rows * kept, stream);
  lw::buffer<std::int64_t> indices(top.size(), stream);
  const auto in = lw::matrix(x, p.rows, p.length);
  const auto out = lw::zip(lw::matrix(top, p.rows, kept), lw::matrix(indices, p.rows, kept));
  run.measure({
      .ours =
          [&] {
            if (!p.only_last) return lw::top_k<Tile>(in, out, {.axis = 1}, stream);
            lw::kth_element<Tile>(in, out, p.k - 1, {.descending = true, .axis = 1}, stream);
          },
      .peer_name = "",
      .peer = nullptr,
      .check =
          [&] {
            lw::buffer better(std::vector<unsigned>(p.rows), stream);
            count_better<<<lw::detail::ceil_div(x.size(), 256), 256, 0, stream>>>(
                x.data(), x.size(), p.length, indices.data(), kept, better.data());
            const in_order test{x.data(), top.data(), indices.data(), p.length, kept};
            return better.to_host() == std::vector<unsigned>(p.rows, p.k - 1) &&
                   bench::generate<char>(top.size(), stream, test).to_host() ==
                       std::vector<char>(top.size(), 1);
          },
      .bytes = 4.0 * x.size(),
      .method = bench::timing_for(x.size()),
  });
}

void add_problem(const std::string& name, problem p) {
  bench::add(name, [=](bench::context& run) { top_k(run, p); });
}

void survey() {
  bench::array_survey rows(7);
  const std::size_t k = rows.draw(0, 11);
  rows.array(lw::detail::text("top_", k, "_f32"),
             [=](auto& run, std::size_t size) { top_k(run, {1, size, k}); });
  for (int repeat = 0; repeat < 2; ++repeat) {
    const std::size_t few = rows.draw(0, 7);
    const auto each_row = [=](auto& run, std::size_t m, std::size_t n) { top_k(run, {m, n, few}); };
    rows.matrix(lw::detail::text("top_", few, "_f32"), each_row, 7);
  }
}

}  // namespace

void bench::register_benchmarks() {
  add_problem("case/top_k_64m", {1, large, 100});
  add_problem("case/top_k_rows", {256, 131072, 50});
  add_problem("more/top_k_64m_rising", {1, large, 100, values::rising});
  add_problem("more/top_k_64m_equal", {1, large, 100, values::equal});
  add_problem("more/top_1000_of_64m", {1, large, 1000});
  add_problem("more/top_100000_of_64m", {1, large, 100'000});
  add_problem("more/median_of_64m", {1, large, large / 2, values::uniform, true});
  add_problem("more/top_50_of_1_x_131072", {1, 131072, 50});
  add_problem("more/top_50_of_1024_x_50257", {1024, 50257, 50});
  add_problem("more/top_2048_of_256_x_131072", {256, 131072, 2048});
  add_problem("more/top_32_of_16384_x_4096", {16384, 4096, 32});
  add_problem("more/top_8_of_65536_x_256", {65536, 256, 8});
  sweep<tile<512, 16>, tile<256, 16>, tile<512, 8>, tile<1024, 8>>(
      "top_k_rows",
      []<class Tile>(context& run, Tile) { top_k<Tile::value>(run, {256, 131072, 50}); });
  survey();
}
