// The peer of the two-dimensional cases is timed by peers/stencil.py. Survey rows are set against
// a copy of the grid for each step, and other rows against one copy, however many steps they make.
#include <lanework/stencil.cuh>
#include <support/data.cuh>
#include <survey_sides.cuh>

namespace {

/// The mean of a cell and of those up to Radius away along each axis.
template <int Axes, int Radius = 1>
struct star {
  static constexpr int axes = Axes, cells = Radius;
  static constexpr auto radius = std::get<Axes - 1>(std::tuple(
      lw::radius<Radius>, lw::radius<Radius, Radius>, lw::radius<Radius, Radius, Radius>));

  __device__ auto operator()(auto u) const {
    auto sum = +u;
#pragma unroll
    for (int k = -Radius; k <= Radius; ++k) {
      if (k == 0) continue;
      if constexpr (Axes == 1) sum = sum + u(k);
      if constexpr (Axes == 2) sum = sum + u(k, 0) + u(0, k);
      if constexpr (Axes == 3) sum = sum + u(k, 0, 0) + u(0, k, 0) + u(0, 0, k);
    }
    return sum * (decltype(sum){1} / (2 * Axes * Radius + 1));
  }
};

struct problem {
  std::int64_t planes, rows, columns;
  int steps = 1;
  lw::border border = lw::border::fixed;  // or clamp
  bool residual = false;
};

/// One step of `star` at one cell.
template <class T>
struct plain_step {
  const T* u;
  problem p;
  int axes, radius;

  __device__ T operator()(std::int64_t i) const {
    auto sum = static_cast<double>(u[i]);
    std::int64_t stride = 1;
    for (int axis = 0; axis < axes; ++axis) {
      const std::int64_t extent = axis == 0 ? p.columns : axis == 1 ? p.rows : p.planes;
      const std::int64_t at = i / stride % extent;
      for (int k = -radius; k <= radius; ++k) {
        const bool inside = at + k >= 0 && at + k < extent;
        if (!inside && p.border == lw::border::fixed) return u[i];
        const std::int64_t near = inside ? at + k : k < 0 ? 0 : extent - 1;
        if (k != 0) sum += static_cast<double>(u[i + (near - at) * stride]);
      }
      stride *= extent;
    }
    return T(sum / (2 * axes * radius + 1));
  }
};

template <class T>
using solver = std::function<void(const T*, T*, void* residual)>;

template <class T>
void contest(bench::context& run, problem p, int axes, int radius, int copies,
             const solver<T>& solve) {
  cudaStream_t stream = run.stream();
  const std::size_t size = p.planes * p.rows * p.columns;
  const auto u = bench::generate<T>(size, stream);
  lw::buffer<T> next(size, stream);
  lw::buffer<T> copy(size, stream);
  lw::buffer<double> residual(1, stream);
  const auto check = [&] {
    auto wanted = bench::generate<T>(size, stream, plain_step<T>{u.data(), p, axes, radius});
    for (int step = 1; step < p.steps; ++step) {
      wanted = bench::generate<T>(size, stream, plain_step<T>{wanted.data(), p, axes, radius});
    }
    // All terms are positive, so relative errors add: one for each rounding on either side.
    const double roundoff = sizeof(T) == 2 ? 0x1p-11 : sizeof(T) == 4 ? 0x1p-24 : 0x1p-53;
    const int roundings = sizeof(T) == 2 ? 3 : 4 * axes * radius + 3;
    return bench::agree(next.data(), wanted.data(), size, stream, p.steps * roundings * roundoff);
  };
  const auto copy_once =
      bench::copy_ceiling(u.data(), copy.data(), size * sizeof(T) / 16 * 16, stream);
  const bench::call copy_all = [&] {
    for (int k = 0; k < copies; ++k) copy_once();
  };
  run.measure({
      .ours = [&] { solve(u.data(), next.data(), residual.data()); },
      .peer_name = copies > 0 ? "copy ceiling" : "",
      .peer = copies > 0 ? copy_all : nullptr,
      .check = check,
      .bytes = 2.0 * size * sizeof(T) * p.steps,
      .method = size * p.steps <= 1 << 22 ? bench::timing::graph : bench::timing::stream,
  });
}

template <class T, class Rule, bool ManySteps = false,
          lw::stencil_tiling Tile = lw::stencil_tiling{}>
void add_problem(const std::string& name, problem p) {
  bench::add(name, [=](bench::context& run) {
    const auto solve = [&](const T* from, T* to, void* residual) {
      const auto u = lw::tensor(from, p.planes, p.rows, p.columns);
      const auto next = lw::tensor(to, p.planes, p.rows, p.columns);
      lw::stencil_options_for<decltype(u)> options{.border = p.border};
      if (p.residual) options.residual = static_cast<decltype(options.residual.get())>(residual);
      if constexpr (ManySteps) {
        lw::stencil_steps<Tile>(u, next, Rule::radius, Rule{}, p.steps, options, run.stream());
      } else {
        lw::stencil<Tile>(u, next, Rule::radius, Rule{}, options, run.stream());
      }
    };
    const int copies = name.starts_with("case/stencil_2d") ? 0
                       : name.starts_with("survey/")       ? p.steps
                                                           : 1;
    contest<T>(run, p, Rule::axes, Rule::cells, copies, solve);
  });
}

template <class Rule, lw::stencil_tiling... Tiles>
void sweep(const std::string& name, problem p) {
  (add_problem<float, Rule, (Tiles.steps > 0), Tiles>(
       lw::detail::text("sweep/", name, "/threads:", Tiles.threads, "/patch:", Tiles.planes, "x",
                        Tiles.rows, "x", Tiles.columns, "/run:", Tiles.run, "/steps:", Tiles.steps),
       p),
   ...);
}

template <class T, class Rule, bool ManySteps = false>
void survey(const char* type, problem p) {
  add_problem<T, Rule, ManySteps>(
      lw::detail::text("survey/stencil_", Rule::axes, "d_radius_", Rule::cells, "_", type, "_",
                       p.planes, "x", p.rows, "x", p.columns, "_steps_", p.steps),
      p);
}

}  // namespace

void bench::register_benchmarks() {
  using enum lw::border;
  add_problem<float, star<2>>("case/stencil_2d_5pt", {1, 16384, 16384});
  add_problem<float, star<2>, true>("case/stencil_2d_5pt_64_steps", {1, 16384, 16384, 64});
  add_problem<float, star<3>>("case/stencil_3d_7pt", {512, 512, 512});

  survey_sides side(1);
  survey<float, star<2>>("f32", {1, side(256, 16384), side(256, 16384), 1, clamp});
  survey<double, star<2>>("f64", {1, side(256, 16384), side(256, 16384, 8)});
  survey<__half, star<2>>("f16", {1, side(256, 16384), side(256, 16384)});
  survey<float, star<3>>("f32", {side(64, 768), side(64, 768), side(64, 768), 1, clamp});
  survey<float, star<3, 4>>("f32", {side(64, 768), side(64, 768), side(64, 768, 8)});
  survey<float, star<2>, true>("f32", {1, side(256, 8192), side(256, 8192), side(4, 100)});

  add_problem<float, star<2>>("more/2d_8192_residual", {1, 8192, 8192, 1, clamp, true});
  add_problem<float, star<2>>("more/2d_8193", {1, 8193, 8193});
  add_problem<float, star<2>>("more/2d_1024", {1, 1024, 1024});
  add_problem<float, star<2>>("more/2d_16384_grids_of_64", {16384, 64, 64});
  add_problem<double, star<2>>("more/2d_8192_double", {1, 8192, 8192});
  add_problem<__half, star<2>>("more/2d_16384_half", {1, 16384, 16384});
  add_problem<float, star<3>>("more/3d_385", {385, 385, 385});
  add_problem<float, star<3, 4>>("more/3d_512_25pt", {512, 512, 512});
  add_problem<float, star<2>, true>("more/2d_8192_4_steps", {1, 8192, 8192, 4});
  add_problem<float, star<2>, true>("more/2d_8193_16_steps", {1, 8193, 8193, 16});
  add_problem<float, star<2>, true>("more/2d_4096_64_steps", {1, 4096, 4096, 64, clamp});
  add_problem<float, star<2>, true>("more/2d_1024_64_steps", {1, 1024, 1024, 64});
  add_problem<float, star<2>, true>("more/2d_8192_2_steps", {1, 8192, 8192, 2});
  add_problem<float, star<1>, true>("more/1d_64m_32_steps", {1, 1, 1 << 26, 32});

  using tile = lw::stencil_tiling;
  ::sweep<star<2>, tile{.threads = 128, .rows = 2, .run = 4},
          tile{.threads = 128, .rows = 2, .run = 16}, tile{.threads = 256, .rows = 4, .run = 8}>(
      "2d_5pt", {1, 16384, 16384});
  ::sweep<star<2>, tile{.steps = 4}, tile{.steps = 8}, tile{.steps = 12}>("2d_5pt_24_steps",
                                                                          {1, 16384, 16384, 24});
  ::sweep<star<3>, tile{.steps = 1}, tile{.steps = 3}>("3d_7pt_6_steps", {512, 512, 512, 6});
}
