// Finds the heartbeats in an electrocardiogram, and draws the first minute with each beat marked.
//
//   heartbeats [ECG [PICTURE.png]]
//
// An ECG file holds little-endian 16-bit samples and nothing else, scaled as in the MIT-BIH
// Arrhythmia Database: 11 bits at 360 Hz, with 200 steps to the millivolt.
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <lanework/peaks.cuh>
#include <random>
#include <support/image.hpp>

namespace lw = lanework;

namespace {

using recording = std::vector<std::uint16_t>;
using positions = std::vector<std::int64_t>;

constexpr int rate = 360;
constexpr int full_scale = 2048;
constexpr double millivolt = 200;

// A beat stands out from the baseline, however that drifts, and falls more steeply than the T wave
// that follows it. No heart beats again within a fifth of a second.
constexpr double least_prominence = 0.6 * millivolt;
constexpr int window = rate * 3 / 10;
constexpr int refractory = rate / 5;

recording read_ecg(const std::string& path) {
  const std::uintmax_t bytes = std::filesystem::file_size(path);
  if (bytes == 0 || bytes % 2 != 0) {
    throw std::runtime_error(path + " has " + std::to_string(bytes) +
                             " bytes, but must hold one or more samples of 2 bytes");
  }
  recording ecg(bytes / 2);
  if (!std::ifstream(path, std::ios::binary)
           .read(reinterpret_cast<char*>(ecg.data()), static_cast<std::streamsize>(bytes))) {
    throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  }
  const auto wild = std::ranges::find_if(ecg, [](int sample) { return sample >= full_scale; });
  if (wild != ecg.end()) {
    throw std::runtime_error(
        path + ": sample " + std::to_string(wild - ecg.begin()) + " is " + std::to_string(*wild) +
        ", which is over 11 bits; the file must be raw little-endian 16-bit samples, not text");
  }
  return ecg;
}

/// Five minutes of a heart that speeds and slows with the breath, on a drifting baseline.
recording invent_ecg(positions& beats) {
  struct wave {
    double millivolts, delay, width;  // the last two in seconds
  };
  constexpr std::array<wave, 5> waves{{{0.15, -0.17, 0.025},
                                       {-0.1, -0.03, 0.01},
                                       {1.3, 0, 0.01},
                                       {-0.25, 0.03, 0.01},
                                       {0.35, 0.25, 0.05}}};
  recording ecg(300 * rate);
  for (std::int64_t at = rate / 2; at + rate / 2 < std::ssize(ecg);
       at += std::lround(rate * (0.8 + 0.1 * std::sin(1.5 * at / rate)))) {
    beats.push_back(at);
  }
  std::mt19937 rng;
  std::normal_distribution noise(0.0, 0.015);
  auto beat = beats.begin();
  for (std::int64_t i = 0; i < std::ssize(ecg); ++i) {
    if (beat + 1 != beats.end() && beat[1] - i < i - beat[0]) ++beat;
    double level = 0.5 * std::sin(0.9 * i / rate) + noise(rng);
    for (const wave& w : waves) {
      const double z = (static_cast<double>(i - *beat) / rate - w.delay) / w.width;
      level += w.millivolts * std::exp(-z * z / 2);
    }
    ecg[i] = static_cast<std::uint16_t>(std::lround(0.5 * full_scale + millivolt * level));
  }
  return ecg;
}

positions find_beats(const recording& host) {
  const lw::stream stream;
  const lw::buffer ecg(host, stream);
  lw::buffer<std::int64_t> indices(ecg.size() / refractory + 1, stream);
  lw::buffer<std::int64_t> count(1, stream);
  lw::find_peaks(ecg, indices, count,
                 {.distance = refractory, .prominence = {.min = least_prominence}, .wlen = window},
                 stream);
  positions beats = indices.to_host();
  beats.resize(count.value());
  return beats;
}

/// Whether each beat is far enough from the one before, and prominent enough.
bool meet_conditions(const recording& ecg, const positions& beats) {
  const auto falls = [&](std::int64_t beat, int step) {
    const std::int64_t end =
        std::clamp<std::int64_t>(beat + step * (window / 2 + 1), -1, std::ssize(ecg));
    for (std::int64_t i = beat; i != end && ecg[i] <= ecg[beat]; i += step) {
      if (ecg[beat] - ecg[i] >= least_prominence) return true;
    }
    return false;
  };
  return std::ranges::adjacent_find(beats, [](auto a, auto b) { return b - a < refractory; }) ==
             beats.end() &&
         std::ranges::all_of(beats, [&](auto beat) { return falls(beat, -1) && falls(beat, 1); });
}

/// Up to six strips of ten seconds, with a red dot on each beat.
example::image draw(const recording& ecg, const positions& beats) {
  constexpr int strip_samples = 10 * rate;
  constexpr int strip_height = 180;
  constexpr int margin = 8;
  constexpr int dot = 4;
  const int shown = static_cast<int>(std::min<std::size_t>(ecg.size(), 6 * strip_samples));
  const auto range = std::minmax_element(ecg.begin(), ecg.begin() + shown);
  example::image picture{.width = strip_samples / 2 + 2 * margin,
                         .height = (shown + strip_samples - 1) / strip_samples * strip_height,
                         .channels = 3};
  std::ranges::fill(picture.pixels, 255);

  const auto column = [&](int i) { return margin + i % strip_samples / 2; };
  const auto row = [&](int i, int sample) {
    const int down =
        (*range.second - sample) * (strip_height - 2 * margin) / (*range.second - *range.first + 1);
    return i / strip_samples * strip_height + margin + down;
  };
  const auto paint = [&](int x, int y, std::array<std::uint8_t, 3> colour) {
    std::ranges::copy(colour, picture.pixels.begin() + 3 * (y * picture.width + x));
  };
  for (int i = 1; i < shown; ++i) {
    const auto [low, high] = std::minmax(ecg[i - 1], ecg[i]);
    for (int y = row(i, high); y <= row(i, low); ++y) paint(column(i), y, {30, 50, 90});
  }
  for (const std::int64_t beat : beats) {
    if (beat >= shown) break;
    for (int y = -dot; y <= dot; ++y) {
      for (int x = -dot; x <= dot; ++x) {
        if (x * x + y * y <= dot * dot + 1)
          paint(column(beat) + x, row(beat, ecg[beat]) + y, {220, 40, 40});
      }
    }
  }
  return picture;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc > 3 || (argc > 1 && argv[1][0] == '-')) {
    std::fputs("usage: heartbeats [ECG [PICTURE.png]]\n", stderr);
    return 2;
  }
  positions planted;
  const recording ecg = argc > 1 ? read_ecg(argv[1]) : invent_ecg(planted);
  const double seconds = static_cast<double>(ecg.size()) / rate;
  std::printf("%zu samples, %.1f seconds\n", ecg.size(), seconds);
  if (!lw::has_device()) {
    std::puts("no CUDA device");
    return 0;
  }

  const positions beats = find_beats(ecg);
  if (!meet_conditions(ecg, beats)) throw std::runtime_error("a beat fails the host's check");
  if (argc == 1 &&
      !std::ranges::equal(beats, planted, [](auto a, auto b) { return std::abs(a - b) <= 2; })) {
    throw std::runtime_error("the beats found are not those that were planted");
  }
  std::printf("%zu beats, %.1f a minute\n", beats.size(),
              60 * static_cast<double>(beats.size()) / seconds);
  const char* output = argc > 2 ? argv[2] : "heartbeats.png";
  example::write_png(output, draw(ecg, beats));
  std::printf("wrote %s\n", output);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "heartbeats: %s\n", failure.what());
  return 1;
}
