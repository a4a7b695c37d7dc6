#include <algorithm>
#include <catch2/catch_template_test_macros.hpp>
#include <lanework/select.cuh>
#include <support/ordeal.cuh>

namespace {

using big = test::record<40>;

/// Keeps `share` of 256 random items.
struct sometimes {
  unsigned share;

  template <class T>
  __host__ __device__ bool operator()(const T& x) const {
    if constexpr (std::is_integral_v<T>) {
      return x % 256U < share;
    } else {
      return x.word[0] % 256 < share;
    }
  }
  static sometimes draw(test::random& rng) {
    constexpr unsigned shares[] = {0, 1, 77, 128, 128, 255, 256};
    return {shares[rng.below(std::size(shares))]};
  }
};

/// Runs of up to `longest` equal items.
struct runs {
  std::size_t longest;

  void operator()(std::span<unsigned> items, test::random& rng) const {
    for (std::size_t i = 0; i < items.size();) {
      const std::size_t length = std::min(rng.extent(longest), items.size() - i);
      std::ranges::fill(items.subspan(i, length), static_cast<unsigned>(rng.below(5)));
      i += length;
    }
  }
};

/// The output starts with as many of `wanted` as fit, and is otherwise as it was.
template <class T>
void require_list(const test::array<T>& output, std::vector<T> wanted) {
  if (wanted.size() > output.size()) wanted.erase(wanted.begin() + output.size(), wanted.end());
  wanted.insert(wanted.end(), output.before().begin() + wanted.size(), output.before().end());
  test::require_equal(output.host(), wanted);
}

template <class T>
std::vector<T> those(std::span<const T> items, const auto& predicate) {
  std::vector<T> kept;
  std::ranges::copy_if(items, std::back_inserter(kept), predicate);
  return kept;
}

/// Compares items 0 to 4 by a table, and traps on any other.
struct same_entry {
  __device__ bool operator()(std::int64_t a, std::int64_t b) const {
    if (a < 0 || a > 4 || b < 0 || b > 4) __trap();
    return (0x98877 >> 4 * a & 15) == (0x98877 >> 4 * b & 15);
  }
};

struct not_multiple {
  std::int64_t of;

  __device__ bool operator()(std::int64_t i) const { return i % of != 0; }
};

}  // namespace

TEMPLATE_TEST_CASE("select keeps order, and drops what does not fit", "", std::uint8_t, unsigned,
                   big) {
  test::ordeal(
      [](test::trial& t) {
        const auto predicate = sometimes::draw(t.rng());
        const auto x = t.input<TestType>(t.size());
        const auto y = t.output<TestType>(t.rng().below(2 * t.size() + 1));
        const auto count = t.output<int>(1);
        t.run([&](cudaStream_t s) { lw::select(x.span(), y.span(), count.data(), predicate, s); },
              [&] {
                const auto wanted = those(x.host(), predicate);
                REQUIRE(count.host()[0] == std::ssize(wanted));
                require_list(y, wanted);
              });
      },
      6'000'000 / (sizeof(TestType) + 4));
}

TEST_CASE("select works in place, on a count that it replaces") {
  test::ordeal([](test::trial& t) {
    const auto predicate = sometimes::draw(t.rng());
    const auto x = t.input_output<unsigned>(t.size());
    const auto count = t.input_output<int>(1, test::whole_numbers{0, std::ssize(x.span())});
    t.run(
        [&](cudaStream_t stream) {
          lw::select(lw::take(x.span(), count.span()), x.span(), count.span(), predicate, stream);
        },
        [&] {
          const auto wanted = those(x.before().first(count.before()[0]), predicate);
          REQUIRE(count.host()[0] == std::ssize(wanted));
          require_list(x, wanted);
        });
  });
}

TEST_CASE("flags select from zipped matrices, one of them pitched") {
  test::ordeal(
      [](test::trial& t) {
        const std::size_t rows = 1 + t.rng().below(4);
        const std::size_t pitch = t.size() + t.rng().below(5);
        const auto x = t.input<float>(rows * pitch);
        const auto numbers = t.input<int>(rows * t.size());
        const auto flags = t.input<std::int8_t>(rows * t.size(), test::whole_numbers{-1, 1});
        const auto y = t.output<double>(flags.size());
        const auto z = t.output<int>(flags.size());
        const auto count = t.output<std::size_t>(1);
        t.run(
            [&](cudaStream_t stream) {
              lw::select_flagged(lw::zip(lw::matrix(x.data(), rows, t.size(), pitch),
                                         lw::matrix(numbers.data(), rows, t.size())),
                                 lw::matrix(flags.data(), rows, t.size()),
                                 lw::zip(y.span(), z.span()), count.span(), stream);
            },
            [&] {
              std::vector<double> items;
              std::vector<int> others;
              for (std::size_t i = 0; i < flags.size(); ++i) {
                if (flags.host()[i] == 0) continue;
                items.push_back(x.host()[i / t.size() * pitch + i % t.size()]);
                others.push_back(numbers.host()[i]);
              }
              REQUIRE(count.host()[0] == items.size());
              require_list(y, items);
              require_list(z, others);
            });
      },
      100'000);
}

TEST_CASE("partitions are stable on both sides") {
  test::ordeal(
      [](test::trial& t) {
        const auto predicate = sometimes::draw(t.rng());
        const auto x = t.input_output<unsigned>(t.size());
        const auto whole = t.output<unsigned>(t.size());
        const auto selected = t.output<unsigned>(t.rng().below(2 * t.size() + 1));
        const auto counts = t.output<int>(2);
        t.run(
            [&](cudaStream_t stream) {
              lw::partition(x.span(), whole.span(), counts.data(), predicate, stream);
              lw::partition_copy(x.span(), selected.span(), x.span(), counts.data() + 1, predicate,
                                 stream);
            },
            [&] {
              std::vector wanted(x.before().begin(), x.before().end());
              const auto cut = std::stable_partition(wanted.begin(), wanted.end(), predicate);
              const int kept = static_cast<int>(cut - wanted.begin());
              test::require_equal(counts.host(), {kept, kept});
              test::require_equal(whole.host(), wanted);
              require_list(selected, {wanted.begin(), cut});
              require_list(x, {cut, wanted.end()});
            });
      },
      600'000);
}

TEST_CASE("run lengths, and unique in place") {
  test::ordeal(
      [](test::trial& t) {
        const auto x = t.input_output<unsigned>(t.size(), runs{t.rng().extent(t.size() + 1)});
        const auto values = t.output<unsigned>(t.rng().extent(2 * t.size() + 1) - 1);
        const auto lengths = t.output<int>(t.rng().below(t.size() + 2));
        const auto counts = t.output<int>(2);
        t.run(
            [&](cudaStream_t stream) {
              lw::run_lengths(x.span(), values.span(), lengths.span(), counts.data(), stream);
              lw::unique(x.span(), x.span(), counts.data() + 1, stream);
            },
            [&] {
              std::vector<unsigned> heads;
              std::vector<int> sizes;
              for (const unsigned item : x.before()) {
                if (heads.empty() || heads.back() != item) {
                  heads.push_back(item);
                  sizes.push_back(0);
                }
                ++sizes.back();
              }
              const int found = static_cast<int>(heads.size());
              test::require_equal(counts.host(), {found, found});
              require_list(values, heads);
              require_list(lengths, sizes);
              require_list(x, heads);
            });
      },
      600'000);
}

TEST_CASE("unique compares only real items") {
  test::require_gpu();
  lw::buffer<int> kept(3);
  lw::buffer<int> count(1);
  lw::unique(lw::iota(5), kept, count, same_entry{});
  CHECK(count.value() == 3);
  CHECK(kept.to_host() == std::vector{0, 2, 4});
}

TEST_CASE("selection counts and writes past item 2^32") {
  constexpr std::size_t n = (std::size_t{1} << 32) + 100'000;
  constexpr std::int64_t period = 1 << 20;
  constexpr std::size_t kept = n - (n + period - 1) / period;
  test::require_large_gpu(n);
  lw::buffer<std::uint8_t> low_bytes(kept);
  lw::buffer<std::size_t> count(1);
  lw::select(lw::iota(n), low_bytes, count, not_multiple{period});
  CHECK(count.value() == kept);
  for (const std::size_t at : {0UL, (1UL << 31) - 1, 1UL << 31, 1UL << 32, kept - 1}) {
    std::uint8_t found = 0;
    test::cuda(cudaMemcpy(&found, low_bytes.data() + at, 1, cudaMemcpyDefault));
    CHECK(found == (at + at / (period - 1) + 1) % 256);
  }
}

TEST_CASE("bad selection arguments are named") {
  const auto items = [](std::size_t first, std::size_t size) {
    return cuda::std::span(test::address<unsigned>(first), size);
  };
  int* const count = test::address<int>();
  int* const inside = reinterpret_cast<int*>(test::address<unsigned>(25));
  const sometimes half{128};
  test::require_error("output overlaps input",
                      [&] { lw::select(items(0, 10), items(1, 10), count, half); });
  test::require_error("count overlaps output",
                      [&] { lw::select(items(0, 10), items(20, 10), inside, half); });
  test::require_error("count is null", [&] {
    lw::select(items(0, 10), items(20, 10), static_cast<int*>(nullptr), half);
  });
  test::require_error("the 32-bit count cannot hold 2147483648", [&] {
    lw::select(items(20, std::size_t{1} << 31), items(0, 10), count, half);
  });
  test::require_error("output has 9 items but the result has 10",
                      [&] { lw::partition(items(0, 10), items(20, 9), count, half); });
  test::require_error("output overlaps input",
                      [&] { lw::partition(items(0, 10), items(0, 10), count, half); });
  test::require_error("rejected overlaps selected", [&] {
    lw::partition_copy(items(0, 10), items(20, 10), items(29, 10), count, half);
  });
  test::require_error("lengths overlaps input", [&] {
    lw::run_lengths(items(25, 10), items(0, 10), cuda::std::span(inside, 10), count);
  });
}

TEST_CASE("selection tiles fit each GPU and cover the input") {
  const lw::device_facts devices[] = {{75, 40, 1024, 64 << 10, 64 << 10, 4 << 20},
                                      {90, 132, 2048, 227 << 10, 228 << 10, 50 << 20}};
  test::random rng(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const lw::device_facts& device = devices[trial % 2];
    const std::size_t size = rng.extent(std::size_t{1} << 36);
    const std::size_t bytes = rng.extent(1024);
    const lw::tiling tile = lw::detail::tuned_list_tile(bytes);
    const auto plan =
        lw::detail::plan_lists(size, tile, 4, 4 * rng.extent(36), bytes, bytes, 256, device);
    CAPTURE(size, bytes, device.compute_capability);
    REQUIRE(plan.tiles == lw::detail::ceil_div(size, tile.threads * plan.items));
    REQUIRE(tile.threads * plan.items * bytes + 256 <= device.shared_per_block);
  }
}
