#include <algorithm>
#include <lanework/segmented.cuh>
#include <support/ordeal.cuh>

namespace {

using test::affine;
using test::compose;

/// Rising offsets into `items` items, in spells of empty, tiny, middling and huge segments. They
/// need not start at 0 or reach the end.
struct mixed_offsets {
  std::size_t items;

  template <class Offset>
  void operator()(std::span<Offset> offsets, test::random& rng) const {
    for (std::size_t s = 0; s < offsets.size();) {
      const std::size_t spell = std::min(rng.extent(offsets.size()), offsets.size() - s);
      const std::size_t width = rng.extent(items + 1);
      const std::size_t first = rng.below(items + 2 - width);
      const std::size_t grain = rng.below(3) == 0 ? 32 : 1;  // onto the edges of chunks
      for (Offset& offset : offsets.subspan(s, spell)) {
        offset = static_cast<Offset>((first + rng.below(width)) / grain * grain);
      }
      s += spell;
    }
    std::ranges::sort(offsets);
    if (offsets.size() > 1 && rng.below(2) == 0) {
      offsets.front() = 0;
      offsets.back() = static_cast<Offset>(items);
    }
  }
};

std::size_t draw_segments(test::trial& t) {
  return t.rng().extent(std::min<std::size_t>(t.size(), 30'000) + 50) - 1;
}

struct member {
  const int* offsets;
  int which;

  __device__ int operator()(std::int64_t s) const { return offsets[2 * s + which]; }
};

struct times {
  std::int64_t factor;

  __device__ std::int64_t operator()(std::int64_t i) const { return i * factor; }
};

/// Like test::join_ranges, but an empty range comes before any other.
struct extend {
  __device__ test::range operator()(test::range a, test::range b) const {
    return a.first == -1 ? b : test::join_ranges{}(a, b);
  }
};

}  // namespace

TEST_CASE("float sums of any mix of segments") {
  test::ordeal([](test::trial& t) {
    const auto x = t.input<float>(t.size());
    const auto sums = t.output<float>(draw_segments(t));
    const auto offsets = t.input<int>(sums.size() + 1, mixed_offsets{t.size()});
    t.run(
        [&](cudaStream_t stream) {
          lw::segmented_sum(x.span(), offsets.span(), sums.span(), stream);
        },
        [&] {
          // An item passes through a lane's 28, 10 chunks, and trees of 6, 9 and 3 x 6 levels.
          test::require_close(sums.host(), test::tabulate(sums.size(), [&](std::size_t s) {
                                test::bounded sum{0, 0};
                                for (int i = offsets.host()[s]; i < offsets.host()[s + 1]; ++i) {
                                  sum.value += x.host()[i];
                                  sum.bound += 71 * test::roundoff<float> * std::abs(x.host()[i]);
                                }
                                return sum;
                              }));
        });
  });
}

TEST_CASE("segments with gaps are reduced and scanned in order") {
  test::ordeal(
      [](test::trial& t) {
        const auto x = t.input<affine>(t.size());
        const auto init = t.input<affine>(1);
        const auto totals = t.output<affine>(draw_segments(t));
        const auto scanned = t.output<affine>(t.size());
        const auto cuts = t.input<int>(2 * totals.size(), mixed_offsets{t.size()});
        const auto offsets = lw::zip(lw::map(lw::iota(totals.size()), member{cuts.data(), 0}),
                                     lw::map(lw::iota(totals.size()), member{cuts.data(), 1}));
        t.run(
            [&](cudaStream_t stream) {
              lw::segmented_reduce(x.span(), offsets, totals.span(), init.span(), compose{},
                                   stream);
              lw::segmented_exclusive_scan(x.span(), offsets, scanned.span(), init.span(),
                                           compose{}, stream);
            },
            [&] {
              std::vector wanted(scanned.before().begin(), scanned.before().end());
              test::require_equal(
                  totals.host(), test::tabulate(totals.size(), [&](std::size_t s) {
                    affine total = init.host()[0];
                    for (int i = cuts.host()[2 * s]; i < cuts.host()[2 * s + 1]; ++i) {
                      wanted[i] = std::exchange(total, compose{}(total, x.host()[i]));
                    }
                    return total;
                  }));
              test::require_equal(scanned.host(), wanted);
            });
      },
      600'000);
}

TEST_CASE("the operator sees only real neighbours, up to a count on the device") {
  test::ordeal(
      [](test::trial& t) {
        const auto ranges = t.output<test::range>(draw_segments(t));
        const auto offsets = t.input<int>(ranges.size() + 1, mixed_offsets{t.size()});
        const auto count = t.input<int>(1, test::whole_numbers{0, 2 * std::ssize(offsets.span())});
        t.run(
            [&](cudaStream_t stream) {
              lw::segmented_reduce<lw::tiling{.threads = 64, .items = 2}>(
                  lw::map(lw::iota(t.size()), test::unit_range{}),
                  lw::take(offsets.span(), count.span()), ranges.span(), test::range{-1, 0},
                  extend{}, stream);
            },
            [&] {
              test::require_equal(ranges.host(), test::tabulate(ranges.size(), [&](int s) {
                                    const int begin = offsets.host()[s];
                                    const int end = offsets.host()[s + 1];
                                    if (s + 1 >= count.host()[0]) return ranges.before()[s];
                                    return begin == end ? test::range{-1, 0}
                                                        : test::range{begin + 1, end + 1};
                                  }));
            });
      },
      3'000'000);
}

TEST_CASE("segmented sums of large structs") {
  using big = test::record<40>;
  test::ordeal(
      [](test::trial& t) {
        const auto x = t.input<big>(t.size());
        const auto sums = t.output<big>(draw_segments(t));
        const auto offsets = t.input<int>(sums.size() + 1, mixed_offsets{t.size()});
        t.run([&](cudaStream_t s) { lw::segmented_sum(x.span(), offsets.span(), sums.span(), s); },
              [&] {
                test::require_equal(sums.host(), test::tabulate(sums.size(), [&](std::size_t s) {
                                      big sum(0);
                                      for (int i = offsets.host()[s]; i < offsets.host()[s + 1];
                                           ++i)
                                        sum = sum + x.host()[i];
                                      return sum;
                                    }));
              });
      },
      20'000);
}

// Whole numbers, so that float sums are exact.
TEST_CASE("offsets out of range are clamped, and offsets that decrease stay in bounds") {
  test::ordeal(
      [](test::trial& t) {
        const auto size = static_cast<int>(t.size());
        const bool rising = t.rng().below(2) == 0;
        CAPTURE(rising);
        const auto x = t.input_output<float>(size, test::whole_numbers{0, 9});
        const auto sums = t.output<float>(draw_segments(t));
        const auto offsets =
            t.input<int>(sums.size() + 1, [=](std::span<int> cuts, test::random& rng) {
              test::whole_numbers{-size / 4 - 2, size + size / 4 + 2}(cuts, rng);
              cuts[rng.below(cuts.size())] = rng.below(2) == 0 ? INT_MIN : INT_MAX;
              if (rising) std::ranges::sort(cuts);
            });
        t.run(
            [&](cudaStream_t stream) {
              lw::segmented_sum(x.span(), offsets.span(), sums.span(), stream);
              lw::segmented_inclusive_sum(x.span(), offsets.span(), x.span(), stream);
            },
            [&] {
              if (!rising) {  // the guard zones and the poison are NaN
                REQUIRE(std::ranges::all_of(sums.host(), [](float sum) { return sum >= 0; }));
                REQUIRE(std::ranges::all_of(x.host(), [](float sum) { return sum >= 0; }));
                return;
              }
              std::vector wanted(x.before().begin(), x.before().end());
              const auto cut = [&](std::size_t s) {
                return std::clamp(offsets.host()[s], 0, size);
              };
              test::require_equal(sums.host(), test::tabulate(sums.size(), [&](std::size_t s) {
                                    float sum = 0;
                                    for (int i = cut(s); i < cut(s + 1); ++i)
                                      wanted[i] = sum += wanted[i];
                                    return sum;
                                  }));
              test::require_equal(x.host(), wanted);
            });
      },
      600'000);
}

TEST_CASE("reduce by key combines each run in order, in place") {
  test::ordeal(
      [](test::trial& t) {
        const std::size_t mean = t.rng().extent(t.size() + 1);
        const auto keys =
            t.input_output<int>(t.size(), [=](std::span<int> items, test::random& rng) {
              int key = 0;
              for (int& item : items) item = key += rng.below(mean) == 0 ? 1 : 0;
            });
        const auto values = t.input_output<affine>(t.size());
        const auto count = t.output<std::size_t>(1);
        t.run(
            [&](cudaStream_t stream) {
              lw::reduce_by_key(keys.span(), values.span(), keys.span(), values.span(),
                                count.span(), compose{}, stream);
            },
            [&] {
              std::vector run_keys(keys.before().begin(), keys.before().end());
              std::vector totals(values.before().begin(), values.before().end());
              std::size_t runs = 0;
              for (std::size_t i = 0; i < t.size(); ++i) {
                if (i > 0 && keys.before()[i] == keys.before()[i - 1]) {
                  totals[runs - 1] = compose{}(totals[runs - 1], values.before()[i]);
                } else {
                  run_keys[runs] = keys.before()[i];
                  totals[runs++] = values.before()[i];
                }
              }
              REQUIRE(count.host()[0] == runs);
              test::require_equal(keys.host(), run_keys);
              test::require_equal(values.host(), totals);
            });
      },
      600'000);
}

TEST_CASE("segments reach past item 2^32") {
  test::require_large_gpu();
  constexpr std::uint64_t length = (std::uint64_t{1} << 31) + 3;
  lw::buffer<std::uint64_t> sums(3);
  lw::segmented_sum(lw::iota(3 * length), lw::map(lw::iota(4), times{length}), sums);
  test::require_equal(sums.to_host(), test::tabulate(3, [](std::uint64_t s) {
                        return s * length * length + length * (length - 1) / 2;
                      }));
}

TEST_CASE("bad segment arguments are named") {
  const auto floats = [](std::size_t first, std::size_t size) {
    return cuda::std::span(test::address<float>(first), size);
  };
  const auto offsets = [](std::size_t size) { return cuda::std::span(test::address<int>(), size); };
  test::require_error("output has 4 items but the offsets give 3 segments",
                      [&] { lw::segmented_sum(floats(0, 10), offsets(4), floats(20, 4)); });
  test::require_error("offsets has 0 items",
                      [&] { lw::segmented_sum(floats(0, 10), offsets(0), floats(20, 0)); });
  test::require_error("output overlaps input",
                      [&] { lw::segmented_sum(floats(0, 10), offsets(11), floats(0, 10)); });
  test::require_error("output has 9 items but input has 10", [&] {
    lw::segmented_inclusive_sum(floats(0, 10), offsets(4), floats(20, 9));
  });
  test::require_error("values has 9 items but keys has 10", [&] {
    const cuda::std::span values(test::address<affine>(), 9);
    lw::reduce_by_key(offsets(10), values, offsets(10), values, test::address<std::size_t>(),
                      compose{});
  });
}

TEST_CASE("the warps' stretches cover every item and boundary") {
  const lw::device_facts device{90, 132, 2048, 227 << 10, 228 << 10, 50 << 20};
  test::random rng(1);
  for (int trial = 0; trial < 1000; ++trial) {
    const std::size_t items = rng.extent(std::size_t{1} << 36) - 1;
    const std::size_t boundaries = rng.extent(std::size_t{1} << 33);
    const auto plan = lw::detail::plan_segments(items, boundaries, {256, 28}, device);
    const std::size_t last = items + lw::detail::boundary_weight * (boundaries - 1);
    REQUIRE(plan.blocks * 8 * plan.stretch > last);
    REQUIRE((plan.blocks - 1) * 8 * plan.stretch < last + lw::detail::boundary_weight);
  }
}
