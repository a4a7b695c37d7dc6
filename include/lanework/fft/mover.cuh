// Which items of a pass a thread holds, and how they get to its registers and back.
#pragma once

#include <lanework/arch/dependent_launch.cuh>
#include <lanework/arch/memory.cuh>
#include <lanework/core/launch.cuh>
#include <lanework/fft/ports.cuh>

namespace lanework::detail::fourier {

/// The cache lines of each row that a crew of blocks prefetches.
inline constexpr unsigned prefetch_width = 4;

/// A thread may work on one line while it loads, and on another while it stores.
template <class T>
struct role {
  unsigned line;  ///< within the block
  seat<T> place;
};

template <class Engine>
class mover {
 public:
  using T = typename Engine::real;
  using role = fourier::role<T>;
  static constexpr int slots = Engine::slots;

  LANEWORK_DEVICE mover(const pass& job, const Engine& engine, unsigned group)
      : job_(job), engine_(engine), group_(group) {}

  /// Waits for the kernel ahead, as late as it can.
  template <class Source>
  LANEWORK_DEVICE void load(const Source& source) {
    const role me = role_in(job_.in);
    if (std::is_same_v<Source, plain_port<T>> || Engine::fixed || does(from_user)) {
      load(source, me);
    } else {
      load(plain_port<T>{}, me);
    }
    if (job_.ahead != 0) prefetch(me);
  }

  /// Takes a line that lies in order in its shared memory.
  LANEWORK_DEVICE void load_shared() { read_in_order(x_, engine_.in(), role_in(job_.in).place); }

  template <class Sink>
  LANEWORK_DEVICE void store(const Sink& sink) {
    if (std::is_same_v<Sink, plain_port<T>> || Engine::fixed || does(to_user)) {
      store(sink, role_in(job_.out));
    } else {
      store(plain_port<T>{}, role_in(job_.out));
    }
  }

  LANEWORK_DEVICE complex<T> operator[](int slot) const { return x_[slot]; }

  [[nodiscard]] LANEWORK_DEVICE role role_in(const side& array) const {
    const small_divisor fastest = array.across ? job_.block_lines : job_.line_threads;
    // Working a role out again is cheaper than the registers to keep it in.
    const auto thread = static_cast<unsigned>(pinned<std::int64_t>(threadIdx.x));
    const unsigned slow = fastest.quotient(thread);
    const unsigned fast = thread - slow * fastest.value;
    const unsigned line = array.across ? fast : slow;
    return {line, {shared(line), array.across ? slow : fast}};
  }

 protected:
  [[nodiscard]] LANEWORK_DEVICE bool does(unsigned task) const { return engine_.does(task); }

  [[nodiscard]] LANEWORK_DEVICE complex<T>* shared(unsigned line) const {
    return dynamic_shared<complex<T>>() + (engine_.table_items() + line * job_.pitch);
  }

  [[nodiscard]] LANEWORK_DEVICE line_id identify(unsigned line) const {
    return job_.identify(std::size_t{group_} * job_.block_lines.value + line, does(in_parts));
  }

  LANEWORK_DEVICE void each(const auto& f) {
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) x_[slot] = f(x_[slot]);
  }

  /// Calls f(dense, width), with both as types.
  template <int Width>
  LANEWORK_DEVICE void pick_access(const auto& line, unsigned count, const auto& f) const {
    constexpr std::integral_constant<int, Width> width;
    if constexpr ((Engine::fixed && (Engine::possible & in_parts) == 0) || Width == 2) {
      if (line.template is_dense<Width>(count)) return f(std::true_type{}, width);
    }
    f(std::false_type{}, width);
  }

  /// Calls f(number in shared memory, j, line) for the block's items in turn.
  template <class Number>
  LANEWORK_DEVICE void for_each_staged(small_divisor items, const auto& f) const {
    const std::size_t first = std::size_t{group_} * job_.block_lines.value;
    const unsigned count = items.value * count_within(job_.lines, first, job_.block_lines.value);
    const unsigned gap = job_.pitch * (std::is_same_v<Number, T> ? 2U : 1U) - items.value;
    auto* numbers = shared_pointer(reinterpret_cast<Number*>(shared(0))).get();
#pragma unroll 2
    for (unsigned i = threadIdx.x; i < count; i += blockDim.x) {
      const unsigned line = items.quotient(i);
      f(numbers + (i + line * gap), i - line * items.value, line);
    }
  }

  /// `from` is the block's first line.
  template <class Port>
  LANEWORK_DEVICE void load_staged(const cursor<T, Port>& from, const role& me) {
    const auto fetch = [&](auto* number, unsigned j, unsigned line) {
      from.fetch(number, j, line);
    };
    if constexpr (Port::real) {
      if (does(pairs_in)) for_each_staged<T>(job_.in.staged_items, fetch);
    }
    if (!Port::real || !does(pairs_in)) for_each_staged<complex<T>>(job_.in.staged_items, fetch);
    wait_for_copies();
    __syncthreads();
    read_in_order(x_, engine_.in(), me.place);
  }

  template <class Port>
  LANEWORK_DEVICE void load(const Port& port, const role& me) {
    const unsigned thread = me.place.thread;
    const bool staged = Engine::may_stage && cursor<T, Port>::is_verbatim && job_.in.staged;
    const cursor<T, Port> from(port, job_.in, identify(staged ? 0 : me.line), does(in_parts));
    const auto read = [&](auto dense, auto width) {
      from.template read<decltype(dense)::value, decltype(width)::value>(x_, engine_.in(), thread);
    };
    wait_for_previous_kernel();
    if (!Engine::always_chirps || !job_.admits_late) admit_next_kernel();
    if (staged) {
      if constexpr (cursor<T, Port>::is_verbatim) load_staged(from, me);
    } else if (Port::real && does(pairs_in)) {
      pick_access<Port::real ? 2 : 1>(from, job_.what.in_count, read);
    } else if (does(mirror_in)) {
      from.read_mirrored(x_, engine_.in(), thread, job_.n);
    } else {
      pick_access<1>(from, job_.what.in_count, read);
    }
    if (does(pairs_out) && thread == 0) {  // the real bin n / 2 waits in shared memory
      complex<T>& last = me.place.shared[job_.what.in_count];
      last = {staged ? last.re : from.get(job_.what.in_count).re, 0};
    }
  }

  template <class Port>
  LANEWORK_DEVICE void store(const Port& port, const role& me) {
    const unsigned thread = me.place.thread;
    const bool staged = Engine::may_stage && !Port::has_functor && job_.out.staged;
    const line_id line = identify(staged ? 0 : me.line);
    const cursor<T, Port> to(port, job_.out, line, does(in_parts));
    const T scale = static_cast<T>(job_.scale) * (does(mirror_in) && job_.has_twin(line) ? 2 : 1);
    const T imaginary_scale = job_.out.conjugates ? -scale : scale;
    if (imaginary_scale != 1) {
      each([&](complex<T> z) { return complex<T>{scale * z.re, imaginary_scale * z.im}; });
    }
    const bool has_edge = does(pairs_in) && thread == 0;
    if (has_edge && !staged) to.set(job_.what.out_count, {scale * edge_, 0});

    const auto write = [&](auto dense, auto width) {
      to.template write<decltype(dense)::value, decltype(width)::value>(x_, engine_.out(), thread);
    };
    if (staged) {
      share(me, engine_.out());
      if (has_edge) me.place.shared[job_.what.out_count] = {scale * edge_, 0};
      __syncthreads();
      if (Port::real && does(pairs_out)) {
        for_each_staged<T>(job_.out.staged_items, [&](const T* number, unsigned j, unsigned later) {
          to.set(j, {*number, 0}, later);
        });
      } else {
        for_each_staged<complex<T>>(job_.out.staged_items,
                                    [&](const complex<T>* number, unsigned j, unsigned later) {
                                      to.set(j, *number, later);
                                    });
      }
    } else if (Port::real && does(pairs_out)) {
      pick_access<Port::real ? 2 : 1>(to, job_.what.out_count, write);
    } else if (does(mirror_out)) {
      to.write_mirrored(x_, engine_.out(), thread, job_.n, job_.has_twin(line));
    } else {
      pick_access<1>(to, job_.what.out_count, write);
    }
  }

  /// Puts the line into shared memory in order, once nobody reads what was there.
  LANEWORK_DEVICE void share(const role& me, const auto& layout) const {
    __syncthreads();
    write_in_order(x_, layout, me.place);
  }

  /// Brings later lines to L2. Memory is slow to serve the narrow columns of one block, so a crew
  /// of neighbours shares out the rows of all their columns.
  LANEWORK_DEVICE void prefetch(const role& me) const {
    const unsigned member = group_ & (job_.crew - 1);
    const unsigned rank = member * blockDim.x + threadIdx.x;
    const unsigned column = rank % prefetch_width * job_.grain - member * job_.block_lines.value;
    const line_id line = identify(job_.ahead + (job_.in.across ? column : me.line));
    if (!line.exists) return;
    const std::byte* data = job_.in.start_of(line);
    const unsigned count = job_.what.in_count * (does(pairs_in) ? 2 : 1);
    const unsigned first = job_.in.across ? rank / prefetch_width : me.place.thread * job_.grain;
    const unsigned jump = job_.in.across ? ceil_div(job_.crew * blockDim.x, prefetch_width)
                                         : job_.line_threads.value * job_.grain;
#pragma unroll 1
    for (unsigned j = first; j < count; j += jump) {
      const unsigned position = line.start(job_.in.place) + j * job_.in.place.step;
      if (position < job_.in.extent) prefetch_l2(data + position * job_.in.stride);
    }
  }

  const pass& job_;
  const Engine& engine_;
  unsigned group_;  // of `block_lines` lines
  complex<T> x_[slots];
  T edge_ = 0;  // the real bin n / 2, which thread 0 holds beside its slots
};

}  // namespace lanework::detail::fourier
