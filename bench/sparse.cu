// Sparse products against the faster of cuSPARSE's CSR algorithms, with its preprocessing and
// scratch set aside beforehand. Ours has none to set aside.
#include <support/data.cuh>

#ifdef LANEWORK_HAVE_CUSPARSE

#include <cusparse.h>

#include <array>
#include <bit>
#include <cmath>
#include <lanework/sparse.cuh>
#include <memory>

namespace {

template <class Index>
struct pattern {
  lw::buffer<Index> starts, columns;

  [[nodiscard]] std::size_t order() const { return starts.size() - 1; }
};

/// Entry e of the matrix has the column of_row(row, place in the row, length of the row).
template <class Index, class F>
struct column_of_entry {
  const Index* starts;
  int rows;
  F of_row;

  __device__ int operator()(std::size_t e) const {
    int row = 0;
    for (int step = 1 << 25; step > 0; step /= 2) {
      if (row + step < rows && starts[row + step] <= static_cast<int>(e)) row += step;
    }
    return of_row(row, static_cast<int>(e) - starts[row], starts[row + 1] - starts[row]);
  }
};

template <class Index, class Shape>
pattern<Index> make_pattern(const Shape& shape, cudaStream_t stream) {
  std::vector<Index> starts(shape.order() + 1);
  for (int row = 0; row < shape.order(); ++row) starts[row + 1] = starts[row] + shape.length(row);
  lw::buffer on_device(starts, stream);
  auto columns = bench::generate<Index>(
      starts.back(), stream, column_of_entry<Index, Shape>{on_device.data(), shape.order(), shape});
  return {std::move(on_device), std::move(columns)};
}

struct five_point {
  int side;

  [[nodiscard]] int order() const { return side * side; }
  [[nodiscard]] int length(int row) const {
    return 1 + (row >= side) + (row % side > 0) + (row % side < side - 1) + (row < order() - side);
  }
  __device__ int operator()(int row, int place, int /*length*/) const {
    if (row >= side && place-- == 0) return row - side;
    if (row % side > 0 && place-- == 0) return row - 1;
    if (place-- == 0) return row;
    return row % side < side - 1 && place == 0 ? row + 1 : row + side;
  }
};

/// `each` neighbouring columns in every row.
struct band {
  int rows, each;

  [[nodiscard]] int order() const { return rows; }
  [[nodiscard]] int length(int /*row*/) const { return each; }
  __device__ int operator()(int row, int place, int /*length*/) const {
    return min(max(row - each / 2, 0), rows - each) + place;
  }
};

/// Rows of 0 to 2 * `mean` entries, whose columns rise and are drawn evenly.
struct scattered {
  int rows, mean;

  [[nodiscard]] int order() const { return rows; }
  [[nodiscard]] int length(int row) const {
    return static_cast<int>(bench::random_bits(row, 2) % (2 * mean + 1));
  }
  __device__ int operator()(int row, int place, int length) const {
    const std::uint64_t within = bench::random_bits(std::uint64_t{1} * row << 12 | place, 3) % rows;
    return static_cast<int>((std::uint64_t{1} * place * rows + within) / length);
  }
};

/// Graph 500's R-MAT graph of 2^bits vertices and 16 edges to each: each bit of an edge's two ends
/// is 00, 01, 10 or 11 with the chances 0.57, 0.19, 0.19 and 0.05. At 22 bits, about half the rows
/// are empty, and the longest has 160,000 entries. An edge may repeat.
struct power_law {
  enum class labels : std::uint8_t { natural, scrambled, uniform_columns };

  labels kind;
  int bits = 22;  ///< an even number
  unsigned mask = (1U << bits) - 1;

  /// A permutation that is its own inverse.
  [[nodiscard]] __host__ __device__ unsigned relabel(unsigned vertex) const {
    if (kind == labels::natural) return vertex;
    unsigned half[2] = {vertex >> bits / 2, vertex & mask >> bits / 2};
    for (int round = 0; round < 3; ++round) {
      half[round % 2] ^= bench::random_bits(half[1 - round % 2], round % 2) & mask >> bits / 2;
    }
    return half[0] << bits / 2 | half[1];
  }
  [[nodiscard]] int order() const { return 1 << bits; }
  [[nodiscard]] int length(int row) const {
    double expected = 16.0 * order() * std::pow(0.76, bits);
    for (int ones = std::popcount(relabel(row)); ones > 0; --ones) expected *= 0.24 / 0.76;
    return static_cast<int>(expected + static_cast<double>(bench::random_bits(row, 2)) * 0x1p-64);
  }
  /// Inverts the row's distribution at one random point in each of `length` equal strata.
  __device__ int operator()(int row, int place, int length) const {
    const std::uint64_t random = bench::random_bits(std::uint64_t{1} * row << 18 | place, 3);
    double u = (place + static_cast<double>(random >> 12) * 0x1p-52) / length;
    if (kind == labels::uniform_columns) return static_cast<int>(u * mask);
    const unsigned source = relabel(row);
    unsigned target = 0;
    for (int bit = bits - 1; bit >= 0; --bit) {
      const double zero = source >> bit & 1 ? 0.19 / 0.24 : 0.57 / 0.76;
      target = 2 * target + (u >= zero);
      u = u >= zero ? (u - zero) / (1 - zero) : u / zero;
    }
    return static_cast<int>(relabel(target));
  }
};

void check(cusparseStatus_t status) {
  if (status != CUSPARSE_STATUS_SUCCESS) throw std::runtime_error(cusparseGetErrorString(status));
}

template <class T, class Index>
class cusparse_product {
 public:
  cusparse_product(pattern<Index>& a, T* values, T* x, T* y, cusparseSpMVAlg_t algorithm,
                   cudaStream_t stream)
      : algorithm_(algorithm) {
    const auto n = static_cast<std::int64_t>(a.order());
    check(cusparseCreate(&handle_));
    check(cusparseSetStream(handle_, stream));
    check(cusparseCreateCsr(&a_, n, n, static_cast<std::int64_t>(a.columns.size()), a.starts.data(),
                            a.columns.data(), values, index, index, CUSPARSE_INDEX_BASE_ZERO,
                            type));
    check(cusparseCreateDnVec(&x_, n, x, type));
    check(cusparseCreateDnVec(&y_, n, y, type));
    std::size_t bytes = 0;
    call(cusparseSpMV_bufferSize, &bytes);
    scratch_ = lw::buffer<std::byte>(bytes + 1, stream);
    call(cusparseSpMV_preprocess, scratch_.data());
  }
  ~cusparse_product() {
    cusparseDestroyDnVec(y_);
    cusparseDestroyDnVec(x_);
    cusparseDestroySpMat(a_);
    cusparseDestroy(handle_);
  }
  cusparse_product(const cusparse_product&) = delete;
  cusparse_product& operator=(const cusparse_product&) = delete;

  void operator()() { call(cusparseSpMV, scratch_.data()); }

 private:
  static constexpr cudaDataType type = sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F;
  static constexpr auto index = sizeof(Index) == 4 ? CUSPARSE_INDEX_32I : CUSPARSE_INDEX_64I;

  void call(const auto& function, auto* last) {
    const T one = 1;
    const T zero = 0;
    check(function(handle_, CUSPARSE_OPERATION_NON_TRANSPOSE, &one, a_, x_, &zero, y_, type,
                   algorithm_, last));
  }

  cusparseSpMVAlg_t algorithm_;
  cusparseHandle_t handle_ = nullptr;
  cusparseSpMatDescr_t a_ = nullptr;
  cusparseDnVecDescr_t x_ = nullptr, y_ = nullptr;
  lw::buffer<std::byte> scratch_;
};

template <class T = float, class Index = int, lw::tiling Tile = lw::tiling{}, class Shape>
void product(bench::context& run, const Shape& shape) {
  cudaStream_t stream = run.stream();
  auto a = make_pattern<Index>(shape, stream);
  const std::size_t n = a.order();
  auto values = bench::generate<T>(a.columns.size(), stream);
  auto x = bench::generate<T>(n, stream, bench::uniform<T>{1});
  lw::buffer<T> ours(n, stream);
  auto theirs = bench::generate<T>(n, stream);
  const auto method = values.size() < 1 << 22 ? bench::timing::graph : bench::timing::stream;

  cusparse_product first(a, values.data(), x.data(), theirs.data(), CUSPARSE_SPMV_CSR_ALG1, stream);
  cusparse_product second(a, values.data(), x.data(), theirs.data(), CUSPARSE_SPMV_CSR_ALG2,
                          stream);
  const auto [first_us, second_us] = run.time({.ours = std::ref(first),
                                               .peer_name = "",
                                               .peer = std::ref(second),
                                               .check = [] { return true; },
                                               .method = method});
  run.measure({
      .ours = [&] { lw::spmv<Tile>(lw::csr(a.starts, a.columns, values, n), x, ours, stream); },
      .peer_name = first_us <= second_us ? "cuSPARSE CSR_ALG1" : "cuSPARSE CSR_ALG2",
      .peer = std::ref(first_us <= second_us ? first : second),
      .check = [&] { return bench::agree(ours.data(), theirs.data(), n, stream, 1e-4); },
      .bytes = static_cast<double>((sizeof(Index) + sizeof(T)) * values.size() +
                                   (sizeof(Index) + 2 * sizeof(T)) * n),
      .method = method,
  });
}

/// One item in `period` is not zero.
struct mostly_zero {
  unsigned period;

  __device__ float operator()(std::size_t i) const {
    return bench::random_bits(i, 0) % period == 0 ? static_cast<float>(i % 1000 + 1) : 0;
  }
};

void from_dense(bench::context& run, unsigned period) {
  cudaStream_t stream = run.stream();
  constexpr std::size_t side = 1 << 14;
  const auto dense = bench::generate<float>(side * side, stream, mostly_zero{period});
  lw::buffer<int> starts(side + 1, stream);
  lw::buffer<int> columns(side * side / period + side * 16, stream);
  lw::buffer<float> values(columns.size(), stream);
  const auto last_row_is_right = [&] {
    const auto [bounds, found, items] =
        std::tuple(starts.to_host(), columns.to_host(), values.to_host());
    int entry = bounds[side - 1];
    for (std::size_t i = side * (side - 1); i < side * side; ++i) {
      if (bench::random_bits(i, 0) % period != 0) continue;
      if (found[entry] != static_cast<int>(i % side)) return false;
      if (items[entry++] != static_cast<float>(i % 1000 + 1)) return false;
    }
    return entry == bounds[side];
  };
  run.measure({
      .ours =
          [&] {
            lw::dense_to_csr(lw::matrix(dense, side, side), lw::csr(starts, columns, values, side),
                             stream);
          },
      .peer_name = "read ceiling",
      .peer = bench::read_ceiling(dense.data(), 4 * dense.size(), stream),
      .check = last_row_is_right,
      .bytes = 4.0 * side * side + 8.0 * side * side / period,
  });
}

/// Row k of the survey: a seeded matrix of about 2^14 to 2^26 entries, of each kind in turn.
template <class T, class Index>
void survey(int k) {
  const auto draw = [&](std::uint64_t seed, double low, double high) {
    const double u = static_cast<double>(bench::random_bits(k, seed)) * 0x1p-64;
    return static_cast<int>(low * std::pow(high / low, u));
  };
  const auto add = [](const auto& shape, const auto&... words) {
    bench::add(
        lw::detail::text("survey/spmv_f", 8 * sizeof(T), "_i", 8 * sizeof(Index), "_", words...),
        [=](bench::context& run) { product<T, Index>(run, shape); });
  };
  const int entries = draw(11, 0x1p14, 0x1p26);
  const int each = draw(12, 3, 128);
  const int rows = std::max(entries / each, 2 * each);
  const auto side = static_cast<int>(std::sqrt(entries / 5));
  const int bits = 2 * static_cast<int>(std::lround(std::log2(entries / 16) / 2));
  if (k % 4 == 0) add(five_point{side}, "grid_", side);
  if (k % 4 == 1) add(band{rows, each}, "band_", rows, "x", each);
  if (k % 4 == 2) add(scattered{rows, each}, "scattered_", rows, "x", each);
  if (k % 4 == 3) add(power_law{power_law::labels::scrambled, bits}, "power_law_", 1 << bits);
}

}  // namespace

void bench::register_benchmarks() {
  using enum power_law::labels;
  add("case/spmv_regular", [](context& run) { product(run, five_point{4096}); });
  add("case/spmv_power_law", [](context& run) { product(run, power_law{scrambled}); });
  add("more/spmv_power_law_natural", [](context& run) { product(run, power_law{natural}); });
  add("more/spmv_power_law_uniform",
      [](context& run) { product(run, power_law{uniform_columns}); });
  add("more/spmv_band_64", [](context& run) { product(run, band{1 << 20, 64}); });
  add("more/spmv_regular_small", [](context& run) { product(run, five_point{256}); });
  add("more/spmv_regular_f64", [](context& run) { product<double>(run, five_point{4096}); });
  add("more/dense_to_csr_1_in_100", [](context& run) { from_dense(run, 100); });
  constexpr std::array types{survey<float, int>, survey<double, int>, survey<float, std::int64_t>,
                             survey<double, std::int64_t>};
  for (int k = 0; k < 12; ++k) types[(k + k / 4) % 4](k);
  sweep<tile<256, 11>, tile<128, 7>>("spmv_regular", []<class Tile>(context& run, Tile) {
    product<float, int, Tile::value>(run, five_point{4096});
  });
}

#else

void bench::register_benchmarks() {}

#endif
