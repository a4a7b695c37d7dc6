// The kernel of find_peaks. A block stages its tile, marks the peaks that meet the conditions,
// looks back for the number before them, and writes them out with their properties.
#pragma once

#include <lanework/block/look_back.cuh>
#include <lanework/block/scan.cuh>
#include <lanework/peaks/distance.cuh>
#include <lanework/peaks/options.cuh>
#include <lanework/peaks/tile.cuh>

namespace lanework::detail {

struct peaks_plan {
  int items;  ///< per thread: an odd number of packs, which avoids bank conflicts, and under 64
  std::size_t tiles;
  std::size_t shared_bytes;
  unsigned prefetch_tiles;  ///< how far ahead
};

/// `tile.items` of 0 picks the size at which three blocks fill a multiprocessor, or less to spread
/// a short signal, and up to `most_items`. A tile also takes a byte per sample to list its peaks.
constexpr peaks_plan plan_peaks(std::size_t size, tiling tile, std::size_t sample_bytes,
                                std::size_t most_items, const device_facts& device) {
  const std::size_t n = pack_size(sample_bytes);
  const std::size_t threads = tile.threads;
  std::size_t items = tile.items;
  if (items == 0) {
    const std::size_t room = device.shared_per_multiprocessor / 3 - 2048;
    const std::size_t spread = ceil_div(size, threads * device.multiprocessors) + 2 * n;
    items = std::min({room / (threads * (sample_bytes + 1)), spread, most_items});
  }
  items = ((std::clamp<std::size_t>(items, n, 63) / n - 1) | 1) * n;
  const std::size_t samples = threads * items;
  return {
      .items = static_cast<int>(items),
      .tiles = ceil_div(size, samples),
      .shared_bytes = (samples + 2 * peak_halo) * sample_bytes + samples,
      .prefetch_tiles = static_cast<unsigned>(device.l2_bytes / 16 / (samples * sample_bytes) + 1)};
}

/// An array of 32- or 64-bit integers, so that one kernel serves both.
struct integer_output {
  void* data = nullptr;
  bool wide = true;

  LANEWORK_DEVICE void set(std::size_t i, std::uint64_t value) const {
    if (wide) {
      static_cast<std::uint64_t*>(data)[i] = value;
    } else {
      static_cast<std::uint32_t*>(data)[i] = static_cast<std::uint32_t>(value);
    }
  }
};

/// A peak_range that knows whether it excludes anything.
struct peak_condition {
  peak_range range;
  bool active = false;

  peak_condition() = default;
  explicit peak_condition(const peak_range& given)
      : range(given), active(given.min.value != -HUGE_VAL || given.max.value != HUGE_VAL) {}

  [[nodiscard]] LANEWORK_HOST_DEVICE bool has_max() const { return range.max.value != HUGE_VAL; }
  [[nodiscard]] LANEWORK_DEVICE double min(std::int64_t column) const {
    return at(range.min, column);
  }
  [[nodiscard]] LANEWORK_DEVICE bool admits(double value, std::int64_t column) const {
    return min(column) <= value && value <= at(range.max, column);
  }

 private:
  LANEWORK_DEVICE static double at(const peak_limit& limit, std::int64_t column) {
    return limit.per_sample ? limit.per_sample.get(column) : limit.value;
  }
};

template <class T>
struct peak_rules {
  T least;  ///< a height that is tested as samples are first read
  peak_condition plateau_size, height, threshold, prominence, width;
  std::int64_t reach;  ///< of the window, to each side
  double rel_height;
  spaced_peaks spaced;     ///< if it has cells, the only peaks that may pass
  std::int64_t row_pitch;  ///< of the positions in `spaced`

  [[nodiscard]] LANEWORK_HOST_DEVICE bool any_local() const {
    return plateau_size.active || height.active || threshold.active;
  }
  [[nodiscard]] LANEWORK_HOST_DEVICE bool any_relief() const {
    return prominence.active || width.active;
  }
};

struct peak_outputs {
  integer_output indices;
  std::size_t capacity;
  integer_output total;
  integer_output offsets;  ///< of each row's first peak, if it has data
  std::int64_t row_pitch;  ///< an index is row * row_pitch + column
  peak_properties properties;
  bool any_property, any_local, any_relief, any_base, any_width;  ///< that was asked for
};

enum class verdict : std::uint8_t { no, yes, open };

/// Whether the signal falls `depth` below the peak at `top` before it rises above it. In noise, the
/// next few samples nearly always tell.
template <int Step, class T>
LANEWORK_DEVICE verdict falls_by(const T* top, double depth) {
  constexpr int batch = 4;
  const T height = *top;
  T low = height;
  bool below = true;
#pragma unroll
  for (int k = 1; k <= peak_halo; ++k) {
    const T sample = top[Step * k];
    below &= sample <= height;
    if (below) low = fmin(low, sample);
    if (k % batch != 0) continue;
    const bool deep = double{height} - low >= depth;
    if (deep || !below) return deep ? verdict::yes : verdict::no;
  }
  return verdict::open;
}

/// Whether the run that ends at item i of the tile is a peak that meets the conditions.
template <bool Relief, class Tile, class T, class View>
LANEWORK_DEVICE bool is_wanted_peak(const Tile& tile, int i, const pyramid<T, View>& signal,
                                    const peak_rules<T>& rules) {
  const peak<T> top = tile.peak_at(i);
  if (View::rank > 1 && (top.left <= top.row_first || top.right + 1 == top.row_end)) return false;
  const bool narrow = top.left == top.right;
  if (!narrow && (top.left == 0 || !(tile[top.left - 1] < top.height))) return false;

  const std::int64_t column = top.column();
  const double height = top.height;
  if (rules.spaced.cells != nullptr) {
    if (!rules.spaced.holds(top.row * rules.row_pitch + column)) return false;
  } else if (rules.any_local()) {
    const auto size = static_cast<double>(top.right - top.left + 1);
    if (!rules.plateau_size.admits(size, column) || !rules.height.admits(height, column))
      return false;
    if (rules.threshold.active &&
        !(rules.threshold.admits(height - tile[top.middle() - 1], column) &&
          rules.threshold.admits(height - tile[top.middle() + 1], column))) {
      return false;
    }
  }

  if constexpr (Relief) {
    if (!rules.any_relief()) return true;
    const bool roomy =
        rules.reach >= peak_halo &&
        (View::rank == 1 || lesser(column, top.row_end - 1 - top.right) >= peak_halo);
    if (const double depth = rules.prominence.min(column); narrow && roomy && depth > 0) {
      const verdict left = falls_by<leftwards>(tile.staged() + i, depth);
      const verdict right = falls_by<rightwards>(tile.staged() + i, depth);
      if (left == verdict::no || right == verdict::no) return false;
      const bool settled = !rules.prominence.has_max() && !rules.width.active;
      if (settled && left == verdict::yes && right == verdict::yes) return true;
    }
    const relief around(signal, top, rules.reach);
    if (rules.prominence.active && !rules.prominence.admits(around.prominence(), column))
      return false;
    if (!rules.width.active) return true;
    const peak_width width = around.width(around.bases(), rules.rel_height);
    return rules.width.admits(width.right - width.left, column);
  }
  return true;
}

/// Writes the peak that ends at item i of the tile to place `slot` of the outputs.
template <bool Relief, class Tile, class T, class View>
LANEWORK_DEVICE void write_peak(const Tile& tile, int i, const pyramid<T, View>& signal,
                                const peak_rules<T>& rules, const peak_outputs& out,
                                std::size_t slot) {
  const auto write = [&](const auto& property, auto value) {
    if (property) property.set(slot, value);
  };
  const peak<T> top = tile.peak_at(i);
  const peak_properties& wanted = out.properties;
  out.indices.set(slot, top.row * out.row_pitch + top.column());
  write(wanted.peak_heights, top.height);
  if (out.any_local) {
    write(wanted.plateau_sizes, top.right - top.left + 1);
    write(wanted.left_edges, top.left - top.row_first);
    write(wanted.right_edges, top.right - top.row_first);
    write(wanted.left_thresholds, double{top.height} - tile[top.middle() - 1]);
    write(wanted.right_thresholds, double{top.height} - tile[top.middle() + 1]);
  }
  if constexpr (Relief) {
    if (!out.any_relief) return;
    const relief around(signal, top, rules.reach);
    write(wanted.prominences, around.prominence());
    if (!out.any_base) return;
    const peak_bases bases = around.bases();
    write(wanted.left_bases, bases.left);
    write(wanted.right_bases, bases.right);
    if (!out.any_width) return;
    const peak_width width = around.width(bases, rules.rel_height);
    write(wanted.widths, width.right - width.left);
    write(wanted.width_heights, width.height);
    write(wanted.left_ips, width.left);
    write(wanted.right_ips, width.right);
  }
}

/// How many of `count` rising numbers are below `value`.
LANEWORK_DEVICE int count_below(const std::uint16_t* list, int count, int value) {
  int below = 0;
  for (int stride = 1 << 15; stride > 0; stride /= 2) {
    if (below + stride <= count && list[below + stride - 1] < value) below += stride;
  }
  return below;
}

inline namespace LANEWORK_BUILD {

/// Without Relief, the pyramid has only its samples.
template <int Threads, bool Relief, class T, class View>
LANEWORK_KERNEL(Threads, greater((Relief && sizeof(T) == 8 ? 512 : 768) / Threads, 1))
void find_peaks_kernel(pyramid<T, View> whole, divisor row_length, peak_rules<T> rules,
                       peak_outputs out, peaks_plan plan, look_back<std::uint64_t> chain) {
  const auto signal = whole.limited();
  signal_tile<Threads, T, View> tile(signal, row_length, plan.items, dynamic_shared<T>());
  if (blockIdx.x > 0 && static_cast<std::size_t>(tile.first()) >= signal.size) return;
  const auto tiles = static_cast<unsigned>(
      signal.size == signal.capacity ? plan.tiles
                                     : greater<std::size_t>(ceil_div(signal.size, tile.size()), 1));
  tile.stage(plan.prefetch_tiles);

  // Each thread marks the peaks that end among its samples.
  auto [marks, tied] = tile.find_ends(rules.least);
  if (tied || tile.touches_row_end() || rules.any_local() || rules.any_relief() ||
      rules.spaced.cells != nullptr) {
    for (std::uint64_t rest = marks; rest != 0; rest &= rest - 1) {
      const int k = __ffsll(static_cast<long long>(rest)) - 1;
      if (!is_wanted_peak<Relief>(tile, tile.mine() + k, signal, rules))
        marks ^= std::uint64_t{1} << k;
    }
  }

  // List the tile's peaks, so that neighbouring threads can write neighbouring outputs.
  const cuda::std::plus<> plus;
  const int own = __popcll(marks);
  const auto threads = scan_threads<Threads>(own, plus);
  auto* list = reinterpret_cast<std::uint16_t*>(dynamic_shared<T>() + tile.size() + 2 * peak_halo);
  std::uint16_t* next = list + threads.inclusive - own;
#pragma unroll
  for (int half = 0; half < 64; half += 32) {  // 32-bit steps cost half as much
    for (auto bits = static_cast<unsigned>(marks >> half); bits != 0; bits &= bits - 1) {
      *next++ = tile.mine() + half + __ffs(static_cast<int>(bits)) - 1;
    }
  }
  const auto earlier = chain.template prefix<Threads>(tiles, threads.total, plus);
  if (tiles == 1) __syncthreads();  // otherwise the look-back has one
  const std::uint64_t before = blockIdx.x == 0 ? 0 : earlier.before;

  const int room = count_within(out.capacity, before, threads.total);
  if (View::rank == 1 && !out.any_property && !tile.has_ties()) {  // ends are then the indices
#pragma unroll 4
    for (int k = static_cast<int>(threadIdx.x); k < room; k += Threads) {
      out.indices.set(before + k, tile.first() + list[k]);
    }
  } else {
    for (int k = static_cast<int>(threadIdx.x); k < room; k += Threads) {
      write_peak<Relief>(tile, list[k], signal, rules, out, before + k);
    }
  }
  if (View::rank > 1 && out.offsets.data != nullptr) {
    const std::size_t length = row_length.value();
    const std::size_t end = lesser<std::size_t>(tile.first() + tile.size(), signal.size);
    std::size_t row = row_length.quotient(tile.first() + length - 1) + threadIdx.x;
    for (; row * length < end; row += Threads) {
      const auto start = static_cast<int>(row * length - tile.first());
      out.offsets.set(row, before + count_below(list, threads.total, start));
    }
  }
  if (blockIdx.x + 1 == tiles && threadIdx.x == 0) out.total.set(0, before + threads.total);
  chain.finish(tiles, earlier);
}

template <tiling Asked, bool Relief, class T, class View>
void run_find_peaks(const char* operation, const pyramid<T, View>& signal, std::size_t row_length,
                    const peak_rules<T>& rules, const peak_outputs& out, const executor& where) {
  constexpr tiling tile = or_default<Asked>({.threads = 256});
  // Walks over the pyramid live on the L1 cache, which has what shared memory leaves.
  const std::size_t most_items = (out.any_relief ? 144 : 176) / sizeof(T);
  const peaks_plan plan =
      plan_peaks(signal.capacity, tile, sizeof(T), most_items, facts(operation));
  using chain = look_back<std::uint64_t>;
  const scratch memory(operation, chain::bytes(plan.tiles), where, scratch::contents::signals);
  const geometry grid{
      .blocks = plan.tiles, .threads = tile.threads, .shared_bytes = plan.shared_bytes};
  launch<find_peaks_kernel<tile.threads, Relief, T, View>>(operation, grid, where, signal,
                                                           divisor(row_length), rules, out, plan,
                                                           chain(memory, plan.tiles));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
