// Fourier transforms against cuFFT. The names under accuracy/ print both sides' errors.
#include <support/data.cuh>

#ifdef LANEWORK_HAVE_CUFFT

#include <cufft.h>

#include <cstdio>
#include <lanework/fft.cuh>

#include "../tests/fft/reference.hpp"

namespace {

template <class T>
using complex = cuda::std::complex<T>;

/// 512 MiB of complex numbers.
template <class T>
constexpr std::size_t points = (std::size_t{1} << 29) / sizeof(complex<T>);

class cufft {
 public:
  /// With `columns`, the batch is the last axis and not the first.
  cufft(std::vector<int> lengths, std::size_t batch, cufftType type, cudaStream_t stream,
        bool columns = false)
      : type_(type) {
    int* layout = columns ? lengths.data() : nullptr;
    const int count = static_cast<int>(batch);
    const int stride = columns ? count : 1;
    check(cufftPlanMany(&handle_, static_cast<int>(lengths.size()), lengths.data(), layout, stride,
                        1, layout, stride, 1, type, count));
    check(cufftSetStream(handle_, stream));
  }
  ~cufft() { cufftDestroy(handle_); }
  cufft(const cufft&) = delete;
  cufft& operator=(const cufft&) = delete;

  void operator()(void* in, void* out, int sign = CUFFT_FORWARD) const {
    check(type_ == CUFFT_C2C
              ? cufftExecC2C(handle_, static_cast<float2*>(in), static_cast<float2*>(out), sign)
          : type_ == CUFFT_R2C
              ? cufftExecR2C(handle_, static_cast<float*>(in), static_cast<float2*>(out))
          : type_ == CUFFT_C2R
              ? cufftExecC2R(handle_, static_cast<float2*>(in), static_cast<float*>(out))
              : cufftExecZ2Z(handle_, static_cast<double2*>(in), static_cast<double2*>(out), sign));
  }

 private:
  static void check(cufftResult status) {
    if (status != CUFFT_SUCCESS) throw std::runtime_error("cuFFT error " + std::to_string(status));
  }

  cufftHandle handle_ = 0;
  cufftType type_;
};

template <class T>
constexpr cufftType complex_type = sizeof(T) == 4 ? CUFFT_C2C : CUFFT_Z2Z;

template <class T>
struct noise {
  __device__ T operator()(std::size_t i) const {
    return static_cast<T>(static_cast<std::int64_t>(bench::random_bits(i, 0)) * 0x1p-63);
  }
};

template <class T>
__global__ void distance_kernel(const T* got, const T* wanted, std::size_t size, T scale,
                                double* sums) {
  double error = 0;
  double norm = 0;
  for (std::size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size;
       i += gridDim.x * blockDim.x) {
    error += (scale * got[i] - wanted[i]) * (scale * got[i] - wanted[i]);
    norm += wanted[i] * wanted[i];
  }
  atomicAdd(sums, error);
  atomicAdd(sums + 1, norm);
}

/// An input, and an output for each side. Sizes count complex numbers.
template <class T>
struct arrays {
  cudaStream_t stream;
  lw::buffer<T> x, ours, theirs;

  arrays(std::size_t inputs, std::size_t outputs, cudaStream_t on)
      : stream(on),
        x(bench::generate<T>(2 * inputs, on, noise<T>{})),
        ours(2 * outputs, on),
        theirs(2 * outputs, on) {}

  complex<T>* in() { return reinterpret_cast<complex<T>*>(x.data()); }
  complex<T>* out() { return reinterpret_cast<complex<T>*>(ours.data()); }

  /// Whether our output times `scale` is within 32 roundings of theirs in the L2 norm.
  [[nodiscard]] bool agree(T scale = 1) const {
    lw::buffer sums(std::vector{0., 0.}, stream);
    distance_kernel<<<256, 256, 0, stream>>>(ours.data(), theirs.data(), ours.size(), scale,
                                             sums.data());
    const std::vector<double> sum = sums.to_host();
    return std::sqrt(sum[0] / sum[1]) <= 16 * std::numeric_limits<T>::epsilon();
  }

  [[nodiscard]] bench::contest against(const cufft& peer, const bench::call& call) {
    return {.ours = call,
            .peer_name = "cuFFT",
            .peer = [&] { peer(x.data(), theirs.data()); },
            .check = [&] { return agree(); },
            .bytes = static_cast<double>((x.size() + ours.size()) * sizeof(T))};
  }
};

/// Hands `use` the contest for a batch of lines of length n. N is n, or 0.
template <class T, std::size_t N, lw::tiling Tile = lw::tiling{}>
void with_lines(cudaStream_t stream, std::size_t n,
                const std::function<void(const bench::contest&)>& use) {
  const std::size_t batch = points<T> / n;
  arrays<T> data(batch * n, batch * n, stream);
  const cufft peer({static_cast<int>(n)}, batch, complex_type<T>, stream);
  const lw::fft_plan plan;
  use(data.against(peer, [&] {
    lw::fft<N, Tile>(lw::matrix(data.in(), batch, n), lw::matrix(data.out(), batch, n),
                     {.plan = &plan}, stream);
  }));
}

template <class T, std::size_t N, lw::tiling Tile = lw::tiling{}>
void lines(bench::context& run, std::size_t n) {
  with_lines<T, N, Tile>(run.stream(), n, [&](const bench::contest& entry) { run.measure(entry); });
}

template <std::size_t N>
void real_lines(bench::context& run, std::size_t n) {
  const std::size_t batch = points<float> / n * 2;
  arrays<float> data(batch * n / 2, batch * (n / 2 + 1), run.stream());
  const cufft peer({static_cast<int>(n)}, batch, CUFFT_R2C, run.stream());
  run.measure(data.against(peer, [&] {
    lw::rfft<N>(lw::matrix(data.x, batch, n), lw::matrix(data.out(), batch, n / 2 + 1),
                run.stream());
  }));
}

template <std::size_t N>
void grid(bench::context& run, const std::vector<int>& lengths) {
  const int depth = lengths.size() == 3 ? lengths[0] : 1;
  const int rows = lengths[lengths.size() - 2];
  const std::size_t size = std::size_t{1} * depth * rows * lengths.back();
  arrays<float> data(size, size, run.stream());
  const cufft peer(lengths, 1, CUFFT_C2C, run.stream());
  const auto x = lw::tensor(data.in(), depth, rows, lengths.back());
  const auto y = lw::tensor(data.out(), depth, rows, lengths.back());
  run.measure(data.against(peer, [&] {
    if (depth > 1) return lw::fftn(x, y, run.stream());
    lw::fft2<N, N>(x, y, run.stream());
  }));
}

/// Two complex numbers a thread, for an n that is a power of two.
__global__ void multiply_kernel(float4* bins, const float4* filter, unsigned n) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  const float4 a = bins[i];
  const float4 b = filter[i & (n / 2 - 1)];
  const float scale = 1.F / n;
  bins[i] = {scale * (a.x * b.x - a.y * b.y), scale * (a.x * b.y + a.y * b.x),
             scale * (a.z * b.z - a.w * b.w), scale * (a.z * b.w + a.w * b.z)};
}

template <std::size_t N>
void convolve(bench::context& run, std::size_t n) {
  cudaStream_t stream = run.stream();
  const std::size_t batch = points<float> / n;
  arrays<float> data(batch * n, batch * n, stream);
  const cufft peer({static_cast<int>(n)}, batch, CUFFT_C2C, stream);
  const cuda::std::span filter(data.in(), n);
  bench::contest entry = data.against(peer, [&] {
    lw::fft_convolve<N>(lw::matrix(data.in(), batch, n), lw::spectrum(filter),
                        lw::matrix(data.out(), batch, n), stream);
  });
  entry.peer_name = "cuFFT twice plus a multiply kernel";
  entry.peer = [&] {
    peer(data.x.data(), data.theirs.data());
    multiply_kernel<<<batch * n / 512, 256, 0, stream>>>(
        reinterpret_cast<float4*>(data.theirs.data()), reinterpret_cast<float4*>(filter.data()), n);
    peer(data.theirs.data(), data.theirs.data(), CUFFT_INVERSE);
  };
  run.measure(entry);
}

/// From 2^low to 2^high, with every logarithm as likely.
std::size_t log_uniform(double low, double high, std::uint64_t bits) {
  return static_cast<std::size_t>(
      std::exp2(low + (high - low) * static_cast<double>(bits >> 11) * 0x1p-53));
}

/// Spread evenly over the logarithms from 8 to 2^20. Most such numbers have a large prime factor,
/// so every second one moves up to the next that has none above 7, which cuFFT is fastest at.
std::size_t seeded_length(int k) {
  std::size_t n = log_uniform(3 + 17. * k / 30, 3 + 17. * (k + 1) / 30, bench::random_bits(k, 6));
  while (k % 2 == 0 && lw::detail::fourier::rough_part(n, 7) != 1) ++n;
  return n;
}

void seeded_lengths(bench::context& run) {
  std::vector<bench::times> set;
  for (int k = 0; k < 30; ++k) {
    with_lines<float, 0>(run.stream(), seeded_length(k),
                         [&](const bench::contest& entry) { set.push_back(run.time(entry)); });
  }
  run.report(set, "cuFFT");
}

/// A batch of transforms of one to three axes, whose lengths are given at run time.
struct survey_row {
  cufftType type;
  std::vector<int> lengths;
  bool columns = false;
  std::size_t batch = 1;

  [[nodiscard]] std::string name() const {
    std::string result = type == CUFFT_R2C ? "rfft" : type == CUFFT_C2R ? "irfft" : "fft";
    result += type == CUFFT_Z2Z ? "_f64" : "_f32";
    for (const int n : lengths) result += "_" + std::to_string(n);
    return result + (columns ? "_columns" : "_batch") + std::to_string(batch);
  }
};

template <class T, cufftType Type>
void survey(bench::context& run, const survey_row& row) {
  cudaStream_t stream = run.stream();
  std::array<std::size_t, 3> e{1, 1, 1};
  std::ranges::copy(row.lengths, e.end() - row.lengths.size());
  const std::size_t size = row.batch * e[0] * e[1] * e[2];
  const std::size_t half = size / e[2] * (e[2] / 2 + 1);
  const auto shaped = [&](auto* items, std::size_t last) {
    return row.columns ? lw::tensor(items, 1, 1, last, row.batch)
                       : lw::tensor(items, row.batch, e[0], e[1], last);
  };
  const lw::fft_plan plan;
  lw::fftn_options options{.plan = &plan};
  for (int k = -static_cast<int>(row.lengths.size()); k < 0; ++k)
    options.axes.push_back(k - row.columns);

  const std::size_t pairs = lw::detail::ceil_div(size, 2);
  arrays<T> data(Type == CUFFT_R2C   ? pairs
                 : Type == CUFFT_C2R ? half
                                     : size,
                 Type == CUFFT_R2C   ? half
                 : Type == CUFFT_C2R ? pairs
                                     : size,
                 stream);
  const cufft peer(row.lengths, row.batch, Type, stream, row.columns);
  bench::contest entry = data.against(peer, [&] {
    if constexpr (Type == CUFFT_R2C) {
      lw::rfftn(shaped(data.x.data(), e[2]), shaped(data.out(), e[2] / 2 + 1), options, stream);
    } else if constexpr (Type == CUFFT_C2R) {
      lw::irfftn(shaped(data.in(), e[2] / 2 + 1), shaped(data.ours.data(), e[2]), options, stream);
    } else {
      lw::fftn(shaped(data.in(), e[2]), shaped(data.out(), e[2]), options, stream);
    }
  });
  if constexpr (Type ==
                CUFFT_C2R) {  // cuFFT needs the spectrum of real samples, and does not scale
    data.theirs = bench::generate<T>(2 * pairs, stream, noise<T>{});
    cufft(row.lengths, row.batch, CUFFT_R2C, stream)(data.theirs.data(), data.in());
    for (T* output : {data.ours.data(), data.theirs.data()}) {
      bench::cuda(cudaMemsetAsync(output, 0, 2 * pairs * sizeof(T), stream));
    }
    const std::size_t points = size / row.batch;
    entry.check = [&] { return data.agree(static_cast<T>(points)); };
  }
  if (size < 1 << 22) entry.method = bench::timing::graph;
  run.measure(entry);
}

void add_row(const std::string& prefix, const survey_row& row) {
  bench::add(prefix + row.name(), [=](bench::context& run) {
    if (row.type == CUFFT_C2C) survey<float, CUFFT_C2C>(run, row);
    if (row.type == CUFFT_Z2Z) survey<double, CUFFT_Z2Z>(run, row);
    if (row.type == CUFFT_R2C) survey<float, CUFFT_R2C>(run, row);
    if (row.type == CUFFT_C2R) survey<float, CUFFT_C2R>(run, row);
  });
}

/// Ten operations, twice over, on about 2^14 to 2^26 points. From row to row the lengths move up to
/// have no prime factor above 7, to be powers of two, to be primes, or not at all.
survey_row seeded_row(int k) {
  using lw::detail::fourier::rough_part;
  const survey_row operations[] = {
      {CUFFT_C2C, {0}},    {CUFFT_R2C, {0}},       {CUFFT_Z2Z, {0}},    {CUFFT_C2C, {0, 0}},
      {CUFFT_C2R, {0}},    {CUFFT_C2C, {0}, true}, {CUFFT_R2C, {0, 0}}, {CUFFT_C2C, {0, 0, 0}},
      {CUFFT_Z2Z, {0, 0}}, {CUFFT_C2C, {0}}};
  survey_row row = operations[k % 10];
  const int most_bits = row.lengths.size() == 3                  ? 9
                        : row.lengths.size() == 2 || row.columns ? 12
                                                                 : 20;
  std::uint64_t draw = 4 * k;
  row.batch = log_uniform(14, 26, bench::random_bits(draw++, 7));
  for (int& length : row.lengths) {
    std::size_t n = log_uniform(4, most_bits, bench::random_bits(draw++, 7));
    while (k % 4 == 0 && rough_part(n, 7) != 1) ++n;
    if (k % 4 == 1) n = std::bit_ceil(n);
    while (k % 4 == 2 && rough_part(n, static_cast<std::size_t>(std::sqrt(n))) != n) ++n;
    length = static_cast<int>(n);
    row.batch = lw::detail::ceil_div(row.batch, n);
  }
  return row;
}

/// Requires our relative L2 error to be within twice cuFFT's.
template <class T>
void accuracy(bench::context& run, std::size_t n) {
  const std::size_t batch = lw::detail::ceil_div(16384, n);
  arrays<T> data(batch * n, batch * n, run.stream());
  const cufft peer({static_cast<int>(n)}, batch, complex_type<T>, run.stream());
  bench::contest entry = data.against(peer, [&] {
    lw::fft(lw::matrix(data.in(), batch, n), lw::matrix(data.out(), batch, n), run.stream());
  });
  const auto on_host = [&](const lw::buffer<T>& items) {
    const std::vector<T> parts = items.to_host();
    reference::cube result{{1, batch, n}};
    for (std::size_t i = 0; i < batch * n; ++i) result.items[i] = {parts[2 * i], parts[2 * i + 1]};
    return result;
  };
  entry.check = [&] {
    const auto forward = [](const reference::line& x, reference::index3) {
      return reference::forward(x);
    };
    const reference::line wanted = on_host(data.x).mapped(2, n, forward).items;
    const long double ours =
        reference::distance(on_host(data.ours).items, wanted) / reference::l2(wanted);
    const long double theirs =
        reference::distance(on_host(data.theirs).items, wanted) / reference::l2(wanted);
    std::fprintf(stderr, "fp%zu, length %zu: error %.2Le, cuFFT's %.2Le\n", 8 * sizeof(T), n, ours,
                 theirs);
    return ours <= 2 * theirs;
  };
  run.measure(entry);
}

template <class T, std::size_t N>
void add_fixed(const std::string& name) {
  bench::add(name, [](bench::context& run) { lines<T, N>(run, N); });
}

}  // namespace

void bench::register_benchmarks() {
  using lw::detail::text;
  add_fixed<float, 64>("case/fft_64");
  add_fixed<float, 1024>("case/fft_1024");
  add_fixed<float, 4096>("case/fft_4096");
  add_fixed<float, 1000>("case/fft_1000");
  add_fixed<float, 1009>("case/fft_1009");
  add_fixed<float, 16384>("case/fft_16384");
  add_fixed<float, 65536>("case/fft_65536");
  add_fixed<float, 1 << 20>("case/fft_1m");
  add_fixed<double, 1024>("case/fft_f64_1024");
  add("case/fft_2d_4096", [](context& run) { grid<4096>(run, {4096, 4096}); });
  add("case/rfft_4096", [](context& run) { real_lines<4096>(run, 4096); });
  add("case/fft_run_time_lengths", seeded_lengths);
  add("case/fft_convolve_4096", [](context& run) { convolve<4096>(run, 4096); });

  for (int k = 0; k < 20; ++k) add_row("survey/", seeded_row(k));
  for (const int n : {251, 360}) add_row("more/", {CUFFT_C2C, {n}, false, 16});

  for (const std::size_t n :
       {8, 64, 1000, 1009, 1024, 3079, 4096, 16384, 65536, 100003, 1 << 20, 1 << 26}) {
    add(text("more/fft_run_time/", n), [=](context& run) { lines<float, 0>(run, n); });
  }
  for (const std::size_t n : {1009, 1024, 1 << 20}) {
    add(text("more/fft_run_time_f64/", n), [=](context& run) { lines<double, 0>(run, n); });
  }
  for (const std::size_t n : {1001, 4096, 1 << 20}) {
    add(text("more/rfft_run_time/", n), [=](context& run) { real_lines<0>(run, n); });
  }
  for (const std::size_t n : {4096, 65536}) {
    add(text("more/fft_convolve_run_time/", n), [=](context& run) { convolve<0>(run, n); });
  }
  add("more/fft_run_time/3000x4000", [](context& run) { grid<0>(run, {3000, 4000}); });
  add("more/fft_run_time/256x256x256", [](context& run) { grid<0>(run, {256, 256, 256}); });

  for (const std::size_t n : {17, 64, 127, 1000, 1009, 4096, 65536, 100003, 1 << 20}) {
    add(text("accuracy/f32/", n), [=](context& run) { accuracy<float>(run, n); });
    add(text("accuracy/f64/", n), [=](context& run) { accuracy<double>(run, n); });
  }

  // The items of a tile are the largest radix.
  sweep<tile<128, 32>, tile<64, 32>, tile<512, 32>, tile<128, 16>, tile<512, 16>, tile<128, 8>,
        tile<256, 4>>("fft_1024", [](context& run, auto tile) {
    lines<float, 1024, decltype(tile)::value>(run, 1024);
  });
}

#else

void bench::register_benchmarks() {}

#endif
