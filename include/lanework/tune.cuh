// Finding the fastest tiling for your own functor, data and GPU.
#pragma once

#include <lanework/core/tiling.cuh>
#include <lanework/core/view.cuh>
#include <lanework/tune/ranking.cuh>
#include <string_view>

namespace lanework {

/// Tilings to choose from. They may be any values that can be template arguments.
template <auto... Choices>
struct candidates {
  static_assert(sizeof...(Choices) > 0, "lanework: tune needs at least one candidate");

  /// Calls `call.template operator()<Choice>()` with the choice at this index.
  template <class Call>
  static void run(std::size_t index, Call&& call) {
    if (index >= sizeof...(Choices)) {
      detail::reject("candidates::run", "the index is ", index, " but there are ",
                     sizeof...(Choices), " candidates");
    }
    std::size_t i = 0;
    ((i++ == index ? void(call.template operator()<Choices>()) : void()), ...);
  }
};

namespace detail {

/// The value as the compiler prints it, such as "tiling{128, 4}".
template <auto Choice>
std::string spelling() {
  std::string_view words = __PRETTY_FUNCTION__;
  words.remove_prefix(words.find("Choice = ") + std::string_view("Choice = ").size());
  words = words.substr(0, std::min(words.find(';'), words.rfind(']')));
  if (words.starts_with("lanework::")) words.remove_prefix(words.find("::") + 2);
  return std::string(words);
}

}  // namespace detail

/// Times `call.template operator()<Choice>()` for each choice, and ranks them. The call must queue
/// its work on this stream. Unlike an operation, this waits for the stream.
///
/// A choice that cannot launch, or that fails `verify`, is passed over. Throws if all are, or if a
/// kernel faults.
template <auto... Choices, class Call>
ranking tune(candidates<Choices...>, Call&& call, const tune_options& options,
             const executor& where = {}) {
  const std::vector<detail::named_call> calls{
      {detail::spelling<Choices>(), [&call] { call.template operator()<Choices>(); }}...};
  return detail::rank_calls(calls, options, where.stream());
}

template <auto... Choices, class Call>
ranking tune(candidates<Choices...> all, Call&& call, const executor& where = {}) {
  return lanework::tune(all, call, tune_options{}, where);
}

/// Copies the items of a buffer or span now, and returns a function that queues putting them back.
/// The items and the stream must outlive it.
template <class Items>
[[nodiscard]] std::function<void()> snapshot(Items&& items, const executor& where = {}) {
  const auto view = detail::as_output(items);
  void* const data = view.data;
  const std::size_t bytes = view.size * sizeof(*view.data);
  const auto copy = [bytes, stream = where.stream()](void* to, const void* from) {
    if (bytes == 0) return;
    detail::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream), "snapshot",
                  "copying");
  };
  const auto saved = std::make_shared<buffer<std::byte>>(bytes, where);
  copy(saved->data(), data);
  return [=] { copy(data, saved->data()); };
}

}  // namespace lanework
