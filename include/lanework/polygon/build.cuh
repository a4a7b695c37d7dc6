// Building a polygon's grid: one kernel lists the edges and measures them, and one draws them.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/block/reduce.cuh>
#include <lanework/block/scan.cuh>
#include <lanework/polygon/grid.cuh>

namespace lanework::detail::polygon {

inline constexpr int build_threads = 256;
inline constexpr int survey_blocks = build_threads;  // a drawing block reads one survey per thread

/// Ring r is the vertices from offsets[r] up to offsets[r + 1]. With no offsets, all are one ring.
template <class Offset>
struct rings {
  const Offset* offsets;
  std::size_t count;

  /// The vertex after this one, or `size` if it is in no ring.
  [[nodiscard]] LANEWORK_DEVICE std::size_t after(std::size_t vertex, std::size_t size) const {
    if (offsets == nullptr) return vertex + 1 < size ? vertex + 1 : 0;
    const auto start = [&](std::size_t ring) {
      return lesser(static_cast<std::size_t>(greater<Offset>(offsets[ring], 0)), size);
    };
    std::size_t ring = 0;
    for (std::size_t end = count; end - ring > 1;) {
      const std::size_t middle = (ring + end) / 2;
      (start(middle) <= vertex ? ring : end) = middle;
    }
    if (count == 0 || vertex < start(ring) || vertex >= start(ring + 1)) return size;
    return vertex + 1 < start(ring + 1) ? vertex + 1 : start(ring);
  }
};

struct join_surveys {
  template <class T>
  LANEWORK_DEVICE survey<T> operator()(const survey<T>& a, const survey<T>& b) const {
    return {{fmin(a.least.x, b.least.x), fmin(a.least.y, b.least.y)},
            {fmax(a.most.x, b.most.x), fmax(a.most.y, b.most.y)},
            {a.travel.x + b.travel.x, a.travel.y + b.travel.y}};
  }
};

template <class T>
LANEWORK_DEVICE survey<T> empty_survey() {
  constexpr T huge = cuda::std::numeric_limits<T>::infinity();
  return {{huge, huge}, {-huge, -huge}, {0, 0}};
}

/// The edge from vertex i, which joins `seen`. It is all NaN if no ring has that vertex.
template <class T, class Vertices, class Offset>
LANEWORK_DEVICE edge<T> survey_edge(const Vertices& vertices, const rings<Offset>& loops,
                                    std::size_t i, std::size_t size, survey<T>& seen) {
  constexpr T none = cuda::std::numeric_limits<T>::quiet_NaN();
  const std::size_t next = i < size ? loops.after(i, size) : size;
  if (next >= size) return {{none, none}, {none, none}};
  const point<T> a = as_point<T>(vertices.get(i));
  const point<T> b = as_point<T>(vertices.get(next));
  const edge<T> side = a.y <= b.y ? edge<T>{a, b} : edge<T>{b, a};
  seen = join_surveys{}(seen, {{fmin(a.x, b.x), side.low.y},
                               {fmax(a.x, b.x), side.high.y},
                               {fabs(b.x - a.x), fabs(b.y - a.y)}});
  return side;
}

/// Uses fewer than `cells` where the edges would cross more than `budget` boundaries.
template <class T>
LANEWORK_DEVICE axis<T> cut_axis(T least, T most, T travel, int cells, unsigned budget) {
  const T extent = fmax(most - least, cuda::std::numeric_limits<T>::min() * T{0x1p20});
  const T used = fmax(fmin(static_cast<T>(cells - 4), budget * (extent / travel)), T{1});
  return {least, used / extent, static_cast<unsigned>(cells - 1)};
}

/// An edge is drawn as `pieces` tasks in each of its rows, so that a task is a cell or two.
struct stroke {
  int first_row, rows, pieces;

  template <class T>
  LANEWORK_DEVICE stroke(const edge<T>& side, const frame<T>& cut)
      : first_row(cut.y.cell(side.low.y)),
        rows(cut.y.cell(side.high.y) - first_row + 1),
        pieces(abs(cut.x.cell(side.high.x) - cut.x.cell(side.low.x)) / rows + 1) {}
};

template <class T>
LANEWORK_DEVICE void draw(const grid<T>& index, const frame<T>& cut, const edge<T>& side,
                          unsigned number, int task) {
  const stroke line(side, cut);
  const int step = task / line.pieces;
  const int piece = task % line.pieces;
  const int row = line.first_row + step;
  const bool level = side.low.y == side.high.y;
  const int bottom =
      cut.x.cell(level ? side.low.x : side.crossing(fmax(cut.y.below(row), side.low.y)));
  const int top =
      cut.x.cell(level ? side.high.x : side.crossing(fmin(cut.y.above(row), side.high.y)));
  // The last crossing may round to beside the vertex, whose own cell must be touched too.
  const int end = step == line.rows - 1 ? cut.x.cell(side.high.x) : top;
  const int left = lesser(lesser(bottom, top), end);
  const int right = greater(greater(bottom, top), end);

  for (int column = left + piece; column <= right; column += line.pieces) {
    const int cell = row * columns + column;
    const int shift = 2 * (cell % cells_in_word);
    const unsigned slot = atomicAdd(&index.state->links_used, 1) + 1;
    atomicOr(index.marks + cell / cells_in_word, touched_bit << shift);
    if (column == left && step > 0) {
      atomicXor(index.marks + cell / cells_in_word, parity_bit << shift);
    }
    if (slot < index.links) {
      index.link_at[slot] = {number, atomicExch(index.heads + cell, slot)};
    } else {
      index.state->lists_overflowed = 1;  // only if products of coordinates overflow or underflow
    }
  }
}

inline namespace LANEWORK_BUILD {

template <class T, class Vertices, class Offset>
LANEWORK_KERNEL(build_threads)
void survey_kernel(Vertices vertices, rings<Offset> loops, grid<T> index) {
  admit_next_kernel();
  constexpr int stride = survey_blocks * build_threads;
  const int thread = blockIdx.x * build_threads + threadIdx.x;

  for (int i = thread; i < index.cells() / 4; i += stride) {
    reinterpret_cast<uint4*>(index.heads)[i] = {};
    if (i < index.cells() / cells_in_word) index.marks[i] = 0;
  }
  if (thread == 0) index.state->links_used = index.state->lists_overflowed = 0;

  const std::size_t size = vertices.limit(index.edges);
  survey<T> seen = empty_survey<T>();
  for (std::size_t i = thread; i < index.edges; i += stride) {
    index.edge_at[i] = survey_edge(vertices, loops, i, size, seen);
  }
  seen = reduce_threads<build_threads>(seen, join_surveys{});
  if (threadIdx.x == 0) index.surveys[blockIdx.x] = seen;
}

/// A block takes `batch` edges, and shares their tasks evenly among its threads.
template <class T>
LANEWORK_KERNEL(build_threads)
void draw_kernel(grid<T> index, int batch) {
  __shared__ edge<T> sides[build_threads];
  __shared__ int first_task[build_threads];
  admit_next_kernel();
  wait_for_previous_kernel();

  const unsigned first = blockIdx.x * batch;
  const int count = count_within(index.edges, first, batch);
  const int thread = threadIdx.x;
  if (thread < count) sides[thread] = index.edge_at[first + thread];

  const survey<T> all = block::reduce<build_threads>(index.surveys[thread], join_surveys{});
  const auto [least, most, travel] = all;
  const frame<T> cut{cut_axis(least.x, most.x, travel.x, columns, index.budget),
                     cut_axis(least.y, most.y, travel.y, index.rows, index.budget)};
  if (blockIdx.x == 0 && thread == 0) index.state->cut = cut;
  if (all.is_faulty()) return;

  int tasks = 0;
  if (thread < count && !is_nan(sides[thread].low.y)) {
    const stroke line(sides[thread], cut);
    tasks = line.rows * line.pieces;
  }
  const auto sums = scan_threads<build_threads>(tasks, cuda::std::plus<>{});
  first_task[thread] = sums.inclusive - tasks;
  __syncthreads();

  for (int task = thread; task < sums.total; task += build_threads) {
    int owner = 0;
#pragma unroll
    for (int jump = build_threads / 2; jump > 0; jump /= 2) {
      if (first_task[owner + jump] <= task) owner += jump;
    }
    draw(index, cut, sides[owner], first + owner, task - first_task[owner]);
  }
}

template <class T, class Vertices, class Offset>
void build(const char* operation, const Vertices& vertices, rings<Offset> loops,
           const grid<T>& index, const executor& where) {
  launch<survey_kernel<T, Vertices, Offset>>(operation,
                                             {.blocks = survey_blocks, .threads = build_threads},
                                             where, vertices, loops, index);
  const auto spread = 2 * static_cast<std::size_t>(facts(operation).multiprocessors);
  const std::size_t batch =
      std::clamp<std::size_t>(ceil_div(index.edges, spread), 1, build_threads);
  const geometry drawing{.blocks = greater<std::size_t>(ceil_div(index.edges, batch), 1),
                         .threads = build_threads,
                         .early = true};
  launch<draw_kernel<T>>(operation, drawing, where, index, static_cast<int>(batch));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::polygon
