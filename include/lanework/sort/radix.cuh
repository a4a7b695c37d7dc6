// A stable radix sort of numbers, each with an optional 32-bit payload: its plan, its scratch and
// its launches.
#pragma once

#include <bit>
#include <lanework/core.cuh>
#include <lanework/sort/passes.cuh>
#include <utility>

namespace lanework::detail {

/// Positions travel as payloads.
inline constexpr std::size_t max_sorted_pairs = std::size_t{1} << 32;

/// Stands for the values of a sort that has none, and for their output.
struct no_values : shapeless_view<no_values> {
  void describe(operands& /*list*/) const {}
};

/// Stands for the values of an argsort.
struct own_positions : shapeless_view<own_positions> {
  void describe(operands& /*list*/) const {}
};

template <class View>
struct item_at {
  View items;

  LANEWORK_DEVICE auto operator()(unsigned position) const { return items.get(position); }
};

/// An array's way through the passes, which write to `turns[0]` and `turns[1]` in turn. The source
/// may be the second.
template <class T>
struct radix_route {
  const T* source = nullptr;
  T* turns[2] = {};

  [[nodiscard]] const T* read_by(int pass) const {
    return pass == 0 ? source : turns[1 - pass % 2];
  }
};

inline namespace LANEWORK_BUILD {

/// Sorts `size` keys whose codes are below 2^bits.
template <class T, bool HasPayloads>
class radix_passes {
 public:
  /// The caller gets `spare_bytes` of zeros, which saves it a step of its own to clear them.
  radix_passes(const char* operation, std::size_t size, int bits, std::size_t spare_bytes,
               const executor& where)
      : count(static_cast<int>(ceil_div(bits, digit_bits))),
        operation_(operation),
        size_(size),
        where_(where),
        long_tiles_(takes_long_tiles(size, facts(operation))),
        tiles_(ceil_div(size, sort_pass_threads * (long_tiles_ ? long_items : short_items))),
        own_bytes_(tiles_ > 1 ? count_bytes + digit_chain::bytes(tiles_) : 0),
        memory_(operation, own_bytes_ + spare_bytes, where) {
    if (own_bytes_ + spare_bytes == 0) return;
    check(cudaMemsetAsync(memory_.as<void>(), 0, own_bytes_ + spare_bytes, where.stream()),
          operation, "clearing scratch");
  }

  const int count;

  [[nodiscard]] void* spare() const { return memory_.as<std::byte>() + own_bytes_; }

  void run(key_order<T> order, const radix_route<T>& keys, const radix_route<unsigned>& payloads,
           bool* lossy = nullptr) const {
    using word = typename key_order<T>::word;
    if (tiles_ > 1) count_digits(order, keys.source);
    for (int number = 0; number < count; ++number) {
      const radix_pass<T> pass{
          .keys = reinterpret_cast<const word*>(keys.read_by(number)),
          .payloads = payloads.read_by(number),
          .moved_keys = reinterpret_cast<word*>(keys.turns[number % 2]),
          .moved_payloads = payloads.turns[number % 2],
          .size = size_,
          .order = order,
          .number = number,
          .is_last = number + 1 == count,
          .digit_counts =
              tiles_ > 1 ? memory_.as<unsigned long long>() + number * digit_values : nullptr,
          .lossy = lossy};
      if (long_tiles_) {
        move<long_items>(pass);
      } else {
        move<short_items>(pass);
      }
    }
  }

 private:
  using code = typename key_order<T>::code;

  // Long tiles fill 64 registers, and give each digit a long run. Short ones fit every GPU.
  static constexpr int long_items = sizeof(T) == 8                   ? (HasPayloads ? 10 : 12)
                                    : sizeof(T) == 4 && !HasPayloads ? 24
                                                                     : 16;
  static constexpr int short_items = sizeof(code) == 8 && HasPayloads ? 6 : 8;
  static constexpr std::size_t count_bytes = sizeof(unsigned long long[sizeof(T)][digit_values]);

  /// Short tiles are quicker while all of them run at once.
  static bool takes_long_tiles(std::size_t size, const device_facts& device) {
    return size > std::size_t{2} * device.multiprocessors * sort_pass_threads * short_items &&
           sizeof(radix_tile<code, HasPayloads, long_items>) + 1024 <= device.shared_per_block;
  }

  void count_digits(key_order<T> order, const T* keys) const {
    const device_facts& device = facts(operation_);
    const std::size_t blocks =
        lesser<std::size_t>(ceil_div(size_, 4 * digit_count_threads), device.multiprocessors);
    const std::size_t bins = std::size_t{digit_values} * count;
    const std::size_t room =
        lesser<std::size_t>(device.shared_per_block, 128 << 10) / sizeof(unsigned);
    const auto copies = static_cast<unsigned>(std::bit_floor(
        std::clamp<std::size_t>(lesser(room, size_ / blocks / 2) / bins, 1, warp_size)));
    launch<count_digits_kernel<T>>(operation_,
                                   {.blocks = blocks,
                                    .threads = digit_count_threads,
                                    .shared_bytes = bins * copies * sizeof(unsigned)},
                                   where_, keys, size_, order, count, copies,
                                   memory_.as<unsigned long long>());
  }

  template <int Items>
  void move(const radix_pass<T>& pass) const {
    const geometry grid{.blocks = tiles_,
                        .threads = sort_pass_threads,
                        .shared_bytes = sizeof(radix_tile<code, HasPayloads, Items>),
                        .early = std::cmp_less_equal(tiles_, facts(operation_).multiprocessors)};
    launch<radix_pass_kernel<T, HasPayloads, Items>>(
        operation_, grid, where_, pass,
        digit_chain(tiles_ > 1 ? memory_.as<std::byte>() + count_bytes : nullptr, tiles_,
                    pass.number));
  }

  const char* operation_;
  std::size_t size_;
  executor where_;
  bool long_tiles_;
  std::size_t tiles_;
  std::size_t own_bytes_;
  scratch memory_;
};

/// Scratch arrays of codes and payloads, which can be sorted.
template <class Code, bool HasPayloads>
class radix_sorter {
 public:
  radix_sorter(const char* operation, std::size_t size, const executor& where)
      : operation_(operation),
        size_(size),
        where_(where),
        pitch_(round_up(size, 64)),
        memory_(operation, 2 * pitch_ * (sizeof(Code) + (HasPayloads ? 4 : 0)), where) {}

  [[nodiscard]] array_view<Code> codes() const { return {codes_at(current_), size_}; }
  [[nodiscard]] array_view<unsigned> payloads() const { return {payloads_at(current_), size_}; }

  /// Sorts stably codes that are below 2^bits. The arrays move.
  void sort(int bits) {
    const radix_passes<Code, HasPayloads> passes(operation_, size_, bits, 0, where_);
    const int other = 1 - current_;
    passes.run(key_order<Code>(false), {codes_at(current_), {codes_at(other), codes_at(current_)}},
               {payloads_at(current_), {payloads_at(other), payloads_at(current_)}});
    current_ = (current_ + passes.count) % 2;
  }

 private:
  [[nodiscard]] Code* codes_at(int side) const { return memory_.as<Code>() + side * pitch_; }
  [[nodiscard]] unsigned* payloads_at(int side) const {
    return HasPayloads ? reinterpret_cast<unsigned*>(codes_at(2)) + side * pitch_ : nullptr;
  }

  const char* operation_;
  std::size_t size_;
  executor where_;
  std::size_t pitch_;
  scratch memory_;
  int current_ = 0;
};

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail
