#include <algorithm>
#include <lanework/polygon.cuh>
#include <limits>
#include <numbers>
#include <support/ordeal.cuh>
#include <utility>

namespace {

using flag = std::uint8_t;

template <class P>
auto crossing(P a, P b, decltype(P::y) y) {
  if (b.y < a.y) std::swap(a, b);
  return a.x + (y - a.y) * (b.x - a.x) / (b.y - a.y);
}

/// The plain rule, in the points' own precision, since the result must be exactly its.
template <class P>
std::vector<flag> reference(std::span<const P> points, std::span<const P> vertices,
                            std::span<const int> offsets) {
  std::vector<flag> inside(points.size());
  for (std::size_t ring = 0; ring + 1 < offsets.size(); ++ring) {
    for (int v = offsets[ring]; v < offsets[ring + 1]; ++v) {
      const P a = vertices[v];
      const P b = vertices[v + 1 < offsets[ring + 1] ? v + 1 : offsets[ring]];
      flag* answer = inside.data();
      for (const P *p = points.data(), *end = p + points.size(); p != end; ++p, ++answer) {
        if ((a.y > p->y) != (b.y > p->y) && p->x < crossing(a, b, p->y)) *answer ^= 1;
      }
    }
  }
  return inside;
}

enum shape : int {
  coast,
  scribble,
  lattice,
  speck,
  overflowing,
  underflowing,
  outlier,
  vast,
  shapes
};

template <class P>
void draw_vertices(std::span<P> vertices, shape kind, test::random& rng) {
  using T = decltype(P::x);
  using limits = std::numeric_limits<T>;
  for (std::size_t v = 0; v < vertices.size(); ++v) {
    double x = rng.between(-1, 1);
    double y = rng.between(-1, 1);
    if (kind == coast || kind == outlier || kind == vast) {
      const double angle = 2 * std::numbers::pi * v / vertices.size();
      const double radius = 1 + 0.3 * std::sin(9 * angle) + 10 * x / (20 + vertices.size());
      x = radius * std::cos(angle) + (kind == outlier && v == 0 ? 1e4 : 0);
      y = radius * std::sin(angle);
    } else if (kind == lattice) {  // level, upright, repeated and empty edges
      x = std::round(3 * x);
      y = std::round(3 * y);
    } else if (kind == speck) {  // fewer numbers across it than the grid has cells
      x = 1 + 40 * x * limits::epsilon();
      y = -3 + 400 * y * limits::epsilon();
    }
    const double scale = kind == overflowing    ? 4 * std::sqrt(limits::max())
                         : kind == vast         ? limits::max() / 8
                         : kind == underflowing ? std::sqrt(limits::denorm_min())
                                                : 1;
    vertices[v] = {static_cast<T>(scale * x), static_cast<T>(scale * y)};
  }
}

/// Most lie on or beside vertices and edges, where the grid has to be exact.
template <class P>
P draw_point(std::span<const P> vertices, test::random& rng) {
  using T = decltype(P::x);
  constexpr T infinity = std::numeric_limits<T>::infinity();
  if (vertices.empty()) return {test::draw<T>(rng), test::draw<T>(rng)};
  const std::size_t v = rng.below(vertices.size());
  const P a = vertices[v];
  const P b = vertices[(v + 1) % vertices.size()];
  const P c = vertices[rng.below(vertices.size())];
  const auto mix = [&](T from, T to, double least, double most) {
    return static_cast<T>(from + (to - from) * rng.between(least, most));
  };
  const auto nudge = [&](T x) {
    return rng.below(3) == 0 ? x : std::nextafter(x, rng.below(2) == 0 ? infinity : -infinity);
  };
  const T odd[] = {infinity, -infinity, std::numeric_limits<T>::quiet_NaN(), a.x, a.y};
  const T y = mix(a.y, b.y, 0, 1);
  switch (rng.below(8)) {
    case 0:
      return {nudge(a.x), nudge(a.y)};
    case 1:
      return {nudge(crossing(a, b, y)), y};
    case 2:
      return {mix(a.x, c.x, -0.01, 0.01), mix(a.y, c.y, -0.004, 0.004)};
    case 3:
      return {mix(a.x, c.x, -1, 2), nudge(a.y)};
    case 4:
      return {odd[rng.below(5)], odd[rng.below(5)]};
    default:
      return {mix(a.x, c.x, -0.5, 1.5), mix(a.y, c.y, -0.5, 1.5)};
  }
}

/// Vertices, followed by points.
template <class P>
auto scene(std::size_t vertices, shape kind) {
  return [=](std::span<P> all, test::random& rng) {
    draw_vertices(all.first(vertices), kind, rng);
    for (P& point : all.subspan(vertices)) point = draw_point<P>(all.first(vertices), rng);
  };
}

/// Some rings are empty or have one or two vertices, and some vertices are in no ring.
void check_rings(test::trial& t, std::size_t points, std::size_t vertices, shape kind) {
  const std::size_t padded = vertices + vertices % 2;  // so that the points can be aligned
  const auto all = t.input<float2>(padded + points, scene<float2>(padded, kind));
  const auto offsets =
      t.input<int>(2 + t.rng().below(5), [=](std::span<int> starts, test::random& rng) {
        test::whole_numbers{0, static_cast<std::int64_t>(vertices)}(starts, rng);
        std::ranges::sort(starts);
        if (rng.below(4) > 0) starts.front() = 0;
        if (rng.below(4) > 0) starts.back() = static_cast<int>(vertices);
      });
  const auto inside = t.output<flag>(points);
  t.run(
      [&](cudaStream_t stream) {
        lw::points_in_polygon(all.span().subspan(padded), all.span().first(vertices),
                              offsets.span(), inside.span(), stream);
      },
      [&] {
        test::require_equal(inside.host(), reference(all.host().subspan(padded),
                                                     all.host().first(vertices), offsets.host()));
      });
}

constexpr std::size_t grid_points = 8200;

/// While it lives, `grid_points` are given a grid, and so are half as many in double.
class with_grid {
 public:
  with_grid() = default;
  ~with_grid() { count_ = real_; }
  with_grid(const with_grid&) = delete;
  with_grid& operator=(const with_grid&) = delete;

 private:
  int& count_ = lw::detail::facts("test").multiprocessors;
  int real_ = std::exchange(count_, 1);
};

std::vector<flag> locate_once(const std::vector<float2>& points,
                              const std::vector<float2>& vertices,
                              const std::vector<int>& offsets) {
  lw::buffer on_device(points);
  lw::buffer corners(vertices);
  lw::buffer starts(offsets);
  lw::buffer<flag> inside(points.size());
  if (offsets.empty()) {
    lw::points_in_polygon(on_device, corners, inside);
  } else {
    lw::points_in_polygon(on_device, corners, starts, inside);
  }
  return inside.to_host();
}

/// With a grid and without, which must agree.
std::vector<flag> locate(std::vector<float2> points, const std::vector<float2>& vertices,
                         const std::vector<int>& offsets = {}) {
  const std::vector direct = locate_once(points, vertices, offsets);
  const with_grid grid;
  points.resize(grid_points);
  std::vector gridded = locate_once(points, vertices, offsets);
  gridded.resize(direct.size());
  if (std::ranges::is_sorted(offsets)) test::require_equal(gridded, direct);
  return direct;
}

const std::vector<float2> square = {{0, 0}, {1, 0}, {1, 1}, {0, 1}};

struct swap_axes {
  __device__ double2 operator()(double2 p) const { return {p.y, p.x}; }
};

}  // namespace

TEST_CASE("points_in_polygon follows the plain rule for any number of points") {
  test::ordeal([](test::trial& t) { check_rings(t, t.size(), t.size() > 100'000 ? 7 : 90, coast); },
               1'300'000);
}

TEST_CASE("points_in_polygon follows the plain rule for awkward polygons") {
  test::require_gpu();
  for (unsigned number = 0; number < (test::small_run() ? 1 : 6) * shapes; ++number) {
    test::trial t(0, number);
    INFO("trial " << number);
    const std::size_t vertices = number < shapes ? 40 : t.rng().extent(1000);
    const auto kind = static_cast<shape>(number % shapes);
    check_rings(t, t.rng().extent(4000), vertices, kind);
    const with_grid grid;
    test::trial again(0, number);
    check_rings(again, grid_points, vertices, kind);
  }
}

TEST_CASE("points_in_polygon takes long borders, tangles and overflowing products") {
  test::require_large_gpu();
  test::trial border(0, 0);
  check_rings(border, 200, 150'000, coast);
  test::trial tangle(0, 1);
  check_rings(tangle, 500, 20'000, scribble);
  // Every crossing is infinite, so the edges touch more cells than the lists have room for.
  test::trial overflow(0, 2);
  check_rings(overflow, 500, 20'000, vast);
}

TEST_CASE("points_in_polygon takes doubles, lazy points, zipped vertices and a tiling") {
  const auto check = [](test::trial& t) {
    const std::size_t vertices = t.rng().extent(200);
    const std::size_t points = 5000;
    std::vector<double2> all(vertices + points);
    scene<double2>(vertices, static_cast<shape>(t.size() % shapes))(all, t.rng());
    const lw::buffer x(test::tabulate(vertices, [&](std::size_t v) { return all[v].x; }));
    const lw::buffer y(test::tabulate(vertices, [&](std::size_t v) { return all[v].y; }));
    const lw::buffer swapped(test::tabulate(
        points, [&](std::size_t i) { return double2{all[vertices + i].y, all[vertices + i].x}; }));
    const std::size_t taken = t.rng().below(points);
    const lw::buffer count(std::vector{taken});
    lw::buffer inside(std::vector<flag>(points, 7));
    lw::points_in_polygon<lw::tiling{.threads = 96, .items = 3}>(
        lw::take(lw::map(swapped, swap_axes{}), count), lw::zip(x, y), inside);

    std::vector wanted = reference<double2>({&all[vertices], taken}, {all.data(), vertices},
                                            std::vector{0, static_cast<int>(vertices)});
    wanted.resize(points, 7);
    test::require_equal(inside.to_host(), wanted);
  };
  test::trials(2 * shapes, check);
  const with_grid grid;
  test::trials(2 * shapes, check);
}

TEST_CASE("the unit square contains its left and bottom sides") {
  test::require_gpu();
  const float under = std::nextafter(1.F, 0.F);
  test::require_equal(
      locate({{0, 0}, {0, 0.5}, {0.5, 0}, {under, under}, {1, 0}, {0, 1}, {1, 1}, {-1e-30F, 0.5}},
             square),
      {1, 1, 1, 1, 0, 0, 0, 0});
}

TEST_CASE("a point on a shared edge is in exactly one of the two polygons") {
  test::require_gpu();
  const float2 a{0.1F, 0.3F};
  const float2 b{0.9F, 1.7F};
  const std::vector points = test::tabulate(1000, [&](std::size_t i) {
    const float y = 0.4F + 0.001F * static_cast<float>(i);
    return float2{std::nextafter(crossing(a, b, y), i % 2 == 0 ? 0.F : crossing(a, b, y)), y};
  });
  const std::vector left = locate(points, {a, b, {-5, 1}});
  const std::vector right = locate(points, {b, a, {5, 1}});
  for (std::size_t i = 0; i < points.size(); ++i) REQUIRE(left[i] + right[i] == 1);
}

TEST_CASE("empty and faulty polygons") {
  test::require_gpu();
  const std::vector<float2> centre = {{0.5, 0.5}};
  CHECK(locate(centre, {})[0] == 0);
  CHECK(locate(centre, square, {0})[0] == 0);
  CHECK(locate(centre, square, {-5, 1000})[0] == 1);
  CHECK(locate(centre, square, {3, 1, 1000, -7, 2})[0] <= 1);
  for (const float bad : {NAN, INFINITY}) {
    CHECK(locate(centre, {{0, 0}, {1, 0}, {1, 1}, {bad, 2}, {0, 1}})[0] == 0);
    CHECK(locate(centre, {{0, 0}, {1, 0}, {1, 1}, {0.5, bad}, {0, 1}})[0] == 0);
  }
  CHECK(locate(centre, {{0, 0}, {3e38F, 0}, {1, 1}, {0, 1}})[0] == 1);
  CHECK(locate(centre,
               {{-3e38F, 0}, {0, 0}, {1, 0}, {3e38F, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 0}})[0] == 0);
}

TEST_CASE("points_in_polygon rejects bad arguments") {
  using cuda::std::span;
  const span points(test::address<float2>(), 10);
  const span vertices(test::address<float2>(10), 4);
  const span inside(test::address<flag>(), 10);
  test::require_error("inside has 9 items but the result has 10 items",
                      [&] { lw::points_in_polygon(points, vertices, inside.first(9)); });
  test::require_error("vertices is null", [&] {
    lw::points_in_polygon(points, span<float2>(static_cast<float2*>(nullptr), 4), inside);
  });
  test::require_error("inside overlaps vertices", [&] {
    lw::points_in_polygon(points, vertices, span(reinterpret_cast<flag*>(vertices.data()), 10));
  });
  test::require_error("offsets has 0 items",
                      [&] { lw::points_in_polygon(points, vertices, span<int>(), inside); });
  test::require_error("the limit is 268435456", [&] {
    lw::points_in_polygon(points.first(0), span(vertices.data(), 1 << 29), inside.first(0));
  });
}

TEST_CASE("a polygon's grid fits each GPU, and its scratch is linear in the vertices") {
  namespace polygon = lw::detail::polygon;
  constexpr lw::tiling tile{.threads = 1024, .items = 8};
  for (const std::size_t kilobytes : {64, 99, 227}) {
    const lw::device_facts device{75, 40, 1024, kilobytes << 10, kilobytes << 10, 0};
    for (const std::size_t vertices : {std::size_t{0}, std::size_t{600}, polygon::most_vertices}) {
      polygon::grid<float> index{polygon::plan_grid(vertices, tile, device)};
      CHECK(polygon::query_bytes(index.rows, tile) <= device.shared_per_block);
      CHECK(index.links > 4 * vertices);
      CHECK(polygon::lay_out(index, nullptr) <= 96 * vertices + 7'500'000);
    }
  }
}
