// Between memory and a thread's slots: padding, real pairs, half spectra and the user's functors.
#pragma once

#include <cuda/std/complex>
#include <lanework/arch/address.cuh>
#include <lanework/arch/memory.cuh>
#include <lanework/arch/opaque.cuh>
#include <lanework/fft/options.cuh>
#include <lanework/fft/pass.cuh>

namespace lanework::detail::fourier {

/// The index and the line that a functor is told, from the batch and the position in a pass.
struct numbering {
  batch_map index, line;
  std::size_t index_step = 0, line_step = 0;
};

/// How the items of an array become numbers, or the reverse.
template <class Item, class F, bool Real>
struct port {
  using item = Item;
  static constexpr bool real = Real;
  static constexpr bool has_functor = !std::is_same_v<F, no_functor>;

  F f;
  std::conditional_t<has_functor, numbering, no_functor> numbers{};
};

template <class T>
using plain_port = port<complex<T>, no_functor, false>;

/// Evenly spaced items in global memory. Left to itself, the compiler would work out the start and
/// the spacing again for each item, which triples the cost of a load.
template <class Item, class Spacing>
class ladder {
 public:
  LANEWORK_DEVICE ladder(const void* first, Spacing spacing)
      : first_(held(__cvta_generic_to_global(first))), spacing_(held(spacing)) {}

  LANEWORK_DEVICE Item& operator[](unsigned rung) const {
    return *static_cast<Item*>(__cvta_global_to_generic(scaled_address(first_, rung, spacing_)));
  }

 private:
  std::size_t first_;
  Spacing spacing_;
};

/// One line of an array. Width is 2 where a slot holds two real items.
template <class T, class Port>
class cursor {
  using item = typename Port::item;

 public:
  /// The items are numbers of the working precision as they are.
  static constexpr bool is_verbatim =
      !Port::has_functor && (std::is_same_v<item, complex<T>> || std::is_same_v<item, T>);

  LANEWORK_DEVICE cursor(const Port& port, const side& array, const line_id& line, bool parts)
      : port_(port),
        array_(array),
        data_(array.start_of(line)),
        start_(line.start(array.place)),
        step_(parts ? array.place.step : 1),
        end_(line.exists ? array.extent : 0),
        count_(line.exists ? array.steps.from(start_) : 0) {
    if constexpr (Port::has_functor) {
      index_ = port.numbers.index(array.first_line + line.batch);
      line_ = port.numbers.line(array.first_line + line.batch);
    }
  }

  /// Whether `count` slots are contiguous, aligned and all there.
  template <int Width>
  [[nodiscard]] LANEWORK_DEVICE bool is_dense(unsigned count) const {
    return array_.stride == sizeof(item) && end_ >= Width * count &&
           (Width == 1 || reinterpret_cast<std::uintptr_t>(data_) % (Width * sizeof(item)) == 0);
  }

  /// All loads start before any functor is called. A slot that the thread does not hold may get
  /// another's item, which is cheaper than asking.
  template <bool Dense, int Width, int Slots>
  LANEWORK_DEVICE void read(complex<T> (&x)[Slots], const auto& slots, unsigned thread) const {
    const unsigned first = start_ + Width * thread * step_;
    const auto exists = [&](int slot, int k) {
      if constexpr (Dense) return slots.holds(thread, slot);
      return slots.is_below(count_, Width * thread + k, Width, slot);
    };
    pack<item, Width> raw[Slots];
    with_items<Dense, Width>(slots, first, step_, [&](const auto& items) {
#pragma unroll
      for (int slot = 0; slot < Slots; ++slot) {
        const unsigned j = Width * slots.offset(slot);
        if constexpr (Dense && Width == 2) {
          raw[slot] = exists(slot, 0) ? load_pack<Width>(&items[j])
                                      : make_pack<Width>([](int) { return blank<item>(); });
        } else {
          raw[slot] = make_pack<Width>(
              [&](int k) { return !exists(slot, k) ? blank<item>() : items[j + k]; });
        }
      }
    });
#pragma unroll
    for (int slot = 0; slot < Slots; ++slot) {
      const auto value = [&](int k) {
        if (Port::has_functor && !exists(slot, k)) return complex<T>{};
        return to_number(raw[slot][k], first + Width * slots.offset(slot) * step_ + k);
      };
      x[slot] = value(0);
      if constexpr (Width == 2) x[slot].im = value(1).re;
    }
  }

  template <bool Dense, int Width, int Slots>
  LANEWORK_DEVICE void write(const complex<T> (&x)[Slots], const auto& slots,
                             unsigned thread) const {
    const unsigned first = start_ + Width * thread * step_;
    with_items<Dense, Width>(slots, first, step_, [&](const auto& items) {
#pragma unroll
      for (int slot = 0; slot < Slots; ++slot) {
        if (!slots.holds(thread, slot)) continue;
        const unsigned j = Width * slots.offset(slot);
        const auto result = [&](int k) {
          return to_item(k == 0 ? x[slot] : complex<T>{x[slot].im, 0}, first + j * step_ + k);
        };
        if constexpr (Dense && Width == 2) {
          store_pack(&items[j], make_pack<Width>(result));
        } else if constexpr (Dense) {
          items[j] = result(0);
        } else {
#pragma unroll
          for (int k = 0; k < Width; ++k) {
            if (slots.is_below(count_, Width * thread + k, Width, slot)) items[j + k] = result(k);
          }
        }
      }
    });
  }

  /// Of a spectrum of n real samples, of which only the first half is in memory. The bins of the
  /// second half are left as their conjugates.
  template <int Slots>
  LANEWORK_DEVICE void read_mirrored(complex<T> (&x)[Slots], const auto& slots, unsigned thread,
                                     unsigned n) const {
    with_items(slots, 0, 1, [&](const auto& items) {
#pragma unroll
      for (int slot = 0; slot < Slots; ++slot) {
        const unsigned p = position(slots, thread, slot);
        const unsigned kept = lesser(p, n - p);
        const bool exists = slots.holds(thread, slot) && p < n && kept < end_;
        x[slot] = exists ? to_number(items[kept], kept) : complex<T>{};
      }
    });
  }

  /// The second half is dropped, unless the line stands for a twin that is not computed.
  template <int Slots>
  LANEWORK_DEVICE void write_mirrored(const complex<T> (&x)[Slots], const auto& slots,
                                      unsigned thread, unsigned n, bool has_twin) const {
    const unsigned last_unturned = has_twin ? n / 2 : ~0U;
    with_items(slots, 0, 1, [&](const auto& items) {
#pragma unroll
      for (int slot = 0; slot < Slots; ++slot) {
        const unsigned p = position(slots, thread, slot);
        const bool turned = p > last_unturned;
        const unsigned kept = turned ? n - p : p;
        const complex<T> bin{x[slot].re, turned ? -x[slot].im : x[slot].im};
        if (slots.holds(thread, slot) && kept < end_) items[kept] = to_item(bin, kept);
      }
    });
  }

  /// Starts to copy an item to shared memory, where a real one takes half a slot or a whole one.
  template <class Number>
  LANEWORK_DEVICE void fetch(Number* shared, unsigned position, unsigned later) const {
    if (position >= end_) {
      *shared = {};
      return;
    }
    if constexpr (sizeof(item) < sizeof(Number)) shared->im = 0;
    copy_async<sizeof(item)>(shared, address(position, later));
  }

  /// `later` counts lines, which must be evenly spaced and have no functor.
  [[nodiscard]] LANEWORK_DEVICE complex<T> get(unsigned position, unsigned later = 0) const {
    return position < end_ ? to_number(*address(position, later), position) : complex<T>{};
  }
  LANEWORK_DEVICE void set(unsigned position, complex<T> value, unsigned later = 0) const {
    if (position < end_) *address(position, later) = to_item(value, position);
  }

 private:
  /// Calls f with the items from position `first`, `step` apart. Plain numbers get a second copy of
  /// f, for a spacing of 32 bits.
  template <bool Dense = false, int Width = 1, class Slots>
  LANEWORK_DEVICE void with_items(const Slots& /*slots*/, unsigned first, unsigned step,
                                  const auto& f) const {
    const std::size_t spacing = step * array_.stride;
    if constexpr (Dense && std::is_same_v<Slots, slot_table>) {
      f(ladder<item, unsigned>(address(first), sizeof(item)));
    } else if constexpr (Dense) {
      f(reinterpret_cast<item*>(data_) + first);
    } else {
      if constexpr (is_verbatim && Width == 1) {
        if (spacing >> 32 == 0) return f(ladder<item, unsigned>(address(first), spacing));
      }
      f(ladder<item, std::size_t>(address(first), spacing));
    }
  }

  [[nodiscard]] LANEWORK_DEVICE unsigned position(const auto& slots, unsigned thread,
                                                  int slot) const {
    return start_ + thread * step_ + slots.offset(slot) * step_;
  }
  [[nodiscard]] LANEWORK_DEVICE item* address(unsigned position, unsigned later = 0) const {
    return reinterpret_cast<item*>(data_ + position * array_.stride +
                                   later * array_.lines.spacing());
  }

  template <class Value>
  [[nodiscard]] LANEWORK_DEVICE auto call(const Value& value, unsigned position) const {
    if constexpr (!Port::has_functor) {
      return value;
    } else {
      const std::size_t index = index_ + position * port_.numbers.index_step;
      const std::size_t line = line_ + position * port_.numbers.line_step;
      if constexpr (requires { port_.f(value, index, line); }) {
        return port_.f(value, index, line);
      } else if constexpr (requires { port_.f(value, index); }) {
        return port_.f(value, index);
      } else {
        return port_.f(value);
      }
    }
  }

  [[nodiscard]] LANEWORK_DEVICE complex<T> to_number(const item& raw, unsigned position) const {
    auto value = call(raw, position);
    if constexpr (std::is_same_v<decltype(value), complex<T>>) {
      return value;
    } else if constexpr (complex_number<decltype(value)>) {
      static_assert(!Port::real, "lanework: the input of a real transform must be real");
      return {convert<T>(value.real()), convert<T>(value.imag())};
    } else {
      return {convert<T>(value), 0};
    }
  }

  [[nodiscard]] LANEWORK_DEVICE item to_item(complex<T> value, unsigned position) const {
    if constexpr (std::is_same_v<item, complex<T>>) {
      return value;
    } else if constexpr (Port::real) {
      return convert<item>(call(value.re, position));
    } else {
      return convert<item>(call(cuda::std::complex<T>(value.re, value.im), position));
    }
  }

  const Port& port_;
  const side& array_;
  std::byte* data_;
  unsigned start_, step_;
  unsigned end_;    // of the positions
  unsigned count_;  // the steps from the start that this pass takes
  std::size_t index_ = 0, line_ = 0;
};

}  // namespace lanework::detail::fourier
