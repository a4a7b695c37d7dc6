// The two warpgroups that multiply in the sm_90a kernel.
//
// A step has two bursts of products: S and dP, and then the gradients. The warpgroups take turns at
// them, so that the tensor cores work for one while the other makes P and dS, or sends off its dQ.
#pragma once

#include <lanework/arch/bulk.cuh>
#include <lanework/arch/tma.cuh>
#include <lanework/arch/wgmma_halves.cuh>
#include <lanework/attention/backward/fragments.cuh>
#include <lanework/attention/backward/hopper_tile.cuh>

namespace lanework::detail::backward {

template <class Tile, class T>
struct hopper_multiplier {
  static constexpr int items = Tile::step / 2;
  static constexpr int both = 2 * warpgroup_size;
  // Named barriers, to which a warpgroup's number is added.
  static constexpr int turn_barrier = 1, ds_barrier = 3, end_barrier = 7;

  const hopper_job<T>& job;
  typename Tile::memory& shared;
  int warp;

  template <class F>
  LANEWORK_DEVICE void run(const attention_rule<F>& rule) const {
    const int row = 16 * warp + lane() / 4;
    lane_notes<Tile::owned, Tile::step> notes{};
    if constexpr (Tile::owned == side::queries) notes.load(job, shared.mine, row);
    const int first_panel =
        Tile::width < Tile::size ? 2 * __shfl_sync(~0U, shared.mine.part, 0) : 0;
    float sums[Tile::outputs][Tile::width / 2]{};
    if (group() == 1) pass_turn();
    shared.own_full.wait(0);

    ring_position at;
#pragma unroll 1
    for (int lap = 0;; lap ^= 1, at.advance(Tile::stages)) {
      shared.full[at.stage].wait(at.parity);
      const step now = shared.steps[at.stage];
      if (__any_sync(~0U, now.first < 0)) break;

      float s[items], dp[items];
      take_turn();
      start_dots(s, at.stage, 0);
      start_dots(dp, at.stage, 1);
      pass_turn();

      if constexpr (Tile::owned == side::keys) notes.record = shared.notes[at.stage];
      softmax_gradient<Tile::owned, Tile::step, F> gradient{rule, shared.mine, notes,
                                                            now,  row,         job.scale};
      wait_for_products<1>();
      pin<items>(s);
      gradient.begin(s);
      pin<items>(s);
      wait_for_products<0>();
      pin<items>(dp);
      std::uint32_t factors[2][items / 2];  // dS and P
      gradient.template finish<T>(s, dp, factors[1], factors[0]);
#pragma unroll
      for (int a = 0; a < Tile::outputs; ++a) pin<items / 2>(factors[a]);
      [[maybe_unused]] const bool adds = job.dq_sums != nullptr;
      if constexpr (Tile::can_add) {
        if (adds) share_ds(factors[0], lap);
      }

      take_turn();
      begin_products();
#pragma unroll
      for (int a = 0; a < Tile::outputs; ++a)
        start_gradient(sums[a], factors[a], at.stage, a, first_panel);
      commit_products();
      if constexpr (Tile::can_add) {
        if (adds) {
          add_to_dq(now.record, lap, at.stage);
          continue;
        }
      }
      pass_turn();
      wait_for_products<0>();
      release(at.stage);
    }

    if (group() == 0) take_turn();
    sync_named(end_barrier, both);  // the other warpgroup's dQ reads these keys too
#pragma unroll
    for (int a = 0; a < Tile::outputs; ++a) {
      pin<Tile::width / 2>(sums[a]);
      write_gradient<Tile::owned, Tile::rows, Tile::width>(job, shared.mine, a, sums[a],
                                                           shared.own[a], 16 * warp);
    }
    if (Tile::can_add) wait_for_stores<0>();
  }

  [[nodiscard]] LANEWORK_DEVICE int group() const { return warp / 4; }
  LANEWORK_DEVICE void take_turn() const { sync_named(turn_barrier + group(), both); }
  LANEWORK_DEVICE void pass_turn() const { arrive_named(turn_barrier + 1 - group(), both); }
  /// Each thread arrives for its own reads, since racecheck follows no chain through another lane.
  /// The partner writes only tiles, which the warp has read as one.
  LANEWORK_DEVICE void release(int stage) const {
    shared.empty[stage].arrive();
    if (job.order.paired && elect_one()) shared.empty[stage].arrive_in_block(~blockIdx.x % 2);
  }

  /// A descriptor `words` of 16 bytes on, which never carries into its high half.
  LANEWORK_DEVICE static std::uint64_t moved(std::uint64_t descriptor, int words) {
    return descriptor >> 32 << 32 | (static_cast<std::uint32_t>(descriptor) + words);
  }

  /// Starts S or dP.
  LANEWORK_DEVICE void start_dots(float* dots, int stage, int array) const {
    const std::uint64_t own =
        tile_descriptor(shared_address(shared.own[array]) + group() * 64 * 128);
    const std::uint64_t other = tile_descriptor(shared_address(shared.other[stage][array]));
    begin_products();
#pragma unroll
    for (int k = 0; k < Tile::size / 16; ++k) {
      const int across = k % 4 * descriptor_step<along::k>;
      start_shared_product<T, Tile::step>(dots, moved(own, k / 4 * Tile::rows * 8 + across),
                                          moved(other, k / 4 * Tile::step * 8 + across), k > 0);
    }
    commit_products();
  }

  /// Gives both warpgroups this one's dS, with a row for each query.
  LANEWORK_DEVICE void share_ds(const std::uint32_t* ds, int lap) const {
    const std::uint32_t first =
        shared_address(&shared.ds[lap][group()]) +
        warp_tiles::tile<Tile::step>::offset(lane() / 16 * 8 + lane() % 8,
                                             warp % 4 * 16 + lane() / 8 % 2 * 8);
#pragma unroll
    for (int k = 0; k < Tile::step / 16; ++k) store_transposed(first + k * 16 * 128, ds + 4 * k);
    publish_shared_writes();
    arrive_named(ds_barrier + 2 * lap + 1 - group(), both);
  }

  /// Starts adding to dK, dV or dQ, without a commit.
  LANEWORK_DEVICE void start_gradient(float* sums, const std::uint32_t* factors, int stage,
                                      int array, int first_panel) const {
    const std::uint64_t other = slab_descriptor(
        shared_address(&shared.other[stage][array][first_panel]), sizeof(shared.other[0][0][0]));
#pragma unroll
    for (int k = 0; k < Tile::step / 16; ++k) {
      start_register_product<T, Tile::width, along::mn>(
          sums, factors + 4 * k, moved(other, k * descriptor_step<along::mn>), true);
    }
  }

  LANEWORK_DEVICE void add_to_dq(int record, int lap, int stage) const {
    float dq[Tile::added_queries / 2];
    sync_named(ds_barrier + 2 * lap + group(), both);
    start_dq(dq, lap);
    pass_turn();
    wait_for_products<1>();
    wait_for_stores<0>();
    __syncwarp();  // one lane's store has read what all write next
    release(stage);
    wait_for_products<0>();
    send_dq(dq, record);
  }

  /// Starts half of dQ^T = K^T dS^T: 64 of the dims, or if that is all, half of the queries.
  LANEWORK_DEVICE void start_dq(float* dq, int lap) const {
    constexpr bool by_dims = Tile::panels == 2;
    const std::uint64_t keys =
        tile_descriptor(shared_address(&shared.own[0][by_dims ? group() : 0]));
    const std::uint64_t ds = tile_descriptor(shared_address(shared.ds[lap]) +
                                             (by_dims ? 0 : group() * Tile::added_queries * 128));
    begin_products();
#pragma unroll
    for (int k = 0; k < Tile::rows / 16; ++k) {
      start_shared_product<T, Tile::added_queries, along::mn>(
          dq, moved(keys, k * descriptor_step<along::mn>),
          moved(ds, k / 4 * Tile::step * 8 + k % 4 * descriptor_step<along::k>), k > 0);
    }
    commit_products();
  }

  /// Each warp has the copy engine add its own part to the sums, so none waits for another.
  LANEWORK_DEVICE void send_dq(float* dq, int record) const {
    constexpr int count = Tile::added_queries / 2;
    pin<count>(dq);
#pragma unroll
    for (int i = 0; i < count; i += 4)
      shared.dq[warp][i / 4 * warp_size + lane()] = {dq[i], dq[i + 1], dq[i + 2], dq[i + 3]};
    publish_shared_writes();
    __syncwarp();
    const std::size_t part = static_cast<std::size_t>(record) * Tile::warps + warp;
    if (elect_one())
      add_floats(job.dq_sums + part * count * warp_size, shared.dq[warp], sizeof(shared.dq[0]));
  }
};

}  // namespace lanework::detail::backward
