// Sorts, and the lists, which share their instantiations of the radix sort.
#include <catch2/catch_template_test_macros.hpp>
#include <lanework/lists.cuh>
#include <lanework/sort.cuh>
#include <support/narrow_gpu.cuh>
#include <support/ordeal.cuh>
#include <support/ordering.cuh>

namespace {

using cuda::std::span;
using order = std::vector<std::size_t>;

/// A sort of many tiles is slow under a sanitizer.
std::size_t up_to(std::size_t size) { return test::small_run() ? 5000 : size; }

template <class T>
void require_gathered(const test::array<T>& got, const test::array<T>& from, const order& wanted) {
  test::require_equal(got.host(), test::tabulate(wanted.size(), [&](std::size_t i) {
                        return from.host()[wanted[i]];
                      }));
}

void require_indices(const test::array<int>& got, const order& wanted) {
  test::require_equal(got.host(), std::vector<int>(wanted.begin(), wanted.end()));
}

/// Rising offsets up to `size`, with empty, short and long segments.
auto rising_offsets(std::size_t size) {
  return [=](std::span<int> offsets, test::random& rng) {
    for (int& offset : offsets) {
      offset = static_cast<int>(rng.below(2) == 0 ? rng.extent(size + 1) - 1 : rng.below(size + 1));
    }
    std::ranges::sort(offsets);
  };
}

/// Sorts from bounds[s] to bounds[s + 1], for every `step`th s.
template <class T>
order segmented_order(std::span<const T> keys, bool descending, std::span<const int> bounds,
                      std::size_t step) {
  order result(keys.size());
  std::iota(result.begin(), result.end(), 0);
  for (std::size_t s = 0; s + 1 < bounds.size(); s += step) {
    const std::size_t first = bounds[s];
    const order within = test::stable_order(keys, descending, first, bounds[s + 1] - first);
    for (std::size_t i = 0; i < within.size(); ++i) result[first + i] = first + within[i];
  }
  return result;
}

/// For n: its divisors up to 12, each with its quotient, and n again if it is even.
struct divisors {
  __device__ void operator()(int n, auto& pairs, auto& evens) const {
    for (int d = 1; d <= 12; ++d) {
      if (n % d == 0) pairs(d, n / d);
    }
    if (n % 2 == 0) evens(n);
  }
};

/// n copies of n.
struct copies {
  __device__ void operator()(int n, auto& append) const {
    for (int k = 0; k < n; ++k) append(n);
  }
};

struct numbered_copies {
  __device__ void operator()(std::int64_t i, int n, auto& append) const {
    for (int k = 0; k < n; ++k) append(i);
  }
};

struct third {
  __device__ float operator()(std::int64_t i) const { return static_cast<float>(i % 3); }
};

}  // namespace

TEMPLATE_TEST_CASE("sorted keys keep their bits and their order", "", std::int8_t, __half, float,
                   double) {
  test::ordeal(
      [](test::trial& t) {
        const bool descending = t.rng().below(2) == 0;
        const auto keys = t.input<TestType>(t.size(), test::awkward_keys{});
        const auto sorted = t.output<TestType>(t.size());
        const bool in_place = t.rng().below(2) == 0;
        t.run(
            [&](cudaStream_t stream) {
              if (in_place)
                test::cuda(cudaMemcpyAsync(sorted.data(), keys.data(), keys.span().size_bytes(),
                                           cudaMemcpyDefault, stream));
              lw::sort((in_place ? sorted : keys).span(), sorted.span(), {.descending = descending},
                       stream);
            },
            [&] {
              require_gathered(sorted, keys,
                               test::stable_order(keys.host(), descending, 0, t.size()));
            });
      },
      up_to(150'000));
}

TEMPLATE_TEST_CASE("long tiles, in many groups, with and without values", "", std::int8_t, float,
                   double) {
  test::require_gpu();
  const test::narrow_gpu narrow;
  test::trials(test::small_run() ? 1 : 8, [](test::trial& t) {
    const std::size_t size = t.size() == 7 ? 700'000 : 20'000 + 20'011 * t.size();
    const lw::sort_options options{.descending = t.size() % 2 == 1};
    const auto keys = t.input<TestType>(size, test::awkward_keys{});
    const auto values = t.input<int>(size);
    const auto alone = t.output<TestType>(size);
    const auto sorted = t.output<TestType>(size);
    const auto sorted_values = t.output<int>(size);
    t.run(
        [&](cudaStream_t stream) {
          lw::sort(keys.span(), alone.span(), options, stream);
          lw::sort_by_key(keys.span(), values.span(), sorted.span(), sorted_values.span(), options,
                          stream);
        },
        [&] {
          const order wanted = test::stable_order(keys.host(), options.descending, 0, size);
          require_gathered(alone, keys, wanted);
          require_gathered(sorted, keys, wanted);
          require_gathered(sorted_values, values, wanted);
        });
  });
}

TEST_CASE("a sort of bytes reaches item 2^32") {
  const std::size_t n = (std::size_t{1} << 32) + 3;
  test::require_large_gpu(4 * n);
  lw::buffer<std::int8_t> sorted(n);
  lw::sort(lw::map(lw::iota(n), third{}), sorted);
  const std::size_t zeros = n / 3 + 1;
  for (const std::size_t i : {0UL, zeros - 1, zeros, zeros + n / 3 - 1, zeros + n / 3, n - 1}) {
    std::int8_t key = -1;
    test::cuda(cudaMemcpy(&key, sorted.data() + i, 1, cudaMemcpyDefault));
    REQUIRE(key == (i < zeros ? 0 : i < zeros + n / 3 ? 1 : 2));
  }
}

TEST_CASE("values of any size follow their keys") {
  test::ordeal(
      [](test::trial& t) {
        const lw::sort_options options{.descending = t.rng().below(2) == 0};
        const auto keys = t.input<double>(t.size(), test::awkward_keys{});
        const auto small = t.input<std::int8_t>(t.size());
        const auto large = t.input<test::record<40>>(t.size());
        const auto sorted = t.output<double>(t.size());
        const auto sorted_small = t.output<std::int8_t>(t.size());
        const auto sorted_large = t.output<test::record<40>>(t.size());
        const auto indices = t.output<int>(t.size());
        t.run(
            [&](cudaStream_t stream) {
              lw::sort_by_key(keys.span(), small.span(), sorted.span(), sorted_small.span(),
                              options, stream);
              lw::sort_by_key(keys.span(), large.span(), lw::discard<double>(), sorted_large.span(),
                              options, stream);
              lw::argsort(keys.span(), indices.span(), options, stream);
            },
            [&] {
              const order wanted = test::stable_order(keys.host(), options.descending, 0, t.size());
              require_gathered(sorted, keys, wanted);
              require_gathered(sorted_small, small, wanted);
              require_gathered(sorted_large, large, wanted);
              require_indices(indices, wanted);
            });
      },
      up_to(80'000));
}

TEST_CASE("segments of any lengths, not starting at 0") {
  test::ordeal(
      [](test::trial& t) {
        const bool descending = t.rng().below(2) == 0;
        const auto keys = t.input<float>(t.size(), test::awkward_keys{});
        const auto offsets = t.input<int>(t.rng().extent(t.size() + 3), rising_offsets(t.size()));
        const auto sorted = t.output<float>(t.size());
        const auto indices = t.output<int>(t.size());
        t.run(
            [&](cudaStream_t stream) {
              lw::segmented_argsort(keys.span(), offsets.span(),
                                    lw::zip(sorted.span(), indices.span()),
                                    {.descending = descending}, stream);
            },
            [&] {
              const order wanted = segmented_order(keys.host(), descending, offsets.host(), 1);
              require_gathered(sorted, keys, wanted);
              require_indices(indices, wanted);
            });
      },
      up_to(150'000));
}

TEST_CASE("segments with gaps, and 64-bit keys") {
  test::trials(12, [](test::trial& t) {
    const std::size_t size = t.rng().extent(up_to(100'000));
    const std::size_t count = t.rng().extent(size + 3) - 1;
    std::vector<int> bounds(2 * count);
    rising_offsets(size)(bounds, t.rng());
    const auto every_other = [&](std::size_t first) {
      return t.input<int>(count, [&bounds, first](std::span<int> items, test::random&) {
        for (std::size_t s = 0; s < items.size(); ++s) items[s] = bounds[2 * s + first];
      });
    };
    const auto begins = every_other(0);
    const auto ends = every_other(1);
    const auto keys = t.input<double>(size, test::awkward_keys{});
    const auto values = t.input<int>(size);
    const auto sorted = t.output<double>(size);
    const auto sorted_values = t.output<int>(size);
    t.run(
        [&](cudaStream_t stream) {
          lw::segmented_sort_by_key(keys.span(), values.span(), lw::zip(begins.span(), ends.span()),
                                    sorted.span(), sorted_values.span(), stream);
        },
        [&] {
          const order wanted = segmented_order(keys.host(), false, bounds, 2);
          require_gathered(sorted, keys, wanted);
          require_gathered(sorted_values, values, wanted);
        });
  });
}

TEST_CASE("faulty offsets give a permutation") {
  test::trials(3, [](test::trial& t) {
    const auto keys = t.input<float>(up_to(10'000));
    const auto offsets = t.input<int>(100, test::whole_numbers{-5000, 20'000});
    const auto sorted = t.output<float>(keys.size());
    const auto indices = t.output<int>(keys.size());
    t.run(
        [&](cudaStream_t stream) {
          lw::segmented_argsort(keys.span(), offsets.span(), lw::zip(sorted.span(), indices.span()),
                                stream);
        },
        [&] {
          order seen(indices.host().begin(), indices.host().end());
          std::ranges::sort(seen);
          REQUIRE(seen == segmented_order(keys.host(), false, {}, 1));
        });
  });
}

TEST_CASE("rows, columns and the whole of a pitched matrix") {
  test::trials(18, [](test::trial& t) {
    const std::size_t rows = t.rng().extent(t.size() % 2 == 0 ? 20 : 5000);
    const std::size_t columns = t.rng().extent(up_to(120'000) / rows);
    const std::size_t pitch = columns + t.rng().below(3);
    const std::optional<int> axes[] = {-1, 0, std::nullopt};
    const std::optional<int> axis = axes[t.size() % 3];
    const auto keys = t.input<float>(rows * pitch, test::awkward_keys{});
    const auto sorted = t.output<float>(rows * columns);
    const auto indices = t.output<int>(rows * columns);
    t.run(
        [&](cudaStream_t stream) {
          const auto matrix = lw::matrix(keys.span(), rows, columns, pitch);
          if (!axis) return lw::argsort(matrix, lw::zip(sorted.span(), indices.span()), stream);
          lw::argsort(matrix,
                      lw::zip(lw::matrix(sorted.span(), rows, columns),
                              lw::matrix(indices.span(), rows, columns)),
                      {.axis = axis}, stream);
        },
        [&] {
          const auto packed = test::tabulate(rows * columns, [&](std::size_t i) {
            return keys.host()[i / columns * pitch + i % columns];
          });
          const std::size_t length = !axis ? packed.size() : axis == 0 ? rows : columns;
          const std::size_t stride = axis == 0 ? columns : 1;
          std::vector<float> wanted(packed.size());
          order wanted_indices(packed.size());
          for (std::size_t line = 0; line < packed.size() / length; ++line) {
            const std::size_t first = axis == 0 ? line : line * length;
            const order within = test::stable_order<float>(packed, false, first, length, stride);
            for (std::size_t i = 0; i < length; ++i) {
              wanted[first + i * stride] = packed[first + within[i] * stride];
              wanted_indices[first + i * stride] = within[i];
            }
          }
          test::require_equal(sorted.host(), wanted);
          require_indices(indices, wanted_indices);
        });
  });
}

TEST_CASE("zeros tie and NaNs come last at every size, despite a stale error") {
  test::require_gpu();
  for (const std::size_t size : {6UL, 33UL, 129UL, up_to(100'000)}) {
    std::vector<float> host = {2, -NAN, 0, -0.F, NAN, -1};
    host.resize(size, -5);
    lw::buffer keys(host);
    lw::buffer<int> indices(size);
    int ignored = 0;
    REQUIRE(cudaDeviceGetAttribute(&ignored, cudaDevAttrWarpSize, 9999) != cudaSuccess);
    lw::argsort(keys, indices);
    const std::vector<int> got = indices.to_host();
    REQUIRE(std::vector(got.end() - 6, got.end()) == std::vector{5, 2, 3, 0, 1, 4});
  }
}

TEST_CASE("pairs and the columns of a pitched matrix sort in place") {
  test::require_gpu();
  lw::buffer keys(std::vector<float>{3, 1, 9, 2, 0, 9});
  lw::buffer values(std::vector{0, 1, 2, 3, 4, 5});
  const auto block = lw::matrix(keys, 2, 2, 3);
  lw::sort(block, block, {.axis = 0});
  CHECK(keys.to_host() == std::vector<float>{2, 0, 9, 3, 1, 9});
  lw::sort_by_key(keys, values, keys, values);
  CHECK(keys.to_host() == std::vector<float>{0, 1, 2, 3, 9, 9});
  CHECK(values.to_host() == std::vector{1, 4, 0, 3, 2, 5});
}

TEST_CASE("one small segment, and a lazy input") {
  test::require_gpu();
  lw::buffer keys(std::vector<float>{3, 1, 2});
  lw::buffer offsets(std::vector{0, 3});
  lw::buffer<float> sorted(3);
  lw::segmented_sort(keys, offsets, sorted);
  REQUIRE(sorted.to_host() == std::vector<float>{1, 2, 3});
  lw::sort(lw::map(lw::iota(1, 4), third{}), sorted);
  REQUIRE(sorted.to_host() == std::vector<float>{0, 1, 2});
  test::cuda(cudaGetLastError());
}

TEST_CASE("values are grouped by key, and those of stray keys come last") {
  test::ordeal(
      [](test::trial& t) {
        const int count = static_cast<int>(t.rng().extent(200'000)) - 1;
        const auto keys = t.input<int>(t.size(), test::whole_numbers{-1, count + 1});
        const auto starts = t.output<int>(count + 1);
        const auto items = t.output<int>(t.size());
        t.run(
            [&](cudaStream_t stream) {
              lw::group_by_key(keys.span(), lw::iota(t.size()),
                               lw::lists(starts.span(), items.span()), stream);
            },
            [&] {
              std::vector<order> lists(count + 1);
              for (std::size_t i = 0; i < t.size(); ++i) {
                const int key = keys.host()[i];
                lists[key >= 0 && key < count ? key : count].push_back(i);
              }
              order wanted_starts;
              order wanted;
              for (const order& list : lists) {
                wanted_starts.push_back(wanted.size());
                wanted.insert(wanted.end(), list.begin(), list.end());
              }
              require_indices(starts, wanted_starts);
              require_indices(items, wanted);
            });
      },
      up_to(300'000));
}

TEST_CASE("a generator fills several lists, as far as they have room") {
  test::ordeal(
      [](test::trial& t) {
        const auto objects = t.input<int>(t.size(), test::whole_numbers{1, 1'000'000});
        const auto count = t.input<int>(1, test::whole_numbers{0, 2 * std::ssize(objects.span())});
        const auto starts = t.output<int>(t.size() + 1);
        const auto even_starts = t.output<int>(t.size() + 1);
        const auto small = t.input_output<int>(t.rng().below(6 * t.size()));
        const auto large = t.input_output<int>(small.size());
        const auto evens = t.input_output<int>(t.size());
        t.run(
            [&](cudaStream_t stream) {
              lw::build_lists(lw::take(objects.span(), count.span()),
                              lw::zip(lw::lists(starts.span(), lw::zip(small.span(), large.span())),
                                      lw::lists(even_starts.span(), evens.span())),
                              divisors{}, stream);
            },
            [&] {
              std::vector<int> a, b, c;
              order wanted_starts = {0};
              order wanted_even_starts = {0};
              for (int i = 0; i < std::ssize(objects.span()); ++i) {
                const int n = objects.host()[i];
                for (int d = 1; d <= 12 && i < count.host()[0]; ++d) {
                  if (n % d != 0) continue;
                  a.push_back(d);
                  b.push_back(n / d);
                  if (d == 2) c.push_back(n);
                }
                wanted_starts.push_back(a.size());
                wanted_even_starts.push_back(c.size());
              }
              require_indices(starts, wanted_starts);
              require_indices(even_starts, wanted_even_starts);
              for (const auto& [got, wanted] :
                   {std::pair(&small, &a), {&large, &b}, {&evens, &c}}) {
                test::require_equal(got->host(), test::tabulate(got->size(), [&](std::size_t i) {
                                      return i < wanted->size() ? (*wanted)[i] : got->before()[i];
                                    }));
              }
            });
      },
      up_to(200'000));
}

TEST_CASE("lists are counted, built, and rid of the empty ones") {
  test::require_gpu();
  lw::buffer objects(std::vector{0, 2, 0, 0, 1, 3, 0});
  lw::buffer<int> starts(8);
  lw::build_lists(objects, lw::lists(starts, span<int>{}), copies{});
  REQUIRE(starts.to_host() == std::vector{0, 0, 2, 2, 2, 3, 6, 6});
  lw::buffer<int> items(6);
  lw::build_lists(objects, lw::lists(starts, items), copies{});
  REQUIRE(items.to_host() == std::vector{2, 2, 1, 3, 3, 3});
  lw::build_lists(lw::zip(lw::iota(7), objects), lw::lists(starts, items), numbered_copies{});
  REQUIRE(items.to_host() == std::vector{1, 1, 4, 5, 5, 5});

  for (const std::size_t room : {3, 2, 0}) {
    lw::buffer kept(std::vector(4, -1));
    lw::buffer kept_starts(std::vector(5, -1));
    lw::buffer<int> ranks(8);
    lw::drop_empty_lists(starts, kept.span(0, room), kept_starts.span(0, room + 1), ranks);
    std::vector wanted = {1, 4, 5, -1};
    std::vector wanted_starts = {0, 2, 3, 6, -1};
    std::fill(wanted.begin() + room, wanted.end(), -1);
    std::fill(wanted_starts.begin() + room + 1, wanted_starts.end(), -1);
    REQUIRE(ranks.to_host() == std::vector{0, 0, 1, 1, 1, 2, 3, 3});
    REQUIRE(kept.to_host() == wanted);
    REQUIRE(kept_starts.to_host() == wanted_starts);
  }
}

TEST_CASE("bad arguments to sorts and lists are named") {
  const auto floats = [](std::size_t at, std::size_t size) {
    return span{test::address<float>(at), size};
  };
  const auto ints = [](std::size_t at, std::size_t size) {
    return span{test::address<int>(at), size};
  };
  const auto keys = floats(0, 10);
  test::require_error("sort: output has 9 items", [&] { lw::sort(keys, floats(100, 9)); });
  test::require_error("output overlaps keys", [&] { lw::sort(keys, floats(1, 10)); });
  test::require_error("output has shape 2 x 5 but the result has 10 items", [&] {
    lw::sort(lw::matrix(keys, 2, 5, 5), lw::matrix(floats(100, 10), 2, 5, 5));
  });
  test::require_error("axis 1", [&] { lw::sort(keys, floats(100, 10), {.axis = 1}); });
  test::require_error("indices has 3 items", [&] { lw::argsort(keys, ints(0, 3)); });
  test::require_error("offsets has 0 items",
                      [&] { lw::segmented_sort(keys, ints(0, 0), floats(100, 10)); });
  test::require_error("the limit is 4294967295", [&] {
    constexpr std::size_t size = std::size_t{1} << 32;
    lw::argsort(floats(0, size), ints(0, size));
  });
  test::require_error("starts has 0 items", [&] { (void)lw::lists(ints(0, 0), ints(9, 5)); });
  test::require_error("values has 4 items", [&] {
    lw::group_by_key(ints(0, 5), lw::iota(4), lw::lists(ints(10, 3), ints(20, 5)));
  });
  test::require_error("items has 4 items", [&] {
    lw::group_by_key(ints(0, 5), lw::iota(5), lw::lists(ints(10, 3), ints(20, 4)));
  });
  test::require_error("build_lists: starts has 5 items", [&] {
    lw::build_lists(ints(0, 5), lw::lists(ints(10, 5), ints(20, 4)), copies{});
  });
  test::require_error("items overlaps starts", [&] {
    lw::build_lists(ints(0, 5), lw::lists(ints(10, 6), ints(15, 4)), copies{});
  });
  test::require_error("kept_starts has 4 items", [&] {
    lw::drop_empty_lists(ints(0, 5), ints(10, 4), ints(20, 4), ints(30, 5));
  });
}
