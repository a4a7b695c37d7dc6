// Each type, head size and functor is a kernel to compile, so few are used and all else varies.
#include <attention/harness.cuh>
#include <lanework/attention/dropout.cuh>
#include <lanework/attention/forward.cuh>
#include <lanework/attention/masks.cuh>
#include <lanework/attention/views.cuh>

namespace {

using namespace test::attention;
using bf16 = __nv_bfloat16;

template <class T>
std::vector<float> check(problem p, lw::sliding_window window = {INT_MAX, INT_MAX}) {
  p.rule.visible = [=](const position& at) {
    return at.distance() <= window.before && -at.distance() <= window.after;
  };
  return check_forward<T>(p, [=](const arrays<T>& a) {
    lw::attention(a.q, a.k, a.v, a.o, window, options_of<lw::attention_options>(a), a.stream);
  });
}

void check_both_types(const problem& p, const std::vector<float>& each_query) {
  const auto wanted = test::tabulate(each_query.size() * p.dim,
                                     [&](std::size_t i) { return each_query[i / p.dim]; });
  test::require_equal(check<bf16>(p), wanted);
  test::require_equal(check<float>(p), wanted);
}

/// While this lives, the device seems so small that each persistent block has many jobs.
class few_multiprocessors {
 public:
  few_multiprocessors() : real_(std::exchange(count_, 2)) {}
  few_multiprocessors(const few_multiprocessors&) = delete;
  few_multiprocessors& operator=(const few_multiprocessors&) = delete;
  ~few_multiprocessors() { count_ = real_; }

 private:
  int& count_ = lw::detail::facts("test").multiprocessors;
  int real_;
};

/// Calls `body` with `count` seeded problems, whose head sizes take turns.
void problems(int count, const std::vector<int>& dims, int most_tokens,
              const std::function<void(problem, test::random&)>& body) {
  test::require_gpu();
  test::random rng(count);
  const bool small = test::small_run();
  for (int n = 0; n < (small ? std::max<int>(dims.size(), 3) : count); ++n) {
    std::optional<few_multiprocessors> few;
    if (rng.below(2) == 0) few.emplace();
    body(draw_problem(rng, dims[n % dims.size()], small ? 140 : most_tokens), rng);
  }
}

struct extents {
  std::size_t batches, queries, keys;

  explicit extents(const problem& p) : batches(p.batches), queries(p.queries), keys(p.keys) {
    if (p.ragged_queries.empty()) return;
    queries = ragged_extent(p.ragged_queries);
    keys = p.ragged_keys.empty() ? queries : ragged_extent(p.ragged_keys);
  }
};

/// A user's mask, which also reports a position that does not exist.
struct stripes {
  int period;
  int* unreal;

  __host__ __device__ bool shows(int head, int query, int key) const {
    return (query + 2 * key + head) % period != 0 && query % 50 != 7;
  }
  __device__ bool operator()(const lw::attention_position& at) const {
    if (at.query < 0 || at.query >= at.queries || at.key < 0 || at.key >= at.keys) *unreal = 1;
    return shows(at.head, at.query, at.key);
  }
};

/// A random block layout for each head, and `stripes`.
class masks {
 public:
  masks(problem& p, test::random& rng)
      : tall_(sides[rng.below(4)]),
        wide_(sides[rng.below(4)]),
        heads_(p.heads),
        rows_(lw::detail::ceil_div(extents(p).queries, tall_)),
        columns_(lw::detail::ceil_div(extents(p).keys, wide_)),
        stripes_{3 + static_cast<int>(rng.below(40)), unreal_.data()},
        shown_(test::tabulate(heads_ * rows_ * columns_,
                              [&](std::size_t) { return std::uint8_t{rng.below(2) == 0}; })) {
    p.rule.visible = [this](const position& at) {
      return shown_[(at.head * rows_ + at.query / tall_) * columns_ + at.key / wide_] != 0 &&
             stripes_.shows(at.head, at.query, at.key);
    };
    test::cuda(cudaDeviceSynchronize());
  }

  [[nodiscard]] bool saw_only_real_positions() const { return unreal_.value() == 0; }
  [[nodiscard]] auto functor() const {
    return lw::compose(lw::block_sparse(lw::tensor(layout_, heads_, rows_, columns_), tall_, wide_),
                       stripes_);
  }

 private:
  static constexpr int sides[] = {16, 100, 128, 256};

  int tall_, wide_;
  std::size_t heads_, rows_, columns_;
  lw::buffer<int> unreal_{std::vector{0}};
  stripes stripes_;
  std::vector<std::uint8_t> shown_;
  lw::buffer<std::uint8_t> layout_{shown_};
};

struct halve {
  __device__ float operator()(float s) const { return s / 2; }
};

/// A soft cap, a user's function, ALiBi, a bias with holes, and on half the occasions dropout.
class scores {
 public:
  scores(problem& p, test::random& rng)
      : size_(p),
        cap_(rng.below(2) == 0 ? 2 : 30),
        dropout_{.probability = rng.below(2) == 0 ? 0.3F : 0, .seed = rng.bits()},
        slopes_(test::tabulate(p.heads, [](std::size_t head) { return 0.03F / (1 + head); })),
        bias_(test::tabulate(size_.batches * size_.queries * size_.keys, [&](std::size_t) {
          return rng.below(8) == 0 ? -INFINITY : static_cast<float>(rng.between(-2, 2));
        })) {
    p.rule.score = [this](double s, const position& at) {
      return cap_ * std::tanh(s / cap_) / 2 - 1.0 * slopes_[at.head] * std::abs(at.distance()) +
             bias_[(at.batch * size_.queries + at.query) * size_.keys + at.key];
    };
    p.rule.score_error = 0x1p-21 * (cap_ + 2);
    p.rule.dropout = [this](const position& at) {
      return dropout_.keeps(at.batch, at.head, at.query, at.key) ? 1 / (1.0 - dropout_.probability)
                                                                 : 0;
    };
    test::cuda(cudaDeviceSynchronize());
  }

  [[nodiscard]] auto functor() const {
    const auto bias = lw::tensor(device_bias_, size_.batches, 1, size_.queries, size_.keys);
    return lw::compose(lw::soft_cap(cap_), halve{}, lw::alibi(device_slopes_),
                       lw::additive_bias(bias), dropout_);
  }

 private:
  extents size_;
  float cap_;
  lw::dropout dropout_;
  std::vector<float> slopes_, bias_;
  lw::buffer<float> device_slopes_{slopes_}, device_bias_{bias_};
};

template <class T, lw::head_size Size>
void check_with(const problem& p, const auto& functor) {
  check_forward<T>(p, [&](const arrays<T>& a) {
    lw::attention<Size>(a.q, a.k, a.v, a.o, functor, options_of<lw::attention_options>(a),
                        a.stream);
  });
}

}  // namespace

TEST_CASE("forward: one tile, and several") {
  for (const int dim : {128, 64, 256}) {
    check<bf16>({.queries = 128, .keys = 128, .dim = dim});
    check<bf16>({.queries = 200, .keys = 400, .dim = dim});
    check<bf16>({.heads = 2, .queries = 300, .keys = 300, .dim = dim, .causal = true});
  }
}

TEST_CASE("forward: blocks with many jobs, alone and in pairs") {
  test::require_gpu();
  const few_multiprocessors few;
  for (const int dim : {128, 64, 256}) {
    const int queries = dim == 64 ? 200 : 130;  // two tiles, the second nearly empty
    check<bf16>({.heads = 3, .queries = queries, .keys = 300, .dim = dim});
    check<bf16>(
        {.batches = 3, .queries = queries, .keys = 300, .dim = dim, .key_lengths = {300, 0, 70}});
    check<bf16>({.heads = 6, .queries = queries, .keys = 20, .dim = dim, .causal = true});
  }
  check<bf16>({.heads = 12, .queries = 200, .keys = 20});  // a pair's ring of tickets wraps
}

TEST_CASE("forward: every layout") {
  for (const layout order : layouts) {
    const problem p{
        .batches = 2, .heads = 4, .key_heads = 2, .queries = 70, .keys = 70, .order = order};
    check<bf16>(p);
    if (!test::small_run()) check<float>(p);
  }
}

TEST_CASE("forward: random problems at the tuned head sizes") {
  problems(24, {64, 128, 256}, 400, [](const problem& p, test::random&) { check<bf16>(p); });
}

TEST_CASE("forward: other head sizes") {
  problems(18, {1, 8, 33, 72, 80, 96, 127, 192, 250}, 200,
           [](const problem& p, test::random&) { check<bf16>(p); });
}

TEST_CASE("forward: float") {
  problems(10, {3, 64, 100, 128, 256}, 200,
           [](const problem& p, test::random&) { check<float>(p); });
}

TEST_CASE("forward: sliding windows") {
  problems(12, {64, 128}, 600, [](const problem& p, test::random& rng) {
    const auto reach = [&] { return static_cast<int>(rng.extent(300)) - 1; };
    check<bf16>(p, {reach(), rng.below(2) == 0 ? 0 : reach() - 2});
  });
}

TEST_CASE("forward: a block layout and a user's mask") {
  problems(11, {64}, 600, [](problem p, test::random& rng) {
    const masks rule(p, rng);
    check_with<__half, lw::head_size{64}>(p, rule.functor());
    REQUIRE(rule.saw_only_real_positions());
  });
}

TEST_CASE("forward: score functions and dropout") {
  problems(9, {128}, 300, [](problem p, test::random& rng) {
    const scores rule(p, rng);
    check_with<bf16, lw::head_size{128}>(p, rule.functor());
  });
}

TEST_CASE("forward: masks, scores and dropout together in float") {
  problems(6, {24}, 200, [](problem p, test::random& rng) {
    const masks mask(p, rng);
    const scores score(p, rng);
    check_with<float, lw::head_size{24}>(p, lw::compose(mask.functor(), score.functor()));
    REQUIRE(mask.saw_only_real_positions());
  });
}

TEST_CASE("forward: scores that keep rising, or start high") {
  for (const float slope : {0.5F, -0.5F}) {
    const problem p{.queries = 70,
                    .keys = 600,
                    .scale = 1,
                    .q = [=](int token, int d) { return d == 0 ? slope * (token % 5) : 0.25F; },
                    .k = [](int token, int d) { return d == 0 ? token / 4 : (token + d) % 3 - 1; }};
    check<bf16>(p);
    check<float>(p);
  }
}

TEST_CASE("forward: scores far below zero") {
  check<bf16>({.queries = 70,
               .keys = 300,
               .scale = 1,
               .q = [](int token, int d) { return d == 0 ? -100.F * (token % 4) : 0.25F; },
               .k = [](int token, int d) { return d == 0 ? 1 : (token + d) % 3 - 1; }});
}

TEST_CASE("forward: unused keys are NaN, and do not matter") {
  check_both_types({.queries = 2,
                    .keys = 128,
                    .key_lengths = {2},
                    .q = [](int, int) { return 0; },
                    .v = [](int token, int) { return 2 + 2 * token; }},
                   {3, 3});
}

TEST_CASE("forward: a query that sees no key gives zeros") {
  check_both_types({.queries = 3,
                    .keys = 2,
                    .causal = true,
                    .q = [](int, int) { return 0; },
                    .v = [](int token, int) { return 2 + 2 * token; }},
                   {0, 2, 3});
  check_both_types({.queries = 2, .keys = 0}, {0, 0});
  check<bf16>({.queries = 400, .keys = 20, .causal = true, .log_sum_exp = false});
}

TEST_CASE("forward: empty sequences and empty arrays") {
  for (const problem& p : {
           problem{.ragged_queries = {0, 130, 0, 0, 1, 5}, .ragged_keys = {9, 0, 0, 4, 140, 5}},
           problem{.heads = 2, .ragged_queries = {0, 0}},
           problem{.batches = 3, .queries = 5, .keys = 9, .key_lengths = {0, -4, 100}},
           problem{.queries = 0, .keys = 5},
           problem{.batches = 0, .queries = 5, .keys = 5},
       }) {
    check<bf16>(p);
    check<float>(p);
  }
}

TEST_CASE("forward: more tiles than multiprocessors") {
  test::require_large_gpu();
  check<bf16>(
      {.batches = 3, .heads = 12, .key_heads = 3, .queries = 1200, .keys = 1100, .dim = 128});
  check<bf16>({.batches = 2, .heads = 10, .queries = 2000, .keys = 2100, .causal = true});
  check<bf16>(
      {.heads = 20, .key_heads = 1, .queries = 1000, .keys = 900, .dim = 256, .causal = true});
  check<bf16>(
      {.heads = 4,
       .ragged_queries = test::tabulate(150, [](std::size_t i) -> int { return i * 37 % 170; }),
       .causal = true});
  check<bf16>({.batches = 66'000, .queries = 1, .keys = 2, .dim = 8});
}

TEST_CASE("forward: 131072 tokens") {
  test::require_large_gpu();
  check<bf16>({.queries = 131072, .keys = 131072, .causal = true, .scale = 0.3F});
}

TEST_CASE("forward: views of packed arrays") {
  bf16* const data = test::address<bf16>();
  const auto [q, k, v] = lw::split_qkv(lw::tensor(data, 2, 5, 8, 16), 2);
  CHECK((q.extent(1) == 4 && k.extent(1) == 2 && v.extent(1) == 2 && q.extent(2) == 5));
  CHECK(&q(1, 3, 4, 15) == data + ((1 * 5 + 4) * 8 + 3) * 16 + 15);
  CHECK(&k(0, 1, 2, 0) == data + (2 * 8 + 5) * 16);
  CHECK(&v(0, 0, 0, 0) == data + 6 * 16);
  test::require_error("do not split", [&] { (void)lw::split_qkv(lw::tensor(data, 2, 5, 8, 16)); });
}

TEST_CASE("forward: bad input is named") {
  const auto at = [](std::size_t first, auto... sizes) {
    return lw::tensor(test::address<bf16>(first), sizes...);
  };
  const auto q = at(0, 1, 4, 3, 8), k = at(1000, 1, 2, 5, 8), o = at(3000, 1, 4, 3, 8);
  const auto rejects = [&](const char* words, const lw::attention_options& options) {
    test::require_error(words, [&] { lw::attention(q, k, k, o, options); });
  };
  const auto ints = [](std::size_t size) { return cuda::std::span(test::address<int>(), size); };

  test::require_error("v has shape 1 x 2 x 6 x 8",
                      [&] { lw::attention(q, k, at(2000, 1, 2, 6, 8), o); });
  test::require_error("o has shape 1 x 4 x 2 x 8",
                      [&] { lw::attention(q, k, k, at(3000, 1, 4, 2, 8)); });
  test::require_error("q has shape 1 x 4 x 3 x 4",
                      [&] { lw::attention(at(0, 1, 4, 3, 4), k, k, o); });
  const auto three = at(1000, 1, 3, 5, 8), wide = at(0, 1, 1, 1, 257);
  test::require_error("4 query heads are no multiple of the 3 key heads",
                      [&] { lw::attention(q, three, three, o); });
  test::require_error("the head size is 257",
                      [&] { lw::attention(wide, wide, wide, at(3000, 1, 1, 1, 257)); });
  test::require_error("o overlaps q", [&] { lw::attention(q, k, k, q); });
  test::require_error("o is null", [&] {
    lw::attention(q, k, k, lw::tensor(static_cast<bf16*>(nullptr), 1, 4, 3, 8));
  });
  rejects("the scale is", {.scale = NAN});
  rejects("key_lengths has 2 items", {.key_lengths = ints(2)});
  rejects("key_offsets is needed", {.query_offsets = ints(3)});
  rejects("key_offsets has 2 items", {.query_offsets = ints(3), .key_offsets = ints(2)});
  rejects("log_sum_exp has 11 items", {.log_sum_exp = cuda::std::span(test::address<float>(), 11)});
}

TEST_CASE("forward: bad functors are named") {
  const auto x = lw::tensor(test::address<bf16>(), 1, 2, 3, 128);
  const auto o = lw::tensor(test::address<bf16>(2000), 1, 2, 3, 128);
  const auto rejects = [&](const char* words, float cap, std::size_t slopes, int keys, float drop) {
    float* const floats = test::address<float>();
    const auto functor =
        lw::compose(lw::soft_cap(cap), halve{}, lw::alibi(cuda::std::span(floats, slopes)),
                    lw::additive_bias(lw::matrix(floats, 3, keys)), lw::dropout{drop});
    test::require_error(words, [&] { lw::attention<lw::head_size{128}>(x, x, x, o, functor); });
  };
  rejects("the soft cap is", 0, 2, 3, 0);
  rejects("3 slopes for 2 query heads", 1, 3, 3, 0);
  rejects("does not broadcast", 1, 2, 4, 0);
  rejects("the dropout probability is", 1, 2, 3, 1);

  const lw::additive_bias spread(lw::transposed(lw::matrix(test::address<float>(), 3, 3, 1 << 30)));
  lw::detail::operands inputs;
  test::require_error("less than 4 GB apart", [&] {
    spread.check("attention", {.batches = 1, .heads = 1, .queries = {3}, .keys = {3}}, inputs);
  });
}
