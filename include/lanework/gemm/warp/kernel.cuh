// A product on the tensor cores of sm_80 and later, warp by warp.
//
// A block fills a ring of stages by asynchronous copies, each one step of K. Its warps multiply a
// step slice by slice, and their sums leave through the same shared memory.
#pragma once

#include <lanework/arch/barrier.cuh>
#include <lanework/arch/dependent_launch.cuh>
#include <lanework/gemm/warp/results.cuh>
#include <lanework/gemm/warp/sums.cuh>

namespace lanework::detail {

/// Calls f with `along_k` as a constant.
template <class Product, class F>
LANEWORK_DEVICE void with_way(bool along_k, const F& f) {
  if constexpr (Product::transposes) {
    if (!along_k) return f(std::false_type{});
  }
  f(std::true_type{});
}

/// Adds the job's part of K to the sums.
template <class Shape, class T>
LANEWORK_DEVICE void add_steps(warp_sums<Shape>& warp, const gemm_inputs<T>& in,
                               const warp_job& job, bool admits_late) {
  using memory = warp_memory<Shape>;
  using product = typename Shape::product;
  using a_operand = typename memory::a_operand;
  using b_operand = typename memory::b_operand;
  constexpr int stages = Shape::tiling.stages;
  constexpr int step = line_items<T>;
  const gemm_place& corner = job.corner;
  const int lane = static_cast<int>(threadIdx.x % warp_size);
  const bool a_along_k = lines_run_along_k<product::transposes>(in.a);
  const bool b_along_k = lines_run_along_k<product::transposes>(in.b);
  const auto end_of = [&](const matrices<const T>& x, std::size_t rows) {
    return x.at(in.size.batches - 1, rows - 1, in.size.k - 1) + 1;
  };
  const int whole_steps = (job.depth - 1) / step;
  const std::size_t last_k = job.first_k + whole_steps * step;
  a_operand a(in.a, a_along_k, in.a.at(corner.batch, corner.row, last_k), job.rows,
              end_of(in.a, in.size.m));
  b_operand b(in.b, b_along_k, in.b.at(corner.batch, corner.column, last_k), job.columns,
              end_of(in.b, in.size.n));
  const unsigned a_first =
      product::template first<a_operand>(factor_side::a, a_along_k, warp.row, lane);
  const unsigned b_first =
      product::template first<b_operand>(factor_side::b, b_along_k, warp.column, lane) + a.bytes;
  const unsigned ring = shared_address(dynamic_shared<std::byte>());

  // Fill all stages but one. The wait is in the loop so that the arithmetic moves ahead of it.
#pragma unroll 1
  for (int s = 0; s < stages - 1; ++s) {
    const unsigned stage = ring + s * memory::stage_bytes;
    const int rest = job.depth - (whole_steps - s) * step;  // of K, from this step on
    wait_for_previous_kernel();
    if (s == 0 && !admits_late) admit_next_kernel();
    if (s <= whole_steps && rest < step + step / 8) {
      const auto a_copies = a.copy_padded(stage, lesser(rest, step));
      const auto b_copies = b.copy_padded(stage + a.bytes, lesser(rest, step));
      a_copies.finish();
      b_copies.finish();
    } else if (s <= whole_steps) {
      a.copy(stage, true);
      b.copy(stage + a.bytes, true);
    }
    commit_copies();
  }

  // Multiply each stage while the one before it is refilled. Each pair of layouts has its own loop.
  const auto loop = [&](auto a_way, auto b_way) {
    [[maybe_unused]] typename warp_sums<Shape>::slice loaded{};
    const unsigned last = ring + (stages - 1) * memory::stage_bytes;
    unsigned stage = ring;
    unsigned vacant = last;
    const auto load = [&](int slice) {
      return warp.template load<decltype(a_way)::value, decltype(b_way)::value>(
          stage + a_first, stage + b_first, slice);
    };
#pragma unroll 1
    for (int left = whole_steps; left >= 0; --left) {
      const bool refills = left >= stages - 1;
      wait_for_copy_groups<stages - 2>();
      a.settle(stage);
      b.settle(stage + a.bytes);
      __syncthreads();
      if constexpr (Shape::tiling.overlaps) {
#pragma unroll
        for (int s = 0; s < product::slices; ++s) {
          const auto next = load(s);
          a.template copy<product::slices>(vacant, refills, s);
          b.template copy<product::slices>(vacant + a.bytes, refills, s);
          warp.add(loaded);
          loaded = next;
        }
        commit_copies();
      } else {
        a.copy(vacant, refills);
        b.copy(vacant + a.bytes, refills);
        commit_copies();
        if (warp.row < job.rows && warp.column < job.columns) {
#pragma unroll
          for (int s = 0; s < product::slices; ++s) warp.add(load(s));
        }
      }
      vacant = stage;
      stage = stage == last ? ring : stage + memory::stage_bytes;
    }
    if constexpr (Shape::tiling.overlaps) warp.add(loaded);
  };
  with_way<product>(a_along_k, [&](auto a_way) {
    with_way<product>(b_along_k, [&](auto b_way) { loop(a_way, b_way); });
  });
}

template <class Shape, class T, class Output>
LANEWORK_DEVICE void run_warp_job(const gemm_inputs<T>& in, const warp_job& job,
                                  const Output& output) {
  using memory = warp_memory<Shape>;
  using sum = typename memory::sum;
  constexpr warp_tiling tiling = Shape::tiling;
  const gemm_place& corner = job.corner;
  warp_sums<Shape> warp;
  // The next kernel's blocks crowd into whatever room is free. So it is admitted only once the one
  // before has left, and where a block is much work, only once this one is about to.
  const bool admits_late = tiling.rows > 32 && output.partials == nullptr;
  add_steps(warp, in, job, admits_late);
  if (admits_late) admit_next_kernel();

  // Finish the sums, as many rows at a time as shared memory holds.
  const auto weights = output.load_weights();
  sum* const staged = dynamic_shared<sum>();
#pragma unroll 1
  for (int first = 0; first < job.rows; first += memory::staged_rows) {
    __syncthreads();
    if (memory::staged_rows == tiling.rows || warp.row == first)
      warp.store(staged + (warp.row - first) * memory::pitch + warp.column);
    __syncthreads();
    finish_staged<tiling.columns, tiling.threads(), Shape::product::scales>(
        output, weights,
        staged_sums<sum>{{corner.batch, corner.row + first, corner.column, corner.split},
                         lesser(job.rows - first, int{memory::staged_rows}),
                         job.columns,
                         staged,
                         memory::pitch});
    if constexpr (memory::staged_rows == tiling.rows) break;
  }
}

/// Whether the code being compiled has this Shape's kernel. The host tells from its launch bounds.
template <class Shape>
inline constexpr bool warp_kernel_exists =
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
    Shape::tiling.builds != warp_builds::without_wgmma;
#elif __CUDA_ARCH__ >= 800
    Shape::tiling.builds != warp_builds::sm_90 || __CUDA_ARCH__ == 900;
#else
    false;
#endif

inline namespace LANEWORK_BUILD {

template <class Shape, class T, class Output>
LANEWORK_KERNEL(warp_kernel_exists<Shape> ? Shape::tiling.threads() : 1, Shape::tiling.blocks)
void warp_gemm_kernel([[maybe_unused]] gemm_inputs<T> in, [[maybe_unused]] warp_plan plan,
                      [[maybe_unused]] std::size_t first_job, [[maybe_unused]] Output output) {
  if constexpr (warp_kernel_exists<Shape>)
    run_warp_job<Shape>(in, plan[first_job + blockIdx.x], output);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
