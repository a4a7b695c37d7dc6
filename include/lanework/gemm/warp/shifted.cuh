// An operand whose lines need not be aligned.
#pragma once

#include <lanework/gemm/warp/lines.cuh>

namespace lanework::detail {

/// 64 lines of any alignment, for 8 warps. Lines that are 8 apart miss alignment by the same number
/// of bytes, so a warp copies the aligned pieces that cover 8 such lines, and then shifts them all
/// as one array.
template <class T>
class shifted_operand {
  static constexpr int side = line_items<T>;
  static constexpr int pieces = 9;                          // of 16 bytes, to a line
  static constexpr int warp_bytes = (8 * pieces + 1) * 16;  // odd, to spread over the banks

 public:
  static constexpr int bytes = 8 * warp_bytes;

  LANEWORK_HOST_DEVICE static constexpr unsigned offset(bool along_k, int row, int k) {
    const unsigned line = along_k ? row : k;
    return line % 8 * warp_bytes + line / 8 * pieces * 16 + (along_k ? k : row) * sizeof(T);
  }

  LANEWORK_HOST_DEVICE static constexpr unsigned moved(unsigned first, bool along_k, int row,
                                                       int k) {
    return first + offset(along_k, row, k);
  }

  [[nodiscard]] static bool accepts(const matrices<const T>& x, bool along_k) {
    return !along_k || (x.column_stride == 1 && x.row_stride * sizeof(T) % 2 == 0);
  }

  LANEWORK_DEVICE shifted_operand(const matrices<const T>& x, bool along_k, const T* corner,
                                  int rows, const T* end)
      : along_k_(along_k),
        rows_(rows),
        warp_(uniform_warp()),
        pitch_((along_k ? x.row_stride : x.column_stride) * sizeof(T)),
        end_(end) {
    const std::byte* first = reinterpret_cast<const std::byte*>(corner) + warp_ * pitch_;
    shift_ = static_cast<int>(reinterpret_cast<std::uintptr_t>(first) % 16);
    next_ = first - shift_ + lane() / 8 * 8 * pitch_ + lane() % 8 * 16;
  }

  [[nodiscard]] LANEWORK_DEVICE padded_copies<T> copy_padded(unsigned stage, int depth) {
    padded_copies<T> copies(end_);
    for_pieces(stage, depth, [&](unsigned place, const std::byte* from, int left) {
      copies.start(place, from, real_bytes(left));
    });
    return copies;
  }

  LANEWORK_DEVICE void copy(unsigned stage, bool exists) {
    for_pieces(stage, side, [&](unsigned place, const std::byte* from, int left) {
      if (exists && left > 0) start_copy<16>(place, from);
    });
  }

  /// Shifts the lines into place, once this thread's copies have landed.
  LANEWORK_DEVICE void settle(unsigned stage) const {
    if (shift_ == 0 || idle()) return;
    // An odd number of words to a lane keeps the lanes in different banks.
    auto* own = static_cast<std::uint32_t*>(
        __cvta_shared_to_generic(stage + warp_ * warp_bytes + lane() * pieces * 4));
    std::uint32_t words[pieces + 1];
    __syncwarp();
#pragma unroll
    for (int w = 0; w <= pieces; ++w) words[w] = own[shift_ / 4 + w];
    __syncwarp();
#pragma unroll
    for (int w = 0; w < pieces; ++w) own[w] = __funnelshift_r(words[w], words[w + 1], 8 * shift_);
  }

 private:
  LANEWORK_DEVICE static int lane() { return static_cast<int>(threadIdx.x % warp_size); }
  [[nodiscard]] LANEWORK_DEVICE bool idle() const { return along_k_ && warp_ >= rows_; }

  /// Calls f for this lane's pieces of the next step, with the bytes of their lines that are left.
  /// Eight lanes share the first eight pieces of two lines, and two of them take the ninth.
  LANEWORK_DEVICE void for_pieces(unsigned stage, int depth, const auto& f) {
    const int length = shift_ + (along_k_ ? depth : rows_) * int{sizeof(T)};
    const int lines = (along_k_ ? rows_ : depth) - warp_ - lane() / 8 * 8;
    const int own = lane() % 8;
    const auto visit = [&](int half, int piece) {
      f(stage + warp_ * warp_bytes + ((4 * half + lane() / 8) * pieces + piece) * 16,
        next_ + 32 * half * pitch_ + (piece - own) * 16,
        32 * half < lines ? length - piece * 16 : 0);
    };
    visit(0, own);
    visit(1, own);
    if (own < 2) visit(own, 8);
    next_ -= along_k_ ? 128 : side * pitch_;
  }

  bool along_k_;
  int rows_, warp_, shift_;
  std::size_t pitch_;
  const T* end_;
  const std::byte* next_;  // this lane's first piece
};

}  // namespace lanework::detail
