#include <bit>
#include <lanework/core/arena.cuh>

#include "harness.cuh"

namespace {

using harness::allocate;
using harness::calls;
using reference::neighbourhood;
using word = std::uint32_t;

// Integer rules are exact, and these give each place of the neighbourhood its own odd weight. So a
// wrong item anywhere, at any step, changes the result.

struct line_rule {
#pragma nv_exec_check_disable
  template <class U>
  __host__ __device__ word operator()(U u) const {
    return 3 * u(-5) + 5 * u(-4) + 7 * u(-1) + 9 * u(0) + 11 * u(2) + 13 * u(5) +
           static_cast<word>(u.index(0) + 1000 * u.step() + 77 * u.batch() + u.extent(0));
  }
};

struct box_rule {
#pragma nv_exec_check_disable
  template <class U>
  __host__ __device__ word operator()(U u) const {
#ifdef __CUDA_ARCH__
    // Also for cells whose results are dropped, a rule may look its place up in a table.
    for (int axis = 0; axis < 2; ++axis) {
      if (u.index(axis) < 0 || u.index(axis) >= u.extent(axis) || u.step() < 0) __trap();
    }
#endif
    return 3 * u(-1, -1) + 5 * u(-1, 0) + 7 * u(-1, 1) + 9 * u(0, -1) + 11 * u(0, 0) +
           13 * u(0, 1) + 15 * u(1, -1) + 17 * u(1, 0) + 19 * u(1, 1);
  }
};

/// Two fields that evolve and one that stays, each of its own type.
struct coupled_rule {
#pragma nv_exec_check_disable
  template <class U, class V, class C>
  __host__ __device__ cuda::std::tuple<word, std::uint16_t> operator()(U u, V v, C c) const {
    const auto place = static_cast<word>(u.index(0) + 1000 * u.index(1) + 77 * u.step());
    return {3 * u(-2, 1) + 5 * u(0, -3) + 7 * u(1, 3) + 9 * v(2, -2) + 11 * c(-1, 1) + place,
            static_cast<std::uint16_t>(u(2, 0) + 3 * v(-1, 2) + 5 * c)};
  }
};

struct cube_rule {
#pragma nv_exec_check_disable
  template <class U>
  __host__ __device__ word operator()(U u) const {
    return 3 * u(-1, -1, -1) + 5 * u(-1, 0, 0) + 7 * u(0, -1, 0) + 9 * u(0, 0, -1) +
           11 * u(0, 0, 0) + 13 * u(0, 0, 1) + 15 * u(0, 1, 0) + 17 * u(1, 0, 0) +
           19 * u(1, 1, -1) + 21 * u(0, -1, 1) + static_cast<word>(u.index(1));
  }
};

struct wide_cube_rule {
#pragma nv_exec_check_disable
  template <class U>
  __host__ __device__ word operator()(U u) const {
    return 3 * u(-2, 0, 0) + 5 * u(2, -1, 0) + 7 * u(0, -3, 0) + 9 * u(0, 3, 1) + 11 * u(0, 0, 0) +
           13 * u(0, 2, -2) + 15 * u(1, 0, 2) + static_cast<word>(u.index(1));
  }
};

/// A mean. It ends in a product, which a compiler would like to fuse into the next step's sums.
struct mean_rule {
#pragma nv_exec_check_disable
  template <class U>
  __host__ __device__ auto operator()(U u) const {
    return (0.75F * u(0, 0) + 0.75F * u(0, 1) + u(0, -1) + u(-1, 0) + u(1, 0)) * 0.21F;
  }
};

struct wide_mean_rule {
#pragma nv_exec_check_disable
  template <class U>
  __host__ __device__ double operator()(U u) const {
    return 0.1 * u(-2, 0, 0) + 0.2 * u(1, -2, 1) + 0.3 * u(2, 1, -2) + 0.4 * u(0, 2, 2);
  }
};

struct row_mean_rule {
#pragma nv_exec_check_disable
  template <class U>
  __host__ __device__ auto operator()(U u) const {
    return 0.125F * u(0, -1) + 0.5F * u(0, 0) + 0.25F * u(0, 1);
  }
};

/// As a rule might that looks its neighbours up in a table.
struct inner_rule {
  __device__ std::uint8_t operator()(auto u) const {
    for (int axis = 0; axis < 2; ++axis) {
      if (u.index(axis) < 1 || u.index(axis) + 1 >= u.extent(axis)) __trap();
    }
    return u(0, -1) + 2 * u(1, 1);
  }
};

/// A packed grid, as the type of view that the harness uses, so that it needs no more kernels.
template <class T>
auto as_grid(T* data, std::size_t rows, std::size_t columns, std::size_t batch = 1) {
  return lw::detail::strided_mdspan<3>(data, lw::detail::extents<3>(batch, rows, columns),
                                       {rows * columns, columns, 1});
}

template <lw::stencil_tiling Tile = lw::stencil_tiling{}, class In, class Out>
void launch(const harness::call& c, const In& input, const Out& output, auto radius, auto rule,
            const auto& fill, cudaStream_t stream) {
  const auto options = c.options<lw::stencil_options_for<In, Out>>(fill);
  if (c.is_single) return lw::stencil(input, output, radius, rule, options, stream);
  lw::stencil_steps<Tile>(input, output, radius, rule, c.setup.steps, options, stream);
}

/// For a rule over one array of T. The reference computes with Exact.
template <class T, class Exact, class Rule, lw::stencil_tiling Tile, int... Radius>
harness::subject one_field(double error_per_step = 0) {
  return {.radius = {Radius...},
          .inputs = {allocate<T>},
          .residual = allocate<lw::detail::stencils::residual_t<T>>,
          .rule = [](const reference::site& here) -> std::array<double, 2> {
            return {static_cast<double>(Rule{}(neighbourhood<Exact>(here, 0)))};
          },
          .error_per_step = error_per_step,
          .launch =
              [](const harness::call& c, cudaStream_t stream) {
                launch<Tile>(c, c.inputs[0].view<T, sizeof...(Radius)>(),
                             c.outputs[0].view<T, sizeof...(Radius)>(), lw::radius<Radius...>,
                             Rule{}, T(1), stream);
              }};
}

constexpr lw::stencil_tiling tuned{};

}  // namespace

TEST_CASE("stencils along one axis match the reference") {
  harness::exercise(60, one_field<word, word, line_rule, tuned, 5>());
}

TEST_CASE("stencils over two axes match the reference") {
  harness::exercise(100, one_field<word, word, box_rule, tuned, 1, 1>());
  harness::exercise(45, one_field<word, word, box_rule, tuned, 1, 1>(), calls::usual);
}

TEST_CASE("stencils over three axes match the reference") {
  harness::exercise(60,
                    one_field<word, word, cube_rule, lw::stencil_tiling{.steps = 2}, 1, 1, 1>());
  harness::exercise(24, one_field<word, word, cube_rule, tuned, 1, 1, 1>(), calls::usual);
}

TEST_CASE("wide stencils over three axes match the reference") {
  harness::exercise(40, one_field<word, word, wide_cube_rule, tuned, 2, 3, 2>());
  harness::exercise(36, one_field<word, word, wide_cube_rule, tuned, 2, 3, 2>(), calls::usual);
}

TEST_CASE("several fields of different types evolve together") {
  const auto rule = [](const reference::site& here) -> std::array<double, 2> {
    const auto [u, v] = coupled_rule{}(neighbourhood<word>(here, 0), neighbourhood<word>(here, 1),
                                       neighbourhood<word>(here, 2));
    return {static_cast<double>(u), static_cast<double>(v)};
  };
  const auto call = [](const harness::call& c, cudaStream_t stream) {
    launch<lw::stencil_tiling{.steps = 2}>(
        c,
        lw::zip(c.inputs[0].view<word, 2>(), c.inputs[1].view<std::uint16_t, 2>(),
                c.inputs[2].view<const std::uint8_t, 2>()),
        lw::zip(c.outputs[0].view<word, 2>(), c.outputs[1].view<std::uint16_t, 2>()),
        lw::radius<2, 3>, coupled_rule{},
        cuda::std::tuple<word, std::uint16_t, std::uint8_t>(1, 2, 3), stream);
  };
  const harness::subject coupled{
      .radius = {2, 3},
      .inputs = {allocate<word>, allocate<std::uint16_t>, allocate<std::uint8_t>},
      .outputs = 2,
      .rule = rule,
      .launch = call};
  harness::exercise(60, coupled);
  harness::exercise(60, coupled, calls::usual);
}

// Items stay within 1 and errors do not grow, as the weights add up to less than 1.
TEST_CASE("real numbers are within their rounding errors of the reference") {
  constexpr double arithmetic = 7 * test::roundoff<float>;
  for (const auto kind : {calls::any, calls::usual}) {
    harness::exercise(20, one_field<float, double, mean_rule, tuned, 1, 1>(arithmetic), kind);
    harness::exercise(
        30,
        one_field<__half, double, row_mean_rule, tuned, 0, 1>(arithmetic + test::roundoff<__half>),
        kind);
    harness::exercise(
        20, one_field<double, double, wide_mean_rule, tuned, 2, 2, 2>(8 * test::roundoff<double>),
        kind);
  }
}

TEST_CASE("fused steps give the bits of single steps") {
  test::trials(24, [](test::trial& t) {
    const std::int64_t steps = 1 + static_cast<std::int64_t>(t.rng().below(25));
    const std::size_t rows = 20 + t.rng().below(test::small_run() ? 30 : 200);
    const std::size_t columns = 300 + t.rng().below(300);
    const auto mode = static_cast<lw::border>(t.size() % 6);
    const auto u = t.input<float>(rows * columns);
    const auto fused = t.output<float>(u.size());
    const test::array<float> single[] = {t.output<float>(u.size()), t.output<float>(u.size())};
    const auto grid = [&](const test::array<float>& a) { return as_grid(a.data(), rows, columns); };
    t.run(
        [&](cudaStream_t stream) {
          lw::stencil_steps(grid(u), grid(fused), lw::radius<1, 1>, mean_rule{}, steps,
                            {.border = mode}, stream);
          for (std::int64_t step = 0; step < steps; ++step) {
            lw::stencil(grid(step == 0 ? u : single[step % 2]), grid(single[(step + 1) % 2]),
                        lw::radius<1, 1>, mean_rule{}, {.border = mode}, stream);
          }
        },
        [&] { test::require_equal(fused.host(), single[steps % 2].host()); });
  });
}

TEST_CASE("one step never gives the rule the index of a fixed cell") {
  test::trials(24, [](test::trial& t) {
    const std::size_t rows = 1 + t.rng().below(30);
    const std::size_t columns = (1 + t.rng().below(200)) * 4;
    const auto u = t.input<std::uint8_t>(rows * columns);
    const auto next = t.output<std::uint8_t>(u.size());
    t.run(
        [&](cudaStream_t stream) {
          lw::stencil(as_grid(u.data(), rows, columns), as_grid(next.data(), rows, columns),
                      lw::radius<1, 1>, inner_rule{}, {.border = lw::border::fixed}, stream);
        },
        [&] {
          const auto before = u.host();
          std::vector wanted(before.begin(), before.end());
          for (std::size_t i = columns; i + columns < u.size(); ++i) {
            if ((i + 1) % columns > 1) wanted[i] = before[i - 1] + 2 * before[i + columns + 1];
          }
          test::require_equal(next.host(), wanted);
        });
  });
}

TEST_CASE("a NaN spreads only as far as the rule reads, and reaches the residual") {
  test::require_gpu();
  constexpr int side = 40;
  std::vector<float> start(side * side, 1);
  start[20 * side + 20] = NAN;
  lw::buffer u(start);
  lw::buffer<float> residual(1);
  const auto grid = as_grid(u.data(), side, side);
  lw::stencil_steps(grid, grid, lw::radius<1, 1>, mean_rule{}, 3, {.residual = residual});
  const std::vector<float> result = u.to_host();
  for (int i = 0; i < side * side; ++i) {
    REQUIRE(std::isnan(result[i]) == (std::abs(i / side - 20) + std::abs(i % side - 20) <= 3));
  }
  REQUIRE(std::isnan(residual.value()));
}

TEST_CASE("an empty grid has a residual of 0") {
  test::require_gpu();
  lw::buffer residual(std::vector{1.0F});
  lw::stencil_steps(as_grid<float>(nullptr, 0, 5), as_grid<float>(nullptr, 0, 5), lw::radius<1, 1>,
                    mean_rule{}, 20, {.residual = residual});
  REQUIRE(residual.value() == 0);
}

TEST_CASE("many steps take one more grid of scratch") {
  test::require_gpu();
  constexpr std::size_t side = 1000;
  constexpr std::size_t steps = 30;
  lw::buffer u(std::vector<float>(side * side));
  lw::buffer<float> result(u.size());
  lw::buffer<std::byte> memory(2 * u.size() * sizeof(float));
  for (const std::size_t size : {side, side - 2 * steps}) {
    lw::arena arena(memory.data(), memory.size());
    lw::stencil_steps(as_grid(u.data(), side, side), as_grid(result.data(), size, size),
                      lw::radius<1, 1>, mean_rule{}, steps,
                      {.border = size < side ? lw::border::halo : lw::border::wrap},
                      {cudaStream_t{}, arena});
    CHECK(arena.peak() <= u.size() * sizeof(float) + 512);
  }
}

TEST_CASE("grids past 2^32 cells, and batches past 65535") {
  constexpr std::size_t size = (std::size_t{1} << 32) + (1 << 20);
  test::require_large_gpu(2 * size * sizeof(word));
  lw::buffer<word> u(size);
  lw::buffer<word> result(size);
  const word one = 1;
  test::cuda(cudaMemset(u.data(), 0, size * sizeof(word)));
  test::cuda(cudaMemcpy(u.data() + size - 1, &one, sizeof one, cudaMemcpyHostToDevice));

  // Only the last cell is not 0, so the last row shows three of the rule's weights.
  constexpr std::size_t columns = 1024;
  std::vector<word> wanted(columns);
  wanted[0] = 9;
  wanted[columns - 1] = 11;
  wanted[columns - 2] = 13;
  for (const std::size_t rows : {size / columns, std::size_t{32}}) {
    const auto from = as_grid(u.data(), rows, columns, size / rows / columns);
    const auto to = as_grid(result.data(), rows, columns, size / rows / columns);
    for (const bool is_single : {true, false}) {
      word* const last_row = result.data() + size - columns;
      test::cuda(cudaMemset(last_row, 0xff, columns * sizeof(word)));
      const lw::stencil_options_for<decltype(from)> options{.border = lw::border::wrap};
      is_single ? lw::stencil(from, to, lw::radius<1, 1>, box_rule{}, options)
                : lw::stencil_steps(from, to, lw::radius<1, 1>, box_rule{}, 1, options);
      std::vector<word> got(columns);
      test::cuda(cudaMemcpy(got.data(), last_row, columns * sizeof(word), cudaMemcpyDeviceToHost));
      test::require_equal(got, wanted);
    }
  }
}

TEST_CASE("bad arguments are named") {
  using options = lw::stencil_options<float, float>;
  using enum lw::border;
  const auto at = [](std::size_t offset, std::size_t rows = 8, std::size_t columns = 8) {
    return as_grid(test::address<float>(offset), rows, columns);
  };
  const auto once = [](const std::string& words, auto from, auto to, const options& given = {}) {
    test::require_error(words,
                        [&] { lw::stencil(from, to, lw::radius<1, 1>, mean_rule{}, given); });
  };
  const auto many = [](const std::string& words, auto from, auto to, std::int64_t steps,
                       const options& given = {}) {
    test::require_error(
        words, [&] { lw::stencil_steps(from, to, lw::radius<1, 1>, mean_rule{}, steps, given); });
  };
  once("output has shape 1 x 8 x 7 but the input has shape 1 x 8 x 8", at(0), at(100, 8, 7));
  once("less its halo (radius x steps) has shape 1 x 6 x 6", at(0), at(100), {.border = halo});
  once("only stencil_steps works in place", at(0), at(0));
  once("input is null", as_grid<float>(nullptr, 8, 8), at(0));
  once("border has 3 entries but the radius has 2", at(0), at(100), {.border = {wrap, wrap, wrap}});
  once("wraps at only one end of axis 1", at(0), at(100), {.border = {fixed, {wrap, clamp}}});
  once("border 9 is unknown", at(0), at(100), {.border = std::bit_cast<lw::border>('\11')});
  once("norm 9 is unknown", at(0), at(100), {.norm = std::bit_cast<lw::residual_norm>('\11')});
  once("residual overlaps output", at(0), at(100), {.residual = test::address<float>(120)});
  once("the limit is 2^30", at(0, 1, 1ULL << 31), at(0, 1, 1ULL << 31), {.border = wrap});
  many("steps is -1", at(0), at(100), -1);
  many("without being the same items", at(0), at(1), 2);
  many("too small for a halo of 5", at(0), at(100), 5, {.border = halo});
}

TEST_CASE("an axis is extended as scipy.ndimage extends it") {
  using enum lw::border;
  // The cells at -5 to 7 of a grid of three; a dot is the constant.
  for (const auto& [mode, wanted] : {std::pair{constant, ".....abc....."},
                                     {clamp, "aaaaaabcccccc"},
                                     {wrap, "bcabcabcabcab"},
                                     {reflect, "bccbaabccbaab"},
                                     {mirror, "babcbabcbabcb"}}) {
    const auto axis = lw::detail::stencils::make_axis(3, 5, mode, {0, 3}, 1);
    for (int i = -5; i < 8; ++i) {
      const auto found = axis.resolve(i);
      CHECK((found.is_fill ? '.' : 'a' + found.at) == wanted[i + 5]);
      CHECK('a' + reference::extend(i, 3, mode).value_or('.' - 'a') == wanted[i + 5]);
    }
  }
}
