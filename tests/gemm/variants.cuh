// Wraps instantiations of gemm for the harness.
#pragma once

#include <lanework/gemm.cuh>
#include <utility>

#include "harness.cuh"

namespace gemm_test {

template <class T, class Out, class Epilogue, auto... Choices>
variant public_call(const std::string& name) {
  using value = lw::detail::gemm_value_t<lw::detail::gemm_sum_t<T>, Out>;
  constexpr bool scales = sizeof(T) == 1 && std::is_floating_point_v<value>;
  const auto call = [](const product& p, cudaStream_t stream) {
    lw::gemm_options<value, Out> options{.alpha = item<value>(p.alpha),
                                         .beta = item<value>(p.beta),
                                         .conjugate_a = p.conjugate_a,
                                         .conjugate_b = p.conjugate_b};
    if (p.c.data != nullptr) options.c = p.c.as<const Out>();
    if (!p.a_scale.empty()) options.a_scale = p.a_scale;
    if (!p.b_scale.empty()) options.b_scale = p.b_scale;
    lw::gemm<Choices...>(p.a.as<const T>(), p.b.as<const T>(), p.d.as<Out>(), Epilogue{}, options,
                         stream);
  };
  return {name, type_of<T>(), type_of<Out>(), std::is_same_v<Epilogue, mark_place>, scales, call};
}

/// The same call as on a device whose doubles are slow.
inline variant on_cuda_cores(variant way) {
  way.name += " on the CUDA cores";
  way.call = [call = way.call](const product& p, cudaStream_t stream) {
    const bool quick = std::exchange(lw::detail::has_quick_doubles(), false);
    call(p, stream);
    lw::detail::has_quick_doubles() = quick;
  };
  return way;
}

/// Checks the Hopper kernel under every tile and cluster, whether or not the planner would pick it.
template <class T, class Out>
void check_hopper_plans() {
  using namespace lw::detail;
  using output = gemm_output<gemm_sum_t<T>, Out, mark_place>;
  using hopper = hopper_gemm<T, factors::whole, output>;
  test::trials(3 * 32, [](test::trial& t) {
    if (t.size() % 3 != 0) return;
    const int number = static_cast<int>(t.size() / 3) * 7 % 32;
    hopper_plan plan{.rows = 64 + number % 2 * 64,
                     .columns = 64 + number / 2 % 4 * 64,
                     .down = 1 + number / 8 % 2,
                     .across = 1 + number / 16};
    const bool helped = t.size() / 3 % 3 == 1;
    const bool long_k = helped || t.rng().below(3) == 0;
    const gemm_size size{1 + t.rng().below(long_k ? 2 : 5), 2 + t.rng().below(long_k ? 300 : 700),
                         2 + t.rng().below(700), long_k ? 1700U : 2 + t.rng().below(300)};
    if (!hopper::takes(size)) SKIP("needs an sm_90a build and GPU");
    // On a few clusters, small products have several waves too.
    auto clusters = static_cast<unsigned>(2 + t.rng().below(12));
    if (helped) {
      while (plan.tiles(size) % clusters == 0) ++clusters;
      const auto last_wave = static_cast<unsigned>(plan.tiles(size) % clusters);
      plan.pieces = std::clamp((clusters - last_wave) / last_wave, 1U, 3U);
      plan.piece_steps = 1 + static_cast<int>(t.rng().below(4));
    } else if (long_k) {
      plan.splits = 3;
    }
    CAPTURE(plan.rows, plan.columns, plan.down, plan.across, plan.splits, plan.pieces, clusters);
    const auto call = [&](const product& p, cudaStream_t stream) {
      const auto strided = []<class Item>(const array& x, Item* /*type*/) {
        const auto [batch, row, column] = x.layout.stride;
        return matrices<Item>{static_cast<Item*>(x.data), x.layout.extent[0] > 1 ? batch : 0, row,
                              column};
      };
      const auto d = strided(p.d, static_cast<Out*>(nullptr));
      const T* const factor = nullptr;
      hopper::run({size, strided(p.a, factor), strided(p.b, factor).transposed()},
                  output{.size = size,
                         .d = d,
                         .c = {},
                         .row_scales = {},
                         .column_scales = {},
                         .alpha = 1,
                         .beta = 0,
                         .epilogue = {},
                         .runs_align = true},
                  plan, clusters, stream);
    };
    check({"a Hopper plan", type_of<T>(), type_of<Out>(), true, false, call}, size, t,
          half_float<T> ? layouts::aligned_either_way : layouts::aligned);
  });
}

}  // namespace gemm_test
