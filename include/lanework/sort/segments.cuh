// Sorts segments as one array whose keys start with the segment's number. That takes the same time
// for any mix of lengths, and needs to know none of them on the host.
#pragma once

#include <bit>
#include <lanework/elementwise/kernel.cuh>
#include <lanework/reduce/types.cuh>
#include <lanework/sort/bisect.cuh>
#include <lanework/sort/order.cuh>
#include <lanework/sort/radix.cuh>

namespace lanework::detail {

/// Lines of one length. Their indices count from the start of the line.
struct even_segments {
  divisor length;
  std::size_t last;  ///< the highest number

  [[nodiscard]] LANEWORK_DEVICE std::size_t number(std::size_t i) const {
    return length.quotient(i);
  }
  LANEWORK_DEVICE static bool is_gap(std::size_t /*number*/) { return false; }
  [[nodiscard]] LANEWORK_DEVICE std::size_t index(std::size_t i) const {
    return length.remainder(i);
  }
};

template <class View>
inline constexpr bool is_zipped_pair = false;
template <class Begins, class Ends>
inline constexpr bool is_zipped_pair<zip_view<Begins, Ends>> = true;

/// Segments given by offsets, or by zip(begins, ends). An item's number is how many of these bounds
/// it has reached, so gaps have numbers too.
template <class Offsets>
struct offset_segments {
  static constexpr bool paired = is_zipped_pair<Offsets>;

  Offsets offsets;
  std::size_t last;  ///< the count of the bounds

  offset_segments(const Offsets& view, std::size_t size)
      : offsets(view), last(paired ? 2 * size : size) {}

  [[nodiscard]] LANEWORK_DEVICE std::size_t number(std::size_t i) const {
    const auto reached = [&](auto bound) {
      static_assert(std::is_integral_v<decltype(bound)>, "lanework: offsets must be integers");
      return bound <= 0 || static_cast<std::size_t>(bound) <= i;
    };
    return count_before(last, [&](std::size_t b) {
      if constexpr (paired) {
        const auto [begin, end] = offsets.get(b / 2);
        return b % 2 == 0 ? reached(begin) : reached(end);
      } else {
        return reached(offsets.get(b));
      }
    });
  }
  [[nodiscard]] LANEWORK_DEVICE bool is_gap(std::size_t number) const {
    return paired ? number % 2 == 0 : number == 0 || number == last;
  }
  LANEWORK_DEVICE static std::size_t index(std::size_t i) { return i; }
};

/// A key's code, with its segment's number above if there is room, and its position. The keys of a
/// gap tie, and so stay where they are.
template <class T, class Segments>
struct encode_in_segment {
  key_order<T> encode;
  Segments segments;

  LANEWORK_DEVICE auto operator()(const auto& key, std::int64_t position) const {
    const unsigned long long number = segments.number(position);
    unsigned long long code = segments.is_gap(number) ? 0 : encode(key);
    if constexpr (key_order<T>::bits < 64) code |= number << key_order<T>::bits;
    return cuda::std::tuple(code, position);
  }
};

template <class Segments>
struct segment_number {
  Segments segments;

  LANEWORK_DEVICE std::size_t operator()(unsigned position) const {
    return segments.number(position);
  }
};

template <class Segments>
struct index_in_segment {
  Segments segments;

  LANEWORK_DEVICE std::size_t operator()(unsigned position) const {
    return segments.index(position);
  }
};

inline namespace LANEWORK_BUILD {

template <tiling Tile, class T, class Segments, class Keys, class Values, class OutKeys,
          class OutValues>
void sort_segments(const char* operation, key_order<T> encode, std::size_t size,
                   const Segments& segments, const Keys& keys, const Values& values,
                   const OutKeys& out_keys, const OutValues& out_values, const executor& where) {
  const auto move = [&](const auto& from, const auto& to, const auto& f) {
    transform_arranged<Tile>(operation, from, to, f, size, where);
  };
  const int number_bits = static_cast<int>(std::bit_width(segments.last | 1));
  radix_sorter<unsigned long long, true> sorter(operation, size, where);
  move(zip(keys, iota(size)), zip(sorter.codes(), sorter.payloads()),
       encode_in_segment<T, Segments>{encode, segments});
  if constexpr (key_order<T>::bits < 64) {
    sorter.sort(key_order<T>::bits + number_bits);
  } else {
    sorter.sort(64);
    move(sorter.payloads(), sorter.codes(), segment_number<Segments>{segments});
    sorter.sort(number_bits);
  }

  if constexpr (OutKeys::rank > 0) move(sorter.payloads(), out_keys, item_at<Keys>{keys});
  if constexpr (std::is_same_v<Values, own_positions>) {
    move(sorter.payloads(), out_values, index_in_segment<Segments>{segments});
  } else if constexpr (!std::is_same_v<Values, no_values>) {
    move(sorter.payloads(), out_values, item_at<Values>{values});
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
