// An operand whose lines are copied straight into place.
#pragma once

#include <lanework/arch/copy_or_clear.cuh>
#include <lanework/arch/opaque.cuh>
#include <lanework/gemm/warp/lines.cuh>

namespace lanework::detail {

/// Squares of swizzled lines, copied in pieces of Bytes. A piece is one item, which allows any
/// strides, or 16 bytes, which need aligned lines.
template <class T, int Rows, int Threads, int Bytes>
class swizzled_operand {
  static constexpr int side = line_items<T>;
  static constexpr int lanes = 128 / Bytes;  // to a line
  static constexpr int lines_at_once = Threads / lanes;
  static constexpr int pieces = Rows / lines_at_once;  // to a thread
  static_assert(Rows % lines_at_once == 0 && lines_at_once % 4 == 0);

 public:
  static constexpr int bytes = Rows * 128;

  /// Where an item lies in a stage. Lines that a warp reads together start in different banks.
  LANEWORK_HOST_DEVICE static constexpr unsigned offset(bool along_k, int row, int k) {
    const int line = along_k ? row % side : k;
    const int byte = (along_k ? k : row % side) * static_cast<int>(sizeof(T));
    const int span = sizeof(T) < 4 ? 16 : along_k ? 4 * int{sizeof(T)} : 32;  // read from each
    const int swizzle = line * span % 128;
    return (row / side * side + line) * 128 + (byte ^ swizzle);
  }

  /// From a lane's first address to the one `row` and `k` further on.
  LANEWORK_HOST_DEVICE static constexpr unsigned moved(unsigned first, bool along_k, int row,
                                                       int k) {
    const unsigned move = offset(along_k, row, k);
    return (first ^ move % 128) + move / 128 * 128;
  }

  [[nodiscard]] static bool accepts(const matrices<const T>& x, bool along_k) {
    return Bytes == sizeof(T) || (along_k ? x : x.transposed()).rows_align(Bytes);
  }

  /// For `rows` rows from `corner` on. `end` follows the last item of `x`.
  LANEWORK_DEVICE swizzled_operand(const matrices<const T>& x, bool along_k, const T* corner,
                                   int rows, const T* end)
      : along_k_(along_k), end_(end) {
    const std::size_t row_stride = Bytes > sizeof(T) && !along_k ? 1 : x.row_stride;
    const std::size_t k_stride = Bytes > sizeof(T) && along_k ? 1 : x.column_stride;
    const int line = static_cast<int>(threadIdx.x / lanes);
    const int item = static_cast<int>(threadIdx.x % lanes * (Bytes / sizeof(T)));
    const int row = along_k ? line : line / side * side + item;
    k_ = along_k ? item : line % side;
    next_ = reinterpret_cast<const std::byte*>(corner + row * row_stride + k_ * k_stride);
    rows_ = rows - row;
    lines_ = along_k ? rows_ : (rows_ + side - 1) / side * side;
    place_ = offset(along_k, row, k_);

    constexpr int square = greater(side, lines_at_once);
    down_ = lines_at_once * (along_k ? row_stride : k_stride) * sizeof(T);
    onward_ = square * row_stride * sizeof(T) - (square / lines_at_once - 1) * down_;
    back_ = onward_ - (Rows * row_stride + side * k_stride) * sizeof(T);
  }

  /// Starts to copy the next step, of which `depth` items exist.
  [[nodiscard]] LANEWORK_DEVICE padded_copies<T> copy_padded(unsigned stage, int depth) {
    padded_copies<T> copies(end_);
    const int left = depth - k_;
    const int real_lines = along_k_ && left > 0 ? side : left;  // of a square
    for_pieces(stage, 0, pieces, [&](int line, unsigned place) {
      const bool exists = line % side < real_lines;
      if constexpr (Bytes == sizeof(T)) {
        copy_or_clear_if<Bytes>(line < lines_, place, next_, exists);
      } else if (line < lines_) {
        const int items = along_k_ ? left : exists ? rows_ - line / side * side : 0;
        copies.start(place, next_, real_bytes(items * int{sizeof(T)}));
      }
    });
    return copies;
  }

  /// Starts one of Parts shares of the next whole step, if there is one. A piece may reach past the
  /// last row into the gap before the next line.
  template <int Parts = 1>
  LANEWORK_DEVICE void copy(unsigned stage, bool exists, int part = 0) {
    const int lines = exists ? lines_ : 0;
    for_pieces(stage, part * pieces / Parts, (part + 1) * pieces / Parts,
               [&](int line, unsigned place) {
                 if (line < lines) start_copy<Bytes>(place, next_);
               });
  }

  LANEWORK_DEVICE void settle(unsigned /*stage*/) const {}

 private:
  /// Moves `next_` over some of this thread's pieces. Calls f with how many lines each is from the
  /// first, and with its place.
  LANEWORK_DEVICE void for_pieces(unsigned stage, int first, int last, const auto& f) {
    const unsigned even = held(stage + place_);
    const unsigned odd = stage + (place_ ^ (along_k_ ? offset(true, 4, 0) % 128 : 0));
#pragma unroll
    for (int line = first * lines_at_once; line < last * lines_at_once; line += lines_at_once) {
      f(line, (line % 8 == 0 ? even : odd) + line * 128);
      const int following = line + lines_at_once;
      next_ = held(next_ + (following == Rows ? back_ : following % side == 0 ? onward_ : down_));
    }
  }

  bool along_k_;
  const T* end_;
  const std::byte* next_;
  std::size_t down_, onward_, back_;  // to the next piece in a square, the next square or step
  int rows_, lines_;                  // that exist, from this thread's first piece on
  int k_;                             // how far into the step that piece lies
  unsigned place_;
};

}  // namespace lanework::detail
