#include <attention/harness.cuh>
#include <catch2/catch_template_test_macros.hpp>
#include <lanework/attention/backward.cuh>
#include <lanework/attention/dropout.cuh>
#include <lanework/attention/masks.cuh>
#include <lanework/core.cuh>

namespace test::attention {
namespace {

using bf16 = __nv_bfloat16;

/// Checks the call as it is by default and, for 16-bit floats, as it is when it must repeat.
template <class T, lw::head_size Size = lw::head_size{}, class... F>
void check(problem asked, const F&... functor) {
  for (const bool repeatable : {false, true}) {
    if (!repeatable && std::is_same_v<T, float>) continue;
    INFO("repeatable: " << repeatable);
    asked.how = repeatable ? repeats::bit_for_bit : repeats::roughly;
    check_backward<T>(asked, [&](const arrays<T>& a) {
      auto options = options_of<lw::attention_backward_options>(a);
      options.repeatable = repeatable;
      lw::attention_backward<Size>(a.q, a.k, a.v, a.o, a.log_sum_exp, a.d_o, a.dq, a.dk, a.dv,
                                   functor..., options, a.stream);
    });
  }
}

TEST_CASE("backward: each size of head") {
  for (const int dim : {128, 64, 256}) check<bf16>({.queries = 250, .keys = 200, .dim = dim});
}

TEST_CASE("backward: heads between the tuned sizes") {
  for (const int dim : small_run() ? std::vector{72, 3} : std::vector{8, 72, 136, 3, 131})
    check<bf16>({.queries = 90, .keys = 70, .dim = dim, .order = layout::padded});
}

TEST_CASE("backward: causal, with grouped heads") {
  check<bf16>({.batches = 2,
               .heads = 4,
               .key_heads = 2,
               .queries = 140,
               .keys = 140,
               .dim = 128,
               .causal = true,
               .order = layout::packed_qkv});
  check<bf16>({.queries = 300, .keys = 130, .causal = true, .scale = 0.3F});
  check<bf16>({.queries = 3, .keys = 2, .causal = true});
}

/// Has plans take the GPU to be this small.
class multiprocessors {
 public:
  explicit multiprocessors(int count) : real_(std::exchange(seen(), count)) {}
  ~multiprocessors() { seen() = real_; }

 private:
  static int& seen() { return lw::detail::facts("test").multiprocessors; }
  int real_;
};

TEST_CASE("backward: a block walks past more than 32 tiles") {
  require_large_gpu();
  const multiprocessors one(1);
  check<bf16>({.queries = 2700, .keys = 20, .dim = 128});
  check<bf16>({.queries = 20, .keys = 4300});
}

TEMPLATE_TEST_CASE("backward: the last wave's walks are divided", "", bf16, float) {
  require_gpu();
  const multiprocessors three(3);
  check<TestType>({.batches = 4, .heads = 3, .key_heads = 1, .queries = 400, .keys = 20});
  if (small_run()) return;
  check<TestType>({.batches = 2, .queries = 20, .keys = 1300, .dim = 136});
  check<TestType>({.batches = 2, .queries = 1300, .keys = 20, .dim = 136});
}

TEST_CASE("backward: pairs of blocks share their loads, in whole and divided walks") {
  require_gpu();
  const multiprocessors four(4);
  check<bf16>({.heads = 6, .key_heads = 3, .queries = 500, .keys = 130, .dim = 128});
  if (!small_run()) check<bf16>({.heads = 3, .queries = 130, .keys = 1200});
}

TEST_CASE("backward: plans split only what would leave the GPU idle") {
  namespace backward = lw::detail::backward;
  const lw::device_facts gpu{90, 132, 2048, 227 << 10, 228 << 10, 50 << 20};
  const auto plan = [&](int batches, int key_heads, bool causal) {
    return backward::plan_order(
        {batches, 32, key_heads, 128, lw::detail::divisor(32 / key_heads), {8192}, {8192}}, 2,
        {lw::detail::max_tokens, causal ? 0 : lw::detail::max_tokens},
        {backward::side::keys, 128, 128}, gpu);
  };
  CHECK(plan(33, 32, false).splits == 1);
  CHECK(plan(1, 32, true).splits == 1);
  CHECK(plan(1, 32, false).whole == 15 * 132);
  CHECK(plan(1, 1, true).blocks() >= 2 * 128);
  CHECK(plan(1, 1, true).blocks() <= 4 * 132);
}

TEST_CASE("backward: ragged batches never read their neighbours") {
  for (const int dim : {128, 64, 256}) {
    check<bf16>({.heads = 2,
                 .key_heads = 1,
                 .dim = dim,
                 .ragged_queries = {170, 0, 129, 131},
                 .ragged_keys = {130, 9, 0, 40},
                 .order = layout::tokens_first});
    if (small_run()) break;
  }
  check<bf16>({.dim = 128, .ragged_queries = {1, 5, 0, 2, 80}, .causal = true});
}

TEST_CASE("backward: keys past their lengths get zeros") {
  const problem asked{
      .batches = 3, .queries = 70, .keys = 260, .dim = 128, .key_lengths = {2, 0, 130}};
  check<bf16>(asked);
  check_backward<bf16>(asked, [](const arrays<bf16>& a) {
    lw::attention_backward(a.q, a.k, a.v, a.o, a.log_sum_exp, a.d_o, a.dq, a.dk, a.dv,
                           {.key_lengths = a.key_lengths, .repeatable = true}, a.stream);
    cudaStreamCaptureStatus capture{};
    cuda(cudaStreamIsCapturing(a.stream, &capture));
    if (capture != cudaStreamCaptureStatusNone) return;
    for (const bf16* gradient : {a.dk.data_handle(), a.dv.data_handle()}) {
      std::vector<std::uint16_t> last_rows(130 * 128, 1);
      cuda(cudaMemcpyAsync(last_rows.data(), gradient + 130 * 128, 130 * 128 * sizeof(bf16),
                           cudaMemcpyDeviceToHost, a.stream));
      cuda(cudaStreamSynchronize(a.stream));
      REQUIRE(std::ranges::all_of(last_rows, [](auto bits) { return (bits & 0x7fff) == 0; }));
    }
  });
}

TEST_CASE("backward: no queries or no keys") {
  check<bf16>({.queries = 0, .keys = 70});
  check<bf16>({.queries = 70, .keys = 0});
  check<float>({.queries = 0, .keys = 0});
}

TEST_CASE("backward: sliding windows") {
  for (const lw::sliding_window window : {lw::sliding_window{70}, {0, 0}, {300, 10}, {-5, 40}}) {
    const auto visible = [=](const position& at) {
      return at.distance() <= window.before && -at.distance() <= window.after;
    };
    check<bf16>({.queries = 400, .keys = 420, .dim = 128, .rule = {.visible = visible}}, window);
    if (small_run()) break;
  }
}

TEMPLATE_TEST_CASE("backward: drawn problems", "", bf16, float) {
  random rng(7);
  const int dims[] = {64, 128, 256, 40, 1, 201};
  for (int n = 0; n < (small_run() ? 2 : 12); ++n)
    check<TestType>(draw_problem(rng, dims[n % 6], small_run() ? 70 : 170));
}

TEST_CASE("backward: soft cap, ALiBi and dropout") {
  require_gpu();
  const std::vector slopes{0.25F, 0.01F};
  const lw::buffer on_device(slopes, cudaStreamLegacy);
  const lw::buffer offset(std::vector<std::uint64_t>{5}, cudaStreamLegacy);
  cuda(cudaDeviceSynchronize());
  const lw::dropout same{.probability = 0.3F, .seed = 12};
  const auto functor =
      lw::compose(lw::soft_cap(2), lw::alibi(on_device),
                  lw::dropout{.probability = 0.3F, .seed = 7, .seed_offset = offset.data()});
  problem asked{.batches = 2, .heads = 2, .key_heads = 1, .queries = 100, .keys = 150, .dim = 128};
  asked.rule = {
      .score =
          [&](double s, const position& at) {
            return 2 * std::tanh(s / 2) - slopes[at.head] * std::abs(at.distance());
          },
      .derivative = [](double s, const position&) { return 1 - std::pow(std::tanh(s / 2), 2); },
      .dropout =
          [&](const position& at) {
            return same.keeps(at.batch, at.head, at.query, at.key) / (1.0 - same.probability);
          },
      .score_error = 0x1p-19};
  check<__half, lw::head_size{128}>(asked, functor);
  asked.causal = true;
  asked.ragged_queries = {131, 150};
  check<__half, lw::head_size{128}>(asked, functor);
  asked.order = layout::unaligned;
  check<__half, lw::head_size{128}>(asked, functor);
}

/// Hides every third diagonal, and reports a position that it should never have been given.
struct stripes {
  int* unreal;

  __device__ bool operator()(const lw::attention_position& at) const {
    if (at.query < 0 || at.query >= at.queries || at.key < 0 || at.key >= at.keys) *unreal = 1;
    return (at.query + at.key + at.head) % 3 != 0;
  }
};

TEST_CASE("backward: block-sparse and user's masks") {
  require_gpu();
  // Whole tiles are hidden in the middle of a walk, and one block of each side sees nothing.
  const std::vector<std::uint8_t> shown{1, 0, 0, 1, 0, 0, 0, 0, 1, 1, 0, 1,
                                        0, 1, 0, 0, 1, 0, 0, 1, 0, 1, 0, 0};
  const lw::buffer blocks(shown, cudaStreamLegacy);
  lw::buffer unreal(std::vector{0}, cudaStreamLegacy);
  cuda(cudaDeviceSynchronize());
  const auto visible = [&](const position& at) {
    return shown[(at.head * 3 + at.query / 128) * 4 + at.key / 128] != 0 &&
           (at.query + at.key + at.head) % 3 != 0;
  };
  check<__half, lw::head_size{64}>(
      {.heads = 2, .key_heads = 1, .queries = 270, .keys = 390, .rule = {.visible = visible}},
      lw::compose(lw::block_sparse(lw::tensor(blocks, 2, 3, 4), 128, 128), stripes{unreal.data()}));
  REQUIRE(unreal.value() == 0);
}

TEST_CASE("backward: a bias of minus infinity hides keys and whole rows") {
  require_gpu();
  constexpr int queries = 70, keys = 90;
  const std::vector bias = tabulate(queries * keys, [](std::size_t i) {
    return i % 7 == 0 || i / keys == 5 ? -INFINITY : static_cast<float>(i % 5) / 2;
  });
  const lw::buffer on_device(bias, cudaStreamLegacy);
  cuda(cudaDeviceSynchronize());
  const problem asked{
      .queries = queries, .keys = keys, .rule = {.score = [&](double s, const position& at) {
                                          return s + bias[at.query * keys + at.key];
                                        }}};
  const lw::additive_bias functor(lw::matrix(on_device, queries, keys));
  check<bf16, lw::head_size{64}>(asked, functor);
  check<float>(asked, functor);
}

TEST_CASE("backward: 131072 tokens") {
  require_large_gpu(std::size_t{1} << 30);
  // Queries lie along dim 0, keys along 1 and values along 2, the last two with signs that take
  // turns. So all weights are 2^-17, the output is 0, and every sum is exact.
  constexpr std::size_t tokens = 1 << 17, dim = 64;
  const auto along = [](std::size_t axis, bool alternates) {
    const bf16 zero(0.F), signs[] = {bf16(1.F), bf16(alternates ? -1.F : 1.F)};
    return tabulate(tokens * dim,
                    [&](std::size_t i) { return i % dim == axis ? signs[i / dim % 2] : zero; });
  };
  const lw::stream stream;
  const lw::buffer q(along(0, false), stream), k(along(1, true), stream), v(along(2, true), stream),
      o(along(dim, false), stream), d_o(along(2, false), stream);
  const lw::buffer log_sum_exp(std::vector(tokens, std::log(1.F * tokens)), stream);
  lw::buffer<bf16> dq(q.size(), stream), dk(q.size(), stream), dv(q.size(), stream);
  lw::buffer<std::byte> memory(
      tokens * (dim + 3) * sizeof(float) + (lw::current_device().multiprocessors << 19), stream);
  lw::arena arena(memory.data(), memory.size());
  const auto head = [&](auto& x) { return lw::tensor(x, 1, 1, tokens, dim); };
  lw::attention_backward(head(q), head(k), head(v), head(o), log_sum_exp, head(d_o), head(dq),
                         head(dk), head(dv), {.scale = 1.F}, {stream, arena});
  const auto same = [](const lw::buffer<bf16>& got, const std::vector<bf16>& wanted) {
    return std::ranges::equal(got.to_host(), wanted, {}, __bfloat162float, __bfloat162float);
  };
  CHECK(same(dq, along(1, false)));
  CHECK(same(dk, along(0, true)));
  CHECK(same(dv, along(2, false)));
}

TEST_CASE("backward: bad input is named") {
  const auto at = [](int place, int heads = 2, int tokens = 4, int dim = 8) {
    return lw::tensor(address<bf16>(256 * place), 1, heads, tokens, dim);
  };
  const cuda::std::span sums(address<float>(), 8);
  const auto call = [&](auto o, auto log_sum_exp, auto d_o, auto dq, auto dk, auto dv) {
    return [=] { lw::attention_backward(at(0), at(1), at(2), o, log_sum_exp, d_o, dq, dk, dv); };
  };
  require_error("o has shape 1 x 1 x 4 x 8 but q",
                call(at(3, 1), sums, at(4), at(5), at(6), at(7)));
  require_error("d_o has shape", call(at(3), sums, at(4, 2, 3), at(5), at(6), at(7)));
  require_error("dq has shape", call(at(3), sums, at(4), at(5, 2, 4, 7), at(6), at(7)));
  require_error("dk has shape", call(at(3), sums, at(4), at(5), at(6, 1), at(7)));
  require_error("dv has shape", call(at(3), sums, at(4), at(5), at(6), at(7, 1)));
  require_error("log_sum_exp has 7 items", call(at(3), sums.first(7), at(4), at(5), at(6), at(7)));
  require_error("dq overlaps d_o", call(at(3), sums, at(4), at(4), at(6), at(7)));
  require_error("dv overlaps dk", call(at(3), sums, at(4), at(5), at(6), at(6)));
  require_error("query heads are no multiple", [&] {
    lw::attention_backward(at(0, 3), at(1), at(2), at(3, 3), sums, at(4, 3), at(5, 3), at(6),
                           at(7));
  });
  require_error("the head size is 257", [&] {
    const auto x = at(0, 1, 1, 257);
    lw::attention_backward(x, x, x, x, sums, x, x, x, x);
  });
  for (const float probability : {-0.1F, 1.F, NAN}) {
    require_error("dropout probability", [&] {
      lw::detail::operands inputs;
      lw::dropout{.probability = probability}.check("attention", {}, inputs);
    });
  }
}

TEST_CASE("dropout: both layouts of accumulators agree with each weight's own verdict") {
  const lw::dropout drop{.probability = 0.4F, .seed = 3};
  int wrong = 0;
  for (int lane = 0; lane < 32; ++lane) {
    const int row = 48 + lane / 4, column = 16 + lane % 4 * 2;
    std::vector<float> plain(24, 1), transposed(24, 1);
    drop.apply<24>(plain.data(), {1, 2, row, column, 99, 99});
    drop.apply<24, true>(transposed.data(), {1, 2, column, row, 99, 99});
    for (int i = 0; i < 24; ++i) {
      const int down = row + i % 4 / 2 * 8, across = column + i / 4 * 8 + i % 2;
      wrong += plain[i] != drop.factor({1, 2, down, across, 99, 99}) ? 1 : 0;
      wrong += transposed[i] != drop.factor({1, 2, across, down, 99, 99}) ? 1 : 0;
    }
  }
  REQUIRE(wrong == 0);
}

TEST_CASE("dropout: the rate is the one asked for, and neighbours are unrelated") {
  constexpr int side = 512;
  constexpr double count = side * side;
  for (const double p : {0.0, 0.001, 0.1, 0.5}) {
    const lw::dropout drop{.probability = static_cast<float>(p), .seed = 1};
    const auto rate = [&](const auto& event) {
      int hits = 0;
      for (int i = 0; i < side * side; ++i) hits += event(i / side, i % side) ? 1 : 0;
      return hits / count;
    };
    const double variance = p * (1 - p);
    CHECK(std::abs(rate([&](int q, int k) { return !drop.keeps(0, 0, q, k); }) - p) <=
          5 * std::sqrt(variance / count));
    const int steps[][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}, {0, 0, 0, 8}};
    for (const int* step : steps) {
      const double both = rate([&](int q, int k) {
        return !drop.keeps(0, 0, q, k) && !drop.keeps(step[0], step[1], q + step[2], k + step[3]);
      });
      CHECK(std::abs(both - p * p) <= 7 * p / side + variance / 256);
    }
  }
}

}  // namespace
}  // namespace test::attention
