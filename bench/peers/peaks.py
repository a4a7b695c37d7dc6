"""CuPy's times for the cases and the survey of bench/peaks.cu."""

import functools
import sys

import arrays
import timing

CONDITIONS = {"height": {"height": 1}, "prominence": {"prominence": 1, "wlen": 1001}}


def main() -> None:
    cupy = timing.require("cupy")
    signal = timing.require("cupyx.scipy.signal")
    events = timing.cupy_events(cupy)
    for token in sys.argv[1:] or ["peaks_height", "peaks_prominence"]:
        shape = arrays.shape_of(token) if sys.argv[1:] else [1 << 24]
        x = cupy.random.default_rng(0).standard_normal(shape[0], dtype=cupy.float32)
        work = functools.partial(signal.find_peaks, x, **CONDITIONS[token.split("_")[1]])
        timing.report(token, "CuPy find_peaks", work, events)


if __name__ == "__main__":
    main()
