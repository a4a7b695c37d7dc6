// Top-k, a sort and the lists, which share one instantiation of CUB's radix sort.
#include <lanework/lists.cuh>
#include <lanework/sort.cuh>
#include <lanework/top_k.cuh>

namespace lw = lanework;

struct append_twice {
  __device__ void operator()(int object, auto& append) const {
    append(object);
    append(object);
  }
};

void instantiate(lw::buffer<float>& x, lw::buffer<float>& y, lw::buffer<int>& indices,
                 lw::buffer<int>& starts, lw::buffer<int>& items) {
  lw::top_k(x, lw::zip(y, indices));
  lw::argsort(x, lw::zip(y, indices));
  lw::build_lists(indices, lw::lists(starts, items), append_twice{});
}
