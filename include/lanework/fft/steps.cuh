// A route is the list of passes that transform one axis; a step says what one of them does.
#pragma once

#include <bit>
#include <lanework/fft/stages.cuh>

namespace lanework::detail::fourier {

inline constexpr std::size_t longest_transform = std::size_t{1} << 28;

/// A team of fewer threads would not coalesce, unless its line is only a few items.
inline constexpr int staged_below = 4;
inline constexpr int longest_unstaged = 4;

enum class kind : std::uint8_t { forward, inverse, from_real, to_real, convolve, convolve_real };

/// What a pass does beside its transform, in the order in which it happens.
enum task : unsigned {
  in_parts = 1 << 0,        ///< its lines are parts of longer ones
  from_user = 1 << 1,       ///< reads the call's input, and not plain complex numbers
  mirror_in = 1 << 2,       ///< the input has only the first half of a spectrum
  pairs_out = 1 << 3,       ///< a half spectrum becomes real samples, two in each result
  chirp_before = 1 << 4,    ///< Bluestein's algorithm
  twiddle_before = 1 << 5,  ///< between the passes over a long line
  filters = 1 << 6,         ///< multiplies by a spectrum, conjugates, and transforms again
  mirror_filter = 1 << 7,   ///< that spectrum has only its first half
  twiddle_after = 1 << 8,
  chirp_after = 1 << 9,
  pairs_in = 1 << 10,    ///< real samples, two in each item, become a half spectrum
  mirror_out = 1 << 11,  ///< results in the second half go to the first, as conjugates
  to_user = 1 << 12,
};

/// Item j of part (high, low) is at low * per_low + high * per_high + j * step in its line.
struct placement {
  unsigned per_low = 0, per_high = 0, step = 1;
};

struct step {
  unsigned length = 1;
  unsigned tasks = 0;
  unsigned lows = 1, highs = 1;  ///< the parts of a line
  placement in{}, out{}, filter{}, chirp{};
  /// Later items are zero, and unwanted. In a route, 0 becomes the length.
  unsigned in_count = 0, out_count = 0;
  /// Item j is twiddled by the root's power j (low * per_low + high * per_high).
  unsigned root = 1;
  placement slope{};
  /// If not 0, only the parts with low <= period / 2 are done, and the others follow by symmetry.
  unsigned period = 0;

  /// The same sums, from the outputs to the inputs.
  [[nodiscard]] constexpr step reversed() const {
    step result = *this;
    std::swap(result.in, result.out);
    std::swap(result.in_count, result.out_count);
    if ((tasks & twiddle_after) != 0) result.tasks ^= twiddle_after | twiddle_before;
    return result;
  }
};

struct route {
  int count = 0;
  step steps[5]{};
  unsigned work_items = 0;    ///< of a line, between its passes
  unsigned chirp_length = 0;  ///< of Bluestein's chirp, if it is used
  unsigned padded = 0;        ///< the length of Bluestein's convolution

  constexpr void add(step next) {
    if (next.in_count == 0) next.in_count = next.length;
    if (next.out_count == 0) next.out_count = next.length;
    steps[count++] = next;
  }
  constexpr step& first() { return steps[0]; }
  constexpr step& last() { return steps[count - 1]; }
};

constexpr route one_pass(const step& only) {
  route plan;
  plan.add(only);
  return plan;
}

struct chip {
  std::size_t shared_bytes;
  std::size_t item_bytes;  ///< of a complex number
  unsigned largest_prime = largest_direct_prime;
  unsigned longest = longest_line;  ///< of the lines that stay on chip
  unsigned longest_chirp = 0;  ///< of the padded lines that the chirp engine holds, if it is used

  /// Whether the chirp engine takes this padded length: 5, 6, 7 or 8 times a power of two from 64.
  [[nodiscard]] constexpr bool has_short_chirp(unsigned padded, bool across) const {
    return padded > 256 && padded % (std::bit_ceil(padded) / 8) == 0 &&
           padded * (across ? 32 / item_bytes : 1) <= longest_chirp;
  }

  /// A line's shared memory also has a twiddle for each slot, and room to shift it among the banks.
  [[nodiscard]] constexpr int lines_that_fit(const line_needs& needs) const {
    const int room = static_cast<int>(shared_bytes / item_bytes) - needs.table_items;
    return lesser(needs.most_threads / needs.threads, room / (needs.line_items + 48));
  }
  /// Whether a block holds enough lines side by side to span this many bytes.
  [[nodiscard]] constexpr bool holds(unsigned length, std::size_t bytes, bool twice) const {
    if (length > longest || rough_part(length) > largest_prime) return false;
    const int lines = lines_that_fit(line_plan(length, item_bytes, twice).needs);
    return lines > 0 && lines * item_bytes >= bytes;
  }
};

}  // namespace lanework::detail::fourier
