// How an operand comes into shared memory, one step of 128 bytes along K at a time.
//
// A step is kept as lines of 128 bytes that run the way the operand does in global memory, along K
// or across it. Places past the end of K are zeros. Rows outside the product may hold anything,
// since they reach only sums that are dropped.
//
// Steps go from the end of K to its start. So only the first two need care not to read past the
// operand, and the rest are copied in whole pieces.
#pragma once

#include <lanework/arch/mma.cuh>
#include <lanework/core/pack.cuh>
#include <lanework/gemm/problem.cuh>

namespace lanework::detail {

template <class T>
inline constexpr int line_items = 128 / sizeof(T);

/// `Transposes` is whether a warp can load from lines that run across K.
template <bool Transposes, class T>
LANEWORK_HOST_DEVICE bool lines_run_along_k(const matrices<const T>& x) {
  return !Transposes || x.row_stride != 1 || x.column_stride == 1;
}

/// Bytes of a piece of 16 that lie before the end of its line, which is `left` bytes away.
LANEWORK_DEVICE int real_bytes(int left) { return lesser(greater(left, 0), 16); }

/// The warp's number, in a form that the compiler knows to be the same in all its lanes.
LANEWORK_DEVICE int uniform_warp() {
  return __shfl_sync(~0U, static_cast<int>(threadIdx.x / warp_size), 0);
}

/// One thread's padded copies of 16 bytes. compute-sanitizer takes each for a read of all 16, so
/// the piece that the operand ends in is kept back, and goes through registers.
template <class T>
class padded_copies {
 public:
  LANEWORK_DEVICE explicit padded_copies(const T* end)
      : last_(reinterpret_cast<const T*>(reinterpret_cast<const std::byte*>(end) -
                                         reinterpret_cast<std::uintptr_t>(end) % 16)) {}

  LANEWORK_DEVICE void start(unsigned place, const void* from, int real) {
    if (from != last_ || real == 0 || real_ != 0) return start_copy<16>(place, from, real);
    place_ = place;
    real_ = real;
  }

  LANEWORK_DEVICE void finish() const {
    if (real_ == 0) return;
    using bits = word_t<sizeof(T)>;
    store_pack(
        static_cast<bits*>(__cvta_shared_to_generic(place_)), make_pack<16 / sizeof(T)>([&](int j) {
          return j * int{sizeof(T)} < real_ ? reinterpret_cast<const bits*>(last_)[j] : bits{};
        }));
  }

 private:
  const T* last_;
  unsigned place_ = 0;
  int real_ = 0;
};

}  // namespace lanework::detail
