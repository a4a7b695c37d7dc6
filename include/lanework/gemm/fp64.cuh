// Products on the tensor cores for doubles, from sm_80.
//
// On an H100 these have the same peak as float multiply-adds, and need far fewer instructions and
// loads to reach it. So floats go there too, widened as they leave shared memory.
#pragma once

#include <lanework/gemm/warp/choice.cuh>
#include <lanework/gemm/warp/swizzled.cuh>
#include <string_view>

namespace lanework::detail {

/// Slices of 4 items, which lanes load one by one, so that lines may run either way.
template <class T>
struct fp64_product {
  using item = T;
  using total = accumulator_t<double, T>;
  static constexpr int slices = line_items<T> / 4;
  static constexpr bool transposes = true;
  static constexpr bool scales = false;

  struct fragment {
    total top, bottom;
  };

  template <class Operand>
  LANEWORK_HOST_DEVICE static unsigned first(factor_side /*side*/, bool along_k, int row,
                                             int lane) {
    return Operand::offset(along_k, row + lane / 4, lane % 4);
  }

  template <class Operand, bool AlongK>
  LANEWORK_DEVICE static fragment load(factor_side /*side*/, unsigned first, int row, int slice) {
    const auto item = [&](int down) {
      return convert<total>(*static_cast<const T*>(
          __cvta_shared_to_generic(Operand::moved(first, AlongK, row + down, 4 * slice))));
    };
    return {item(0), item(8)};
  }

  LANEWORK_DEVICE static void multiply(total (&sums)[2][4], const fragment& a, const fragment& b) {
    add(sums[0], a, b.top);
    add(sums[1], a, b.bottom);
  }

 private:
  LANEWORK_DEVICE static void add(total (&sums)[4], const fragment& a, const total& b) {
    if constexpr (complex_number<T>) {
      double re[4]{sums[0].real(), sums[1].real(), sums[2].real(), sums[3].real()};
      double im[4]{sums[0].imag(), sums[1].imag(), sums[2].imag(), sums[3].imag()};
      multiply_add(re, a.top.real(), a.bottom.real(), b.real());
      multiply_add(im, a.top.real(), a.bottom.real(), b.imag());
      multiply_add(re, a.top.imag(), a.bottom.imag(), -b.imag());
      multiply_add(im, a.top.imag(), a.bottom.imag(), b.real());
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] = total(re[i], im[i]);
    } else {
      multiply_add(sums, a.top, a.bottom, b);
    }
  }
};

/// Copies of one item take any strides, but are slower than those of 16 bytes.
template <class T>
constexpr warp_clocks fp64_clocks(int rows, int copy_bytes) {
  const auto by_rows = [&](warp_clocks of_128, warp_clocks of_64, warp_clocks of_32) {
    return rows == 128 ? of_128 : rows == 64 ? of_64 : of_32;
  };
  if (complex_number<T>)
    return sizeof(T) == 8 ? warp_clocks{560, 750, 700} : warp_clocks{280, 375, 700};
  if (std::is_same_v<T, float>) {
    return copy_bytes == 16 ? by_rows({2080, 2400, 2400}, {1080, 1380, 1300}, {330, 520, 560})
                            : by_rows({}, {1140, 1440, 1300}, {460, 580, 400});
  }
  return copy_bytes == 16 ? by_rows({1970, 1970, 4700}, {550, 650, 1300}, {280, 350, 200})
                          : by_rows({2070, 2070, 4700}, {620, 690, 1300}, {500, 520, 400});
}

template <class T, int Rows, int Columns, int Bytes = sizeof(T)>
struct fp64_shape {
  using product = fp64_product<T>;
  static constexpr warp_tiling tiling{
      .rows = Rows,
      .columns = Columns,
      .warp_rows = Rows / 2,
      .warp_columns = lesser(Columns / 2, 32),
      .stages = Rows == 128 ? 3 : 4,
      .blocks = lesser(384 / (Rows + Columns), complex_number<T> ? 4 : 5),
      .overlaps = true,
      .builds = std::is_same_v<real_t<T>, float> ? warp_builds::sm_90 : warp_builds::from_sm_80,
      .clocks = fp64_clocks<T>(Rows, Bytes)};
  template <int Lines>
  using operand = swizzled_operand<T, Lines, tiling.threads(), Bytes>;
};

/// Whether doubles are as quick as floats. Some sm_90 devices, such as the H20 and the H800, have a
/// small part of that rate, so this goes by the name. Writable, so that tests can reach both ways.
inline bool& has_quick_doubles() {
  static per_device<bool> all;
  return all.current(gemm_name, [](int device) {
    const outside_capture relaxed;
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, device), gemm_name, "querying the device");
    const std::string_view name = static_cast<const char*>(properties.name);
    return name.find("H100") != std::string_view::npos ||
           name.find("H200") != std::string_view::npos;
  });
}

inline namespace LANEWORK_BUILD {

template <class Output, class T>
warp_choice<T, Output> choose_fp64_gemm(const gemm_inputs<T>& in, gemm_tiling asked) {
  constexpr double never = std::numeric_limits<double>::infinity();
  if constexpr (std::is_same_v<T, double>) {
    return choose_warp_gemm<Output, fp64_shape<T, 128, 128, 16>, fp64_shape<T, 64, 64, 16>,
                            fp64_shape<T, 32, 32, 16>, fp64_shape<T, 128, 128>,
                            fp64_shape<T, 64, 64>, fp64_shape<T, 32, 64>>(in, asked, never);
  } else if constexpr (std::is_same_v<T, float>) {
    return choose_warp_gemm<Output, fp64_shape<T, 128, 64, 16>, fp64_shape<T, 64, 64, 16>,
                            fp64_shape<T, 32, 32, 16>, fp64_shape<T, 64, 64>,
                            fp64_shape<T, 32, 32>>(in, asked, never);
  } else {
    return choose_warp_gemm<Output, fp64_shape<T, 32, 32>>(in, asked, never);
  }
}

/// Returns false, having launched nothing, where this build or device has no such kernel for T.
template <gemm_tiling Tile, class T, class Output>
bool try_fp64_gemm(const gemm_inputs<T>& in, const Output& output, const executor& where) {
  if (std::is_same_v<real_t<T>, float> && !has_quick_doubles()) return false;
  // The CUDA cores have narrower tiles, which pay once they fill the device.
  const auto [shorter, longer] = std::minmax(in.size.m, in.size.n);
  if (std::is_same_v<T, float> && Tile == gemm_tiling{} && shorter <= 16 &&
      in.size.batches * (longer / 128) >= 2UL * facts(gemm_name).multiprocessors)
    return false;
  const auto choice = choose_fp64_gemm<Output>(in, Tile);
  if (choice.run != nullptr) choice.run(in, output, choice.cut.parts, where);
  return choice.run != nullptr;
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
