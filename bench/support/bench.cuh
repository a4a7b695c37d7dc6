// The benchmark harness: checks a call, then times it in turns with its peer, by one method.
//
// Names under case/ are the recorded cases, and survey/ is a recorded set of seeded sizes and
// types. sweep/ compares tilings, size/ compares sizes, and more/ holds other shapes and types.
#pragma once

#include <cuda_runtime.h>

#include <functional>
#include <lanework/core/buffer.cuh>
#include <lanework/core/tiling.cuh>
#include <lanework/tune/stopwatch.cuh>
#include <span>
#include <string>

namespace lw = lanework;

namespace benchmark {
class State;
}

namespace bench {

using call = std::function<void()>;

using lw::timing;

struct contest {
  call ours;
  std::string peer_name;
  call peer;  ///< none where the peer is timed by the script of the same name in peers/
  /// Runs after one call of each, before any is timed. Returns whether our result is right.
  std::function<bool()> check;
  double bytes = 0;  ///< that one call must move
  double flops = 0;
  timing method = timing::stream;
};

/// Microseconds per call.
struct times {
  double ours_us, peer_us;
};

class context {
 public:
  context(benchmark::State& state, std::string label) : state_(&state), label_(std::move(label)) {}

  /// All calls go to this stream.
  [[nodiscard]] cudaStream_t stream() const;
  /// Reports the median time of each side.
  void measure(const contest& entry) const;
  /// And of a kernel that only moves the same bytes.
  void measure(const contest& entry, const call& ceiling) const;

  /// For one of a set of contests: the median times, or NaN if our result is wrong.
  [[nodiscard]] times time(const contest& entry) const;
  /// Reports a set's geometric means, and its worst and best speed-up.
  void report(std::span<const times> set, const std::string& peer_name) const;

 private:
  benchmark::State* state_;
  std::string label_;
};

/// `body` makes its data and calls `measure` or `report` once. The label is the peer's name by
/// default.
void add(const std::string& name, const std::function<void(context&)>& body,
         const std::string& label = "");

/// Each benchmark program defines this, and calls `add` and `sweep` from it.
void register_benchmarks();

/// Adds `body(context, items, method)` for 2^12 to 2^28 items.
void over_sizes(const std::string& name,
                const std::function<void(context&, std::size_t, timing)>& body);

template <int Threads, int Items>
struct tile {
  static constexpr lw::tiling value{.threads = Threads, .items = Items};
};

/// Adds `body(context, tile)` for each tile. The first is the default, and is marked.
template <class Default, class... Others>
void sweep(const std::string& name, const auto& body) {
  const auto add_one = [&]<class Tile>(Tile each, const char* label) {
    add(
        lw::detail::text("sweep/", name, "/threads:", Tile::value.threads,
                         "/items:", Tile::value.items),
        [=](context& run) { body(run, each); }, label);
  };
  add_one(Default{}, "<- default");
  (add_one(Others{}, " "), ...);
}

/// Throws on a CUDA error.
inline void cuda(cudaError_t status) { lw::detail::check(status, "bench", "a CUDA call"); }

/// Runs a two-phase CUB call, `phase(scratch, bytes)`, with its scratch set aside beforehand.
call with_scratch(const std::function<cudaError_t(void*, std::size_t&)>& phase,
                  cudaStream_t stream);

}  // namespace bench
