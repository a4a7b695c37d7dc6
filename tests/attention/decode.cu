#include <attention/harness.cuh>
#include <lanework/attention/decode.cuh>
#include <lanework/attention/dropout.cuh>
#include <lanework/attention/masks.cuh>
#include <lanework/attention/merge.cuh>
#include <lanework/core.cuh>

namespace {

using namespace test::attention;
using bf16 = __nv_bfloat16;

template <class T, auto... Choices>
std::vector<float> check_with(const problem& p, const auto& functor) {
  return check_forward<T>(p, [&](const arrays<T>& a) {
    auto options = options_of<lw::attention_decode_options>(a);
    if (p.page_size > 0) options.page_table = a.page_table;
    lw::attention_decode<Choices...>(a.q, a.k, a.v, a.o, functor, options, a.stream);
  });
}

template <class T, auto... Choices>
std::vector<float> check(problem p, lw::sliding_window window = {INT_MAX, INT_MAX}) {
  p.rule.visible = [=](const position& at) {
    return at.distance() <= window.before && -at.distance() <= window.after;
  };
  return check_with<T, Choices...>(p, window);
}

/// Both types must give each query's value in all its dims, from a plain and a paged cache.
void check_exactly(problem p, const std::vector<float>& each_query) {
  const auto wanted = test::tabulate(each_query.size() * p.dim,
                                     [&](std::size_t i) { return each_query[i / p.dim]; });
  for (const int page_size : {0, 16}) {
    p.page_size = page_size;
    test::require_equal(check<bf16>(p), wanted);
    test::require_equal(check<float>(p), wanted);
  }
}

/// Calls `body` with `count` seeded problems, whose head sizes take turns.
void problems(int count, const std::vector<int>& dims,
              const std::function<void(problem, test::random&)>& body) {
  test::require_gpu();
  test::random rng(count);
  const auto below = [&](int bound) { return static_cast<int>(rng.below(bound)); };
  const bool small = test::small_run();
  for (int n = 0; n < (small ? std::max<int>(dims.size(), 4) : count); ++n) {
    problem p{.batches = 1 + below(3), .key_heads = 1 + below(2), .dim = dims[n % dims.size()]};
    p.heads = p.key_heads * (1 + below(6));
    p.queries = below(2) == 0 ? 1 : 1 + below(5);
    p.keys = 1 + below(small ? 150 : 700);
    if (n % 3 == 1) p.keys += 1024;  // too many for one block
    p.causal = below(2) == 0;
    p.order = layouts[below(std::ssize(layouts))];
    if (below(2) == 0) p.page_size = std::array{1, 7, 16, 64}[below(4)];
    if (below(3) == 0) p.scale = static_cast<float>(rng.between(0.3, 3) / std::sqrt(p.dim));
    if (p.page_size > 0 || below(3) > 0)
      p.key_lengths = test::tabulate(p.batches, [&](std::size_t) { return below(p.keys + 1); });
    body(p, rng);
  }
}

/// Pretends to have few multiprocessors, which makes a warp's share long.
class fewer_multiprocessors {
 public:
  explicit fewer_multiprocessors(int count)
      : real_(std::exchange(lw::detail::facts("test").multiprocessors, count)) {}
  ~fewer_multiprocessors() { lw::detail::facts("test").multiprocessors = real_; }
  fewer_multiprocessors(const fewer_multiprocessors&) = delete;
  fewer_multiprocessors& operator=(const fewer_multiprocessors&) = delete;

 private:
  int real_;
};

/// Hides blocks of 32 keys and single ones, and traps if it is shown a position that is not real.
struct gaps {
  __host__ __device__ static bool shows(int head, int query, int key) {
    return (key / 32 + head / 4) % 3 != 1 && (key + query + head) % 5 != 0;
  }
  [[nodiscard]] __device__ static bool visible(const lw::attention_position& at) {
    if (at.query < 0 || at.query >= at.queries || at.key < 0 || at.key >= at.keys) __trap();
    return shows(at.head, at.query, at.key);
  }
  [[nodiscard]] __device__ static lw::coverage covers(const lw::attention_region& in) {
    if (in.key.empty() || in.key.begin < 0 || in.key.end > in.keys) __trap();
    const int block = in.key.begin / 32;
    const bool hidden = block == (in.key.end - 1) / 32 && (block + in.head / 4) % 3 == 1;
    return hidden ? lw::coverage::none : lw::coverage::some;
  }
};

/// The keys of an array from `first` to `end`.
template <class T>
strided<T, 4> keys_between(const strided<T, 4>& x, std::size_t first, std::size_t end) {
  const cuda::std::dextents<std::size_t, 4> sizes(x.extent(0), x.extent(1), end - first,
                                                  x.extent(3));
  return {x.data_handle() + first * x.stride(2), {sizes, x.mapping().strides()}};
}

}  // namespace

TEST_CASE("decode: grouped heads over a plain and a paged cache") {
  for (const int dim : {128, 64, 256}) {
    problem p{.batches = 2, .heads = 8, .key_heads = 2, .queries = 1, .keys = 208, .dim = dim};
    check<bf16>(p);
    p.page_size = 16;
    p.key_lengths = {200, 33};
    check<bf16>(p);
  }
}

TEST_CASE("decode: random problems") {
  problems(21, {64, 128, 256, 8, 33, 80, 200},
           [](const problem& p, test::random&) { check<bf16>(p); });
  problems(8, {3, 64, 128, 250}, [](const problem& p, test::random&) { check<float>(p); });
}

TEST_CASE("decode: long shares that span sequences, with windows") {
  problems(12, {128, 40}, [](const problem& p, test::random& rng) {
    const fewer_multiprocessors pretence(1 + static_cast<int>(rng.below(3)));
    const int before = rng.below(2) == 0 ? INT_MAX : static_cast<int>(rng.below(120));
    check<bf16>(p, {before, static_cast<int>(rng.below(4)) - 1});
    check<bf16, lw::tiling{.threads = 32}>(p);
  });
}

TEST_CASE("decode: masks, scores and dropout") {
  problems(10, {64, 136}, [](problem p, test::random& rng) {
    const fewer_multiprocessors pretence(2);
    const lw::dropout dropout{.probability = rng.below(2) == 0 ? 0.25F : 0, .seed = rng.bits()};
    const auto slopes =
        test::tabulate(p.heads, [](std::size_t head) { return 0.03F / (1 + head); });
    const lw::buffer device_slopes(slopes);
    test::cuda(cudaDeviceSynchronize());
    p.rule = {.visible = [](const position& at) { return gaps::shows(at.head, at.query, at.key); },
              .score =
                  [&](double s, const position& at) {
                    return 3 * std::tanh(s / 3) - 1.0 * slopes[at.head] * std::abs(at.distance());
                  },
              .dropout =
                  [&](const position& at) {
                    const bool kept = dropout.keeps(at.batch, at.head, at.query, at.key);
                    return kept ? 1 / (1.0 - dropout.probability) : 0;
                  },
              .score_error = 0x1p-21 * 3};
    check_with<__half>(p, lw::compose(gaps{}, lw::soft_cap(3), lw::alibi(device_slopes), dropout));
  });
}

TEST_CASE("decode: unused rows of the cache are NaN, and do not matter") {
  check_exactly({.queries = 1,
                 .keys = 128,
                 .key_lengths = {2},
                 .q = [](int, int) { return 0; },
                 .v = [](int token, int) { return 2 + 2 * token; }},
                {3});
  const auto stale = [](int token, int d) { return token < 59 ? NAN : (token + d) % 3 - 1.F; };
  const problem p{.queries = 2, .keys = 100, .k = stale, .v = stale};
  check<bf16>(p, {.before = 39});
  check<float>(p, {.before = 39});
}

TEST_CASE("decode: a query, or a split of the keys, that sees nothing") {
  check_exactly({.queries = 3,
                 .keys = 4096,
                 .key_lengths = {2},
                 .causal = true,
                 .q = [](int, int) { return 0; },
                 .v = [](int token, int) { return 2 + 2 * token; }},
                {0, 2, 3});
  check_exactly({.queries = 2, .keys = 0}, {0, 0});
  check<bf16>({.queries = 40, .keys = 20, .causal = true, .log_sum_exp = false});
  check<bf16>({.queries = 0, .keys = 5});
  check<bf16>({.batches = 0, .queries = 1, .keys = 5, .page_size = 4});
}

TEST_CASE("decode: faulty lengths and page numbers stay inside the arrays") {
  check<bf16>({.batches = 4, .queries = 1, .keys = 48, .key_lengths = {INT_MIN, 49, -1, INT_MAX}});

  // Two pages of 4 tokens, whose values are all 2 and all 4, between guards of NaN.
  test::trial t(0, 0);
  const auto zeros =
      t.input<bf16>(64, [](std::span<bf16> x, test::random&) { std::ranges::fill(x, bf16(0.F)); });
  const auto v = t.input<bf16>(64, [](std::span<bf16> x, test::random&) {
    for (std::size_t i = 0; i < x.size(); ++i) x[i] = bf16(i < 32 ? 2.F : 4.F);
  });
  const auto table = t.input<int>(4, [](std::span<int> x, test::random&) {
    std::ranges::copy(std::array{-1, 2, INT_MAX, INT_MIN}, x.begin());
  });
  const auto o = t.output<bf16>(8);
  t.run(
      [&](cudaStream_t stream) {
        lw::attention_decode(lw::tensor(zeros.data(), 1, 1, 1, 8),
                             lw::tensor(zeros.data(), 2, 1, 4, 8), lw::tensor(v.data(), 2, 1, 4, 8),
                             lw::tensor(o.data(), 1, 1, 1, 8),
                             {.page_table = lw::matrix(table.data(), 1, 4)}, stream);
      },
      [&] { test::require_equal(o.host(), std::vector(8, bf16(3.F))); });
}

TEST_CASE("decode: many sequences of uneven length") {
  const int batches = test::small_run() ? 70 : 700;
  const problem p{
      .batches = batches,
      .heads = 2,
      .key_heads = 1,
      .queries = 1,
      .keys = 130,
      .dim = 16,
      .key_lengths = test::tabulate(batches, [](std::size_t i) -> int { return i * i % 101; })};
  check<bf16>(p);
  check<bf16, lw::tiling{.threads = 32}>(p);
  const fewer_multiprocessors pretence(2);
  check<float, lw::tiling{.threads = 64}>(p);
}

TEST_CASE("decode: pieces are joined by their last block, or by a second kernel") {
  test::require_gpu();
  for (const int count : {7, 40}) {
    const fewer_multiprocessors pretence(count);
    const problem p{.batches = 3,
                    .heads = 3,
                    .key_heads = 1,
                    .queries = 1,
                    .keys = 2600,
                    .dim = 24,
                    .key_lengths = {2600, 5, 900}};
    check<bf16, lw::tiling{.threads = 128}>(p);
    check<float, lw::tiling{.threads = 128}>(p);
  }
}

TEST_CASE("decode: plans cut only long caches, and merge only many pieces") {
  const auto plan = [](int batches, int key_heads, int keys) {
    return lw::detail::plan_decode(
        {batches, 4 * key_heads, key_heads, 128, lw::detail::divisor(4), {1}, {keys}},
        {16, 4, 8, 28 << 10, 3}, {90, 132, 2048, 227 << 10, 228 << 10, 50 << 20});
  };
  CHECK(plan(1, 8, 300).teams == 0);
  CHECK(plan(256, 8, 1024).teams == 0);
  CHECK(plan(1, 8, 1024).teams == 16);
  CHECK(plan(2, 72, 8192).grid.blocks == 7 * 72);
  CHECK(plan(12, 8, 8192).teams == 16);
  CHECK_FALSE(plan(12, 8, 8192).merges);
  CHECK(plan(1, 1, 8192).merges);
}

TEST_CASE("decode: long caches and large batches") {
  test::require_large_gpu();
  check<bf16>({.heads = 2, .key_heads = 1, .queries = 1, .keys = 131072, .dim = 16, .scale = 1});
  check<bf16>({.batches = 16, .heads = 8, .key_heads = 8, .queries = 1, .keys = 2001, .dim = 64});
  check<bf16>({.batches = 3,
               .heads = 8,
               .key_heads = 2,
               .queries = 1,
               .keys = 6000,
               .dim = 128,
               .key_lengths = {6000, 17, 2500},
               .order = layout::tokens_first,
               .page_size = 16});
  check<bf16>({.batches = 66'000, .queries = 1, .keys = 2, .dim = 8});
}

TEST_CASE("decode: bad input is named") {
  const auto at = [](std::size_t first, auto... sizes) {
    return lw::tensor(test::address<bf16>(first), sizes...);
  };
  const auto q = at(0, 2, 4, 1, 8), k = at(1000, 3, 2, 4, 8), o = at(3000, 2, 4, 1, 8);
  const auto table = [](std::size_t rows, std::size_t columns) {
    return lw::attention_decode_options{.page_table =
                                            lw::matrix(test::address<int>(), rows, columns)};
  };
  const auto rejects = [&](const char* words, const auto& keys, const auto& values, const auto& out,
                           const lw::attention_decode_options& options) {
    test::require_error(words, [&] { lw::attention_decode(q, keys, values, out, options); });
  };
  const auto three = at(1000, 3, 3, 4, 8), narrow = at(1000, 3, 2, 4, 4), none = at(0, 0, 2, 4, 8);
  rejects("k has shape 3 x 2 x 4 x 8", k, k, o, {});
  rejects("a row for each of the 2 sequences", k, k, o, table(3, 2));
  rejects("v has shape 3 x 3 x 4 x 8", k, three, o, table(2, 2));
  rejects("k has shape 3 x 2 x 4 x 4", narrow, narrow, o, table(2, 2));
  rejects("no multiple of the 3 key heads", three, three, o, table(2, 2));
  rejects("k has no pages", none, none, o, table(2, 2));
  rejects("the limit on pages", k, k, o, table(2, 1 << 28));
  rejects("o overlaps k", k, k, at(1100, 2, 4, 1, 8), table(2, 2));
  rejects("page_table is null", k, k, o,
          {.page_table = lw::matrix(static_cast<int*>(nullptr), 2, 2)});
}

TEST_CASE("merge: shards of the keys give the attention over all") {
  problems(6, {64, 5, 256}, [](problem p, test::random& rng) {
    p.causal = false;
    p.page_size = 0;
    p.key_lengths = {};
    const std::size_t count = 1 + rng.below(12), rows = p.batches * p.heads * p.queries;
    lw::buffer<float> items(count * rows * p.dim), sums(count * rows);
    test::cuda(cudaDeviceSynchronize());
    const auto part = [&](std::size_t i) {
      return lw::tensor(items.data() + i * rows * p.dim, p.batches, p.heads, p.queries, p.dim);
    };
    const auto attend = [&](const arrays<float>& a, std::size_t i, std::size_t to) {
      const std::size_t first = p.keys * i / count, end = p.keys * (i + 1) / count;
      lw::attention_decode(a.q, keys_between(a.k, first, end), keys_between(a.v, first, end),
                           part(to), {.scale = p.scale, .log_sum_exp = sums.span(to * rows, rows)},
                           a.stream);
    };

    check_forward<float>(p, [&](const arrays<float>& a) {
      for (std::size_t i = 0; i < count; ++i) attend(a, i, i);
      lw::merge(lw::tensor(items, count, p.batches, p.heads, p.queries, p.dim), sums, a.o,
                {.log_sum_exp = a.log_sum_exp}, a.stream);
    });
    check_forward<float>(p, [&](const arrays<float>& a) {  // in place, a shard at a time
      lw::merge(lw::tensor(items, 0, p.batches, p.heads, p.queries, p.dim), sums.span(0, 0), a.o,
                {.log_sum_exp = a.log_sum_exp}, a.stream);
      for (std::size_t i = 0; i < count; ++i) {
        attend(a, i, 0);
        lw::merge(a.o, a.log_sum_exp, part(0), sums.span(0, rows), a.o,
                  {.log_sum_exp = a.log_sum_exp}, a.stream);
      }
    });
  });
}

TEST_CASE("merge: mixed types, empty parts and NaN") {
  test::require_gpu();
  constexpr int dim = 8;
  const auto rows = [](const auto& each) {
    return lw::buffer(
        test::tabulate(each.size() * dim, [&](std::size_t i) { return each[i / dim]; }));
  };
  const bf16 two(2.F), nan(NAN);
  const auto a = rows(std::vector{two, nan, nan, two, two});
  const auto b = rows(std::vector<float>{4, 4, NAN, 4, 4});
  const lw::buffer a_sums(std::vector<float>{1e4F, -INFINITY, -INFINITY, 500, NAN});
  const lw::buffer b_sums(std::vector<float>{1e4F, -1e30F, -INFINITY, -500, 0});
  lw::buffer<__half> o(a.size());
  lw::buffer<float> sums(5);
  const auto view = [](auto& x) { return lw::tensor(x, 1, 1, 5, dim); };
  lw::merge(view(a), a_sums, view(b), b_sums, view(o), {.log_sum_exp = sums});

  const float wanted[] = {3, 4, 0, 2, NAN};
  test::require_close(o.to_host(), test::tabulate(o.size(), [&](std::size_t i) {
                        return test::bounded{wanted[i / dim], 0};
                      }));
  test::require_close(
      sums.to_host(),
      {{1e4 + std::log(2.), 0x1p-10}, {-1e30F, 0}, {-INFINITY, 0}, {500, 0}, {NAN, 0}});
}

TEST_CASE("merge: bad input is named") {
  const auto at = [](std::size_t first, auto... sizes) {
    return lw::tensor(test::address<float>(first), sizes...);
  };
  const auto a = at(0, 1, 2, 3, 8), o = at(1000, 1, 2, 3, 8), wide = at(0, 1, 1, 1, 257);
  const auto sums = at(2000, 1, 2, 3), one = at(2000, 1, 1, 1);
  test::require_error("b has shape 1 x 2 x 3 x 4",
                      [&] { lw::merge(a, sums, at(0, 1, 2, 3, 4), sums, o); });
  test::require_error("b_log_sum_exp has shape 1 x 1 x 1", [&] { lw::merge(a, sums, a, one, o); });
  test::require_error("o overlaps a", [&] { lw::merge(a, sums, a, sums, at(8, 1, 2, 3, 8)); });
  test::require_error("the head size is 257", [&] { lw::merge(wide, one, wide, one, wide); });
  const auto stack = at(0, 2, 1, 2, 3, 8);
  test::require_error("parts_log_sum_exp has shape 1 x 2 x 3", [&] { lw::merge(stack, sums, o); });
  test::require_error("o overlaps parts", [&] { lw::merge(stack, at(2000, 2, 1, 2, 3), a); });
}
