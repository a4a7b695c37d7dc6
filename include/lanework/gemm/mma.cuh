// Products of 8-bit, 16-bit and tf32 factors by mma.sync, from sm_80.
#pragma once

#include <lanework/gemm/repack.cuh>
#include <lanework/gemm/warp/choice.cuh>
#include <lanework/gemm/warp/shifted.cuh>
#include <lanework/gemm/warp/swizzled.cuh>

namespace lanework::detail {

/// Slices of 32 bytes, which lie alike in a warp's registers whatever their type.
template <class T, factors Factors = factors::whole>
struct mma_product {
  using item = T;
  using total = gemm_sum_t<T>;
  static constexpr int slices = 4;
  static constexpr bool transposes = half_float<T>;
  static constexpr bool scales = byte_factor<T>;

  struct fragment {
    std::uint32_t words[4];
  };

  /// Each 8 lanes name the lines of one quarter of a fragment, in the order that the side needs.
  template <class Operand>
  LANEWORK_HOST_DEVICE static unsigned first(factor_side side, bool along_k, int row, int lane) {
    const int lower = side == factor_side::a ? lane / 8 % 2 : lane / 16;
    const int later = side == factor_side::a ? lane / 16 : lane / 8 % 2;
    return Operand::offset(along_k, row + 8 * lower + (along_k ? lane % 8 : 0),
                           later * line_items<T> / 8 + (along_k ? 0 : lane % 8));
  }

  template <class Operand, bool AlongK>
  LANEWORK_DEVICE static fragment load(factor_side /*side*/, unsigned first, int row, int slice) {
    const std::uint32_t line = Operand::moved(first, AlongK, row, slice * line_items<T> / slices);
    fragment f;
    load_matrices<!AlongK>(f.words, line);
    if constexpr (std::is_same_v<T, float>) {
#pragma unroll
      for (std::uint32_t& word : f.words) word = round_to_tf32(word);
    }
    return f;
  }

  LANEWORK_DEVICE static void multiply(gemm_sum_t<T> (&sums)[2][4], const fragment& a,
                                       const fragment& b) {
    if constexpr (std::is_same_v<T, __nv_fp8_e4m3>) {
      // As halves, because the fp8 instructions add with far fewer bits than a float has.
#pragma unroll
      for (int pair = 0; pair < 2; ++pair)
        mma_product<__half>::multiply(sums, widen(a, pair), widen(b, pair));
    } else {
      multiply_add<T>(sums[0], a.words, b.words[0], b.words[1]);
      multiply_add<T>(sums[1], a.words, b.words[2], b.words[3]);
    }
  }

 private:
  LANEWORK_DEVICE static auto widen(const fragment& f, int pair) {
    typename mma_product<__half>::fragment halves;
#pragma unroll
    for (int w = 0; w < 4; ++w) halves.words[w] = widen_e4m3(f.words[w], pair);
    return halves;
  }
};

/// Slices of 16 high parts and their low parts.
template <>
struct mma_product<__half, factors::in_parts> : mma_product<__half> {
  using whole = mma_product<__half>;
  static constexpr int slices = 2;
  static constexpr bool transposes = false;
  static constexpr bool scales = true;

  struct fragment {
    whole::fragment high, low;
  };

  template <class Operand, bool AlongK>
  LANEWORK_DEVICE static fragment load(factor_side side, unsigned first, int row, int slice) {
    return {whole::load<Operand, AlongK>(side, first, row, slice),
            whole::load<Operand, AlongK>(side, first, row, slice + 2)};
  }

  /// The tensor cores truncate as they add, so the running total is kept away from them.
  LANEWORK_DEVICE static void multiply(float (&sums)[2][4], const fragment& a, const fragment& b) {
    float part[2][4]{};
    whole::multiply(part, a.low, b.high);
    whole::multiply(part, a.high, b.low);
    whole::multiply(part, a.high, b.high);
#pragma unroll
    for (int i = 0; i < 8; ++i) sums[i / 4][i % 4] += part[i / 4][i % 4];
  }
};

/// Floats in lines that may run across K, where lanes load them one by one.
struct turning_tf32_product : mma_product<float> {
  static constexpr bool transposes = true;

  template <class Operand>
  LANEWORK_HOST_DEVICE static unsigned first(factor_side side, bool along_k, int row, int lane) {
    return along_k ? mma_product::first<Operand>(side, true, row, lane)
                   : Operand::offset(false, row + lane / 4, lane % 4);
  }

  template <class Operand, bool AlongK>
  LANEWORK_DEVICE static fragment load(factor_side side, unsigned first, int row, int slice) {
    const auto word = [&](int w) {
      const int lower = side == factor_side::a ? w % 2 : w / 2;
      const int later = side == factor_side::a ? w / 2 : w % 2;
      return round_to_tf32(*static_cast<const std::uint32_t*>(__cvta_shared_to_generic(
          Operand::moved(first, false, row + 8 * lower, 8 * slice + 4 * later))));
    };
    return AlongK ? mma_product::load<Operand, true>(side, first, row, slice)
                  : fragment{word(0), word(1), word(2), word(3)};
  }
};

template <class T>
struct large_mma_shape {
  using product = mma_product<T>;
  static constexpr warp_tiling tiling{.rows = 128,
                                      .columns = 128,
                                      .warp_rows = 64,
                                      .warp_columns = 64,
                                      .stages = 3,
                                      .blocks = 2,
                                      .overlaps = true,
                                      .clocks = {980, 1060, 3500}};
  template <int Lines>
  using operand = swizzled_operand<T, Lines, tiling.threads(), 16>;
};

template <class T, factors Factors>
struct small_mma_shape {
  using product = mma_product<T, Factors>;
  static constexpr warp_tiling tiling{
      .rows = 64,
      .columns = 64,
      .warp_rows = 32,
      .warp_columns = 32,
      .stages = 4,
      .blocks = 3,
      .builds = Factors == factors::in_parts ? warp_builds::from_sm_80 : warp_builds::without_wgmma,
      .clocks = {430, 540, 1100}};
  template <int Lines>
  using operand = swizzled_operand<T, Lines, tiling.threads(), 16>;
};

template <class T>
struct unaligned_mma_shape {
  using product = mma_product<T>;
  static constexpr warp_tiling tiling{.rows = 64,
                                      .columns = 64,
                                      .warp_rows = 32,
                                      .warp_columns = 16,
                                      .stages = 4,
                                      .blocks = byte_factor<T> ? 2 : 3,
                                      .builds = warp_builds::from_sm_80,
                                      .clocks = {1150, 1250, 1300}};
  template <int Lines>
  using operand = shifted_operand<T>;
};

/// Floats are large enough to be copied one by one, from any strides.
template <int Side>
struct strided_tf32_shape {
  using product = turning_tf32_product;
  static constexpr bool large = Side == 64;
  static constexpr warp_tiling tiling{
      .rows = Side,
      .columns = Side,
      .warp_rows = Side / 2,
      .warp_columns = 16,
      .stages = 4,
      .blocks = large ? 3 : 5,
      .builds = warp_builds::from_sm_80,
      .clocks = large ? warp_clocks{1100, 1240, 700} : warp_clocks{440, 520, 250}};
  template <int Lines>
  using operand = swizzled_operand<float, Lines, tiling.threads(), 4>;
};

/// Estimates how long `with_loadable` takes to copy operands.
template <class T>
double repack_clocks(const gemm_inputs<T>& in) {
  const auto bytes = [&](const matrices<const T>& x, std::size_t lines) {
    if (is_loadable(x, lines, in.size.k)) return 0.;
    return static_cast<double>((x.batch_stride == 0 ? 1 : in.size.batches) * lines * sizeof(T)) *
           static_cast<double>(in.size.k);
  };
  const double total = bytes(in.a, in.size.m) + bytes(in.b, in.size.n);
  return total > 0 ? 5000 + total / 750 : 0;
}

inline namespace LANEWORK_BUILD {

/// Returns false, having launched nothing, in code built for less than sm_80, or if another
/// kernel's `rival_clocks`, on loadable operands, are fewer.
template <gemm_tiling Tile, factors Factors, class T, class Output>
bool try_mma_gemm(const gemm_inputs<T>& in, const Output& output, const executor& where,
                  double rival_clocks = std::numeric_limits<double>::infinity()) {
  const double copy_clocks = repack_clocks(in);
  warp_choice<T, Output> choice;
  if constexpr (Factors == factors::in_parts) {  // it has too few registers for large tiles
    choice = choose_warp_gemm<Output, small_mma_shape<T, Factors>>(in, Tile, copy_clocks);
  } else if constexpr (std::is_same_v<T, float>) {
    choice =
        choose_warp_gemm<Output, large_mma_shape<T>, small_mma_shape<T, Factors>,
                         strided_tf32_shape<64>, strided_tf32_shape<32>>(in, Tile, copy_clocks);
  } else {
    choice = choose_warp_gemm<Output, large_mma_shape<T>, small_mma_shape<T, Factors>,
                              unaligned_mma_shape<T>>(in, Tile, copy_clocks);
  }
  if (choice.run == nullptr || rival_clocks + copy_clocks < choice.cut.clocks) return false;
  const auto run = [&](const gemm_inputs<T>& loadable) {
    choice.run(loadable, output, choice.cut.parts, where);
  };
  choice.needs_copy ? with_loadable(in, where, run) : run(in);
  return true;
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
