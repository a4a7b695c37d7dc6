// Checks a product of small whole numbers, which every type and precision must get exactly right.
// Types are erased, so that each set of kernels is compiled once.
#pragma once

#include <complex>
#include <lanework/gemm/problem.cuh>
#include <support/layout.cuh>
#include <support/ordeal.cuh>

namespace gemm_test {

using number = std::complex<double>;
using lw::detail::gemm_size;

struct item_type {
  std::size_t bytes;
  bool complex;
  void (*write)(void*, number);
  number (*read)(const void*);
};

template <class T>
T item(number x) {
  if constexpr (requires(T z) { z.imag(); }) {
    return T(x.real(), x.imag());
  } else if constexpr (std::is_integral_v<T>) {
    using limits = std::numeric_limits<T>;
    return static_cast<T>(
        std::clamp<double>(std::nearbyint(x.real()), limits::min(), limits::max()));
  } else {
    return static_cast<T>(
        static_cast<std::conditional_t<std::is_arithmetic_v<T>, T, float>>(x.real()));
  }
}

template <class T>
item_type type_of() {
  const auto read = [](const void* from) {
    const T& x = *static_cast<const T*>(from);
    if constexpr (requires { x.imag(); }) {
      return number(x.real(), x.imag());
    } else {
      return number(static_cast<double>(test::exact(x)));
    }
  };
  return {sizeof(T), requires(T z) { z.imag(); },
          [](void* to, number x) { *static_cast<T*>(to) = item<T>(x); }, read};
}

/// An epilogue that depends on every index, so that a misplaced result shows.
struct mark_place {
  template <class Value>
  __host__ __device__ Value operator()(Value value, std::size_t row, std::size_t column,
                                       std::size_t batch) const {
    return value +
           Value(static_cast<int>(row % 7 + 2 * (batch % 3)) - static_cast<int>(column % 13));
  }
};

/// Batches x rows x columns, on the device.
struct array {
  void* data = nullptr;
  test::layout3 layout{};

  template <class T>
  [[nodiscard]] auto as() const {
    return layout.over(static_cast<T*>(data));
  }
};

using scale_matrix = cuda::std::mdspan<const float, cuda::std::dextents<std::size_t, 2>>;

struct product {
  gemm_size size;
  array a, b, c, d;  ///< with no `c`, beta applies to D
  number alpha = 1, beta = 0;
  scale_matrix a_scale, b_scale;
  bool conjugate_a = false, conjugate_b = false;
};

/// One way of calling.
struct variant {
  std::string name;
  item_type in, out;
  bool marks = false;   ///< its epilogue is `mark_place`
  bool scales = false;  ///< it takes a_scale and b_scale
  std::function<void(const product&, cudaStream_t)> call;
};

enum class layouts : std::uint8_t {
  any,      ///< aligned in every third trial; with weights, C and scales
  aligned,  ///< A and B along K, D row-major, and nothing else; for every third trial only
  aligned_either_way,  ///< the same, but A and B along either axis
};

void check(const variant& way, const gemm_size& size, test::trial& t, layouts kind = layouts::any);

std::vector<variant> half_variants();
std::vector<variant> float_variants();
std::vector<variant> byte_variants();
std::vector<variant> wide_variants();
std::vector<variant> all_variants();

}  // namespace gemm_test
