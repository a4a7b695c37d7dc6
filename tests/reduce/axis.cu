#include <lanework/reduce.cuh>
#include <support/layout.cuh>
#include <support/ordeal.cuh>

namespace {

/// Reduces random layouts of Item along a random axis, or none, into random layouts of Result.
/// `check(line, result)` sees the items of one result in order.
template <class Item, class Result, class Fill = test::any_values>
void check_axes(const auto& reduce, const auto& check, Fill fill = {}) {
  test::trials(100, [&](test::trial& t) {
    const std::size_t most = t.size() % 10 == 9 ? 1'000'000 : 50'000;
    const auto from = test::layout3::draw(test::layout3::draw_extents(most, t.rng()), t.rng());
    const std::size_t axis = t.rng().below(7) / 2;  // 3 for the whole array
    test::index3 kept = from.extent;
    for (std::size_t each = 0; each < 3; ++each)
      kept[each] = each == axis || axis == 3 ? 1 : kept[each];
    const auto to = test::layout3::draw(kept, t.rng());
    CAPTURE(from.extent, from.stride, axis);

    const auto x = t.input<Item>(from.span, fill);
    const auto y = t.output<Result>(to.span);
    const std::optional<int> option =
        axis == 3 ? std::nullopt : std::optional(static_cast<int>(axis) - 3);
    t.run(
        [&](cudaStream_t stream) {
          reduce(from.over(x.data()), to.over(y.data()), option, stream);
        },
        [&] {
          std::vector<std::vector<Item>> lines(to.span);
          from.for_each(
              [&](test::index3 at) { lines[to.offset(at)].push_back(x.host()[from.offset(at)]); });
          to.for_each([&](test::index3 at) {
            if (!check(lines[to.offset(at)], y.host()[to.offset(at)]))
              FAIL("result " << at[0] << " " << at[1] << " " << at[2]);
          });
        });
  });
}

}  // namespace

TEST_CASE("sum along any axis") {
  check_axes<std::uint8_t, unsigned>(
      [](auto x, auto y, auto axis, auto stream) { lw::sum(x, y, {.axis = axis}, stream); },
      [](const auto& line, unsigned sum) {
        return sum == std::accumulate(line.begin(), line.end(), 0U);
      });
}

TEST_CASE("an ordered reduction along any axis") {
  const test::affine init{3, 5};
  check_axes<test::affine, test::affine>(
      [&](auto x, auto y, auto axis, auto stream) {
        lw::reduce(x, y, init, test::compose{}, {.axis = axis}, stream);
      },
      [&](const auto& line, test::affine got) {
        const auto wanted = std::accumulate(line.begin(), line.end(), init, test::compose{});
        return got.scale == wanted.scale && got.shift == wanted.shift;
      });
}

TEST_CASE("argmax along any axis takes the first of ties") {
  check_axes<float, int>(
      [](auto x, auto y, auto axis, auto stream) { lw::argmax(x, y, {.axis = axis}, stream); },
      [](const auto& line, int index) {
        return index == std::ranges::max_element(line) - line.begin();
      },
      test::whole_numbers{0, 300});
}

TEST_CASE("variance along any axis") {
  check_axes<float, float>(
      [](auto x, auto y, auto axis, auto stream) { lw::variance(x, y, {.axis = axis}, stream); },
      [](const auto& line, float variance) {
        const auto n = static_cast<double>(line.size());
        const double mean = std::accumulate(line.begin(), line.end(), 0.0) / n;
        double squares = 0;
        for (const float item : line) squares += (item - mean) * (item - mean);
        // At most 256 merges of terms up to 1.
        return test::close(variance, squares / n, 256 * test::roundoff<float>);
      });
}

TEST_CASE("halves accumulate in float: whole, as a row and as a column") {
  test::require_gpu();
  std::vector<float> order = {-60000, -60000, 60000, 60000};
  do {
    std::vector<__half> twice;
    for (const float item : order) twice.insert(twice.end(), 2, __half(item));
    const lw::buffer x(twice);
    const lw::buffer row(std::vector<__half>(order.begin(), order.end()));
    lw::buffer<__half> sums(4);
    lw::sum(row, sums.data());
    lw::sum(lw::matrix(row, 1, 4), sums.span(1, 1), {.axis = 1});
    lw::sum(lw::matrix(x, 4, 2), sums.span(2), {.axis = 0});
    test::require_close(sums.to_host(), std::vector<test::bounded>(4));
  } while (std::ranges::next_permutation(order).found);
}

TEST_CASE("an empty axis gives identities, and lazy inputs broadcast") {
  test::require_gpu();
  const lw::buffer x(std::vector<float>{1, 2, 3, 4, 5, 6});
  lw::buffer sums(std::vector<float>{7, 7});
  lw::sum(lw::matrix(x, 0, 2), sums, {.axis = 0});
  CHECK(sums.to_host() == std::vector<float>{0, 0});
  lw::sum(lw::matrix(x, 0, 2), sums.span(0, 0), {.axis = 1});
  lw::dot(lw::matrix(x, 2, 3), lw::iota(3), sums, {.axis = 1});
  CHECK(sums.to_host() == std::vector<float>{8, 17});
}

TEST_CASE("a bad axis or output shape is named") {
  const auto x = lw::matrix(test::address<const float>(), 3, 4);
  const cuda::std::span three(test::address<float>(), 3);
  test::require_error("sum: axis 2 is out of range for an input of rank 2",
                      [&] { lw::sum(x, three, {.axis = 2}); });
  test::require_error("output has 3 items but the result has 4 items",
                      [&] { lw::sum(x, three, {.axis = 0}); });
}

TEST_CASE("reduction plans fill the GPU and bound their scratch") {
  const lw::device_facts device{90, 132, 2048, 227 << 10, 228 << 10, 50 << 20};
  test::random rng(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const std::size_t length = rng.extent(1 << 28);
    const std::size_t kept = lw::detail::ceil_div(1 << 28, length);
    CAPTURE(length);
    const auto rows = lw::detail::plan_rows(kept, length, {512, 16}, 32, 32, device);
    REQUIRE(rows.blocks() >= 4 * 132);
    REQUIRE((rows.parts == 1 || kept * rows.parts * 32 <= lw::detail::mailbox_bytes));
    const auto columns = lw::detail::plan_columns(kept, length, kept, {512, 16}, 4, 128, device);
    REQUIRE(std::size_t{columns.strips} * columns.across * 4 >= kept);
    REQUIRE(columns.across * columns.layers <= 512);
    REQUIRE(columns.strips * columns.parts >= 2 * 132);
    REQUIRE((columns.parts == 1 || columns.parts * 100 < length));
  }
}
