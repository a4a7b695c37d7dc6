// The forward kernel's tiles, and what its producer and consumers share.
#pragma once

#include <lanework/arch/wgmma_halves.cuh>
#include <lanework/attention/problem.cuh>

namespace lanework::detail::hopper_forward {

inline constexpr int most_shared_bytes = 227 * 1024;
inline constexpr int group_rows = 64;  ///< queries of one warpgroup
/// Rings of jobs are this long, which is more than the producer can be ahead.
inline constexpr int job_slots = 8;

/// Heads of up to Size items, 64 queries for each of the Groups, and Keys at a step.
template <int Size, int Groups, int Keys, bool HoldsQueries>
struct tiles {
  static constexpr int size = Size, groups = Groups, keys = Keys, queries = Groups * group_rows;
  static constexpr int threads = (Groups + 1) * warpgroup_size;
  /// In registers, which spares shared memory a third of the first product's reads.
  static constexpr bool holds_queries = HoldsQueries;

  static constexpr int query_bytes = queries * Size * 2, key_bytes = Keys * Size * 2;
  static constexpr int room = most_shared_bytes - 1024;
  static constexpr int query_stages =
      !HoldsQueries && 2 * query_bytes + 4 * key_bytes <= room ? 2 : 1;
  static constexpr int left = room - query_stages * query_bytes;
  static constexpr bool stages_results = left - 4 * key_bytes >= Groups * 2048;
  static constexpr int ring = lesser((left - (stages_results ? Groups * 2048 : 0)) / key_bytes, 8);
  static constexpr int key_stages = ring / 2, value_stages = ring - key_stages;
  static_assert(ring >= 4, "lanework: this attention_tiling does not fit in shared memory");
};

/// Each thread's share of the block's registers. A producer that Classifies runs the functor's
/// code.
template <class Tiles, bool Classifies>
struct register_shares {
  /// Whether a consumer's sums, scores and weights leave it any to give up.
  static constexpr bool spares = Tiles::size / 2 + Tiles::keys * 3 / 4 <= 160;
  static constexpr int consumer = Tiles::groups == 3    ? 160
                                  : Tiles::keys > 160   ? 240
                                  : Classifies&& spares ? 216
                                                        : 232;
  static constexpr int producer = Tiles::groups == 3 ? 32 : 504 - 2 * consumer;
};

/// A tile of queries, against all the keys that it sees. An empty job comes before a block's first
/// and after its last, so that those need no code of their own.
struct alignas(16) job {
  int batch, head, key_head;
  int top;  ///< the tile's first query
  attention_sequence sequence;
};

/// One tile of keys of a job.
struct alignas(8) step {
  enum : unsigned {
    first = 1,    ///< of its job
    last = 2,     ///< likewise
    stop = 4,     ///< of the empty job at the end
    partial = 8,  ///< shifted by a group's number: that group must mask
  };

  int first_key;
  unsigned flags;
};

/// Stages that the producer fills and every consumer warp of the cluster frees.
template <int Stages>
struct ring_barriers {
  mbarrier full[Stages], empty[Stages];

  LANEWORK_DEVICE void init(unsigned readers) {
#pragma unroll
    for (int stage = 0; stage < Stages; ++stage) {
      full[stage].init(1);
      empty[stage].init(readers);
    }
  }
};

/// A tile is one slab of swizzled 128-byte rows for each 64 items of a head.
template <class Tiles>
struct shared_state {
  std::byte q[Tiles::query_stages][Tiles::query_bytes];
  std::byte k[Tiles::key_stages][Tiles::key_bytes];
  std::byte v[Tiles::value_stages][Tiles::key_bytes];
  uint4 results[Tiles::stages_results ? 4 * Tiles::groups : 1][warp_size];
  ring_barriers<Tiles::query_stages> query_ring;
  ring_barriers<Tiles::key_stages> key_ring;
  ring_barriers<Tiles::value_stages> value_ring;
  /// Of a tile of values that the producer must see before the consumers do.
  mbarrier values_landed;
  step steps[Tiles::key_stages];
  job jobs[job_slots];
  /// From the first block of a cluster to the second.
  mbarrier ticket_sent[job_slots];
  unsigned tickets[job_slots];
};

}  // namespace lanework::detail::hopper_forward
