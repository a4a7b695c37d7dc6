// How a warp passes the input rows under its strip through shared memory.
#pragma once

#include <lanework/arch/memory.cuh>
#include <lanework/block/warp.cuh>
#include <lanework/resize/strip.cuh>

namespace lanework::detail {

template <class T>
LANEWORK_DEVICE T& shared_item(unsigned address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

/// Rows arrive in batches, the next on its way while one is read. Each is copied by a team of
/// lanes, in aligned chunks.
template <class T>
class row_stream {
  static constexpr int item = sizeof(T);
  static constexpr int chunk = 16;
  static constexpr int team = 8;
  static constexpr int line = team * chunk;
  static constexpr int batch = warp_size / team;
  static constexpr int stages = 2;

 public:
  struct layout {
    /// Bytes from row to row in shared memory. They equal the input's modulo a chunk, so whole
    /// chunks can be copied however the rows are aligned.
    int pitch;
    int stage_bytes;

    /// For up to `span` items of rows that are `stride` items apart.
    layout(int span, std::size_t stride) : pitch(span * item + chunk - 1) {
      pitch += static_cast<int>((stride * item - pitch) % chunk);
      stage_bytes = static_cast<int>(round_up(batch * pitch + chunk, chunk));
    }
    [[nodiscard]] LANEWORK_HOST_DEVICE int warp_bytes() const { return stages * stage_bytes; }
  };

  /// For `rows` rows of `span` items from `corner`, and the shared memory from byte `own`. With no
  /// items there are no rows.
  LANEWORK_DEVICE row_stream(const image_stack<const T>& image, const layout& shape,
                             const T* corner, int rows, int span, unsigned own)
      : image_(image),
        shape_(shape),
        source_(corner + lane_index() / team * image.row),
        rows_(span > 0 ? rows : 0),
        bytes_(span * item),
        inside_(corner - image.data >= chunk / item &&
                image.end - (corner + (rows - 1) * image.row) >= span + chunk / item),
        own_(own + static_cast<unsigned>(__cvta_generic_to_shared(dynamic_shared<std::byte>()))),
        corner_(static_cast<unsigned>(reinterpret_cast<std::uintptr_t>(corner))) {}

  LANEWORK_DEVICE void start() {
#pragma unroll 1
    for (int row = 0; row < stages * batch; row += batch) fetch(row);
  }

  /// Calls `visit(row, address in shared memory)` for each row in turn. `Unrolled` spares copying
  /// what one visit leaves in registers for the next.
  template <bool Unrolled = false>
  LANEWORK_DEVICE void for_each(const auto& visit) {
#pragma unroll 1
    for (int row = 0;; row += batch) {
      wait_for_copy_groups<stages - 1>();
      __syncwarp();
      const unsigned first = place(row);
#pragma unroll(Unrolled ? batch : 1)
      for (int k = 0; k < batch; ++k) {
        if (row + k == rows_) return;
        visit(row + k, first + k * shape_.pitch);
      }
      __syncwarp();
      fetch(row + stages * batch);
    }
  }

 private:
  /// Of the batch that starts with this row.
  [[nodiscard]] LANEWORK_DEVICE unsigned place(unsigned row) const {
    return own_ + row / batch % stages * shape_.stage_bytes +
           (corner_ + row * shape_.pitch) % chunk;
  }

  LANEWORK_DEVICE void fetch(int row) {
    if (row + lane_index() / team < rows_) {
      const unsigned start = place(row) + lane_index() / team * shape_.pitch;
      // A team that straddled two cache lines would ask for some sectors twice.
      int at = lane_index() % team * chunk -
               static_cast<int>(reinterpret_cast<std::uintptr_t>(source_) % line);
      if (inside_) {
        constexpr int together = 3;
#pragma unroll 1
        for (; at < bytes_; at += together * line) {
          const std::byte* source = reinterpret_cast<const std::byte*>(source_) + at;
#pragma unroll
          for (int k = 0; k < together * line; k += line) {
            copy_async_if<chunk>(at < bytes_ - k && (k > 0 || at > -chunk), start + at + k,
                                 source + k);
          }
        }
      } else {
#pragma unroll 1
        for (; at < bytes_; at += line) fetch_near_end(start, at);
      }
    }
    commit_copies();
    source_ += batch * image_.row;
  }

  /// Only the array's own ends go item by item.
  LANEWORK_DEVICE void fetch_near_end(unsigned start, int at) const {
    if (at <= -chunk) return;
    const int first = at / item;
    const bool whole =
        source_ - image_.data >= -first && image_.end - source_ >= first + chunk / item;
    copy_async_if<chunk>(whole, start + at, source_ + first);
    if (whole) return;
#pragma unroll 1
    for (int k = greater(first, 0); k * item < lesser(at + chunk, bytes_); ++k)
      shared_item<T>(start + k * item) = source_[k];
  }

  const image_stack<const T>& image_;
  const layout& shape_;
  const T* source_;  // the next row of this lane's team
  int rows_, bytes_;
  bool inside_;  // whether all chunks lie within the array
  unsigned own_;
  unsigned corner_;  // the low bits of its address
};

}  // namespace lanework::detail
