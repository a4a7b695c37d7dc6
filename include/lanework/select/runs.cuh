// Reducing each run of equal keys. This is a selection of the runs' heads in which each head also
// closes the run before it, so one look-back carries both the count and the open run's total.
#pragma once

#include <lanework/select/checks.cuh>
#include <lanework/select/kernel.cuh>
#include <lanework/select/sieves.cuh>

namespace lanework::detail {

template <class T>
struct ones : shapeless_view<ones<T>> {
  using value_type = T;

  void describe(operands& /*list*/) const {}
  [[nodiscard]] LANEWORK_DEVICE static T get(std::size_t /*position*/) { return 1; }
  template <int N>
  [[nodiscard]] LANEWORK_DEVICE static auto load(std::size_t /*position*/) {
    return make_pack<N>([](int) { return T{1}; });
  }
};

/// A stretch of the input: how many runs begin in it, and the total of the last.
template <class T>
struct run_count {
  std::size_t heads;
  T value;
};

struct run_roles {
  const char* keys;
  const char* values;
  const char* keys_out;
  const char* values_out;
};

inline namespace LANEWORK_BUILD {

/// `in` is zip(with_neighbours(keys), values). Totals are computed in T.
template <int Threads, int N, class T, class In, class Equal, class Op, class Keys, class Totals,
          class Count>
LANEWORK_KERNEL(Threads, In::bytes <= 32 && sizeof(T) <= 16 && Threads <= 256 ? 3 : 1)
void runs_kernel(tiled_input<In> in, run_heads<Equal> sieve, Op op, Keys keys_out,
                 Totals totals_out, Count* count, look_back<run_count<T>> chain) {
  using cuda::std::get;
  using Key = value_t<Keys>;
  take_turn();
  const auto share = in.template share<Threads>();
  if (share.warps == 0) {
    if (blockIdx.x == 0 && threadIdx.x == 0) *count = 0;
    return;
  }

  // List each head's key, and the total of the run that it closes.
  T* const closed = dynamic_shared<T>() + share.room;
  Key* const keys =
      reinterpret_cast<Key*>(dynamic_shared<T>() + Threads * in.plan.items) + share.room;
  T* next_closed = closed;
  Key* next_key = keys;
  bool starts_with_head = false;  // in lane 0
  open_run<T> open;
  for_each_row<N>(
      in.view, share.items, in.aligned, [&]<class X, int M>(const pack<X, M>& x, int lanes) {
        const bool real = lane_index() < lanes;
        const auto head = make_pack<M>([&](int k) { return sieve.keep(get<0>(x[k])) && real; });
        const auto value = make_pack<M>([&](int k) { return convert<T>(get<1>(x[k])); });
        T total = value[0];
        bool has_head = head[0];
#pragma unroll
        for (int k = 1; k < M; ++k) {
          total = head[k] || !real ? value[k] : combine(op, total, value[k]);
          has_head |= head[k];
        }
        if (!open.any) starts_with_head = head[0];
        open_run<T> running = open.append(total, has_head, lanes, op);

        const flag_counts counts = count_flags(head);
        T* to_closed = next_closed + counts.before;
        Key* to_key = next_key + counts.before;
#pragma unroll
        for (int k = 0; k < M; ++k) {
          if (head[k]) *to_closed++ = running.value;
          if (head[k]) *to_key++ = convert<Key>(sieve.value(get<0>(x[k])));
          const bool continues = running.any && real && !head[k];
          running = {continues ? combine(op, running.value, value[k]) : value[k], true};
        }
        next_closed += counts.total;
        next_key += counts.total;
      });
  const auto heads = static_cast<int>(next_key - keys);

  // Find the runs before this warp's, and complete the one that its first head closes.
  const auto join = [&](const run_count<T>& a, const run_count<T>& b) {
    return run_count<T>{a.heads + b.heads, b.heads > 0 ? b.value : combine(op, a.value, b.value)};
  };
  const auto warps =
      scan_warps<Threads>(run_count<T>{std::size_t(heads), open.value}, join, share.warps);
  const auto earlier = chain.template prefix<Threads>(share.tiles, warps.total, join);
  if (heads > 0) {
    auto before = warp_index() == 0 ? earlier.before : warps.exclusive;
    if (blockIdx.x > 0 && warp_index() > 0) before = join(earlier.before, before);
    const int skip = share.items.first == 0 ? 1 : 0;  // the very first head closes nothing
    if (skip == 1) {
      before.heads = 0;
    } else if (lane_index() == 0) {
      closed[0] = starts_with_head ? before.value : combine(op, before.value, closed[0]);
    }
    __syncwarp();
    keys_out.write(before.heads, heads, [&](int i) { return keys[i]; });
    totals_out.write(before.heads + skip - 1, heads - skip,
                     [&](int i) { return closed[skip + i]; });
  }

  // The end of the input closes the last run.
  if (blockIdx.x + 1 == share.tiles && threadIdx.x == 0) {
    const auto all = blockIdx.x == 0 ? warps.total : join(earlier.before, warps.total);
    if (all.heads <= totals_out.capacity) totals_out.view.set(all.heads - 1, all.value);
    *count = static_cast<Count>(all.heads);
  }
  chain.finish(share.tiles, earlier);
}

template <tiling Asked, class Keys, class Values, class KeysOut, class ValuesOut, class Count,
          class Op, class Equal>
void reduce_runs(const char* operation, const run_roles& roles, Keys&& keys, Values&& values,
                 KeysOut&& keys_out, ValuesOut&& values_out, Count&& count, const Op& op,
                 const Equal& equal, const executor& where) {
  const auto in = as_sequence(operation, roles.keys, with_neighbours(keys), roles.values, values);
  auto key_list = as_list(operation, roles.keys_out, as_output(keys_out));
  auto total_list = as_list(operation, roles.values_out, as_output(values_out));
  const operands key_inputs = describe(roles.keys, cuda::std::get<0>(in.view.views));
  const operands key_outputs = describe(roles.keys_out, key_list.view);
  const operands total_outputs = describe(roles.values_out, total_list.view);
  const operands outputs = key_outputs + total_outputs;
  check_overlap(operation, in.arrays, outputs, in_place::allowed);
  check_overlap(operation, key_inputs, total_outputs, in_place::forbidden);
  check_key_overlap<Keys, KeysOut>(operation, key_inputs, key_outputs);
  auto* const runs = checked_count(operation, count, in.size, in.arrays, outputs);

  using In = decltype(in.view);
  using T = accumulator_t<result_t<ValuesOut>, value_t<view_t<Values>>>;
  using total = run_count<T>;
  constexpr std::size_t staged = sizeof(result_t<KeysOut>) + sizeof(T);
  static_assert(staged <= 1024, "lanework: a key and a value may have up to 1024 bytes together");
  constexpr tiling tile = or_default<Asked>(tuned_list_tile(staged));
  constexpr int n = pack_size(std::max(In::widest, sizeof(T)));
  constexpr std::size_t fixed_shared = (tile.threads / warp_size + 8) * sizeof(total);
  const list_plan plan = plan_lists(in.size, tile, n, n * rows_in_flight<n, In>, staged, In::bytes,
                                    fixed_shared, facts(operation));
  const geometry grid{.blocks = plan.tiles,
                      .threads = tile.threads,
                      .shared_bytes = staged * tile.threads * plan.items,
                      .early = starts_early(in.size)};
  const scratch memory(operation, look_back<total>::bytes(plan.tiles), where,
                       scratch::contents::signals);
  launch<runs_kernel<tile.threads, n, T, In, Equal, Op, decltype(key_list), decltype(total_list),
                     result_t<Count>>>(
      operation, grid, where, tiled_input<In>{in.view, in.size, packs_align(in.arrays, n), plan},
      run_heads<Equal>{equal}, op, key_list, total_list, runs,
      look_back<total>(memory, plan.tiles));
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
