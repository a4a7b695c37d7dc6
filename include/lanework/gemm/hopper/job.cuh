// What the Hopper kernel is given, and how its blocks share the work.
#pragma once

#include <lanework/arch/opaque.cuh>
#include <lanework/arch/tma.cuh>
#include <lanework/arch/wgmma.cuh>
#include <lanework/gemm/hopper/plan.cuh>

namespace lanework::detail {

/// One block's turn: a tile of D and a stretch of K.
struct hopper_turn {
  tile_corner corner;
  unsigned split;
  int first_step, steps;  ///< no steps after the last turn
  bool helps;             ///< with a piece of another's tile
  int piece;              ///< that one, or the first that its own tile is given; -1 if none
};

struct block_in_cluster {
  int down, across;
};

/// How A or B is copied.
struct hopper_operand {
  CUtensorMap map;
  along major;
  bool batched;
  int lines;    ///< of a block's tile: rows of D for A, and columns for B
  int sharers;  ///< blocks of a cluster that need the same tile
  /// Of one copy by one of those: lines if the operand runs along K, and else places along K, of 64
  /// lines.
  int copy_rows;
};

struct hopper_job {
  hopper_operand operands[2];
  CUtensorMap d;
  bool stores_tiles;  ///< D has a tensor map
  bool direct;        ///< whole parts of a tile may take the quick way to D
  /// A kernel that is admitted early has its blocks placed wherever one ends, and blocks that share
  /// operands then lie apart. For a full wave of middling length that costs more than it saves.
  bool admits_late;
  hopper_plan plan;
  int stages, stage_bytes, steps, steps_per_split;
  /// The order of tiles in a layer, which is one split of one batch. A narrow last column is left
  /// out of it: being quick, it goes last and fills the gaps.
  tile_schedule schedule;
  divisor layer_size, splits;
  unsigned turns, clusters;
  unsigned whole_waves;
  unsigned helpers;  ///< the first clusters, after the whole waves; 0 if the plan has no pieces
  divisor pieces;
  void* piece_sums;
  unsigned* flags;  ///< one for each warp's share of a piece

  /// Clusters' sides are powers of two.
  [[nodiscard]] LANEWORK_DEVICE block_in_cluster place() const {
    return {static_cast<int>(blockIdx.x) & (plan.down - 1),
            static_cast<int>(blockIdx.x >> (__ffs(plan.down) - 1)) & (plan.across - 1)};
  }

  /// This block's turn in a wave. A last, partial wave is dealt out backwards, so that it meets the
  /// narrow tiles of the one before.
  [[nodiscard]] LANEWORK_DEVICE hopper_turn turn(unsigned wave) const {
    const unsigned cluster = held(blockIdx.x) >> (__ffs(plan.cluster()) - 1);
    const bool last = wave >= whole_waves;
    const bool helps = last && cluster < helpers;
    unsigned number = wave * clusters + (last ? clusters - 1 - cluster : cluster);
    int piece = last && helpers > 0 ? static_cast<int>((clusters - 1 - cluster) * plan.pieces) : -1;
    if (helps) {  // it takes a piece in each further wave, while there are any
      piece = static_cast<int>((wave - whole_waves) * helpers + cluster);
      number = whole_waves * clusters + pieces.small_quotient(piece);
    }
    const unsigned layer = layer_size.small_quotient(number);
    const unsigned within = number - layer * static_cast<unsigned>(layer_size.value());
    const tile_index tile = within < schedule.size()
                                ? schedule[within]
                                : tile_index{within - schedule.size(), schedule.columns};
    const unsigned batch = splits.small_quotient(layer);
    const unsigned split = layer - batch * plan.splits;
    int first_step = static_cast<int>(split) * steps_per_split;
    int length = lesser(steps_per_split, steps - first_step);
    if (piece >= 0) length -= static_cast<int>(plan.pieces) * plan.piece_steps;
    if (helps) {
      const unsigned before = piece - (number - whole_waves * clusters) * plan.pieces;
      first_step += length + static_cast<int>(before) * plan.piece_steps;
      length = plan.piece_steps;
    }
    const auto [down, across] = place();
    return {.corner = {static_cast<int>(batch),
                       (static_cast<int>(tile.row) * plan.down + down) * plan.rows,
                       (static_cast<int>(tile.column) * plan.across + across) * plan.columns},
            .split = split,
            .first_step = first_step,
            .steps = number < turns ? length : 0,
            .helps = helps,
            .piece = piece};
  }
};

/// Room for 16 x 64 results of 16 bits on their way to D.
using hopper_outbox = swizzled_tile<std::uint16_t, 16>;

struct hopper_shared {
  alignas(1024) std::byte ring[hopper_ring_bytes];  ///< a stage is a tile of A, then one of B
  hopper_outbox outboxes[8][2];                     ///< each consumer warp uses its two in turn
  mbarrier full[hopper_max_stages], empty[hopper_max_stages];
};

}  // namespace lanework::detail
