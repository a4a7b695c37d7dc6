// How a resize sees its arrays, and a block's share of them.
//
// A *row* is everything at one height in a group of planes: its *elements* are numbered by plane,
// then column, then interleaved channel. So narrow images lie side by side, and fill a block
// together. Offsets within a row have 32 bits.
#pragma once

#include <lanework/arch/opaque.cuh>
#include <lanework/core.cuh>
#include <lanework/resize/sampling.cuh>
#include <optional>

namespace lanework::detail {

inline constexpr std::size_t max_resize_row = std::size_t{1} << 31;

template <class T>
struct image_stack {
  T* data;
  T* end;  ///< just past the last item
  index_map<max_rank - 2> group;
  std::size_t row;  ///< the strides, in items
  unsigned plane, column, channel;
};

template <class In, class Out>
struct resize_job {
  using real = resize_real_t<In, Out>;

  image_stack<const In> from;
  image_stack<Out> to;
  resize_axis<real> y, x;
  divisor channels, width;  ///< of the output, like the next two
  unsigned elements;
  int height;
  std::size_t groups;

  int strip_rows = 1;
  divisor strips_across{}, strips_down{};
};

/// Divides `number` by `base`, and returns the remainder.
LANEWORK_DEVICE unsigned take_digit(unsigned& number, const divisor& base) {
  const unsigned whole = number;
  number = base.small_quotient(whole);
  return whole - number * static_cast<unsigned>(base.value());
}

/// A few rows of the output, in which each thread has `Count` elements, in packs of `Pack`.
template <int Count, int Pack, class In, class Out>
class resize_strip {
 public:
  struct element {
    int column;
    unsigned origin;  ///< of its plane and channel in a row of the input
  };

  LANEWORK_DEVICE explicit resize_strip(const resize_job<In, Out>& job) : job_(job) {
    unsigned rest = blockIdx.x;
    const unsigned down = take_digit(rest, job.strips_down);
    const unsigned across = take_digit(rest, job.strips_across);
    first_row = static_cast<int>(down) * job.strip_rows;
    end_row = lesser(first_row + job.strip_rows, job.height);
    from_ = job.from.data + job.from.group(rest);
    to_ = job.to.data + job.to.group(rest);

    const unsigned lane = threadIdx.x % warp_size;
    const unsigned first = (across * blockDim.x + threadIdx.x - lane) * Count + lane * Pack;
    left_ = job.elements - lesser(first, job.elements);
#pragma unroll
    for (int p = 0; p < Count / Pack; ++p) {
      // A pack past the end of the row repeats the last one, and is not stored.
      unsigned plane = lesser(first + p * warp_size * Pack, job.elements - Pack);
      unsigned channel = take_digit(plane, job.channels);
      unsigned column = take_digit(plane, job.width);
      target_[p] = plane * job.to.plane + column * job.to.column + channel * job.to.channel;
#pragma unroll
      for (int k = 0; k < Pack; ++k) {
        elements[p * Pack + k] = {static_cast<int>(column),
                                  plane * job.from.plane + channel * job.from.channel};
        if (++channel == static_cast<unsigned>(job.channels.value())) channel = 0, ++column;
      }
    }
  }

  [[nodiscard]] LANEWORK_DEVICE bool empty() const { return left_ == 0; }

  /// Where in an input row the plane and channel of element k lie at `column`.
  [[nodiscard]] LANEWORK_DEVICE unsigned source(int k, int column) const {
    return elements[k].origin + column * job_.from.column;
  }
  [[nodiscard]] LANEWORK_DEVICE const In* input_row(int y) const {
    return settled(from_ + static_cast<unsigned>(y) * job_.from.row);
  }

  LANEWORK_DEVICE void store(int y, const pack<Out, Count>& values) const {
    Out* row = settled(to_ + static_cast<unsigned>(y) * job_.to.row);
#pragma unroll
    for (int p = 0; p < Count / Pack; ++p) {
      const auto items = make_pack<Pack>([&](int k) { return values[p * Pack + k]; });
      if (p == 0 || p * warp_size * Pack < left_) store_pack(row + target_[p], items);
    }
  }

  int first_row, end_row;
  element elements[Count];

 private:
  /// The compiler would otherwise redo a row's 64-bit arithmetic for each element.
  template <class T>
  LANEWORK_DEVICE static T* settled(T* row) {
    return static_cast<T*>(
        __cvta_global_to_generic(pinned(static_cast<std::int64_t>(__cvta_generic_to_global(row)))));
  }

  const resize_job<In, Out>& job_;
  const In* from_;
  Out* to_;
  unsigned target_[Count / Pack];
  unsigned left_;  // elements of the row, from the thread's first
};

}  // namespace lanework::detail
