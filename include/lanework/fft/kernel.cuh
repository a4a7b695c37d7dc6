// The kernel of every pass: load, transform on chip, store, and the tasks in between.
//
// An engine transforms the lines, of one length or of any. It has
//
//   slots, most_threads    the items of a thread, and the largest block
//   may_repeat             whether a block can take several groups of lines in turn
//   always_chirps          true of the chirp engine, whose `run` takes another functor
//   does(task)             whether this pass has that task
//   in(), bins(), out()    which items the slots hold at the start, at the filter and at the end
//   table_items()          shared memory that `prepare` fills, before that of the lines
//   run(x, seats, filter)  the transform; or two, with a call of `filter` in between
#pragma once

#include <lanework/fft/mover.cuh>

namespace lanework::detail::fourier {

/// One thread's share of a pass.
template <class Engine>
class worker : public mover<Engine> {
  using base = mover<Engine>;
  using T = typename Engine::real;
  using role = fourier::role<T>;
  using base::does, base::each, base::identify, base::share, base::slots;
  using base::edge_, base::engine_, base::group_, base::job_, base::x_;

 public:
  using base::role_in;

  LANEWORK_DEVICE worker(const pass& job, const Engine& engine, unsigned group = blockIdx.x)
      : base(job, engine, group) {}

  /// Fills the tables in shared memory, which needs nothing from global memory.
  LANEWORK_DEVICE void prepare() const {
    if (group_ == blockIdx.x) engine_.prepare();
    if (does(twiddle_before | pairs_out)) prepare_turns(reader(), engine_.in());
    if (does(twiddle_after | pairs_in)) prepare_turns(reader(), engine_.out());
  }

  LANEWORK_DEVICE void transform() {
    begin();
    if (does(chirp_before))
      chirp(reader(), engine_.in(), [](auto z, auto w) { return z * conj(w); });
    if (does(twiddle_before)) {
      __syncthreads();
      twiddle_part(reader());
    }

    engine_.run(x_, reader().place, [&] { return writer().place; }, [&] { filter(writer()); });

    if (does(twiddle_after)) twiddle_part(writer());
    if (does(chirp_after)) {
      chirp(writer(), engine_.out(), [](auto z, auto w) { return conj(z * w); });
    }
    end();
  }

  /// The loads from each table start well before their items are needed.
  LANEWORK_DEVICE void transform()
    requires Engine::always_chirps
  {
    constexpr int used = decltype(engine_.in())::count;
    const auto weights = table_items(job_.chirp, reader(), engine_.in(), job_.what.in_count);
    begin();
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      x_[slot] = slot < used ? x_[slot] * conj(weights[slot % used]) : complex<T>{};
    }
    engine_.run(
        x_, reader().place, [&] { return writer().place; },
        [&](bool is_back) {
          const auto factors =
              table_items(is_back ? job_.chirp : job_.filter.data, writer(), engine_.bins(),
                          is_back ? job_.what.out_count : job_.what.length);
          return [this, factors] {
#pragma unroll
            for (int slot = 0; slot < slots; ++slot) x_[slot] = conj(x_[slot] * factors[slot]);
          };
        });
    end();
  }

 private:
  [[nodiscard]] LANEWORK_DEVICE role reader() const { return role_in(job_.in); }
  [[nodiscard]] LANEWORK_DEVICE role writer() const { return role_in(job_.out); }

  /// From what was loaded to the input of a complex forward transform.
  LANEWORK_DEVICE void begin() {
    if (does(mirror_in)) unmirror(reader());
    if (job_.in.conjugates) each([](complex<T> z) { return conj(z); });
    if (does(pairs_out)) fold(reader(), engine_.in(), job_.what.in_count, false);
  }
  LANEWORK_DEVICE void end() {
    if (!does(pairs_in)) return;
    edge_ = 2 * (x_[0].re - x_[0].im);
    fold(writer(), engine_.out(), job_.what.out_count, true);
  }

  /// Those of a table's first `count` items that go with a thread's slots, and otherwise zeros.
  template <class Layout>
  LANEWORK_DEVICE static auto table_items(const void* table, const role& me, const Layout& layout,
                                          unsigned count) {
    const unsigned thread = me.place.thread;
    const ladder<complex<T>, unsigned> items(static_cast<const complex<T>*>(table) + thread,
                                             sizeof(complex<T>));
    return make_pack<Layout::count>([&](int slot) {
      return layout.is_below(count, thread, 1, slot) ? items[layout.offset(slot)] : complex<T>{};
    });
  }

  // The twiddle of an item is that of its thread times that of its slot. The latter are at the end
  // of the line's shared memory.

  [[nodiscard]] LANEWORK_DEVICE complex<T>* turns(const role& me) const {
    return me.place.shared + (job_.pitch - slots);
  }
  [[nodiscard]] LANEWORK_DEVICE unsigned slope(const role& me) const {
    return does(in_parts) ? identify(me.line).start(job_.what.slope) : 1;
  }
  LANEWORK_DEVICE void prepare_turns(const role& me, const auto& layout) const {
    const unsigned rate = slope(me);
#pragma unroll 1
    for (int slot = me.place.thread; slot < slots; slot += job_.line_threads.value) {
      turns(me)[slot] = job_.w.template power<T>(rate * layout.offset(slot));
    }
  }
  LANEWORK_DEVICE void twiddle_part(const role& me) {
    const complex<T> own = job_.w.template power<T>(slope(me) * me.place.thread);
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) x_[slot] = x_[slot] * (own * turns(me)[slot]);
  }

  /// True for the first `count` items of a line, and for no later one. It is the cheapest such
  /// test.
  LANEWORK_DEVICE static bool may_hold(const auto& layout, unsigned count, unsigned thread,
                                       int slot) {
    return Engine::fixed ? layout.holds(thread, slot) : layout.is_below(count, thread, 1, slot);
  }

  /// Conjugates the second half of a real signal's spectrum, and makes bins 0 and n / 2 real.
  LANEWORK_DEVICE void unmirror(const role& me) {
    const unsigned step = does(in_parts) ? job_.in.place.step : 1;
    const unsigned first = identify(me.line).start(job_.in.place) + me.place.thread * step;
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      const unsigned twice = 2 * (first + engine_.in().offset(slot) * step);
      x_[slot].im = twice == 0 || twice == job_.n ? 0 : twice > job_.n ? -x_[slot].im : x_[slot].im;
    }
  }

  /// Between the spectrum of real samples and that of the same samples in pairs: one formula serves
  /// both ways. Item `half` is item 0 if the line `wraps`, and otherwise in shared memory
  /// already. The results are doubled.
  LANEWORK_DEVICE void fold(const role& me, const auto& layout, unsigned half, bool wraps) {
    if (!wraps && me.place.thread == 0) x_[0].im = 0;
    share(me, layout);
    const auto [items, thread] = me.place;
    if (wraps && thread == 0) items[half] = x_[0];
    __syncthreads();
    const complex<T> own = times_minus_i(job_.w.template power<T>(thread));
    const complex<T>* mirror = shared_pointer(items + (half - thread)).get();
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      if (!may_hold(layout, half, thread, slot)) continue;
      const complex<T> twin = conj(*(mirror - layout.offset(slot)));
      x_[slot] = multiply_add(own * turns(me)[slot], x_[slot] - twin, x_[slot] + twin);
    }
  }

  LANEWORK_DEVICE void chirp(const role& me, const auto& layout, const auto& combine) {
    const unsigned thread = me.place.thread;
    const unsigned step = does(in_parts) ? job_.what.chirp.step : 1;
    const unsigned start = identify(me.line).start(job_.what.chirp);
    const unsigned count = job_.chirp_steps.from(start);
    const auto* first = static_cast<const complex<T>*>(job_.chirp) + (start + thread * step);
    const ladder<complex<T>, unsigned> spaced(first, step * sizeof(complex<T>));
#pragma unroll
    for (int slot = 0; slot < slots; ++slot) {
      const unsigned j = layout.offset(slot);
      if (may_hold(layout, count, thread, slot)) {
        x_[slot] = combine(x_[slot], Engine::fixed ? first[j] : spaced[j]);
      }
    }
  }

  /// Leaves the conjugate of the product, so that the way back is a forward transform too.
  LANEWORK_DEVICE void filter(const role& me) {
    const side& array = job_.filter;
    const line_id line = identify(me.line);
    if (!line.exists) return;
    const unsigned step = does(in_parts) ? array.place.step : 1;
    const unsigned first = line.start(array.place) + me.place.thread * step;
    const std::byte* data = array.start_of(line);
    const auto multiply = [&](const auto& bin) {
#pragma unroll
      for (int slot = 0; slot < slots; ++slot) {
        if (!engine_.bins().holds(me.place.thread, slot)) continue;
        x_[slot] = conj(x_[slot] * bin(engine_.bins().offset(slot)));
      }
    };
    if (does(mirror_filter)) {
      const ladder<complex<T>, std::size_t> bins(data, array.stride);
      multiply([&](unsigned j) {
        const unsigned position = first + j * step;
        const complex<T> bin = bins[lesser(position, job_.n - position)];
        return (2 * position > job_.n) != array.conjugates ? conj(bin) : bin;
      });
    } else if (step * array.stride == sizeof(complex<T>) && !array.conjugates) {
      const complex<T>* bins = reinterpret_cast<const complex<T>*>(data + first * array.stride);
      const ladder<complex<T>, unsigned> spaced(bins, sizeof(complex<T>));
      multiply([&](unsigned j) { return Engine::fixed ? bins[j] : spaced[j]; });
    } else {
      const ladder<complex<T>, std::size_t> bins(data + first * array.stride, step * array.stride);
      multiply([&](unsigned j) { return array.conjugates ? conj(bins[j]) : bins[j]; });
    }
  }
};

template <class Engine, class Source, class Sink>
LANEWORK_KERNEL(Engine::most_threads)
void pass_kernel(const __grid_constant__ pass job, const __grid_constant__ Engine engine,
                 const __grid_constant__ Source source, const __grid_constant__ Sink sink) {
  const bool early = !Engine::fixed && job.prepares_early;
#pragma unroll 1
  for (unsigned group = blockIdx.x;;) {
    worker<Engine> share(job, engine, group);
    if (early) share.prepare();
    share.load(source);
    if (!early) share.prepare();  // while the loads are in flight
    share.transform();
    share.store(sink);

    group += gridDim.x;
    if (!Engine::may_repeat || std::size_t{group} * job.block_lines.value >= job.lines) return;
    __syncthreads();
  }
}

}  // namespace lanework::detail::fourier
