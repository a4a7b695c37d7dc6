// From the arguments of a transform to the kernels of its axes.
#pragma once

#include <lanework/fft/checks.cuh>
#include <lanework/fft/choice.cuh>

namespace lanework::detail::fourier {

template <class T, template <class, class> class Wrapper>
inline constexpr bool is_wrapped = false;
template <class View, class F, template <class, class> class Wrapper>
inline constexpr bool is_wrapped<Wrapper<View, F>, Wrapper> = true;

/// An argument as a view and a functor, whether it came Wrapped or not.
template <template <class, class> class Wrapped, class Data>
auto unwrap(Data& x) {
  if constexpr (is_wrapped<std::remove_const_t<Data>, Wrapped>) {
    return x;
  } else {
    static_assert(
        requires { as_view(x).data; },
        "lanework: a Fourier transform takes arrays: fuse work with on_load and on_store");
    return Wrapped<view_t<Data>, no_functor>{as_view(x), {}};
  }
}

/// An array, plain or with a functor. Anything else has been reported by `unwrap`.
template <class Data>
concept is_argument = device_data<Data> || requires(Data x) { x.view; };

template <class Argument>
using item_t = value_t<decltype(Argument::view)>;

template <class... Arguments>
using precision_t =
    std::conditional_t<(std::is_same_v<real_t<item_t<Arguments>>, double> || ...), double, float>;

template <class T, class Argument>
inline constexpr bool is_plain =
    std::is_same_v<decltype(Argument::f), no_functor> && complex_number<item_t<Argument>> &&
    std::is_same_v<real_t<item_t<Argument>>, T> && alignof(item_t<Argument>) == alignof(complex<T>);

template <class T, class Argument>
array array_of(const char* role, const Argument& x) {
  return {.memory = describe(role, x.view).front(),
          .is_users = true,
          .is_plain = is_plain<T, Argument>};
}

/// The port of an argument, for the pass along `job`'s axis.
template <class T, bool Real, class Argument>
auto port_of(const Argument& x, const axis_job& job, const array& whole, int last_axis) {
  using result = port<item_t<Argument>, decltype(x.f), Real>;
  if constexpr (is_plain<T, Argument> && !Real) {
    return plain_port<T>{};
  } else if constexpr (result::has_functor) {
    return result{x.f, job.numbers(whole.memory.extents, last_axis)};
  } else {
    return result{};
  }
}

template <bool Real, class In, class Out>
constexpr void check_types() {
  static_assert(decltype(Out::view)::writable, "lanework: an output must be writable: not const");
  static_assert(
      decltype(In::view)::rank == decltype(Out::view)::rank && decltype(In::view)::rank > 0,
      "lanework: input and output must have the same number of axes, and at least one");
  static_assert(
      !std::is_same_v<decltype(Out::f), no_functor> || complex_number<item_t<Out>> != Real,
      "lanework: without on_store, a spectrum must be complex and real samples real");
}

inline namespace LANEWORK_BUILD {

template <class T, kind Call, kind What, tiling Tile, std::size_t N, bool First, bool Last>
void take_turn(const problem& call, std::size_t turn, const auto& in, const auto& out,
               const scratch& work, const executor& where) {
  const axis_job job = call.job(turn, work.as<void>());
  if (job.batch().extents.size() == 0) return;  // an empty input that is padded
  run_axis<T, Call, What, Tile, N, First, Last>(
      job, port_of<T, Call == kind::from_real>(in, job, call.in, call.axes.back()),
      port_of<T, Call == kind::to_real>(out, job, call.out, call.axes.back()), where);
}

template <class T, kind Call, tiling Tile, std::size_t Turn, std::size_t... N>
void take_turns(const problem& call, const auto& in, const auto& out, const scratch& work,
                const executor& where) {
  constexpr std::size_t count = sizeof...(N);
  constexpr std::size_t lengths[] = {N...};
  constexpr std::size_t k = problem::at_turn(Call, Turn, count);
  take_turn<T, Call, problem::kind_at(Call, k, count), Tile, lengths[k], Turn == 0,
            Turn + 1 == count>(call, Turn, in, out, work, where);
  if constexpr (Turn + 1 < count)
    take_turns<T, Call, Tile, Turn + 1, N...>(call, in, out, work, where);
}

/// Transforms as many axes as there are lengths N, each of which may be 0; or with none, any
/// number.
template <kind What, tiling Tile, std::size_t... N, class Input, class Output>
void transform(const char* operation, Input& input, Output& output, const fftn_options& options,
               const executor& where) {
  using In = decltype(unwrap<loaded>(input));
  using Out = decltype(unwrap<stored>(output));
  using T = precision_t<In, Out>;
  if constexpr (is_argument<Input> && is_argument<Output>)
    check_types<What == kind::to_real, In, Out>();
  const In in = unwrap<loaded>(input);
  const Out out = unwrap<stored>(output);

  problem call{operation, What, array_of<T>("input", in), array_of<T>("output", out),
               sizeof(complex<T>)};
  call.check(options, {N...});
  if (call.out.memory.extents.size() == 0) return;
  const scratch work(operation, call.work_shape().size() * sizeof(complex<T>), where);

  if constexpr (((N == 0) && ...)) {
    for (std::size_t turn = 0; turn < call.axes.size(); ++turn) {
      take_turn<T, What, What, Tile, 0, true, true>(call, turn, in, out, work, where);
    }
  } else {
    take_turns<T, What, Tile, 0, N...>(call, in, out, work, where);
  }
}

}  // namespace LANEWORK_BUILD
}  // namespace lanework::detail::fourier
