// Lengths that are known when compiling: codelets, the block transform, and whole calls.
#include <lanework/block/fft.cuh>
#include <set>

#include "harness.cuh"

namespace {

using namespace fft_test;
namespace fourier = lw::detail::fourier;

template <class T, int N>
void check_codelet() {
  test::random rng(N);
  cuda::std::complex<T> x[N];
  for (auto& z : x) z = test::draw<cuda::std::complex<T>>(rng);
  const auto items = [&] { return gather<cuda::std::complex<T>>(x, packed({1, 1, N})).items; };
  line samples = items();
  const line bins = reference::by_definition(samples);
  const double bound = roundings(N) * test::roundoff<T>;
  CAPTURE(N, sizeof(T));
  lw::fft_codelet(x);
  REQUIRE(reference::distance(items(), bins) <= bound * reference::l2(bins));
  lw::ifft_codelet(x);
  for (auto& z : samples) z *= N;
  REQUIRE(reference::distance(items(), samples) <= 2 * bound * reference::l2(samples));
}

template <int... N>
void check_codelets() {
  (check_codelet<float, N>(), ...);
  (check_codelet<double, N>(), ...);
}

/// Shared memory serves 128 bytes at once, so that many neighbouring threads must miss each other.
template <class T, class Stages, bool Reversed, int Stage = 0>
void check_banks() {
  if constexpr (Stage + 1 < Stages::stages) {
    const auto check = [](int slots, auto address) {
      for (int slot = 0; slot < slots; ++slot) {
        for (int first = 0; first < Stages::threads; first += fourier::banks<T>) {
          std::set<unsigned> used;
          for (int t = first; t < first + fourier::banks<T>; ++t) {
            const unsigned team = t / Stages::threads * Stages::shared_items;
            used.insert((team + address(t % Stages::threads, slot)) % fourier::banks<T>);
          }
          CAPTURE(Stages::length, sizeof(T), Reversed, Stage, slot, first);
          REQUIRE(used.size() == fourier::banks<T>);
        }
      }
    };
    using now = typename Stages::template stage<Stage, Reversed>;
    using next = typename Stages::template stage<Stage + 1, Reversed>;
    check(now::slots, now::written_at);
    check(next::slots, next::read_from);
    check_banks<T, Stages, Reversed, Stage + 1>();
  }
}

template <class T, int... N>
void check_banks_of() {
  (check_banks<T, fourier::stockham<T, N, fourier::default_radix(N, sizeof(T))>, false>(), ...);
  (check_banks<T, fourier::stockham<T, N, fourier::default_radix(N, sizeof(T))>, true>(), ...);
}

/// Two teams a block. Each writes its line's spectrum, and then transforms it back.
template <class T, int N>
__global__ void there_and_back(const cuda::std::complex<T>* samples, cuda::std::complex<T>* bins,
                               cuda::std::complex<T>* back) {
  using fft = lw::block::fft<T, N>;
  __shared__ typename fft::storage storage[2];
  const int first = (2 * blockIdx.x + threadIdx.y) * N;
  typename fft::fragment x;
  fft::for_each_sample(threadIdx.x, [&](int slot, int j) { x[slot] = samples[first + j]; });
  fft::forward(x, storage[threadIdx.y], threadIdx.x);
  fft::for_each_bin(threadIdx.x, [&](int slot, int k) { bins[first + k] = x[slot]; });
  fft::inverse(x, storage[threadIdx.y], threadIdx.x);
  fft::for_each_sample(threadIdx.x, [&](int slot, int j) { back[first + j] = x[slot] / T{N}; });
}

template <class T, int N>
void check_block() {
  using C = cuda::std::complex<T>;
  test::random rng(N);
  lw::buffer<C> back(6 * N);
  start<C, C>(rng, {kind::forward, {1, 6, N}}, [&](auto x, auto y, cudaStream_t) {
    there_and_back<T, N><<<3, dim3(lw::block::fft<T, N>::threads, 2)>>>(
        x.data_handle(), y.data_handle(), back.data());
  })();
  test::random again(N);
  const std::vector<C> samples =
      test::tabulate(6 * N, [&](std::size_t) { return test::draw<C>(again); });
  const cube wanted = gather<C>(samples, packed({1, 6, N}));
  require_near<C>(back.to_host(), packed({1, 6, N}), wanted,
                  2 * roundings(N) * test::roundoff<T> * reference::l2(wanted.items));
}

/// Packed and whole, and then along any axis of any layout, from a shorter input.
template <kind What, std::size_t N, class T = float, lw::tiling Tile = lw::tiling{}>
void check_length() {
  using C = cuda::std::complex<T>;
  test::trials(N > 5000 || test::small_run() ? 2 : 5, [](test::trial& t) {
    const int axis = t.size() == 0 ? 2 : static_cast<int>(t.rng().below(3));
    const std::size_t most = N > 5000 ? 1 : N > 500 ? 3 : 20;
    index3 extent = {1 + t.rng().below(most), 1 + t.rng().below(most), 1 + t.rng().below(most)};
    extent[(axis + 1) % 3] += 1;
    extent[axis] = N;
    task job = task::whole(What, extent, axis);
    if (t.size() % 2 == 1) job.extent[axis] -= t.rng().below(job.extent[axis]);
    const lw::fft_options options{.n = N, .axis = axis};
    check<std::conditional_t<What == kind::from_real, T, C>,
          std::conditional_t<What == kind::to_real, T, C>>(
        t, job, t.size() > 0, [&](auto x, auto y, cudaStream_t stream) {
          if constexpr (What == kind::forward) lw::fft<N, Tile>(x, y, options, stream);
          if constexpr (What == kind::inverse) lw::ifft<N, Tile>(x, y, options, stream);
          if constexpr (What == kind::from_real) lw::rfft<N, Tile>(x, y, options, stream);
          if constexpr (What == kind::to_real) lw::irfft<N, Tile>(x, y, options, stream);
        });
  });
}

}  // namespace

TEST_CASE("codelets agree with the definition", "[fft]") {
  check_codelets<2, 3, 4, 5, 6, 7, 8, 9, 11, 13, 15, 16, 25, 32>();
}

TEST_CASE("block transforms of powers of two have no bank conflicts", "[fft]") {
  check_banks_of<float, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384>();
  check_banks_of<double, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192>();
}

TEST_CASE("a block transform inside a kernel", "[fft]") {
  test::require_gpu();
  check_block<float, 1024>();
  check_block<float, 1001>();
  check_block<double, 60>();
}

TEST_CASE("transforms of compile-time lengths", "[fft]") {
  test::require_gpu();
  check_length<kind::forward, 13>();
  check_length<kind::inverse, 64>();
  check_length<kind::forward, 1000>();
  check_length<kind::inverse, 1009>();
  check_length<kind::forward, 1024, double>();
  check_length<kind::forward, 360, float, lw::tiling{.threads = 512, .items = 6}>();
  check_length<kind::from_real, 4096>();
  check_length<kind::to_real, 400>();
  check_length<kind::from_real, 75>();
  check_length<kind::to_real, 106>();
  check_length<kind::from_real, 20>();
  check_length<kind::to_real, 20, double>();
}

TEST_CASE("long complex transforms of compile-time lengths", "[fft]") {
  test::require_gpu();
  check_length<kind::forward, 16384>();
  check_length<kind::inverse, 65536>();
  check_length<kind::forward, 32768, double>();
}

TEST_CASE("long real transforms of compile-time lengths", "[fft]") {
  test::require_gpu();
  check_length<kind::from_real, 65536>();
  check_length<kind::to_real, 65536>();
}

TEST_CASE("two axes of compile-time lengths", "[fft]") {
  test::require_gpu();
  test::trials(3, [](test::trial& t) {
    check<float, cfloat>(t, {kind::from_real, {2, 64, 75}, {1, 2}, {64, 75}}, t.size() > 0,
                         [](auto x, auto y, cudaStream_t on) { lw::rfft2<64, 75>(x, y, on); });
  });
  test::trials(3, [](test::trial& t) {
    check<cfloat, float>(t, {kind::to_real, {2, 13, 201}, {1, 2}, {13, 400}}, t.size() > 0,
                         [](auto x, auto y, cudaStream_t on) { lw::irfftn<13, 400>(x, y, on); });
  });
}

TEST_CASE("a length that is not the compiled one is a named error", "[fft]") {
  const cuda::std::span x(test::address<cfloat>(), 12);
  test::require_error("is 12 but was compiled as 13", [&] { lw::fft<13>(x, x, {.n = 12}); });
  test::require_error("output has 12 items but the result has 13", [&] { lw::fft<13>(x, x); });
}
