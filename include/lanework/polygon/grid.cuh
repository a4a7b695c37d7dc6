// A grid over a polygon that gives exactly the answer of the crossing rule.
//
// Every rounding in `crossing` and `cell` is monotonic. So within one row, an edge's crossings lie
// between those at the row's bottom and top, and in the run of cells between theirs: the cells that
// the edge *touches*. For a point in any other cell, the edge is simply to the left or the right.
//
// A cell's *parity* counts the edges to its right that cross the bottom of its row. Going up to the
// point, that count changes only at a vertex, where two edges change together. Both are to the
// right and cancel, unless one touches the cell. So the parity is the answer for an untouched cell,
// and otherwise needs a correction from the touching edges alone.
#pragma once

#include <lanework/core.cuh>

namespace lanework::detail::polygon {

template <class T>
struct point {
  T x, y;
};

/// From a struct with members x and y, or from a `zip`.
template <class T, class Item>
LANEWORK_DEVICE point<T> as_point(const Item& item) {
  if constexpr (is_tuple<Item>) {
    return {convert<T>(cuda::std::get<0>(item)), convert<T>(cuda::std::get<1>(item))};
  } else {
    return {convert<T>(item.x), convert<T>(item.y)};
  }
}

/// `low` is not above `high`, so neighbouring polygons round a shared edge alike.
template <class T>
struct alignas(16) edge {
  point<T> low, high;

  [[nodiscard]] LANEWORK_DEVICE T crossing(T y) const {
    const T product = (y - low.y) * (high.x - low.x);
    if constexpr (std::is_same_v<T, float>) {
      return low.x + __fdiv_rn(product, high.y - low.y);  // the fast division is not monotonic
    } else {
      return low.x + product / (high.y - low.y);
    }
  }
  [[nodiscard]] LANEWORK_DEVICE bool counts_for(point<T> p) const {
    return low.y <= p.y && p.y < high.y && p.x < crossing(p.y);
  }
};

/// A row of marks is one word for each lane of a warp, with two bits for each cell.
inline constexpr int cells_in_word = 16;
inline constexpr int columns = cells_in_word * warp_size;
inline constexpr unsigned parity_bit = 1;
inline constexpr unsigned touched_bit = 2;

/// Cuts one coordinate into cells. The first and the last lie outside the polygon, and take all
/// that is beyond them, and NaN.
template <class T>
struct axis {
  T origin, scale;
  unsigned last;

  static constexpr T margin = 1.5;

  [[nodiscard]] LANEWORK_DEVICE int cell(T x) const {
    const T position = fma(x - origin, scale, margin);
    if constexpr (std::is_same_v<T, float>) {
      return static_cast<int>(lesser(__float2uint_rz(position), last));
    } else {
      return static_cast<int>(lesser(__double2uint_rz(position), last));
    }
  }
  /// Bounds on the coordinates in a cell, with room for the rounding in `cell`.
  [[nodiscard]] LANEWORK_DEVICE T below(int index) const { return at(index - T{0x1p-8}); }
  [[nodiscard]] LANEWORK_DEVICE T above(int index) const { return at(index + 1 + T{0x1p-8}); }

 private:
  [[nodiscard]] LANEWORK_DEVICE T at(T position) const {
    return origin + (position - margin) / scale;
  }
};

template <class T>
struct frame {
  axis<T> x, y;
};

/// The box around some edges, and how far they travel along each axis.
template <class T>
struct survey {
  point<T> least, most, travel;

  /// Whether the polygon is to contain nothing.
  [[nodiscard]] LANEWORK_DEVICE bool is_faulty() const {
    return !isfinite(most.x - least.x) || !isfinite(most.y - least.y) ||
           is_nan(travel.x + travel.y);
  }
};

/// One edge in the list of one cell. Link 0 ends a list.
struct alignas(8) link {
  unsigned edge, next;
};

template <class T>
struct summary {
  frame<T> cut;
  unsigned links_used;
  unsigned lists_overflowed;
};

struct plan {
  int rows;
  unsigned edges;
  unsigned budget;  ///< of cell boundaries that the edges may cross along each axis
  unsigned links;

  [[nodiscard]] LANEWORK_HOST_DEVICE constexpr int cells() const { return rows * columns; }
};

template <class T>
struct grid : plan {
  summary<T>* state = nullptr;
  survey<T>* surveys = nullptr;
  edge<T>* edge_at = nullptr;
  unsigned* marks = nullptr;  ///< here, a parity bit says that the parity changes at its cell
  unsigned* heads = nullptr;
  link* link_at = nullptr;

  /// The answer for a point in a touched cell of this parity.
  [[nodiscard]] LANEWORK_DEVICE bool settle(point<T> p, const frame<T>& cut, int row, int column,
                                            bool parity, bool overflowed) const {
    if (overflowed) {
      bool inside = false;
      for (unsigned e = 0; e < edges; ++e) inside ^= edge_at[e].counts_for(p);
      return inside;
    }
    const auto passed = [&](point<T> v) {
      return v.y <= p.y && cut.y.cell(v.y) == row && cut.x.cell(v.x) > column;
    };
    for (unsigned next = heads[row * columns + column]; next != 0;) {
      const link entry = link_at[next];
      const edge<T> side = edge_at[entry.edge];
      parity ^= side.counts_for(p) ^ passed(side.low) ^ passed(side.high);
      next = entry.next;
    }
    return parity && !is_nan(p.x);
  }
};

}  // namespace lanework::detail::polygon
