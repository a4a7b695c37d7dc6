// What a warp keeps in its registers, and a block in shared memory.
#pragma once

#include <lanework/gemm/warp/lines.cuh>
#include <lanework/gemm/warp/plan.cuh>

namespace lanework::detail {

enum class factor_side : std::uint8_t { a, b };

// A Shape has a `tiling`, a swizzled or shifted `operand<Rows>`, and a `product` with:
//   item, slices         the type of the factors, and how many slices a step has
//   total                the type of the sums in registers
//   transposes, scales   whether lines may run across K, and the sums may have scales
//   fragment             a lane's share of 16 rows of a slice
//   first, load          where a lane starts to read, and a fragment from there
//   multiply             adds 16 x 16 products to two sets of sums

/// How a Shape uses shared memory.
template <class Shape>
struct warp_memory {
  static constexpr warp_tiling tiling = Shape::tiling;
  using sum = gemm_sum_t<typename Shape::product::item>;
  using a_operand = typename Shape::template operand<tiling.rows>;
  using b_operand = typename Shape::template operand<tiling.columns>;

  static constexpr int stage_bytes = a_operand::bytes + b_operand::bytes;
  static constexpr int ring_bytes = tiling.stages * stage_bytes;
  static constexpr int pitch = tiling.columns + 8;  // spreads a warp's sums over the banks
  static constexpr int staged_rows =
      tiling.rows * pitch * sizeof(sum) <= ring_bytes ? tiling.rows : tiling.warp_rows;

  static constexpr std::size_t bytes(int steps) {
    return greater<std::size_t>(lesser(steps, tiling.stages) * stage_bytes,
                                staged_rows * pitch * sizeof(sum));
  }
};

/// One warp's part of a tile.
template <class Shape>
class warp_sums {
  using memory = warp_memory<Shape>;
  using product = typename Shape::product;
  using a_operand = typename memory::a_operand;
  using b_operand = typename memory::b_operand;
  using sum = typename memory::sum;
  static constexpr int down = Shape::tiling.warp_rows / 16;
  static constexpr int across = Shape::tiling.warp_columns / 16;
  static constexpr int warps_across = Shape::tiling.columns / Shape::tiling.warp_columns;

 public:
  struct slice {
    typename product::fragment a[down], b[across];
  };

  /// Slice `number` of a stage. `a` and `b` are where this lane starts in it.
  template <bool AAlongK, bool BAlongK>
  LANEWORK_DEVICE static slice load(unsigned a, unsigned b, int number) {
    slice s;
#pragma unroll
    for (int j = 0; j < across; ++j)
      s.b[j] = product::template load<b_operand, BAlongK>(factor_side::b, b, 16 * j, number);
#pragma unroll
    for (int i = 0; i < down; ++i)
      s.a[i] = product::template load<a_operand, AAlongK>(factor_side::a, a, 16 * i, number);
    return s;
  }

  LANEWORK_DEVICE void add(const slice& s) {
#pragma unroll
    for (int i = 0; i < down; ++i) {
#pragma unroll
      for (int j = 0; j < across; ++j) product::multiply(sums_[i][j], s.a[i], s.b[j]);
    }
  }

  /// `corner` is where the warp's first sum goes.
  LANEWORK_DEVICE void store(sum* corner) const {
    sum* own = corner + lane() / 4 * memory::pitch + lane() % 4 * 2;
#pragma unroll
    for (int i = 0; i < 2 * down; ++i) {
#pragma unroll
      for (int j = 0; j < 2 * across; ++j) {
        const auto* pair = sums_[i / 2][j / 2][j % 2] + i % 2 * 2;
        store_pack(own + 8 * (i * memory::pitch + j),
                   pack<sum, 2>{convert<sum>(pair[0]), convert<sum>(pair[1])});
      }
    }
  }

  int row = uniform_warp() / warps_across * 16 * down;
  int column = uniform_warp() % warps_across * 16 * across;

 private:
  LANEWORK_DEVICE static int lane() { return static_cast<int>(threadIdx.x % warp_size); }

  typename product::total sums_[down][across][2][4]{};
};

}  // namespace lanework::detail
