// The forward kernel's warpgroups that multiply.
//
// Each runs one loop over the steps of all its block's jobs. A step starts the product of the
// queries and its keys, then that of the previous step's weights and values, and finds its own
// weights while the second runs. Nothing drains between jobs: a job's results leave during the
// first step of the next. The groups take turns at the tensor cores, so one's softmax meets
// another's products.
#pragma once

#include <lanework/arch/mma.cuh>
#include <lanework/attention/hopper/softmax.cuh>

namespace lanework::detail::hopper_forward {

template <class Tiles, class T, class Rule>
struct consumer {
  static constexpr int scores = Tiles::keys / 2, sums = Tiles::size / 2;  // of a thread
  /// The exponentials taken before the wait for the second product. Where that is all, their chain
  /// of additions runs between them. The widest heads gain more if the last ones hide the rounding.
  static constexpr int early = Tiles::size < 256 ? scores : scores * 3 / 4;

  const attention_problem<T>& problem;
  const Rule& rule;
  shared_state<Tiles>& shared;
  int cluster;
  int warp;  ///< among the consumers

  LANEWORK_DEVICE void run() const {
    using parts = typename Rule::parts;
    const float rate = scale_left() * log2_of_e;
    std::uint32_t q[Tiles::holds_queries ? Tiles::size / 16 : 1][4]{};
    float s[scores]{};
    std::uint32_t weights[scores / 2]{};
    float o[sums]{};
    running_softmax<scores> softmax;
    ring_position query_at, key_at, value_at;
    unsigned job_number = 0;
    bool adds = false;
    if (group() == Tiles::groups - 1) pass_turn();

#pragma unroll 1
    for (;;) {
      shared.key_ring.full[key_at.stage].wait(key_at.parity);
      const step now = shared.steps[key_at.stage];
      // The shuffle tells the compiler that no branch below splits a warp.
      const unsigned flags = __shfl_sync(~0U, now.flags, 0);
      const bool first = (flags & step::first) != 0;
      float factor[2]{1, 1};  // of the previous step's sums
      if (first) {
        shared.query_ring.full[query_at.stage].wait(query_at.parity);
        if constexpr (Tiles::holds_queries) take_queries(q);
        close_rows(softmax, job_at(job_number++), factor);
        softmax = {};
      }

      // Both products.
      await_turn();
      start_scores(s, q, query_at.stage, key_at.stage);
      shared.value_ring.full[value_at.stage].wait(value_at.parity);
      start_sums(o, weights, value_at.stage, adds);
      pass_turn();
      wait_for_products<1>();
      pin<scores>(s);
      release_keys(shared.key_ring.empty[key_at.stage]);
      key_at.advance(Tiles::key_stages);
      if ((flags & (Tiles::holds_queries ? step::first : step::last)) != 0) {
        if (elect_one()) shared.query_ring.empty[query_at.stage].arrive();
        query_at.advance(Tiles::query_stages);
      }

      // This step's weights.
      const job& work = job_at(job_number);
      const bool partial = (flags & step::partial << group()) != 0;
      if (partial || parts::scores)
        score_and_mask<scores>(s, rule, corner(work, now), problem.scale, partial);
      float change[2];
      const bool shifted = softmax.follow(s, rate, change);
      if (shifted && !first) {
        factor[0] = change[0];
        factor[1] = change[1];
      }
      float offset[2];
      softmax.find_offsets(s, rate, offset);
      softmax.template weigh<0, early>(s, rate, offset);
      pin<early>(s);
      if constexpr (early == scores) pin<2>(softmax.sum);

      // The assembler would hoist the wait for the sums above those exponentials, but cannot move
      // it past a loop, and this one ends at once.
      shared.value_ring.full[value_at.stage].wait(value_at.parity);
      wait_for_products<0>();
      pin<sums>(o);
      pin<scores / 2>(weights);
      release(shared.value_ring.empty[value_at.stage]);
      value_at.advance(Tiles::value_stages);
      softmax.template weigh<early, scores>(s, rate, offset);
      if constexpr (parts::drops) rule.dropout().template apply<scores>(s, corner(work, now));
#pragma unroll
      for (int i = 0; i < scores / 2; ++i) weights[i] = pair_of<T>(s[2 * i], s[2 * i + 1]);
      pin<scores / 2>(weights);
      if (shifted || first) {
#pragma unroll
        for (int i = 0; i < sums; ++i) o[i] *= factor[row_of(i)];
        if (first) store_results(o, job_at(job_number - 1));
        if ((flags & step::stop) != 0) break;
      }
      pin<sums>(o);
      adds = !first;
    }
    if (group() == 0) await_turn();  // so that no arrival is left over
  }

 private:
  [[nodiscard]] LANEWORK_DEVICE static int lane() {
    return static_cast<int>(threadIdx.x % warp_size);
  }
  [[nodiscard]] LANEWORK_DEVICE int group() const { return warp / 4; }
  /// What the scores must still be multiplied by after the functor.
  [[nodiscard]] LANEWORK_DEVICE float scale_left() const {
    return Rule::parts::scores ? 1 : problem.scale;
  }
  /// This thread's first row of the tile.
  [[nodiscard]] LANEWORK_DEVICE int top_row() const { return 16 * warp + lane() / 4; }
  [[nodiscard]] LANEWORK_DEVICE const job& job_at(unsigned number) const {
    return shared.jobs[number % job_slots];
  }
  [[nodiscard]] LANEWORK_DEVICE attention_position corner(const job& work, const step& now) const {
    return {work.batch,
            work.head,
            work.top + top_row(),
            now.first_key + lane() % 4 * 2,
            work.sequence.queries,
            work.sequence.keys};
  }

  LANEWORK_DEVICE void await_turn() const { sync_named(1 + group(), 2 * warpgroup_size); }
  LANEWORK_DEVICE void pass_turn() const {
    arrive_named(group() == Tiles::groups - 1 ? 1 : 2 + group(), 2 * warpgroup_size);
  }

  /// Tells every producer of the cluster, since each writes to this block's stage.
  LANEWORK_DEVICE void release(mbarrier& empty) const {
    if (lane() < cluster) empty.arrive_in_block(lane());
  }

  /// The same for a stage whose step and job each thread has read. Each arrives for itself, since
  /// racecheck follows no chain through another lane.
  LANEWORK_DEVICE void release_keys(mbarrier& empty) const {
    empty.arrive();
    if (cluster > 1 && lane() == 0) empty.arrive_in_block(~blockIdx.x % 2);
  }

  LANEWORK_DEVICE void take_queries(auto& q) const {
    const std::uint32_t row = shared_address(shared.q) + (16 * warp + lane() % 16) * 128;
#pragma unroll
    for (int k = 0; k < Tiles::size / 16; ++k) {
      const int word = (k % 4 * 2 + lane() / 16) ^ lane() % 8;
      load_matrices(q[k], row + k / 4 * Tiles::queries * 128 + word * 16);
    }
  }

  LANEWORK_DEVICE void start_scores(float* s, const auto& q, int query_stage, int key_stage) const {
    const std::uint64_t a =
        tile_descriptor(shared_address(shared.q[query_stage]) + group() * group_rows * 128);
    const std::uint64_t b = tile_descriptor(shared_address(shared.k[key_stage]));
    begin_products();
#pragma unroll
    for (int k = 0; k < Tiles::size / 16; ++k) {
      const auto offset = [k](int rows) {
        return k / 4 * rows * 8 + k % 4 * descriptor_step<along::k>;
      };
      if constexpr (Tiles::holds_queries) {
        start_register_product<T, Tiles::keys>(s, q[k], b + offset(Tiles::keys), k > 0);
      } else {
        start_shared_product<T, Tiles::keys>(s, a + offset(Tiles::queries), b + offset(Tiles::keys),
                                             k > 0);
      }
    }
    commit_products();
  }

  LANEWORK_DEVICE void start_sums(float* o, const std::uint32_t* weights, int stage,
                                  bool adds) const {
    const std::uint64_t b = slab_descriptor(shared_address(shared.v[stage]), Tiles::keys * 128);
    begin_products();
#pragma unroll
    for (int k = 0; k < Tiles::keys / 16; ++k) {
      start_register_product<T, Tiles::size, along::mn>(
          o, weights + 4 * k, b + k * descriptor_step<along::mn>, adds || k > 0);
    }
    commit_products();
  }

  /// Writes a job's log-sum-exp, and finds what its sums must be multiplied by.
  LANEWORK_DEVICE void close_rows(const auto& softmax, const job& work, float (&factor)[2]) const {
    const float totals[2]{softmax.total(0), softmax.total(1)};
#pragma unroll
    for (int r = 0; r < 2; ++r) factor[r] = totals[r] == 0 ? 0 : quick_inverse(totals[r]);
    if (problem.log_sum_exp.data == nullptr) return;
    const int r = lane() % 4, query = work.top + top_row() + 8 * r;
    if (r < 2 && query < work.sequence.queries) {
      *problem.log_sum_exp.at(work.sequence.entry, work.head, work.sequence.first_query + query) =
          r == 0 ? softmax.log_sum_exp(0, scale_left(), totals[0])
                 : softmax.log_sum_exp(1, scale_left(), totals[1]);
    }
  }

  /// A lane has pairs of columns, so the four lanes of a row trade them to write whole sectors.
  LANEWORK_DEVICE void store_results(const float* o, const job& work) const {
    const int rows = work.sequence.queries - work.top - top_row();
    const int quarter = lane() % 4;
    const int column = Tiles::stages_results ? 8 * quarter : quarter % 2 * 8 + quarter / 2 * 4;
    T* to = problem.o.at(work.sequence.entry, work.head,
                         work.sequence.first_query + work.top + top_row()) +
            column;
#pragma unroll
    for (int r = 0; r < 2; ++r, to += 8 * problem.o.token_stride) {
      const int end = 8 * r < rows ? problem.shape.dim - column : 0;
      const auto pair = [&](int eight) {
        return pair_of<T>(o[4 * eight + 2 * r], o[4 * eight + 2 * r + 1]);
      };
      if constexpr (Tiles::stages_results) {
        uint4* const words = shared.results[warp];
        uint4 runs[Tiles::size / 32];
#pragma unroll
        for (int j = 0; j < Tiles::size / 32; ++j) {
          __syncwarp();
          store_matrices(words + lane() % 8 * 4 + (lane() / 8 ^ lane() % 8 / 2),
                         {pair(4 * j), pair(4 * j + 1), pair(4 * j + 2), pair(4 * j + 3)});
          __syncwarp();
          runs[j] = words[lane() ^ lane() / 8];
        }
#pragma unroll
        for (int j = 0; j < Tiles::size / 32; ++j) {
          if (32 * j < end) *reinterpret_cast<uint4*>(to + 32 * j) = runs[j];
        }
      } else {
#pragma unroll
        for (int j = 0; j < Tiles::size / 16; ++j) {
          const bool odd = quarter % 2 != 0;
          const std::uint32_t left = pair(2 * j), right = pair(2 * j + 1);
          const std::uint32_t got = __shfl_xor_sync(~0U, odd ? left : right, 1);
          if (16 * j < end)
            *reinterpret_cast<uint2*>(to + 16 * j) = {odd ? got : left, odd ? right : got};
        }
      }
    }
  }
};

}  // namespace lanework::detail::hopper_forward
