// Calls that must not compile. Above each is part of the one message that it must give.
// A template reports its error only once, so no two cases may use the same types.
#include <lanework/lanework.cuh>

#include <vector>

namespace lw = lanework;

void rejected_calls(lw::buffer<int>& x, lw::buffer<int>& total) {
  // error: host container
  lw::sum(std::vector<int>(4), total);

  // error: multiple of 32
  lw::sum<lw::tiling{.threads = 100}>(x, total);

  // error: output must be writable
  lw::inclusive_sum(x, cuda::std::span<const int>{});

  // error: a pointer has no size
  lw::sum(x.data(), total);

  // error: minmax writes to zip(least, greatest)
  lw::minmax(x, total);

  // error: argmin and argmax of a map need its type
  lw::argmax(lw::map(x, cuda::std::negate{}), total);

  // error: deleted function
  const lw::buffer<int> zeros(4, 0);

  // error: does not convert to the struct
  lw::fill(cuda::std::span<float3>{}, 1.F);

  // error: cannot call a function pointer
  lw::transform(x, x, static_cast<int (*)(int)>(nullptr));

  // error: gemm's A and B must both be
  lw::gemm(x, x, total);

  // error: only a product of floats has a choice of precision
  lw::gemm<lw::precision::tf32>(cuda::std::span<double>{}, cuda::std::span<double>{},
                                cuda::std::span<double>{});
}

template <int Case>
struct host : std::vector<float> {};

template <class T, std::size_t... Extents>
using shaped = cuda::std::mdspan<T, cuda::std::extents<std::size_t, Extents...>>;

struct first_cell {
  __device__ float operator()(auto u) const { return u(0, 0); }
};

struct takes_five {
  __device__ float operator()(float, float, float, float, float) const { return 0; }
};

void rejected_functors(lw::buffer<float>& x, shaped<float, 4, 4> m) {
  // error: the functor does not take these items
  lw::transform(lw::zip(x, x), x, takes_five{});

  // error: operator() that takes two values
  lw::inclusive_scan(x, x, takes_five{});

  // error: an epilogue takes (value)
  lw::gemm(m, m, m, takes_five{});

  // error: must take a target and a source
  lw::pairwise_sum(x, x, x, takes_five{});
}

void rejected_arrays(shaped<float, 4, 4> m, shaped<float, 1, 1, 4, 8> t, lw::buffer<int>& n) {
  // error: host container
  lw::resize(host<1>{}, m);

  // error: host container
  lw::gemm(host<2>{}, m, m);

  // error: host container
  lw::attention(t, t, t, host<3>{});

  // error: host container
  lw::stencil_steps(host<4>{}, m, lw::radius<1, 1>, first_cell{}, 2);

  // error: host container
  lw::scatter_add(m, n, host<5>{});

  // error: host container
  lw::softmax(m, host<6>{});

  // error: host container
  lw::rfft2(host<7>{}, shaped<cuda::std::complex<float>, 4, 3>(nullptr));

  // error: output must be writable
  lw::copy(m, shaped<const float, 4, 1>(m.data_handle()));

  // error: output must be writable
  lw::gaussian_filter(m, shaped<const float, 4, 2>(m.data_handle()), 1);

  // error: too few axes
  lw::transpose(n, n);

  // error: too few axes
  lw::attention_decode(m, t, t, t);
}
