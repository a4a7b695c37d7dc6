// Matrix products by a warpgroup, four warps that start at a multiple of four. For sm_90a.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <lanework/arch/barrier.cuh>
#include <type_traits>

namespace lanework::detail {

inline constexpr int warpgroup_size = 128;

/// Describes a swizzled tile whose 128-byte rows run along K. Offsets count 16-byte units.
LANEWORK_HOST_DEVICE constexpr std::uint64_t tile_descriptor(std::uint32_t shared) {
  constexpr std::uint64_t eight_rows = std::uint64_t{1024 / 16} << 32;
  constexpr std::uint64_t swizzle_128 = std::uint64_t{1} << 62;
  return (shared & 0x3ffff) / 16 | std::uint64_t{1} << 16 | eight_rows | swizzle_128;
}

/// Item i of a thread's accumulators lies at this row and column of the warpgroup's 64 rows.
LANEWORK_HOST_DEVICE constexpr int accumulator_row(int thread, int i) {
  return thread / 32 * 16 + thread % 32 / 4 + i % 4 / 2 * 8;
}
LANEWORK_HOST_DEVICE constexpr int accumulator_column(int thread, int i) {
  return i / 4 * 8 + thread % 4 * 2 + i % 2;
}

/// Comes before the first product of a batch.
LANEWORK_DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

LANEWORK_DEVICE void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Waits for all committed batches but the Latest.
template <int Latest>
LANEWORK_DEVICE void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Latest) : "memory");
}

/// Keeps the compiler from reading accumulators before the wait that precedes this.
template <int N>
LANEWORK_DEVICE void pin(float (&d)[N]) {
#pragma unroll
  for (float& x : d) asm volatile("" : "+f"(x)::"memory");
}

/// Sets each thread's registers, so that a warpgroup that only copies can leave more to the others.
template <int Registers>
LANEWORK_DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Registers));
}
template <int Registers>
LANEWORK_DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Registers));
}

// Inline PTX must name every register.
// clang-format off
#define LANEWORK_4(i) "+f"(d[i]), "+f"(d[(i) + 1]), "+f"(d[(i) + 2]), "+f"(d[(i) + 3])
#define LANEWORK_16(i) LANEWORK_4(i), LANEWORK_4((i) + 4), LANEWORK_4((i) + 8), LANEWORK_4((i) + 12)
#define LANEWORK_64(i) \
  LANEWORK_16(i), LANEWORK_16((i) + 16), LANEWORK_16((i) + 32), LANEWORK_16((i) + 48)
#define LANEWORK_WGMMA(types) \
  asm volatile("{ .reg .pred keep; setp.ne.u32 keep, %130, 0;\n" \
    "wgmma.mma_async.sync.aligned.m64n256k16.f32" types " {" \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, " \
    "%14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, " \
    "%28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, " \
    "%42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, " \
    "%56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, " \
    "%70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, " \
    "%84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, " \
    "%98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
    "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, " \
    "%126, %127" \
    "}, %128, %129, keep, 1, 1, 0, 0; }" \
    : LANEWORK_64(0), LANEWORK_64(64) : "l"(a), "l"(b), "r"(static_cast<unsigned>(accumulate)))
// clang-format on

/// Starts d = a b^T, or adds that to d, for 64 x 16 items of a and 256 x 16 of b.
template <class T>
LANEWORK_DEVICE void start_product(float (&d)[128], std::uint64_t a, std::uint64_t b,
                                   bool accumulate) {
  if constexpr (std::is_same_v<T, __half>) {
    LANEWORK_WGMMA(".f16.f16");
  } else {
    static_assert(std::is_same_v<T, __nv_bfloat16>);
    LANEWORK_WGMMA(".bf16.bf16");
  }
}

#undef LANEWORK_WGMMA
#undef LANEWORK_64
#undef LANEWORK_16
#undef LANEWORK_4

}  // namespace lanework::detail
