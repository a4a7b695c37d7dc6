// Finding cells with 32-bit numbers and no branch, in grids that allow it.
#pragma once

#include <lanework/arch/address.cuh>
#include <lanework/stencil/axis.cuh>

namespace lanework::detail::stencils {

/// A `grid_axis` that fits an int and is longer than the radius, so that nothing bounces twice.
template <int Radius>
struct short_axis {
  const grid_axis& axis;

  /// Whether `count` cells from i on may be loaded, and a `rim` on either side.
  [[nodiscard]] LANEWORK_DEVICE bool reads(int i, int count, int rim = 0) const {
    return (i - rim >= cut(axis.read.first)) & (i + count + rim <= cut(axis.read.last));
  }
  [[nodiscard]] LANEWORK_DEVICE bool ends_before(int i) const {
    return i >= cut(axis.written.last);
  }
  [[nodiscard]] LANEWORK_DEVICE bool moves(int i) const {
    return static_cast<unsigned>(i - cut(axis.updated.first)) <
           static_cast<unsigned>(axis.updated.size());
  }
  [[nodiscard]] LANEWORK_DEVICE int nearest_moving(int i) const {
    return lesser(greater(i, cut(axis.updated.first)), cut(axis.updated.last) - 1);
  }

  /// What stands k past the written cell `from`, or any cell if that is out of the output's reach.
  [[nodiscard]] LANEWORK_DEVICE int resolve(int from, int k) const {
    const auto fold = [](const grid_axis::fold& end, int i) {
      return end.slope * i + cut(end.offset);
    };
    const int last = cut(axis.read.last);
    const int i = k > Radius ? lesser(from + k, last - 1 + Radius) : from + k;
    if (k < 0) return i < cut(axis.read.first) ? fold(axis.low, i) : i;
    return k > 0 && i >= last ? fold(axis.high, i) : i;
  }

 private:
  LANEWORK_DEVICE static int cut(coordinate i) { return static_cast<int>(i); }
};

template <class Reach>
struct short_axes {
  short_axis<Reach::z> z;
  short_axis<Reach::y> y;
  short_axis<Reach::x> x;

  LANEWORK_DEVICE explicit short_axes(const grid_axis (&axis)[3])
      : z{axis[along_z]}, y{axis[along_y]}, x{axis[along_x]} {}
};

/// The address z planes and y rows past another, in one instruction.
template <class T, int Axes>
class row_finder {
 public:
  /// The stride along x is 1, but the assembler would make three instructions of a constant.
  LANEWORK_DEVICE explicit row_finder(const coordinate (&stride)[3])
      : z_(static_cast<unsigned>(stride[along_z])),
        y_(static_cast<unsigned>(stride[along_y])),
        bytes_(static_cast<unsigned>(stride[Axes == 3 ? along_x : along_z] * sizeof(T))) {}

  LANEWORK_DEVICE std::size_t operator()(std::size_t first, int z, int y) const {
    return scaled_address(first, Axes == 3 ? z * z_ + y * y_ : z, bytes_);
  }

 private:
  unsigned z_, y_, bytes_;
};

/// The borders that a patch must heed.
enum class edge : std::uint8_t {
  none,
  fixed_x,  ///< any along z and y, but what lies past the ends of x reaches no cell that moves
  any,
};

/// One input around a pack of Columns cells.
template <class T, class Reach, int Columns, edge Edge>
class short_source {
  /// L1 takes as long over one item of each lane's pack as over all of them.
  static constexpr bool has_packed_rim = Reach::x > 1 && Edge != edge::any;

 public:
  static constexpr int rim = has_packed_rim ? round_up(Reach::x, Columns) : Reach::x;

  /// For the pack at z, y and x.
  LANEWORK_DEVICE short_source(const T* grid, const coordinate (&stride)[3],
                               short_axis<Reach::x> axis, int z, int y, int x)
      : row_(stride) {
    const auto column = [&](int i) { return __cvta_generic_to_global(grid + i); };
    if constexpr (Edge == edge::none) {
      columns_[0] = held(row_(column(x), z - Reach::z, y - Reach::y));
    } else {
#pragma unroll
      for (int k = -rim; k < Columns + rim; ++k) {
        const int pack = k == 0 || axis.reads(x + k, Columns) ? x + k : x;
        columns_[rim + k] = held(column(has_packed_rim ? pack : axis.resolve(x, k)));
      }
    }
  }

  /// The pack and its rim in row y of plane z. With no edge, those count from the rim's corner.
  [[nodiscard]] LANEWORK_DEVICE auto load(int z, int y) const {
    const std::size_t own = row_(columns_[Edge == edge::none ? 0 : rim], z, y);
    const auto address = [&](int k) {
      const std::size_t global =
          Edge == edge::none ? own + k * sizeof(T) : row_(columns_[rim + k], z, y);
      return static_cast<const T*>(__cvta_global_to_generic(global));
    };
    constexpr int side = has_packed_rim ? rim : 0;
    const auto packs = make_pack<1 + 2 * side / Columns>(
        [&](int p) { return load_pack<Columns>(address(p * Columns - side)); });
    return make_pack<Columns + 2 * Reach::x>([&](int place) {
      const int k = place - Reach::x;
      return k >= -side && k < Columns + side ? packs[(k + side) / Columns][(k + side) % Columns]
                                              : *address(k);
    });
  }

 private:
  row_finder<T, Reach::axes> row_;
  std::size_t columns_[Columns + 2 * rim];
};

}  // namespace lanework::detail::stencils
