// The one kernel behind every elementwise operation: out[i] = f(in[i]).
#pragma once

#include <lanework/core.cuh>

namespace lanework::detail {

/// The fewest packs a thread can take and still keep 16 bytes of loads in flight. More would spread
/// the resident blocks over more DRAM pages, and run slower.
template <tiling Asked, class In, class Out>
constexpr tiling elementwise_tiling() {
  constexpr int n = pack_size(greater(In::widest, Out::widest));
  constexpr std::size_t pack_bytes =
      n * (In::bytes > 0 ? In::bytes : greater<std::size_t>(Out::bytes, 1));
  constexpr int packs = static_cast<int>(lesser<std::size_t>(ceil_div(16, pack_bytes), 4));
  return or_default<Asked>(
      {.threads = greater(In::bytes, Out::bytes) > 64 ? 128 : 512, .items = n * packs});
}

/// Tiles start at `first_pack`; block 0 also takes the items before it.
constexpr geometry elementwise_geometry(std::size_t size, std::size_t first_pack, tiling tile) {
  const std::size_t head = first_pack == no_packs ? 0 : lesser(first_pack, size);
  const std::size_t tiles = ceil_div(size - head, std::size_t{1} * tile.threads * tile.items);
  return {.blocks = size == 0 ? 0 : greater<std::size_t>(tiles, 1), .threads = tile.threads};
}

/// Edges, and arrays whose packs do not align: single items, still coalesced and several in flight.
template <int Threads, class In, class Out, class F>
LANEWORK_DEVICE void transform_items(const In& in, const Out& out, const F& f, std::size_t first,
                                     int count) {
  constexpr int batch = In::bytes <= 32 ? 4 : 1;
  int i = static_cast<int>(threadIdx.x);
#pragma unroll 1
  for (; batch > 1 && i + (batch - 1) * Threads < count; i += batch * Threads) {
    const auto items = make_pack<batch>([&](int b) { return in.get(first + i + b * Threads); });
#pragma unroll
    for (int b = 0; b < batch; ++b) out.set(first + i + b * Threads, call(f, items[b]));
  }
#pragma unroll 1
  for (; i < count; i += Threads) out.set(first + i, call(f, in.get(first + i)));
}

inline namespace LANEWORK_BUILD {

template <int Threads, int Items, int N, class In, class Out, class F>
LANEWORK_KERNEL(Threads)
void transform_kernel(In in, Out out, F f, std::size_t capacity, std::size_t first_pack) {
  constexpr int tile = Threads * Items;
  const std::size_t size = in.limit(capacity);
  const std::size_t head = first_pack == no_packs ? 0 : first_pack;
  const std::size_t first = head + std::size_t{blockIdx.x} * tile;

  if (first_pack != no_packs && first + tile <= size) {
    // All loads come before any store, which might alias them for all the compiler knows.
    const auto position = [&](int p) { return first + (p * Threads + threadIdx.x) * N; };
    const auto packs =
        make_pack<Items / N>([&](int p) { return in.template load<N>(position(p)); });
#pragma unroll
    for (int p = 0; p < Items / N; ++p) {
      out.store(position(p), make_pack<N>([&](int k) { return call(f, packs[p][k]); }));
    }
  } else {
    transform_items<Threads>(in, out, f, first, count_within(size, first, tile));
  }
  if (blockIdx.x == 0) {
#pragma unroll 1
    for (std::size_t i = threadIdx.x; i < lesser(head, size); i += Threads) {
      out.set(i, call(f, in.get(i)));
    }
  }
}

/// out[i] = f(in[i]), for views that are already checked and arranged.
template <tiling Asked, class In, class Out, class F>
void transform_arranged(const char* operation, const In& in, const Out& out, const F& f,
                        std::size_t size, const executor& where) {
  constexpr tiling tile = elementwise_tiling<Asked, In, Out>();
  constexpr int n = pack_size(greater(In::widest, Out::widest), tile.items);
  const std::size_t first = first_pack(describe("output", out) + describe("input", in), n);
  launch<transform_kernel<tile.threads, tile.items, n, In, Out, F>>(
      operation, elementwise_geometry(size, first, tile), where, in, out, f, size, first);
}

template <tiling Asked, class In, class Out, class F>
void transform(const char* operation, const In& input, const Out& output, const F& f,
               const executor& where) {
  const operands outputs = describe("output", output);
  const operands arrays = outputs + describe("input", input);
  const shape extents = common_shape(operation, arrays);
  check_output_shape(operation, outputs, extents);

  constexpr int rank = greater(In::rank, Out::rank);
  const walk path = walk::along_memory(extents, arrays);
  const auto in = input.template arranged<rank>(path);
  const auto out = output.template arranged<rank>(path);
  check_overlap(operation, describe("input", in), describe("output", out), in_place::allowed);
  transform_arranged<Asked>(operation, in, out, f, extents.size(), where);
}

}  // namespace LANEWORK_BUILD

struct unchanged {
  template <class T>
  LANEWORK_DEVICE T operator()(const T& item) const {
    return item;
  }
};

}  // namespace lanework::detail
