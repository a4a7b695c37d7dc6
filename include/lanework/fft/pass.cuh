// One trip through memory, as its kernel sees it.
#pragma once

#include <lanework/core/index_map.cuh>
#include <lanework/fft/steps.cuh>

namespace lanework::detail::fourier {

/// From the number of a line in a batch to an offset. Unlike an index_map it loops, so that one
/// kernel serves every rank.
class batch_map {
 public:
  batch_map() = default;
  explicit batch_map(std::size_t stride) : stride_{stride} {}
  batch_map(const walk& batch, const per_axis& stride) {
    std::size_t inner = 1;
    for (int step = batch.extents.rank - 1; step >= 0; --step) {
      const int axis = batch.order[step];
      if (batch.extents.extent[axis] == 1) continue;
      if (inner > 1 && stride[axis] != inner * stride_[cuts_]) {
        extent_[cuts_++] = divisor(inner);
        inner = 1;
      }
      if (inner == 1) stride_[cuts_] = stride[axis];
      inner *= batch.extents.extent[axis];
    }
  }

  LANEWORK_HOST_DEVICE std::size_t operator()(std::size_t line) const {
    std::size_t offset = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int axis = 0; axis < cuts_; ++axis) {
      const std::size_t outer = extent_[axis].quotient(line);
      offset += (line - outer * extent_[axis].value()) * stride_[axis];
      line = outer;
    }
    return offset + line * stride_[cuts_];
  }

  [[nodiscard]] bool is_evenly_spaced() const { return cuts_ == 0; }
  [[nodiscard]] LANEWORK_DEVICE std::size_t spacing() const { return stride_[0]; }

 private:
  int cuts_ = 0;
  std::size_t stride_[max_rank - 1]{};  // the fastest axis first
  divisor extent_[max_rank - 2];
};

/// Divides numbers below 2^31.
class narrow_divisor {
 public:
  narrow_divisor() = default;
  explicit narrow_divisor(unsigned d)
      : value_(d),
        shift_(std::bit_width(d - 1)),
        magic_(static_cast<unsigned>(ceil_div(std::size_t{1} << (31 + shift_), d))) {}

  /// Leaves the remainder in n.
  LANEWORK_DEVICE unsigned take_quotient(unsigned& n) const {
    const unsigned quotient = __umulhi(2 * n, magic_) >> shift_;
    n -= quotient * value_;
    return quotient;
  }

 private:
  unsigned value_ = 1, shift_ = 0, magic_ = 1U << 31;
};

/// A line of the batch, and which part of it.
struct line_id {
  std::size_t batch;
  unsigned low, high;
  bool exists;

  [[nodiscard]] LANEWORK_DEVICE unsigned start(const placement& place) const {
    return low * place.per_low + high * place.per_high;
  }
};

/// Counts the steps that lie within an extent, from a start that is less than a step.
struct reach {
  unsigned whole = 0, rest = 0;

  reach() = default;
  reach(unsigned extent, unsigned step) : whole(extent / step), rest(extent % step) {}

  [[nodiscard]] LANEWORK_DEVICE unsigned from(unsigned start) const {
    return whole + (start < rest ? 1 : 0);
  }
};

/// An array that a pass reads or writes.
struct side {
  std::byte* data = nullptr;
  std::size_t stride = 0;      ///< in bytes, along a line
  std::size_t first_line = 0;  ///< of those that this pass works on
  unsigned extent = 0;         ///< later positions read as zero and are not written
  placement place{};
  reach steps{};
  bool across = false;  ///< neighbouring threads take neighbouring lines
  bool conjugates = false;
  bool staged = false;           ///< its lines are so short that a block moves them together
  small_divisor staged_items{};  ///< of each line, if so
  batch_map lines{};             ///< in bytes

  [[nodiscard]] LANEWORK_DEVICE std::byte* start_of(const line_id& line) const {
    return data + lines(first_line + line.batch);
  }
};

struct pass {
  step what;
  side in, out, filter{};
  std::size_t lines = 0;  ///< parts included; with parts, up to 2^30
  unsigned n = 0;         ///< the length of a whole line
  double scale = 1;
  const void* chirp = nullptr;
  reach chirp_steps{};
  roots w;

  bool batch_first = false;  ///< neighbouring lines differ in the batch, and not in the part
  narrow_divisor by_fastest, by_lows;

  // The launcher's share.
  small_divisor block_lines{}, line_threads{};
  bool prepares_early = false;  ///< makes its twiddles while the kernel ahead still runs
  bool admits_late = false;     ///< a chirp lets the next kernel start only once it has ended
  unsigned pitch = 0;           ///< of the lines in shared memory
  unsigned ahead = 0;           ///< if not 0, a block prefetches the lines that are this much later
  unsigned grain = 1;           ///< items of a row in a cache line
  unsigned crew = 1;            ///< blocks that prefetch together; a power of two

  [[nodiscard]] LANEWORK_DEVICE line_id identify(std::size_t line, bool parts) const {
    if (!parts) return {.batch = line, .low = 0, .high = 0, .exists = line < lines};
    auto fast = static_cast<unsigned>(line);
    const bool exists = fast < static_cast<unsigned>(lines);
    const unsigned slow = by_fastest.take_quotient(fast);
    unsigned low = batch_first ? slow : fast;
    const unsigned high = by_lows.take_quotient(low);
    return {.batch = batch_first ? fast : slow, .low = low, .high = high, .exists = exists};
  }

  /// Whether a part of a real transform also stands for its mirror image, which is not computed.
  [[nodiscard]] LANEWORK_DEVICE bool has_twin(const line_id& line) const {
    return what.period != 0 && line.low != 0 && 2 * line.low != what.period;
  }
};

}  // namespace lanework::detail::fourier
