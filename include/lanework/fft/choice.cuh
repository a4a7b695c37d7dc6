// Choosing the kernels for one axis: those of its length, or those that serve every length.
#pragma once

#include <lanework/fft/axis.cuh>
#include <lanework/fft/chirp_engine.cuh>
#include <lanework/fft/cluster.cuh>
#include <lanework/fft/fixed_engine.cuh>
#include <lanework/fft/run_time_engine.cuh>
#include <optional>

namespace lanework::detail::fourier {

/// Compile-time lengths are planned for the largest shared memory, and must also run in the least.
template <class T>
inline constexpr chip roomiest{std::size_t{227} << 10, sizeof(complex<T>), 13};
inline constexpr std::size_t least_shared_bytes = std::size_t{64} << 10;

/// The tasks that the run-time kernel of a call can do. It also serves the call's other axes.
constexpr unsigned tasks_of(kind what) {
  constexpr unsigned common = in_parts | from_user | chirp_before | twiddle_before | filters |
                              twiddle_after | chirp_after | to_user;
  if (what == kind::from_real) return common | pairs_in | mirror_out;
  if (what == kind::to_real) return common | pairs_out | mirror_in;
  return what == kind::convolve_real ? common | mirror_filter : common;
}

/// exp(pi i j^2 / n) for j below n, and then the same for j from 1 - n, wrapped round and scaled.
template <class T>
LANEWORK_KERNEL(256)
void chirp_kernel(complex<T>* chirp, complex<T>* filter, unsigned n, unsigned padded,
                  divisor by_period, roots w) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= padded) return;
  const unsigned j = lesser(i, padded - i);
  const complex<double> z =
      j < n ? conj(w.power<double>(by_period.remainder(std::uint64_t{j} * j))) : complex<double>{};
  if (i < n) chirp[i] = {static_cast<T>(z.re), static_cast<T>(z.im)};
  filter[i] = {static_cast<T>(z.re / padded), static_cast<T>(z.im / padded)};
}

template <class T, kind What, std::size_t N, int Radix>
struct fixed_route {
  static_assert(N <= longest_transform, "lanework: the longest transform is 2^28");
  static constexpr route plan = plan_route(What, N, roomiest<T>, false);

  template <int Step>
  using engine = fixed_engine<T, plan.steps[Step].length, Radix, plan.steps[Step].tasks,
                              plan.steps[Step].in_count, plan.steps[Step].out_count>;
};

/// A length with a prime factor above 13 has its own kernels only if they are one chirp on chip,
/// and direct sums would be slower.
template <class T>
constexpr bool has_own_kernels(kind what, std::size_t n) {
  if (n <= 2 || (what >= kind::convolve && !is_smooth(n))) return false;
  if (!is_smooth(n) && rough_part(n) < 48) return false;
  const route plan = plan_route(what, n, roomiest<T>, false);
  return plan.padded == 0 || plan.count == 1;
}

inline namespace LANEWORK_BUILD {

template <class T>
void fill_tables(const char* operation, void* tables, const route& plan, const executor& where) {
  auto* chirp = static_cast<complex<T>*>(tables);
  const unsigned period = 2 * plan.chirp_length;
  launch<chirp_kernel<T>>(operation, {.blocks = ceil_div(plan.padded, 256), .threads = 256}, where,
                          chirp, chirp + chirp_items(plan), plan.chirp_length, plan.padded,
                          divisor(period), roots(period));
}

template <class T, unsigned Tasks, class Source, class Sink>
void run_any_length(const axis_job& job, const Source& source, const Sink& sink, int threads,
                    const executor& where) {
  const device_facts& device = facts(job.operation);
  const walk batch = job.batch();
  using chirps = chirp_engine<T, Tasks>;
  chip on{device.shared_per_block, sizeof(complex<T>)};
  on.longest_chirp = chirps::longest(device);
  // A few long lines are quicker in two passes over the whole GPU than each on one multiprocessor.
  if (job.what < kind::convolve && job.n <= 2 * longest_line && is_smooth(job.n) &&
      4 * batch.extents.size() <= static_cast<std::size_t>(device.multiprocessors)) {
    on.longest = longest_line / 2 * sizeof(float) / sizeof(T);
  }
  const auto launch_step = [&](const pass& next, int /*number*/, const executor& stream) {
    constexpr unsigned heavy = chirp_before | filters | mirror_filter | chirp_after;
    const step& what = next.what;
    if (chirps::takes(next, on, device)) {
      launch_pass<chirps>(job.operation, next, source, sink, threads, stream);
    } else if (std::has_single_bit(what.length) && what.length >= shortest_lean &&
               (what.tasks & heavy) == 0) {
      launch_pass<run_time_engine<T, Tasks & ~heavy, true>>(job.operation, next, source, sink,
                                                            threads, stream);
    } else {
      launch_pass<run_time_engine<T, Tasks>>(job.operation, next, source, sink, threads, stream);
    }
  };
  follow(job, plan_route(job.what, job.n, on, job.goes_across(batch)),
         {launch_step, fill_tables<T>}, where);
}

template <bool Own, class T, class Port>
auto port_or_plain(const Port& port) {
  if constexpr (Own) {
    return port;
  } else {
    return plain_port<T>{};
  }
}

template <class T, class Route, class Source, class Sink, int... Step>
void run_own_kernels(const axis_job& job, const Source& source, const Sink& sink, int threads,
                     const executor& where, std::integer_sequence<int, Step...> /*steps*/) {
  const auto launch_step = [&](const pass& next, int number, const executor& stream) {
    if constexpr (constexpr int padded = Route::plan.padded; padded != 0) {
      if (number < 0) {
        launch_pass<fixed_engine<T, padded, 0, 0, padded, padded>>(
            job.operation, next, plain_port<T>{}, plain_port<T>{}, 0, stream);
      }
    }
    ((number == Step ? launch_pass<typename Route::template engine<Step>>(
                           job.operation, next, port_or_plain<Step == 0, T>(source),
                           port_or_plain<Step + 1 == sizeof...(Step), T>(sink), threads, stream)
                     : void()),
     ...);
  };
  if constexpr (Route::plan.padded != 0) {
    follow(job, Route::plan, {launch_step, fill_tables<T>}, where);
  } else {
    follow(job, Route::plan, {launch_step, nullptr}, where);
  }
}

/// Returns false where there are no clusters, or the lines lie side by side.
template <class Route, class Source, class Sink>
bool run_in_clusters(const axis_job& job, const Source& source, const Sink& sink,
                     const executor& where) {
  using launcher = cluster_launcher<typename Route::template engine<0>,
                                    typename Route::template engine<1>, Source, Sink>;
  if (job.goes_across(job.batch()) || !launcher::is_available(job.operation)) return false;
  route plan = Route::plan;
  plan.work_items = 0;
  std::optional<pass> down;
  const auto launch_step = [&](const pass& next, int number, const executor& stream) {
    if (number == 0) down = next;
    if (number == 1) launcher::run(job.operation, *down, next, source, sink, stream);
  };
  follow(job, plan, {launch_step, nullptr}, where);
  return true;
}

/// One axis of a call of kind Call. N is its length, or 0. The source counts only for the First
/// axis and the sink for the Last.
template <class T, kind Call, kind What, tiling Tile, std::size_t N, bool First, bool Last,
          class Source, class Sink>
void run_axis(const axis_job& job, const Source& source, const Sink& sink, const executor& where) {
  constexpr tiling tile = or_default<Tile>({});
  static_assert(
      tile.items == 0 || (N != 0 && tile.items >= 2 && tile.items <= 32),
      "lanework: tiling.items is the largest radix of a compile-time length, from 2 to 32");
  if constexpr (has_own_kernels<T>(What, N)) {
    using fixed = fixed_route<T, What, N, tile.items>;
    constexpr line_needs needs = fixed::template engine<fixed::plan.count / 2>::needs();
    if constexpr (chip{least_shared_bytes, sizeof(complex<T>)}.lines_that_fit(needs) == 0) {
      const chip on{facts(job.operation).shared_per_block, sizeof(complex<T>)};
      if (on.lines_that_fit(needs) * on.item_bytes < (job.goes_across(job.batch()) ? 32 : 1)) {
        return run_any_length<T, tasks_of(Call)>(job, source, sink, tile.threads, where);
      }
    }
    const auto from = port_or_plain<First, T>(source);
    const auto to = port_or_plain<Last, T>(sink);
    if constexpr (What <= kind::inverse && fixed::plan.count == 2 && std::has_single_bit(N) &&
                  N * sizeof(complex<T>) <= cluster_bytes && Tile == tiling{}) {
      if (run_in_clusters<fixed>(job, from, to, where)) return;
    }
    run_own_kernels<T, fixed>(job, from, to, tile.threads, where,
                              std::make_integer_sequence<int, fixed::plan.count>{});
  } else {
    run_any_length<T, tasks_of(Call)>(job, source, sink, tile.threads, where);
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::fourier
