// Points in a polygon; building a hierarchy, tracing rays through it, and the random numbers that
// make such rays. For the hierarchy, the GB/s column counts billions of triangles or rays a second.
#include <algorithm>
#include <cmath>
#include <lanework/bvh.cuh>
#include <lanework/polygon.cuh>
#include <lanework/random.cuh>
#include <lanework/transform.cuh>
#include <support/data.cuh>

namespace {

/// A closed coast, with bays of several sizes. Each radius is also off by up to `roughness`.
template <class P>
struct coast {
  int vertices;
  double roughness;

  __device__ P operator()(std::size_t v) const {
    const double turn = 2.0 * static_cast<double>(v) / vertices;
    const double radius = 0.72 + 0.15 * sinpi(3 * turn) + 0.08 * sinpi(11 * turn + 0.3) +
                          0.04 * sinpi(37 * turn) - roughness * bench::uniform<double>{3}(v);
    using T = decltype(P::x);
    return {static_cast<T>(radius * cospi(turn)), static_cast<T>(radius * sinpi(turn))};
  }
};

template <class P>
struct in_square {
  __device__ P operator()(std::size_t i) const {
    return {2 * bench::uniform<float>{1}(i)-1, 2 * bench::uniform<float>{2}(i)-1};
  }
};

/// One thread takes a point through all edges, which pass through shared memory with their lower
/// end first. Most edges cost one broadcast load and two comparisons.
template <class P>
__global__ void all_edges(const P* points, int size, const P* vertices, int count, bool* inside) {
  using T = decltype(P::x);
  constexpr int batch = 1024;
  __shared__ P heights[batch];
  __shared__ P places[batch];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const P p = points[min(i, size - 1)];
  bool odd = false;
  for (int first = 0; first < count; first += batch) {
    const int edges = min(batch, count - first);
    __syncthreads();
    for (int e = threadIdx.x; e < edges; e += blockDim.x) {
      const P a = vertices[first + e];
      const P b = vertices[(first + e + 1) % count];
      heights[e] = a.y <= b.y ? P{a.y, b.y} : P{b.y, a.y};
      places[e] = a.y <= b.y ? P{a.x, b.x} : P{b.x, a.x};
    }
    __syncthreads();
#pragma unroll 4
    for (int e = 0; e < edges; ++e) {
      const auto [low, high] = heights[e];
      if (low <= p.y && p.y < high) {
        const T x = places[e].x + (p.y - low) * (places[e].y - places[e].x) / (high - low);
        odd ^= p.x < x;
      }
    }
  }
  if (i < size) inside[i] = odd;
}

template <class P = float2, lw::tiling Tile = lw::tiling{}>
void locate(bench::context& run, int size, int count, double roughness, bool with_peer = true) {
  cudaStream_t stream = run.stream();
  const auto points = bench::generate<P>(size, stream, in_square<P>{});
  const auto vertices = bench::generate<P>(count, stream, coast<P>{count, roughness});
  lw::buffer<bool> ours(size, stream);
  lw::buffer<bool> theirs(size, stream);
  const auto plain = [&](int first_points) {
    all_edges<<<lw::detail::ceil_div(first_points, 256), 256, 0, stream>>>(
        points.data(), first_points, vertices.data(), count, theirs.data());
  };
  const int checked = static_cast<int>(std::min(1.0 * size, 2e10 / count));
  run.measure({
      .ours = [&] { lw::points_in_polygon<Tile>(points, vertices, ours, stream); },
      .peer_name = with_peer ? "one thread a point over all edges" : "",
      .peer = with_peer ? bench::call([&] { plain(size); }) : nullptr,
      .check =
          [&] {
            plain(checked);
            return bench::agree(ours.data(), theirs.data(), checked, stream);
          },
      .bytes = (sizeof(P) + 1.0) * size,
      .method = size < 1'000'000 ? bench::timing::graph : bench::timing::stream,
  });
}

/// Row k of the survey: seeded counts of points and vertices.
template <class P>
void survey(int k) {
  const auto draw = [&](std::uint64_t seed, double low, double high) {
    const double u = static_cast<double>(bench::random_bits(k, seed)) * 0x1p-64;
    return static_cast<int>(low * std::pow(high / low, u));
  };
  const int size = draw(21, 1e4, 1e7);
  const int count = draw(22, 4, 4000);
  bench::add(lw::detail::text("survey/polygon_f", 4 * sizeof(P), "_", size, "x", count),
             [=](bench::context& run) { locate<P>(run, size, count, 0.02); });
}

/// A closed, bumpy ball of 4 * rings^2 triangles, whose radius is from 0.8 to 1.2.
struct bumpy_ball {
  int rings;

  [[nodiscard]] std::size_t size() const { return std::size_t{4} * rings * rings; }
  [[nodiscard]] __device__ float3 vertex(int ring, int meridian) const {
    const float down = static_cast<float>(ring) / static_cast<float>(rings);
    const float around = static_cast<float>(meridian % (2 * rings)) / static_cast<float>(rings);
    const float across = sinpif(down);
    const float radius = 1 + 0.2F * sinpif(12 * down) * sinpif(12 * around);
    return {radius * across * cospif(around), radius * across * sinpif(around),
            radius * cospif(down)};
  }
  __device__ lw::triangle operator()(std::size_t i) const {
    const int ring = static_cast<int>(i / 2) / (2 * rings);
    const int meridian = static_cast<int>(i / 2) % (2 * rings);
    return {vertex(ring, meridian), vertex(ring + 1, meridian + 1),
            i % 2 == 0 ? vertex(ring + 1, meridian) : vertex(ring, meridian + 1)};
  }
};

constexpr int image_side = 2048;
constexpr std::size_t ray_count = image_side * image_side;

/// Rays from inside the ball: a camera's, in tiles of 8 by 4, or from anywhere to anywhere.
struct rays_inside {
  bool coherent;

  __device__ lw::ray operator()(std::size_t i) const {
    if (coherent) {
      const auto x = static_cast<float>(i / 32 % (image_side / 8) * 8 + i % 8);
      const std::size_t row = i / 32 / (image_side / 8) * 4 + i / 8 % 4;
      const auto y = static_cast<float>(row);
      return {{-0.5F, 0, 0}, {image_side, 2 * x - image_side, 2 * y - image_side}};
    }
    lw::random_generator random(1, i);
    const auto within = [&] { return 0.8F * (random.uniform() - 0.5F); };
    return {{within(), within(), within()}, {random.normal(), random.normal(), random.normal()}};
  }
};

/// 1 if the ray hit, at the point of the triangle that it reports.
struct lands_on_triangle {
  const lw::triangle* triangles;
  const lw::ray* rays;
  const lw::ray_hit* hits;

  __device__ int operator()(std::size_t i) const {
    const lw::ray_hit hit = hits[i];
    if (!hit) return 0;
    const auto [a, b, c] = triangles[hit.index];
    const auto off = [&](float float3::* axis) {
      return fabsf(rays[i].origin.*axis + hit.t * rays[i].direction.*axis - a.*axis -
                   hit.u * (b.*axis - a.*axis) - hit.v * (c.*axis - a.*axis));
    };
    return off(&float3::x) + off(&float3::y) + off(&float3::z) < 1e-5F;
  }
};

struct always_one {
  __device__ int operator()(std::size_t /*i*/) const { return 1; }
};

enum class timed : std::uint8_t { build, camera_rays, random_rays };

template <lw::tiling Tile = lw::tiling{}>
void hierarchy(bench::context& run, int rings, timed what) {
  cudaStream_t stream = run.stream();
  const bumpy_ball ball{rings};
  const auto triangles = bench::generate<lw::triangle>(ball.size(), stream, ball);
  const auto rays =
      bench::generate<lw::ray>(ray_count, stream, rays_inside{what != timed::random_rays});
  lw::buffer<lw::ray_hit> hits(ray_count, stream);
  lw::bvh<lw::triangle> tree(ball.size(), stream);
  const bench::call build = [&] { lw::build_bvh(triangles, tree, stream); };
  const bench::call trace = [&] { lw::nearest_hits<Tile>(tree, rays, hits, stream); };
  const auto all_land = [&] {
    trace();
    const auto landed = bench::generate<int>(
        ray_count, stream, lands_on_triangle{triangles.data(), rays.data(), hits.data()});
    const auto ones = bench::generate<int>(ray_count, stream, always_one{});
    return bench::agree(landed.data(), ones.data(), ray_count, stream);
  };
  build();
  run.measure({.ours = what == timed::build ? build : trace,
               .peer_name = "",
               .peer = {},
               .check = all_land,
               .bytes = static_cast<double>(what == timed::build ? ball.size() : ray_count)});
}

/// The last items are checked against the host's, which differ by the device's fast sine.
template <bool Normal>
void random_fill(bench::context& run) {
  cudaStream_t stream = run.stream();
  constexpr std::size_t size = 1 << 28;
  lw::buffer<float> x(size, stream);
  lw::buffer<float> other(size, stream);
  const auto ours = [&] {
    if constexpr (Normal) return lw::copy(lw::normal(size, {.seed = 7}), x, stream);
    if constexpr (!Normal) return lw::copy(lw::uniform(size, {.seed = 7}), x, stream);
  };
  const auto agrees_with_host = [&] {
    float got = 0;
    bench::cuda(cudaMemcpy(&got, x.data() + size - 4, 4, cudaMemcpyDeviceToHost));
    lw::random_generator host(7, 0, size / 4 - 1);
    return std::abs(got - (Normal ? host.normal() : host.uniform())) < 1e-5;
  };
  run.measure({
      .ours = ours,
      .peer_name = "cudaMemsetAsync",
      .peer = [&] { bench::cuda(cudaMemsetAsync(other.data(), 1, 4 * size, stream)); },
      .check = agrees_with_host,
      .bytes = 4.0 * size,
  });
}

}  // namespace

void bench::register_benchmarks() {
  constexpr int size = 20'000'000;
  add("case/point_in_polygon", [](context& run) { locate(run, size, 600, 0.02); });
  add("more/polygon_spiky", [](context& run) { locate(run, size, 600, 0.4); });
  add("more/polygon_triangle", [](context& run) { locate(run, size, 3, 0); });
  add("more/polygon_1m_vertices", [](context& run) { locate(run, size, 1 << 20, 1e-4, false); });
  add("more/polygon_10k_points", [](context& run) { locate(run, 10'000, 600, 0.02); });
  add("more/polygon_f64", [](context& run) { locate<double2>(run, size, 600, 0.02, false); });
  survey<float2>(0);
  survey<double2>(1);
  sweep<tile<1024, 8>, tile<512, 8>>("point_in_polygon", []<class Tile>(context& run, Tile) {
    locate<float2, Tile::value>(run, size, 600, 0.02, false);
  });
  using enum timed;
  add("more/bvh_build_1m", [](context& run) { hierarchy(run, 512, build); });
  add("more/bvh_build_16m", [](context& run) { hierarchy(run, 2048, build); });
  add("more/bvh_camera_rays_1m", [](context& run) { hierarchy(run, 512, camera_rays); });
  add("more/bvh_random_rays_1m", [](context& run) { hierarchy(run, 512, random_rays); });
  add("more/random_uniform_256m", random_fill<false>);
  add("more/random_normal_256m", random_fill<true>);
  sweep<tile<64, 1>, tile<256, 1>>("bvh_random_rays_1m", []<class Tile>(context& run, Tile) {
    hierarchy<Tile::value>(run, 512, random_rays);
  });
}
