"""CuPy's times for the cases of bench/peaks.cu."""

import timing


def main() -> None:
    cupy = timing.require("cupy")
    signal = timing.require("cupyx.scipy.signal")
    events = timing.cupy_events(cupy)
    x = cupy.random.default_rng(0).standard_normal(1 << 24, dtype=cupy.float32)

    peer = "CuPy find_peaks"
    timing.report("peaks_height", peer, lambda: signal.find_peaks(x, height=1), events)
    timing.report(
        "peaks_prominence", peer, lambda: signal.find_peaks(x, prominence=1, wlen=1001), events
    )


if __name__ == "__main__":
    main()
