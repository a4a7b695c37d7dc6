// How one side is cut into blocks. Where its tiles would leave multiprocessors idle, as with one
// key head or in the last wave, several blocks divide a tile's walk and a small kernel adds up.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/attention/backward/problem.cuh>
#include <lanework/core/pack.cuh>
#include <lanework/core/scratch.cuh>

namespace lanework::detail::backward {

/// A block has `rows` tokens of one side, and `width` columns of their gradients.
struct block_tile {
  side owned;
  int rows, width;
  bool can_pair = false;
};

/// Into how many to cut each of the last `shares`, whose walks pass at most `tokens`. If they are
/// not `even`, the mean is taken to be half that.
inline int count_splits(std::size_t shares, double tokens, bool even, std::size_t multiprocessors) {
  // As long as it takes to walk past so many tokens: starting and ending a block, moving its
  // partial sums, and one more launch.
  constexpr double per_block = 200, per_partial = 3, per_launch = 100;
  int best = 1;
  double least = HUGE_VAL;
  for (int splits = 1; splits == 1 || shares * splits <= 4 * multiprocessors; ++splits) {
    const auto blocks = static_cast<double>(shares * splits);
    const double waves = blocks / static_cast<double>(multiprocessors);
    const double longest = tokens / splits + per_block;
    const double time =
        (even ? std::ceil(waves) * longest : greater(longest, waves * (longest + per_block) / 2)) +
        (splits > 1 ? per_launch + per_partial * blocks : 0);
    if (time < least) least = time, best = splits;
  }
  return best;
}

inline block_order plan_order(const attention_shape& shape, std::size_t item_bytes,
                              sliding_window window, block_tile tile, const device_facts& device) {
  const bool keys = tile.owned == side::keys;
  const std::size_t entries = shape.ragged() ? 1 : shape.batches;
  const std::size_t heads = entries * (keys ? shape.key_heads : shape.heads);
  const std::size_t tiles =
      (keys ? shape.keys : shape.queries).slots(shape.batches, tile.rows) / entries;
  const std::size_t parts = ceil_div(shape.dim, tile.width);
  if (constexpr std::size_t most = 1 << 30; heads > most || heads * tiles * parts > most)
    reject(name, "this size needs more than ", most, " blocks");
  const std::size_t shares = heads * tiles * parts;

  const std::size_t length = (keys ? shape.queries : shape.keys).extent * entries / shape.batches;
  const std::size_t head_bytes = (length + 1) * shape.dim * (2 * item_bytes + sizeof(float));
  const std::size_t band = std::clamp<std::size_t>(device.l2_bytes * 2 / 3 / head_bytes, 1, 16);

  const std::size_t reach = greater(window.before + window.after + tile.rows, 0);
  const bool unmasked = window.before == max_tokens && window.after == max_tokens;
  const bool even = !shape.has_foreign_keys() && (unmasked || reach < length / 2);
  const std::size_t last = even ? shares % device.multiprocessors : shares;
  const auto tokens = static_cast<double>(lesser(length, reach) * (keys ? shape.group.value() : 1));
  const int splits = last == 0 ? 1 : count_splits(last, tokens, even, device.multiprocessors);
  const std::size_t whole = splits > 1 ? shares - last : shares;
  const bool paired =
      tile.can_pair && unmasked && even && parts == 1 && tiles % 2 == 0 && whole % 2 == 0;
  return {.heads = static_cast<int>(heads),
          .tiles = static_cast<int>(tiles),
          .band = paired ? 1 : static_cast<int>(band),
          .parts = static_cast<int>(parts),
          .whole = static_cast<int>(whole),
          .splits = splits,
          .paired = paired};
}

inline constexpr int adding_threads = 256;

inline namespace LANEWORK_BUILD {

/// Each thread adds four items over the splits, in order.
template <class T>
LANEWORK_KERNEL(adding_threads)
void add_splits_kernel(const __grid_constant__ pass<T> job, block_tile tile) {
  wait_for_previous_kernel();
  admit_next_kernel();
  const int items = tile.rows * tile.width;
  const int index = static_cast<int>(blockIdx.x * adding_threads + threadIdx.x) * 4;
  const int output = index / items % outputs_of(tile.owned);
  const int block = job.order.whole + index / items / outputs_of(tile.owned) * job.order.splits;
  const share mine = job.share_of(block, tile.owned, tile.rows);
  const int row = index % items / tile.width;
  const int dim = mine.part * tile.width + index % tile.width;
  if (row >= mine.rows) return;
  pack<float, 4> sums{};
#pragma unroll 4
  for (int split = 0; split < job.order.splits; ++split) {
    const auto terms =
        load_pack<4>(job.partial(block + split, tile.owned, output, items) + index % items);
    sums = make_pack<4>([&](int i) { return sums[i] + terms[i]; });
  }
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (dim + i >= job.shape.dim) break;
    *job.out[output].at(mine.entry, mine.head, mine.own_start + mine.first + row, dim + i) =
        convert<T>(sums[i] * (output == 0 ? job.scale : 1));
  }
}

/// Plans one side, has `start(pass)` launch its kernel, and finishes what that leaves.
template <class T, class Start>
void run_pass(const problem<T>& x, const query_notes& notes, sliding_window window, block_tile tile,
              const executor& where, const Start& start) {
  const block_order order = plan_order(x.shape, sizeof(T), window, tile, facts(name));
  const std::size_t items = order.split_shares() * outputs_of(tile.owned) * tile.rows * tile.width;
  const scratch partials(name, items * order.splits * sizeof(float), where);
  pass<T> job =
      tile.owned == side::keys
          ? pass<T>{x.shape, {x.k, x.v}, {x.q, x.d_o}, {x.dk, x.dv}, notes, order, x.scale}
          : pass<T>{x.shape, {x.q, x.d_o}, {x.k, x.v}, {x.dq, {}}, notes, order, x.scale};
  job.partials = partials.as<float>();
  start(job);
  launch<add_splits_kernel<T>>(
      name, {.blocks = items / 4 / adding_threads, .threads = adding_threads, .early = true}, where,
      job, tile);
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::backward
