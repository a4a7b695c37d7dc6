// Discrete Fourier transforms of any length up to 2^28, with NumPy's signs, shapes and norms.
//
// Arrays are buffers, spans or mdspans with any strides; axes that are not transformed are a batch.
// An input may be wrapped in `on_load` and an output in `on_store`, to fuse a functor into the
// transform. The arithmetic is double if either array holds doubles, and otherwise float.
//
// `fft<1024>(...)` compiles a kernel for that length alone. `fft(...)` compiles two kernels that
// serve every length. Results are the same bits on every run.
//
// A call works in place if each output line starts where its input line does, and reaches no other
// line. Any other overlap, a wrong shape or axis, null data, or a length of 0 or past the limit
// throws lanework::error.
#pragma once

#include <lanework/core.cuh>
#include <lanework/fft/convolve.cuh>
#include <lanework/fft/dispatch.cuh>

namespace lanework::inline LANEWORK_BUILD {

/// output[k] = sum of input[j] exp(-2 pi i j k / n). The input may be real.
template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Output>
void fft(Input&& input, Output&& output, const fft_options& options, const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::forward, Tile, N>(
      "fft", input, output, detail::fourier::one_axis(options), where);
}

/// The inverse of `fft`: the opposite sign, and by default divided by n.
template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Output>
void ifft(Input&& input, Output&& output, const fft_options& options, const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::inverse, Tile, N>(
      "ifft", input, output, detail::fourier::one_axis(options), where);
}

/// The first n / 2 + 1 bins of the transform of n real samples.
template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Output>
void rfft(Input&& input, Output&& output, const fft_options& options, const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::from_real, Tile, N>(
      "rfft", input, output, detail::fourier::one_axis(options), where);
}

/// The inverse of `rfft`. By default n is the output's length. The imaginary parts of bins 0 and,
/// for an even n, n / 2 are ignored.
template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Output>
void irfft(Input&& input, Output&& output, const fft_options& options, const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::to_real, Tile, N>(
      "irfft", input, output, detail::fourier::one_axis(options), where);
}

/// Transforms along several axes: by default all, or the last as many as there are lengths N. The
/// real transforms halve the last of those axes.
template <std::size_t... N, class Input, class Output>
void fftn(Input&& input, Output&& output, const fftn_options& options, const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::forward, tiling{}, N...>("fftn", input, output,
                                                                             options, where);
}

template <std::size_t... N, class Input, class Output>
void ifftn(Input&& input, Output&& output, const fftn_options& options,
           const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::inverse, tiling{}, N...>("ifftn", input, output,
                                                                             options, where);
}

template <std::size_t... N, class Input, class Output>
void rfftn(Input&& input, Output&& output, const fftn_options& options,
           const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::from_real, tiling{}, N...>(
      "rfftn", input, output, options, where);
}

template <std::size_t... N, class Input, class Output>
void irfftn(Input&& input, Output&& output, const fftn_options& options,
            const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::to_real, tiling{}, N...>(
      "irfftn", input, output, options, where);
}

/// Transforms along two axes, by default the last two.
template <std::size_t Rows = 0, std::size_t Columns = 0, tiling Tile = tiling{}, class Input,
          class Output>
void fft2(Input&& input, Output&& output, const fftn_options& options, const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::forward, Tile, Rows, Columns>(
      "fft2", input, output, options, where);
}

template <std::size_t Rows = 0, std::size_t Columns = 0, tiling Tile = tiling{}, class Input,
          class Output>
void ifft2(Input&& input, Output&& output, const fftn_options& options,
           const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::inverse, Tile, Rows, Columns>(
      "ifft2", input, output, options, where);
}

template <std::size_t Rows = 0, std::size_t Columns = 0, tiling Tile = tiling{}, class Input,
          class Output>
void rfft2(Input&& input, Output&& output, const fftn_options& options,
           const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::from_real, Tile, Rows, Columns>(
      "rfft2", input, output, options, where);
}

template <std::size_t Rows = 0, std::size_t Columns = 0, tiling Tile = tiling{}, class Input,
          class Output>
void irfft2(Input&& input, Output&& output, const fftn_options& options,
            const executor& where = {}) {
  detail::fourier::transform<detail::fourier::kind::to_real, Tile, Rows, Columns>(
      "irfft2", input, output, options, where);
}

/// Result k is the sum of input[k - j] filter[j], and the output takes as many as it holds, from
/// `first`. With no period the input is zero beyond its ends. A period, from `n`, N or a spectrum,
/// pads it with zeros to that length and then repeats it.
///
/// The filter is one line, or broadcasts to the batch; `spectrum(h)` gives its transform instead.
/// The call is real if the items of the input, the output and any taps are. A NaN or an infinity
/// spreads over its whole line.
template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Filter, class Output>
void fft_convolve(Input&& input, Filter&& filter, Output&& output,
                  const fft_convolve_options& options, const executor& where = {}) {
  detail::fourier::convolve<Tile, N>("fft_convolve", input, filter, output, false, options, where);
}

/// Lag k is the sum of input[k + j] conj(filter[j]); all else is as in `fft_convolve`.
template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Filter, class Output>
void fft_correlate(Input&& input, Filter&& filter, Output&& output,
                   const fft_convolve_options& options, const executor& where = {}) {
  detail::fourier::convolve<Tile, N>("fft_correlate", input, filter, output, true, options, where);
}

// The same calls with default options.

template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Output>
void fft(Input&& input, Output&& output, const executor& where = {}) {
  lanework::fft<N, Tile>(input, output, fft_options{}, where);
}
template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Output>
void ifft(Input&& input, Output&& output, const executor& where = {}) {
  lanework::ifft<N, Tile>(input, output, fft_options{}, where);
}
template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Output>
void rfft(Input&& input, Output&& output, const executor& where = {}) {
  lanework::rfft<N, Tile>(input, output, fft_options{}, where);
}
template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Output>
void irfft(Input&& input, Output&& output, const executor& where = {}) {
  lanework::irfft<N, Tile>(input, output, fft_options{}, where);
}
template <std::size_t... N, class Input, class Output>
void fftn(Input&& input, Output&& output, const executor& where = {}) {
  lanework::fftn<N...>(input, output, fftn_options{}, where);
}
template <std::size_t... N, class Input, class Output>
void ifftn(Input&& input, Output&& output, const executor& where = {}) {
  lanework::ifftn<N...>(input, output, fftn_options{}, where);
}
template <std::size_t... N, class Input, class Output>
void rfftn(Input&& input, Output&& output, const executor& where = {}) {
  lanework::rfftn<N...>(input, output, fftn_options{}, where);
}
template <std::size_t... N, class Input, class Output>
void irfftn(Input&& input, Output&& output, const executor& where = {}) {
  lanework::irfftn<N...>(input, output, fftn_options{}, where);
}
template <std::size_t Rows = 0, std::size_t Columns = 0, tiling Tile = tiling{}, class Input,
          class Output>
void fft2(Input&& input, Output&& output, const executor& where = {}) {
  lanework::fft2<Rows, Columns, Tile>(input, output, fftn_options{}, where);
}
template <std::size_t Rows = 0, std::size_t Columns = 0, tiling Tile = tiling{}, class Input,
          class Output>
void ifft2(Input&& input, Output&& output, const executor& where = {}) {
  lanework::ifft2<Rows, Columns, Tile>(input, output, fftn_options{}, where);
}
template <std::size_t Rows = 0, std::size_t Columns = 0, tiling Tile = tiling{}, class Input,
          class Output>
void rfft2(Input&& input, Output&& output, const executor& where = {}) {
  lanework::rfft2<Rows, Columns, Tile>(input, output, fftn_options{}, where);
}
template <std::size_t Rows = 0, std::size_t Columns = 0, tiling Tile = tiling{}, class Input,
          class Output>
void irfft2(Input&& input, Output&& output, const executor& where = {}) {
  lanework::irfft2<Rows, Columns, Tile>(input, output, fftn_options{}, where);
}
template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Filter, class Output>
void fft_convolve(Input&& input, Filter&& filter, Output&& output, const executor& where = {}) {
  lanework::fft_convolve<N, Tile>(input, filter, output, fft_convolve_options{}, where);
}
template <std::size_t N = 0, tiling Tile = tiling{}, class Input, class Filter, class Output>
void fft_correlate(Input&& input, Filter&& filter, Output&& output, const executor& where = {}) {
  lanework::fft_correlate<N, Tile>(input, filter, output, fft_convolve_options{}, where);
}

}  // namespace lanework::inline LANEWORK_BUILD
