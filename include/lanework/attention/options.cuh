// What a caller of attention may choose.
#pragma once

#include <lanework/core/arguments.cuh>
#include <optional>

namespace lanework {

/// Promises the size of a head, so that no other is compiled: `attention<head_size{128}>(...)`. A
/// static last extent of q does the same.
struct head_size {
  int items = 0;
};

/// Overrides the tile of scores on tensor cores: `attention<attention_tiling{.keys = 64}>(...)`. A
/// field left at 0 keeps its default, and a kernel takes the nearest tile that it can hold.
struct attention_tiling {
  int queries = 0;
  int keys = 0;
};

namespace detail {

/// The head size if it is known when compiling, and else 0.
template <class Q, auto... Choices>
constexpr int known_head_size() {
  constexpr int promised = chosen<head_size, Choices...>().items;
  static_assert(promised >= 0 && promised <= 256, "lanework: a head_size is from 1 to 256");
  constexpr std::size_t extent = std::remove_cvref_t<Q>::static_extent(3);
  return promised > 0 || extent > 256 ? promised : static_cast<int>(extent);
}

/// Tells a functor from the options and the stream, which may stand in its place.
template <class F>
concept attention_functor = functor_argument<F> && !requires(F options) { options.key_lengths; };

}  // namespace detail

struct attention_options {
  bool causal = false;           ///< the last query sees all keys, and each before it one fewer
  std::optional<float> scale{};  ///< of the products; by default 1 / sqrt(head size)
  /// For a ragged batch, where the arrays have one entry that holds all tokens: where each sequence
  /// starts, and then where the last ends. The keys' default to the queries'.
  detail::optional_array<const int> query_offsets{}, key_offsets{};
  /// How many of each sequence's keys are in use. The other rows of k and v may hold anything.
  detail::optional_array<const int> key_lengths{};
  /// Receives log(sum(exp(scores))): [batch, head, query], or as many floats in that order.
  detail::optional_array<float> log_sum_exp{};
};

/// All but the last must be as they were in the forward call: see `attention_options`.
struct attention_backward_options {
  bool causal = false;
  std::optional<float> scale{};
  detail::optional_array<const int> query_offsets{}, key_offsets{};
  detail::optional_array<const int> key_lengths{};
  /// Gives dq the same bits on every run, at some cost in time on sm_90a. dk and dv always repeat.
  bool repeatable = false;
};

struct attention_decode_options {
  bool causal = false;           ///< the last query sees all keys, and each before it one fewer
  std::optional<float> scale{};  ///< of the products; by default 1 / sqrt(head size)
  /// How many keys each sequence has, the newest included; by default as many as there is room for.
  detail::optional_array<const int> key_lengths{};
  /// A matrix with a row of page numbers for each sequence. The first axis of k and v then counts
  /// pages, and the third a page's tokens.
  detail::optional_array<const int> page_table{};
  /// Receives log(sum(exp(scores))): [batch, head, query], or as many floats in that order.
  detail::optional_array<float> log_sum_exp{};
};

struct merge_options {
  /// Receives that of all the keys: [batch, head, query], or as many floats in that order.
  detail::optional_array<float> log_sum_exp{};
};

}  // namespace lanework
