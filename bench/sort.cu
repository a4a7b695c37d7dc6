#include <array_survey.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <lanework/sort.cuh>
#include <support/data.cuh>

namespace {

constexpr std::size_t large = std::size_t{1} << 26;
constexpr std::size_t small = std::size_t{1} << 22;

struct own_index {
  __device__ unsigned operator()(std::size_t i) const { return static_cast<unsigned>(i); }
};

/// The peer sorts the bits of the floats, which are not negative.
void sort_pairs(bench::context& run, std::size_t size) {
  cudaStream_t stream = run.stream();
  const auto keys = bench::generate<float>(size, stream);
  const auto values = bench::generate<unsigned>(size, stream, own_index{});
  lw::buffer<float> our_keys(size, stream);
  lw::buffer<float> their_keys(size, stream);
  lw::buffer<unsigned> our_values(size, stream);
  lw::buffer<unsigned> their_values(size, stream);
  const auto cub_sort = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes,
                                           reinterpret_cast<const unsigned*>(keys.data()),
                                           reinterpret_cast<unsigned*>(their_keys.data()),
                                           values.data(), their_values.data(), size, 0, 32, stream);
  };
  run.measure({
      .ours = [&] { lw::sort_by_key(keys, values, our_keys, our_values, stream); },
      .peer_name = "CUB DeviceRadixSort",
      .peer = bench::with_scratch(cub_sort, stream),
      .check =
          [&] {
            return bench::agree(our_keys.data(), their_keys.data(), size, stream) &&
                   bench::agree(our_values.data(), their_values.data(), size, stream);
          },
      .bytes = 16.0 * size,
      .method = bench::timing_for(size, small),
  });
}

template <class T>
void sort_keys(bench::context& run, std::size_t size) {
  cudaStream_t stream = run.stream();
  const auto keys = bench::generate<T>(size, stream);
  lw::buffer<T> ours(size, stream);
  lw::buffer<T> theirs(size, stream);
  const auto cub_sort = [&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortKeys(
        scratch, bytes, reinterpret_cast<const unsigned*>(keys.data()),
        reinterpret_cast<unsigned*>(theirs.data()), size, 0, 32, stream);
  };
  run.measure({
      .ours = [&] { lw::sort(keys, ours, stream); },
      .peer_name = "CUB DeviceRadixSort",
      .peer = bench::with_scratch(cub_sort, stream),
      .check = [&] { return bench::agree(ours.data(), theirs.data(), size, stream); },
      .bytes = 8.0 * size,
      .method = bench::timing_for(size, small),
  });
}

/// 1 where an item is less than the one before it in its row.
struct descents {
  const float* sorted;
  std::size_t length;

  __device__ char operator()(std::size_t i) const {
    return i % length == 0 || sorted[i - 1] <= sorted[i] ? 0 : 1;
  }
};

/// The peer is timed by peers/sort.py.
void sort_rows(bench::context& run, std::size_t rows, std::size_t length) {
  cudaStream_t stream = run.stream();
  const std::size_t size = rows * length;
  const auto keys = bench::generate<float>(size, stream);
  lw::buffer<float> sorted(size, stream);
  lw::buffer<std::int64_t> indices(size, stream);
  run.measure({
      .ours =
          [&] {
            lw::argsort(
                lw::matrix(keys, rows, length),
                lw::zip(lw::matrix(sorted, rows, length), lw::matrix(indices, rows, length)),
                {.axis = 1}, stream);
          },
      .peer_name = "",
      .peer = nullptr,
      .check =
          [&] {
            return bench::generate<char>(size, stream, descents{sorted.data(), length}).to_host() ==
                   std::vector<char>(size);
          },
      .bytes = 16.0 * size,
      .method = bench::timing_for(size, small),
  });
}

void survey() {
  bench::array_survey rows(9);
  rows.array("sort_pairs_f32", &sort_pairs);
  rows.array("sort_f32", &sort_keys<float>);
  rows.array("sort_u32", &sort_keys<unsigned>);
  rows.matrix("argsort_rows_f32", &sort_rows);
}

}  // namespace

void bench::register_benchmarks() {
  add("more/sort_pairs_64m", [](context& run) { sort_pairs(run, large); });
  add("more/sort_pairs_1m", [](context& run) { sort_pairs(run, 1 << 20); });
  for (const std::size_t length : {32, 1024, 4096, 65536}) {
    add(lw::detail::text("more/argsort_rows_of_", length),
        [=](context& run) { sort_rows(run, large / length, length); });
  }
  survey();
}
