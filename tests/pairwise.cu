#include <algorithm>
#include <lanework/pairwise.cuh>
#include <support/ordeal.cuh>

namespace {

using cuda::std::span;
using test::address;
using word = std::uint32_t;
using triple = cuda::std::array<word, 3>;

/// Depends on both arguments and on their order. Sums of it are exact.
__host__ __device__ word mix(word target, word source) {
  const word z = (target * 0x9e3779b9 + source) * 0x85ebca6b;
  return z ^ (z >> 15);
}

struct mixed {
  __host__ __device__ word operator()(word target, word source) const {
    return mix(target, source);
  }
};

struct mixed_block {
  static constexpr int rows = 3;
  static constexpr int columns = 2;

  __host__ __device__ cuda::std::array<word, 6> operator()(word target, word source) const {
    const word z = mix(target, source);
    return {z, z + 1, z + 2, z + 3, z + 4, z + 5};
  }
};

/// Entry (i, j) of the matrix that `mixed` or `mixed_block` makes.
word entry(std::span<const word> targets, std::span<const word> sources, std::size_t i,
           std::size_t j, int rows, int columns) {
  return mix(targets[i / rows], sources[j / columns]) + i % rows * columns + j % columns;
}

struct sizes {
  std::size_t targets, sources;
};

/// From one long row to one long column, with empty sets among them.
sizes draw_sizes(test::trial& t, std::size_t pairs) {
  if (test::small_run()) pairs = 40'000;
  const std::size_t one = t.rng().extent(pairs / 4);
  const std::size_t other = t.rng().below(2) == 0 ? pairs / one : t.rng().extent(pairs / one);
  if (t.size() < 2) return t.size() == 0 ? sizes{0, 5} : sizes{5, 0};
  return t.size() % 2 == 0 ? sizes{one, other} : sizes{other, one};
}

struct points {
  void operator()(std::span<float2> items, test::random& rng) const {
    for (float2& p : items) p = {test::draw<float>(rng), test::draw<float>(rng)};
  }
};

/// Takes zipped targets and sources apart, and gives a tuple of an array and a CUDA vector.
struct spread_out {
  __host__ __device__ auto operator()(word a, std::int64_t i, word b, std::int64_t j) const {
    const word z = mix(a, b);
    return cuda::std::tuple(triple{z, static_cast<word>(i), static_cast<word>(j)},
                            uint2{a, z >> 3});
  }
};

using big = test::record<24>;

struct weigh_record {
  __host__ __device__ big operator()(word target, big source) const {
    for (word& each : source.word) each = mix(target, each);
    return source;
  }
};

/// Traps on a position that is not real.
struct count_real {
  const int* counts;

  __device__ float operator()(std::int64_t i, std::int64_t j) const {
    if (i < 0 || i >= counts[0] || j < 0 || j >= counts[1]) __trap();
    return j % 2 == 0 ? 60000 : -60000 + static_cast<float>(j == 1 ? i % 7 : 0);
  }
};

struct distance {
  __host__ __device__ float operator()(float a, float b) const { return std::abs(a - b); }
};

/// Few values, so that ties abound, and now and then an infinity or a NaN.
struct tied_values {
  void operator()(std::span<float> items, test::random& rng) const {
    const std::size_t range = rng.extent(2 * items.size() + 1);
    for (float& x : items) x = static_cast<float>(rng.below(range));
    for (const float odd : {INFINITY, NAN, NAN}) {
      if (!items.empty() && rng.below(4) == 0) items[rng.below(items.size())] = odd;
    }
  }
};

template <bool Largest>
void search(test::trial& t) {
  const sizes n = draw_sizes(t, 1'000'000);
  const auto a = t.input<float>(n.targets, tied_values{});
  const auto b = t.input<float>(n.sources, tied_values{});
  const auto values = t.output<float>(n.targets);
  const auto indices = t.output<int>(n.targets);
  t.run(
      [&](cudaStream_t stream) {
        const auto out = lw::zip(values.span(), indices.span());
        if constexpr (Largest) {
          lw::pairwise_argmax<lw::tiling{.items = 1}>(a.span(), b.span(), out, distance{}, stream);
        } else {
          lw::pairwise_argmin(a.span(), b.span(), out, distance{}, stream);
        }
      },
      [&] {
        std::vector<test::bounded> best(n.targets, {Largest ? -INFINITY : INFINITY, 0});
        std::vector<int> where(n.targets, -1);
        for (std::size_t i = 0; i < n.targets; ++i) {
          long double& record = best[i].value;
          for (std::size_t j = 0; j < n.sources && !std::isnan(record); ++j) {
            const float d = distance{}(a.host()[i], b.host()[j]);
            if (j > 0 && (Largest ? d <= record : d >= record)) continue;
            record = d;
            where[i] = static_cast<int>(j);
          }
        }
        test::require_equal(indices.host(), where);
        test::require_close(values.host(), best);
      });
}

template <lw::tiling Tile, class F>
void matrix(test::trial& t, int rows, int columns) {
  const sizes n = draw_sizes(t, 1'500'000 / (rows * columns));
  const auto a = t.input<word>(n.targets);
  const auto b = t.input<word>(n.sources);
  const bool by_columns = t.rng().below(3) == 0;
  const std::size_t lines = by_columns ? n.sources * columns : n.targets * rows;
  const std::size_t length = by_columns ? n.targets * rows : n.sources * columns;
  const std::size_t pitch = length + t.rng().below(2);
  const auto y = t.output<word>(lines * pitch);
  const auto stored = lw::matrix(y.span(), lines, length, pitch);
  t.run(
      [&](cudaStream_t stream) {
        lw::pairwise_matrix<Tile>(a.span(), b.span(), by_columns ? lw::transposed(stored) : stored,
                                  F{}, stream);
      },
      [&] {
        test::require_equal(y.host(), test::tabulate(y.size(), [&](std::size_t k) {
                              if (k % pitch >= length) return ~word{0};
                              return entry(a.host(), b.host(), by_columns ? k % pitch : k / pitch,
                                           by_columns ? k / pitch : k % pitch, rows, columns);
                            }));
      });
}

/// Of all sizes. Some are reversed, or reach outside the sets.
struct any_blocks {
  sizes n;

  void operator()(std::span<lw::pair_block> blocks, test::random& rng) const {
    const auto range = [&](std::size_t size, std::int64_t& begin, std::int64_t& end) {
      begin = static_cast<std::int64_t>(rng.below(size + 4)) - 2;
      end = begin + static_cast<std::int64_t>(rng.extent(size + 4)) - 2;
      if (rng.below(50) == 0) begin = INT64_MIN;
      if (rng.below(50) == 0) end = INT64_MAX;
    };
    for (lw::pair_block& block : blocks) {
      range(n.targets, block.target_begin, block.target_end);
      range(n.sources, block.source_begin, block.source_end);
    }
  }
};

/// So that some lists have more blocks than that, and some fewer.
constexpr lw::tiling few_threads{.threads = 64};

template <class F>
void blocks(test::trial& t, int rows, int columns) {
  const std::size_t most = test::small_run() ? 30 : 210;
  const auto draw = [&] { return t.size() % 12 == 4 ? most : t.rng().extent(most) - 1; };
  const bool tiny = t.size() % 6 == 5;  // so that a share spans more blocks than it has threads
  const sizes n = tiny ? sizes{1, 3} : sizes{draw(), draw()};
  const auto a = t.input<word>(n.targets);
  const auto b = t.input<word>(n.sources);
  const std::size_t count = tiny ? 10 * most : draw() + (t.size() % 8 == 7 ? 50 : 0);
  const auto ranges = t.input<lw::pair_block>(count, any_blocks{n});
  const auto starts = t.output<std::uint64_t>(ranges.size() + 1);
  const std::size_t ample = ranges.size() * n.targets * n.sources * rows * columns / 8;
  const auto y = t.output<word>(t.size() % 2 == 0 ? ample : t.rng().extent(ample + 1) - 1);
  t.run(
      [&](cudaStream_t stream) {
        lw::pairwise_blocks<few_threads>(a.span(), b.span(), ranges.span(),
                                         lw::lists(starts.span(), y.span()), F{}, stream);
      },
      [&] {
        std::vector<std::uint64_t> ends{0};
        std::vector<word> wanted;
        const auto at = [](std::int64_t x, std::size_t size, int scale) {
          return scale * std::clamp<std::int64_t>(x, 0, size);
        };
        for (const lw::pair_block& r : ranges.host()) {
          for (auto i = at(r.target_begin, n.targets, rows); i < at(r.target_end, n.targets, rows);
               ++i) {
            for (auto j = at(r.source_begin, n.sources, columns);
                 j < at(r.source_end, n.sources, columns); ++j) {
              wanted.push_back(entry(a.host(), b.host(), i, j, rows, columns));
            }
          }
          ends.push_back(wanted.size());
        }
        wanted.resize(y.size(), ~word{0});
        test::require_equal(starts.host(), ends);
        test::require_equal(y.host(), wanted);
      });
}

/// True for this share of 2^32 of the pairs. It is not symmetric.
struct by_chance {
  word share;

  __host__ __device__ bool operator()(word a, word b) const { return mix(a, b) <= share; }
  __host__ __device__ bool operator()(const test::record<9>& a, const test::record<9>& b) const {
    return mix(a.word[8], b.word[1]) <= share;
  }
};

template <class Item, lw::tiling Tile>
void graph(test::trial& t) {
  const std::size_t pairs = test::small_run() ? 30'000 : 1'500'000;
  const bool all = t.size() % 4 == 1;
  const std::size_t window = t.rng().extent(3000) - 1;
  const std::size_t reach = all ? static_cast<std::size_t>(std::sqrt(4 * pairs)) : window;
  const std::size_t size =
      t.size() % 4 == 0 ? t.size() : t.rng().below(pairs / (reach + 20) + reach / 2);
  const lw::pairwise_graph_options options{.window = all ? SIZE_MAX : window,
                                           .symmetric = t.rng().below(4) > 0,
                                           .scratch_bytes = t.rng().extent(1000) * size};
  const by_chance chance{static_cast<word>(~word{0} / t.rng().extent(3000))};
  const auto items = t.input<Item>(size);
  const auto count = t.input<int>(
      1, test::whole_numbers{static_cast<std::int64_t>(t.size() % 3 == 0 ? size / 2 : size),
                             static_cast<std::int64_t>(size)});
  const auto starts = t.output<std::uint64_t>(size + 1);
  const auto expected = static_cast<std::size_t>(
      0x1p-31 * chance.share * static_cast<double>(size * std::min(options.window, size)));
  const auto lists = t.output<int>(t.size() % 5 == 0 ? t.rng().below(expected / 4) : expected + 40);
  t.run(
      [&](cudaStream_t stream) {
        lw::pairwise_graph<Tile>(lw::take(items.span(), count.span()),
                                 lw::lists(starts.span(), lists.span()), chance, options, stream);
      },
      [&] {
        const auto real = static_cast<std::size_t>(count.host()[0]);
        std::vector<std::vector<int>> rows(size);
        for (std::size_t i = 0; i < real; ++i) {
          for (std::size_t j = i + 1; j < real && j - i <= options.window; ++j) {
            if (!chance(items.host()[i], items.host()[j])) continue;
            rows[i].push_back(static_cast<int>(j));
            if (options.symmetric) rows[j].push_back(static_cast<int>(i));
          }
        }
        std::vector<std::uint64_t> ends{0};
        std::vector<int> wanted;
        for (const auto& row : rows) {
          wanted.insert(wanted.end(), row.begin(), row.end());
          ends.push_back(wanted.size());
        }
        wanted.resize(lists.size(), -1);
        test::require_equal(starts.host(), ends);
        test::require_equal(lists.host(), wanted);
      });
}

struct position_sum {
  __device__ std::int64_t operator()(std::int64_t i, std::int64_t j) const { return i + (j >> 8); }
};

template <class T>
std::vector<T> last_items(const lw::buffer<T>& items, std::size_t count) {
  std::vector<T> host(count);
  test::cuda(cudaMemcpy(host.data(), items.data() + items.size() - count, count * sizeof(T),
                        cudaMemcpyDeviceToHost));
  return host;
}

}  // namespace

TEST_CASE("Gaussian sums of any shape") {
  test::trials(24, [](test::trial& t) {
    const sizes n = draw_sizes(t, 400'000);
    const auto a = t.input<float2>(n.targets, points{});
    const auto b = t.input<float2>(n.sources, points{});
    const auto sums = t.output<float>(n.targets);
    t.run(
        [&](cudaStream_t stream) {
          lw::pairwise_sum(a.span(), b.span(), sums.span(), lw::gaussian_kernel(0.5F), stream);
        },
        [&] {
          // A term's exponent has 6 roundings, and the power 2 ulp. It then passes through at most
          // 520 additions in its tile, and 80 to merge tiles, slices and parts.
          const double depth = std::min(static_cast<double>(n.sources), 600.0);
          test::require_close(sums.host(), test::tabulate(n.targets, [&](std::size_t i) {
                                test::bounded sum{0, 0};
                                for (const float2 q : b.host()) {
                                  const double dx = double{a.host()[i].x} - q.x;
                                  const double dy = double{a.host()[i].y} - q.y;
                                  const double x = 4 * (dx * dx + dy * dy);
                                  const double term = std::exp(-x);
                                  sum.value += term;
                                  sum.bound += (6 * x + 4 + depth) * test::roundoff<float> * term;
                                }
                                return sum;
                              }));
        });
  });
}

TEST_CASE("sums of zips into zips of vectors, with an odd tiling") {
  test::trials(24, [](test::trial& t) {
    const sizes n = draw_sizes(t, 1'500'000);
    const auto a = t.input<word>(n.targets);
    const auto b = t.input<word>(n.sources);
    const auto triples = t.output<triple>(n.targets);
    const auto couples = t.output<uint2>(n.targets);
    t.run(
        [&](cudaStream_t stream) {
          lw::pairwise_sum<lw::tiling{.threads = 192, .items = 3}>(
              lw::zip(a.span(), lw::iota(n.targets)), lw::zip(b.span(), lw::iota(n.sources)),
              lw::zip(triples.span(), couples.span()), spread_out{}, stream);
        },
        [&] {
          std::vector<triple> first(n.targets, triple{});
          std::vector<uint2> second(n.targets, uint2{});
          for (std::size_t i = 0; i < n.targets; ++i) {
            for (std::size_t j = 0; j < n.sources; ++j) {
              const word z = mix(a.host()[i], b.host()[j]);
              first[i][0] += z;
              first[i][1] += i;
              first[i][2] += j;
              second[i].x += a.host()[i];
              second[i].y += z >> 3;
            }
          }
          test::require_equal(triples.host(), first);
          test::require_equal(couples.host(), second);
        });
  });
}

TEST_CASE("sums of large structs") {
  test::trials(12, [](test::trial& t) {
    const sizes n = draw_sizes(t, 100'000);
    const auto a = t.input<word>(n.targets);
    const auto b = t.input<big>(n.sources);
    const auto sums = t.output<big>(n.targets);
    t.run(
        [&](cudaStream_t stream) {
          lw::pairwise_sum(a.span(), b.span(), sums.span(), weigh_record{}, stream);
        },
        [&] {
          test::require_equal(sums.host(), test::tabulate(n.targets, [&](std::size_t i) {
                                big sum(0);
                                for (const big& s : b.host()) {
                                  sum = sum + weigh_record{}(a.host()[i], s);
                                }
                                return sum;
                              }));
        });
  });
}

TEST_CASE("a sum sees only what take leaves, and accumulates halves in float") {
  test::trials(16, [](test::trial& t) {
    const sizes n{t.rng().extent(test::small_run() ? 300 : 3000), t.rng().extent(500)};
    const auto counts = t.input<int>(2, [&](std::span<int> both, test::random& rng) {
      both[0] = static_cast<int>(rng.below(n.targets + 1));
      both[1] = static_cast<int>(rng.below(n.sources + 1) / 2 * 2);
    });
    const auto sums = t.output<__half>(n.targets);
    t.run(
        [&](cudaStream_t stream) {
          lw::pairwise_sum<lw::tiling{.items = 2}>(lw::take(lw::iota(n.targets), counts.data()),
                                                   lw::take(lw::iota(n.sources), counts.data() + 1),
                                                   sums.span(), count_real{counts.data()}, stream);
        },
        [&] {  // every partial sum is a whole number below 2^24
          test::require_close(sums.host(), test::tabulate(n.targets, [&](std::size_t i) {
                                if (static_cast<int>(i) >= counts.host()[0]) {
                                  return test::bounded{NAN, 0};
                                }
                                return test::bounded{counts.host()[1] > 0 ? i % 7 * 1.0L : 0, 0};
                              }));
        });
  });
}

TEST_CASE("argmin and argmax take NaN first, and ties at the lower index") {
  test::trials(24, search<false>);
  test::trials(8, search<true>);
}

TEST_CASE("matrices, pitched and transposed") {
  test::trials(20, [](test::trial& t) { matrix<lw::tiling{}, mixed>(t, 1, 1); });
  test::trials(12, [](test::trial& t) { matrix<lw::tiling{.threads = 96}, mixed_block>(t, 3, 2); });
}

TEST_CASE("lists of blocks, with faulty ranges and too little room") {
  test::trials(24, [](test::trial& t) { blocks<mixed>(t, 1, 1); });
  test::trials(24, [](test::trial& t) { blocks<mixed_block>(t, 3, 2); });
}

TEST_CASE("blocks whose starts overflow stay in bounds") {
  test::trials(6, [](test::trial& t) {
    const auto a = t.input<float>(100);
    const auto ranges = t.input<lw::pair_block>(600, any_blocks{{100, 100}});
    const auto starts = t.output<std::int16_t>(ranges.size() + 1);
    const auto y = t.input_output<float>(100'000);
    // The guard zones are NaN, so a stray read would show.
    t.run(
        [&](cudaStream_t stream) {
          lw::pairwise_blocks(a.span(), a.span(), ranges.span(), lw::lists(starts.span(), y.span()),
                              distance{}, stream);
        },
        [&] { CHECK(std::ranges::all_of(y.host(), [](float v) { return std::isfinite(v); })); });
  });
}

TEST_CASE("graphs of any window, density and number of batches") {
  test::trials(60, graph<word, lw::tiling{}>);
  test::trials(12, graph<test::record<9>, lw::tiling{.threads = 96}>);
}

TEST_CASE("sums, matrices, blocks and graphs past 2^32") {
  test::require_large_gpu(std::size_t{20} << 30);
  {
    constexpr std::int64_t n = (std::int64_t{1} << 32) + 256;
    lw::buffer<std::int64_t> sums(2, nullptr);
    lw::pairwise_sum(lw::iota(2), lw::iota(n), sums, position_sum{});
    constexpr std::int64_t first = n / 256 * (n / 256 - 1) / 2 * 256;
    test::require_equal(sums.to_host(), {first, first + n});
  }
  {
    constexpr std::size_t n = 70'000;
    lw::buffer<std::uint8_t> y(n * n, nullptr);
    lw::pairwise_matrix(lw::iota(n), lw::iota(n), lw::matrix(y, n, n), position_sum{});
    test::require_equal(last_items(y, n), test::tabulate(n, [](std::size_t j) {
                          return static_cast<std::uint8_t>(n - 1 + j / 256);
                        }));
  }
  {
    constexpr std::int64_t n = (std::int64_t{1} << 31) + 77;  // wider than a lane counts
    const lw::buffer blocks(std::vector<lw::pair_block>{{1, 3, 0, n}}, nullptr);
    lw::buffer<std::uint64_t> starts(2, nullptr);
    lw::buffer<std::uint8_t> y(n + 5000, nullptr);
    lw::pairwise_blocks(lw::iota(3), lw::iota(n), blocks, lw::lists(starts, y), position_sum{});
    test::require_equal(starts.to_host(), {0, 2 * n});
    test::require_equal(last_items(y, 10'000), test::tabulate(10'000, [](std::size_t k) {
                          const std::size_t pair = n - 5000 + k;
                          return static_cast<std::uint8_t>(1 + pair / n + pair % n / 256);
                        }));
  }
  constexpr std::size_t n = 1'000'000;
  constexpr std::size_t window = 2200;
  lw::buffer items(std::vector<word>(n), nullptr);
  const lw::buffer count(std::vector<int>{n}, nullptr);
  lw::buffer<std::uint64_t> starts(n + 1, nullptr);
  lw::buffer<int> lists(window * (2 * n - window - 1), nullptr);
  lw::pairwise_graph(lw::take(items, count), lw::lists(starts, lists), by_chance{~word{0}},
                     {.window = window});
  REQUIRE(last_items(starts, 1)[0] == lists.size());
  test::require_equal(last_items(lists, window), test::tabulate(window, [](std::size_t k) {
                        return static_cast<int>(n - 1 - window + k);
                      }));
}

TEST_CASE("a reduction's plan covers every pair, fills the GPU, and needs bounded scratch") {
  const lw::device_facts device{90, 132, 2048, 232448, 233472, 50 << 20};
  test::random rng(1);
  for (int round = 0; round < 5000; ++round) {
    const std::size_t m = rng.extent(std::size_t{1} << 33);
    const std::size_t n = rng.extent(std::size_t{1} << 33) - 1;
    const lw::tiling tile{32 * static_cast<int>(rng.extent(32)), static_cast<int>(rng.extent(8))};
    const auto plan = lw::detail::pairs::plan_reduce(m, n, tile, device);
    CAPTURE(m, n, tile.threads, tile.items);
    REQUIRE(tile.threads % plan.width == 0);
    REQUIRE(plan.tiles * plan.width * tile.items >= m);
    REQUIRE(plan.parts * plan.part_length >= n);
    REQUIRE((plan.parts == 1 || plan.parts * m <= 2 * 64 * 132 * 1024 * 8));
    if (n >= 1 << 22) REQUIRE(plan.tiles * plan.parts >= 2 * 132);
  }
}

TEST_CASE("a batch's spans hold each tile that it needs once") {
  test::random rng(2);
  for (int round = 0; round < 200; ++round) {
    auto batch = lw::detail::pairs::plan_band(
        "test", rng.extent(5000),
        {.window = rng.extent(5000) - 1, .scratch_bytes = rng.extent(1 << 20)});
    batch.first_group = rng.below(3) * batch.groups;
    const lw::detail::pairs::span_order order(batch);
    std::vector<std::pair<int, int>> got;
    for (std::size_t k = 0; k < order.size(); ++k) {
      for (int c = order[k].begin; c < order[k].end; ++c) got.emplace_back(order[k].group, c);
    }
    std::vector<std::pair<int, int>> wanted;
    for (int g = -static_cast<int>(batch.first_group); g < batch.groups; ++g) {
      for (int c = g; c <= g + batch.reach; ++c) {
        if (g >= 0 || (c >= 0 && c < batch.groups)) wanted.emplace_back(g, c);
      }
    }
    REQUIRE((got == wanted));
  }
}

TEST_CASE("the ready-made functors take any kind of point") {
  constexpr lw::squared_distance d2;
  CHECK(d2(2.0, -1.0) == 9);
  CHECK(d2(float3{1, 2, 3}, float3{2, 4, 6}) == 14);
  CHECK(d2(uchar4{0, 0, 0, 255}, uchar4{1, 0, 0, 0}) == 65026);
  CHECK(d2(triple{0, 0, 0}, triple{0, 100'000, 0}) == 10'000'000'000);
  CHECK(test::close(lw::gaussian_kernel(2.0)(double2{0, 0}, double2{2, 0}), std::exp(-1.0L),
                    0x1p-52));
  for (const float width : {0.F, -1.F, NAN, INFINITY, 1e-30F}) {
    test::require_error("must be positive", [&] { lw::gaussian_kernel{width}; });
  }
}

TEST_CASE("bad arguments to the pairwise calls are named") {
  const span p{address<float2>(), 10};
  const span x{address<float>(), 10};
  const span w{address<word>(), 10};
  const span starts{address<std::uint64_t>(), 11};
  const span lists{address<int>(), 100};
  const lw::gaussian_kernel f(1.F);
  test::require_error("pairwise_sum: output has 9 items but the result has 10",
                      [&] { lw::pairwise_sum(p, p.subspan(0, 3), x.subspan(1), f); });
  test::require_error("sources is null", [&] {
    lw::pairwise_sum(p, span<float2>{static_cast<float2*>(nullptr), 3}, x, f);
  });
  test::require_error("output 0 overlaps targets", [&] {
    lw::pairwise_argmin(x, x, lw::zip(x, lists.subspan(0, 10)), distance{});
  });
  test::require_error("32-bit indices cannot hold", [&] {
    lw::pairwise_argmin(x, span{x.data(), std::size_t{1} << 32}, lw::zip(x, lists), distance{});
  });
  test::require_error("output has shape 10 x 10 but the result has shape 30 x 20", [&] {
    lw::pairwise_matrix<lw::tiling{.threads = 96}>(w, w, lw::matrix(address<word>(100), 10, 10, 10),
                                                   mixed_block{});
  });
  test::require_error("starts has 11 items but the result has 4", [&] {
    lw::pairwise_blocks<few_threads>(w, w, span{address<lw::pair_block>(), 3},
                                     lw::lists(starts, span{address<word>(100), 9}), mixed{});
  });
  const auto some = [&](std::size_t size) {
    return lw::take(span{address<word>(), size}, address<int>(200));
  };
  test::require_error("starts has 11 items but the result has 10",
                      [&] { lw::pairwise_graph(some(9), lw::lists(starts, lists), by_chance{}); });
  test::require_error("the window spans 67108863 items; the limit is 2^25",
                      [&] { lw::detail::pairs::plan_band("pairwise_graph", 1 << 26, {}); });
}
