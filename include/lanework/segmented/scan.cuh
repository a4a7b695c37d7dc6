// Scanning segments. One kernel turns the offsets into an outline of two bits per item, and the
// ordinary scan then restarts at its heads and writes only inside its segments.
#pragma once

#include <lanework/scan/dispatch.cuh>
#include <lanework/segmented/boundaries.cuh>

namespace lanework::detail {

/// Of 32 items, those at a boundary and those inside a segment.
struct alignas(8) outline_word {
  unsigned heads, inside;
};

/// The scan kernel's source of heads.
struct outlined_segments {
  const outline_word* words;
  std::size_t count;

  struct cursor {
    const outline_word* word;
    unsigned heads, bit;

    LANEWORK_DEVICE bool next() {
      if (bit == 0) {
        heads = (++word)->heads;
        bit = 1;
      }
      const bool head = (heads & bit) != 0;
      bit <<= 1;
      return head;
    }
  };
  [[nodiscard]] LANEWORK_DEVICE cursor at(std::size_t position) const {
    constexpr std::size_t ahead = 1 << 15;  // as far as the scan prefetches floats
    prefetch_l2(words + lesser(position / 32 + ahead, count - 1));
    const outline_word* word = words + lesser(position / 32, count - 1);
    return {word, word->heads, 1U << position % 32};
  }
};

/// An arranged output that drops what lies outside the segments.
template <class Base>
struct outlined_output : adaptor<Base> {
  const outline_word* words;

  void describe(operands& list) const { this->base.describe(list); }

  LANEWORK_DEVICE void set(std::size_t i, const auto& item) const {
    if (inside_from(i) % 2 == 1) this->base.set(i, item);
  }
  template <class T, int N>
  LANEWORK_DEVICE void store(std::size_t i, const pack<T, N>& items) const {
    if (~inside_from(i) % (1U << N) == 0) return this->base.store(i, items);
#pragma unroll
    for (int k = 0; k < N; ++k) set(i + k, items[k]);
  }
  [[nodiscard]] LANEWORK_DEVICE unsigned inside_from(std::size_t i) const {
    return words[i / 32].inside >> i % 32;
  }
};

/// The outline of the 32 items from `first`, whose boundaries are among those from k to `last`.
template <class Offsets>
LANEWORK_DEVICE outline_word outline_of(const boundaries<Offsets>& bounds, std::size_t first,
                                        std::size_t k, std::size_t last) {
  // Moves k to the first boundary from `position` on, in one step unless there are many between.
  const auto skip_to = [&](std::size_t position) {
    std::size_t high = last;
    for (std::size_t probe = k; k < high; probe = (k + high) / 2) {
      if (bounds[probe] < position) {
        k = probe + 1;
      } else {
        high = probe;
      }
    }
  };
  const auto inside = [&] { return k > 0 && k < bounds.count && bounds.closes_segment(k); };
  skip_to(first);
  outline_word word{0, inside() ? ~0U : 0};
  while (k < last) {
    const std::size_t bit = bounds[k++] - first;
    if (bit >= 32) break;
    skip_to(first + bit + 1);
    const unsigned onwards = ~0U << bit;
    word.heads |= 1U << bit;
    word.inside = inside() ? word.inside | onwards : word.inside & ~onwards;
  }
  return word;
}

inline constexpr int outline_threads = 256;
inline constexpr int outline_words_per_warp = 256;

inline namespace LANEWORK_BUILD {

template <class Offsets>
LANEWORK_KERNEL(outline_threads)
void outline_kernel(boundaries<Offsets> bounds, outline_word* words, std::size_t count) {
  bounds.limit(bounds.items);
  const std::size_t warp = std::size_t{blockIdx.x} * (outline_threads / warp_size) + warp_index();
  const std::size_t first = warp * outline_words_per_warp;
  const std::size_t last = lesser(first + outline_words_per_warp, count);
  if (first >= count) return;
  const auto near = bounds.template within<0>(32 * first, 32 * last);
  for (std::size_t w = first + lane_index(); w < last; w += warp_size) {
    words[w] = outline_of(bounds, 32 * w, near.first, near.last);
  }
}

template <tiling Asked, scan_kind Kind, class Input, class Offsets, class Output, class Init,
          class Op>
void scan_segments(const char* operation, Input&& input, Offsets&& offsets, Output&& output,
                   const scalar<Init>& init, const Op& op, const executor& where) {
  const auto in = as_sequence(operation, "input", input);
  const auto cuts = as_sequence(operation, "offsets", offsets);
  const auto bounds = as_boundaries(operation, cuts, in.size);
  const auto out = as_sequence(operation, "output", as_output(output));
  if (out.size != in.size) {
    reject(operation, "output has ", out.size, " items but input has ", in.size);
  }
  operands seeds;
  init.describe("init", seeds);
  check_arrays(operation, seeds);
  check_overlap(operation, in.arrays, out.arrays, in_place::allowed);
  check_overlap(operation, cuts.arrays + seeds, out.arrays, in_place::forbidden);
  if (in.size == 0 || bounds.segments() == 0) return;

  const std::size_t count = ceil_div(in.size, 32);
  const scratch memory(operation, count * sizeof(outline_word), where);
  auto* const words = memory.as<outline_word>();
  const geometry grid{
      .blocks = ceil_div(count, outline_words_per_warp * (outline_threads / warp_size)),
      .threads = outline_threads};
  launch<outline_kernel<decltype(cuts.view)>>(operation, grid, where, bounds, words, count);

  using In = decltype(in.view);
  using Out = decltype(out.view);
  using T = accumulator_t<value_t<Out>, value_t<In>, Init>;
  using job = scan_job<T, staged_t<T, In, Out>, Kind, Op, outlined_segments, Init, value_t<Out>>;
  run_scan<Asked>(operation, in.view, outlined_output<Out>{{{}, out.view}, words},
                  job{op, {words, count}, init, {}, {}}, in.size, false, where);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
