#include <lanework/low_rank.cuh>
#include <lanework/pairwise.cuh>
#include <support/data.cuh>

namespace {

struct random_point {
  std::uint64_t seed;

  __device__ float2 operator()(std::size_t i) const {
    return {bench::uniform<float>{seed}(2 * i), bench::uniform<float>{seed}(2 * i + 1)};
  }
};

bench::timing method_for(std::size_t pairs) {
  return pairs < 1 << 27 ? bench::timing::graph : bench::timing::stream;
}

/// The bound on a Gaussian sum: the powers alone, with nothing to load or subtract.
__global__ void powers_kernel(float* out, int rounds) {
  float x[8];
  for (int k = 0; k < 8; ++k) x[k] = static_cast<float>(threadIdx.x + k) / 256;
#pragma unroll 4
  for (int round = 0; round < rounds; ++round) {
    for (float& each : x) each = lw::quick_exp2(-each);
  }
  if (x[0] + x[1] + x[2] + x[3] + x[4] + x[5] + x[6] + x[7] < 0) *out = 0;
}

/// Compares the first and last few sums with the host's.
bool sums_agree(const std::vector<float2>& a, const std::vector<float2>& b,
                const std::vector<float>& sums, double width) {
  for (const std::size_t i : {std::size_t{0}, a.size() / 3, a.size() / 2, a.size() - 1}) {
    double sum = 0;
    for (const float2 q : b) sum += std::exp(-lw::squared_distance{}(a[i], q) / (width * width));
    if (!(std::abs(sums[i] - sum) <= 1e-4 * sum)) return false;
  }
  return true;
}

template <lw::tiling Tile = lw::tiling{}>
void gauss_sum(bench::context& run, std::size_t m, std::size_t n) {
  constexpr float width = 0.25F;
  cudaStream_t stream = run.stream();
  const auto a = bench::generate<float2>(m, stream, random_point{1});
  const auto b = bench::generate<float2>(n, stream, random_point{2});
  lw::buffer<float> sums(m, stream);
  const int blocks = 8 * lw::current_device().multiprocessors;
  const auto rounds = static_cast<int>(m * n / (blocks * 256 * 8));
  run.measure({
      .ours = [&] { lw::pairwise_sum<Tile>(a, b, sums, lw::gaussian_kernel(width), stream); },
      .peer_name = "exp2 ceiling",
      .peer = [&] { powers_kernel<<<blocks, 256, 0, stream>>>(sums.data(), rounds); },
      .check = [&] { return sums_agree(a.to_host(), b.to_host(), sums.to_host(), width); },
      .flops = 8.0 * m * n,
      .method = method_for(m * n),
  });
}

struct plain_nearest {
  const float2 *a, *b;
  int n;

  __device__ int operator()(std::size_t i) const {
    const float2 p = a[i];
    float least = INFINITY;
    int best = 0;
    for (int j = 0; j < n; ++j) {
      const float d = lw::squared_distance{}(p, b[j]);
      if (d < least) best = j;
      least = fminf(least, d);
    }
    return best;
  }
};

void nearest(bench::context& run, std::size_t m, int n) {
  cudaStream_t stream = run.stream();
  const auto a = bench::generate<float2>(m, stream, random_point{1});
  const auto b = bench::generate<float2>(n, stream, random_point{2});
  lw::buffer<int> ours(m, stream);
  lw::buffer<int> theirs(m, stream);
  run.measure({
      .ours =
          [&] {
            lw::pairwise_argmin(a, b, lw::zip(lw::discard<float>(), ours), lw::squared_distance{},
                                stream);
          },
      .peer_name = "one thread a target",
      .peer =
          [&] {
            bench::generate_kernel<<<(m + 255) / 256, 256, 0, stream>>>(
                theirs.data(), m, plain_nearest{a.data(), b.data(), n});
          },
      .check = [&] { return bench::agree(ours.data(), theirs.data(), m, stream); },
      .flops = 6.0 * m * n,
      .method = method_for(m * n),
  });
}

/// Entry k of the matrix, when it is cut into square blocks that are stored one after another.
struct plain_entry {
  const float2 *a, *b;
  std::size_t n, side;

  __device__ float operator()(std::size_t k) const {
    const std::size_t block = k / (side * side);
    return lw::squared_distance{}(a[block / (n / side) * side + k / side % side],
                                  b[block % (n / side) * side + k % side]);
  }
};

struct square_block {
  std::int64_t across, side;

  __device__ lw::pair_block operator()(std::int64_t k) const {
    return {k / across * side, (k / across + 1) * side, k % across * side, (k % across + 1) * side};
  }
};

constexpr int matrix_side = 1 << 14;

/// The matrix in `across` x `across` blocks, or whole.
void entries(bench::context& run, int across, int side) {
  const auto n = static_cast<std::size_t>(across) * side;
  cudaStream_t stream = run.stream();
  const auto a = bench::generate<float2>(n, stream, random_point{1});
  const auto b = bench::generate<float2>(n, stream, random_point{2});
  const auto blocks =
      bench::generate<lw::pair_block>(across * across, stream, square_block{across, side});
  const auto wanted = bench::generate<float>(
      n * n, stream, plain_entry{a.data(), b.data(), n, static_cast<std::size_t>(side)});
  lw::buffer<std::uint64_t> starts(blocks.size() + 1, stream);
  lw::buffer<float> y(n * n, stream);
  lw::buffer<float> filled(n * n, stream);
  run.measure({
      .ours =
          [&] {
            if (across == 1) {
              lw::pairwise_matrix(a, b, lw::matrix(y, n, n), lw::squared_distance{}, stream);
            } else {
              lw::pairwise_blocks(a, b, blocks, lw::lists(starts, y), lw::squared_distance{},
                                  stream);
            }
          },
      .peer_name = "cudaMemsetAsync",
      .peer = [&] { bench::cuda(cudaMemsetAsync(filled.data(), 1, 4 * n * n, stream)); },
      .check = [&] { return bench::agree(y.data(), wanted.data(), n * n, stream, 3e-7); },
      .bytes = 4.0 * n * n,
      .method = method_for(4 * n * n),
  });
}

/// A wide Gaussian is smooth over any block. The check is a product with ones, against the sums.
void low_rank_blocks(bench::context& run, int side, bool time_product) {
  constexpr std::size_t n = matrix_side;
  cudaStream_t stream = run.stream();
  const auto a = bench::generate<float2>(n, stream, random_point{1});
  const auto b = bench::generate<float2>(n, stream, random_point{2});
  const int across = matrix_side / side;
  const auto blocks =
      bench::generate<lw::pair_block>(across * across, stream, square_block{across, side});
  const lw::gaussian_kernel f(2.F);
  lw::buffer<lw::low_rank_block> results(blocks.size(), stream);
  lw::buffer<std::int64_t> needed(1, stream);
  lw::buffer<float> factors;
  const auto approximate = [&] {
    lw::cross_approximation(a, b, blocks, lw::low_rank(results, factors), needed, f,
                            {.relative_tolerance = 1e-5}, stream);
  };
  approximate();
  factors = lw::buffer<float>(needed.value(), stream);
  approximate();
  const lw::buffer ones(std::vector(n, 1.F), stream);
  lw::buffer y(std::vector(n, 0.F), stream);
  const auto multiply = [&] {
    lw::low_rank_multiply_add(lw::low_rank(results, factors), ones, y, stream);
  };
  const auto check = [&] {
    if (!time_product) multiply();
    return sums_agree(a.to_host(), b.to_host(), y.to_host(), 2);
  };
  lw::buffer<std::uint64_t> starts(blocks.size() + 1, stream);
  lw::buffer<float> dense(n * n, stream);
  if (time_product) {
    run.measure({.ours = multiply,
                 .peer_name = "matrix-free",
                 .peer = [&] { lw::pairwise_sum(a, b, dense.span(0, n), f, stream); },
                 .check = check});
  } else {
    run.measure(
        {.ours = approximate,
         .peer_name = "the same blocks in full",
         .peer = [&] { lw::pairwise_blocks(a, b, blocks, lw::lists(starts, dense), f, stream); },
         .check = check});
  }
}

/// A position in a detector of 1000 x 1000 x 600 m, and in w the time as metres of light's path.
/// Times ascend, `spacing` nanoseconds apart on average.
struct random_hit {
  double spacing;

  __device__ float4 operator()(std::size_t i) const {
    const auto u = [&](std::uint64_t seed) { return bench::uniform<float>{seed}(i); };
    const double time = spacing * (static_cast<double>(i) + u(4));
    return {1000 * u(1), 1000 * u(2), 600 * u(3), static_cast<float>(0.299792458 * time)};
  }
};

/// The quadratic difference criterion, with every rounding spelt out so that both sides agree.
struct space_like {
  __device__ bool operator()(float4 a, float4 b) const {
    const float dx = a.x - b.x;
    const float dy = a.y - b.y;
    const float dz = a.z - b.z;
    const float s = a.w - b.w;
    return s * s < fmaf(dz, dz, fmaf(dy, dy, dx * dx));
  }
};

constexpr int hit_window = 1500;

template <bool Writes>
__global__ void plain_graph_kernel(const float4* __restrict__ hits, int n, std::uint64_t* starts,
                                   int* __restrict__ lists) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const float4 mine = hits[i];
  int* const list = Writes ? lists + starts[i] : nullptr;
  int count = 0;
  const int last = min(i + hit_window, n - 1);
#pragma unroll 8
  for (int j = max(i - hit_window, 0); j <= last; ++j) {
    if (!space_like{}(mine, hits[j])) continue;  // never true of a hit and itself
    if (Writes) list[count] = j;
    ++count;
  }
  if (Writes) return;
  if (i == 0) starts[0] = 0;
  starts[i + 1] = count;
}

template <lw::tiling Tile = lw::tiling{}>
void hit_correlation(bench::context& run, int n, double spacing) {
  cudaStream_t stream = run.stream();
  const auto hits = bench::generate<float4>(n, stream, random_hit{spacing});
  lw::buffer<std::uint64_t> starts(n + 1, stream);
  lw::buffer<std::uint64_t> their_starts(n + 1, stream);
  const auto count = [&] {
    plain_graph_kernel<false>
        <<<(n + 255) / 256, 256, 0, stream>>>(hits.data(), n, their_starts.data(), nullptr);
    lw::inclusive_sum(their_starts, their_starts, stream);
  };
  count();
  const std::size_t total = their_starts.to_host().back();
  lw::buffer<int> lists(total, stream);
  lw::buffer<int> their_lists(total, stream);
  run.measure({
      .ours =
          [&] {
            lw::pairwise_graph<Tile>(hits, lw::lists(starts, lists), space_like{},
                                     {.window = hit_window}, stream);
          },
      .peer_name = "one thread a hit; count then write",
      .peer =
          [&] {
            count();
            plain_graph_kernel<true><<<(n + 255) / 256, 256, 0, stream>>>(
                hits.data(), n, their_starts.data(), their_lists.data());
          },
      .check =
          [&] {
            return bench::agree(starts.data(), their_starts.data(), n + 1, stream) &&
                   bench::agree(lists.data(), their_lists.data(), total, stream);
          },
      .bytes = 24.0 * n + 4.0 * total,
      .method = method_for(std::size_t{2} * hit_window * n),
  });
}

/// A tenth of a second of data, in which about 6% of the pairs in a window correlate.
constexpr int slice_hits = 4'500'000;
constexpr double slice_spacing = 1e8 / slice_hits;

/// Row k of the survey: seeded sizes, for each operation in turn.
void survey(int k) {
  const auto draw = [&](std::uint64_t seed, double low, double high) {
    const double u = static_cast<double>(bench::random_bits(k, seed)) * 0x1p-64;
    return static_cast<int>(low * std::pow(high / low, u));
  };
  const auto add = [](auto body, auto first, auto second, const auto&... words) {
    bench::add(lw::detail::text("survey/", words...),
               [=](bench::context& run) { body(run, first, second); });
  };
  const int m = draw(11, 1e3, 3e5);
  const int n = draw(12, 1e3, 1e5);
  const int order = draw(13, 1e3, 2e4);
  const int side = draw(14, 16, 256);
  const int hits = draw(15, 1e4, 4e6);
  if (k % 5 == 0) add(gauss_sum<>, m, n, "gauss_sum_f32_", m, "x", n);
  if (k % 5 == 1) add(nearest, m, n, "nearest_f32_", m, "x", n);
  if (k % 5 == 2) add(entries, 1, order, "distance_matrix_f32_", order);
  if (k % 5 == 3)
    add(entries, order / side, side, "distance_blocks_f32_", order / side, "x", order / side,
        "_of_", side);
  if (k % 5 == 4) add(hit_correlation<>, hits, slice_spacing, "hit_correlation_", hits);
}

}  // namespace

void bench::register_benchmarks() {
  add("case/gauss_sum_f32", [](context& run) { gauss_sum(run, 1 << 17, 1 << 17); });
  add("case/hit_correlation",
      [](context& run) { hit_correlation(run, slice_hits, slice_spacing); });
  add("more/gauss_sum_16_targets", [](context& run) { gauss_sum(run, 16, 1 << 24); });
  add("more/gauss_sum_64_sources", [](context& run) { gauss_sum(run, 1 << 24, 64); });
  add("more/nearest_neighbour", [](context& run) { nearest(run, 1 << 17, 1 << 15); });
  add("more/distance_matrix", [](context& run) { entries(run, 1, matrix_side); });
  add("more/distance_blocks_64", [](context& run) { entries(run, matrix_side / 64, 64); });
  add("more/low_rank_blocks_512", [](context& run) { low_rank_blocks(run, 512, false); });
  add("more/low_rank_product_512", [](context& run) { low_rank_blocks(run, 512, true); });
  add("more/hit_correlation_dense", [](context& run) { hit_correlation(run, 500'000, 2.6); });
  for (int k = 0; k < 6; ++k) survey(k);
  sweep<tile<256, 4>, tile<128, 4>, tile<256, 8>>(
      "gauss_sum_f32",
      []<class Tile>(context& run, Tile) { gauss_sum<Tile::value>(run, 1 << 17, 1 << 17); });
  sweep<tile<128, 4>, tile<128, 8>>("hit_correlation", []<class Tile>(context& run, Tile) {
    hit_correlation<Tile::value>(run, slice_hits, slice_spacing);
  });
}
