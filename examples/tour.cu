// Runs one call of each family, checks its result, and prints its speed.
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <functional>
#include <lanework/reduce.cuh>
#include <lanework/scan.cuh>
#include <lanework/transform.cuh>

namespace lw = lanework;

namespace {

constexpr std::size_t side = 8192;
constexpr std::size_t n = side * side;

/// The tour's data: 0, 1, 2, 3, 0, 1, ... Every sum of it is known.
struct pattern {
  __host__ __device__ int operator()(std::int64_t i) const { return static_cast<int>(i % 4); }
};

/// Whether item i of `x` is wanted(i) throughout.
template <class T>
bool holds(const lw::buffer<T>& x, const auto& wanted) {
  std::size_t i = 0;
  return std::ranges::all_of(x.to_host(),
                             [&](T item) { return item == static_cast<T>(wanted(i++)); });
}

class tour {
 public:
  explicit tour(const lw::stream& stream) : stream_(&stream) {}

  /// Times `call`, which moves `bytes` through memory, and then has `check` judge its result.
  void stop(const char* name, std::size_t bytes, const std::function<void()>& call,
            const std::function<bool()>& check) {
    constexpr int calls = 50;
    call();
    stream_->wait();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) call();
    stream_->wait();
    const std::chrono::duration<double, std::micro> time =
        (std::chrono::steady_clock::now() - start) / calls;
    const bool right = check();
    std::printf("%-24s %9.1f us %7.0f GB/s   %s\n", name, time.count(),
                1e-3 * static_cast<double>(bytes) / time.count(), right ? "ok" : "WRONG");
    all_right_ = all_right_ && right;
  }

  [[nodiscard]] bool all_right() const { return all_right_; }

 private:
  const lw::stream* stream_;
  bool all_right_ = true;
};

}  // namespace

int main() try {
  if (!lw::has_device()) {
    std::puts("no CUDA device: the tour is built, but needs a GPU to run");
    return 0;
  }
  cudaDeviceProp device{};
  cudaGetDeviceProperties(&device, 0);
  std::printf("lanework %d.%d.%d on %s, %zu items a call\n", LANEWORK_VERSION_MAJOR,
              LANEWORK_VERSION_MINOR, LANEWORK_VERSION_PATCH, device.name, n);

  const lw::stream stream;
  lw::buffer<int> x(n, stream);
  lw::buffer<int> y(n, stream);
  lw::buffer<int> z(n, stream);
  lw::buffer<int> row(side, stream);
  lw::buffer<int> total(1, stream);
  lw::copy(lw::map(lw::iota(n), pattern{}), x, stream);
  lw::fill(y, 2, stream);
  tour t(stream);

  t.stop(
      "add", 12 * n, [&] { lw::add(x, y, z, stream); },
      [&] { return holds(z, [](auto i) { return i % 4 + 2; }); });
  t.stop(
      "sum", 4 * n, [&] { lw::sum(x, total, stream); },
      [&] { return total.value() == 6 * (n / 4); });
  t.stop(
      "reduce(map(zip))", 8 * n,
      [&] {
        lw::reduce(lw::map(lw::zip(x, y), cuda::std::multiplies{}), total, 0, cuda::std::plus{},
                   stream);
      },
      [&] { return total.value() == 12 * (n / 4); });
  t.stop(
      "sum of columns", 4 * n,
      [&] { lw::sum(lw::matrix(x, side, side), row, {.axis = 0}, stream); },
      [&] { return holds(row, [](auto i) { return i % 4 * side; }); });
  t.stop(
      "inclusive_sum", 8 * n, [&] { lw::inclusive_sum(x, z, stream); },
      [&] { return holds(z, [](auto i) { return i / 4 * 6 + i % 4 * (i % 4 + 1) / 2; }); });
  return t.all_right() ? 0 : 1;
} catch (const lw::error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
