// Image files for the examples, through stb.
#pragma once

#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

namespace example {

/// Rows from the top, with the channels of each pixel together.
struct image {
  int width = 0;
  int height = 0;
  int channels = 1;  ///< 1 for grey, 3 for RGB
  std::vector<std::uint8_t> pixels =
      std::vector<std::uint8_t>(static_cast<std::size_t>(width) * height * channels);
};

/// Reads a PNG, JPEG, BMP, binary PGM or PPM, or whatever else stb knows, as 8-bit grey.
inline image read_grey(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot open " + path);
  // stb misreads a PGM or PPM that has 16 bits or is cut short, and reports no error.
  const bool netpbm = std::ungetc(std::fgetc(file.get()), file.get()) == 'P';
  if (netpbm && stbi_is_16_bit_from_file(file.get()) != 0) {
    throw std::runtime_error(path + " has 16 bits a sample: save it with 8, or as a PNG");
  }
  int width = 0;
  int height = 0;
  int stored_channels = 0;
  const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
      stbi_load_from_file(file.get(), &width, &height, &stored_channels, 1), stbi_image_free);
  if (!pixels) {
    throw std::runtime_error("cannot read " + path + " as an image: " + stbi_failure_reason());
  }
  const std::size_t size = static_cast<std::size_t>(width) * height;
  if (size == 0) throw std::runtime_error(path + " has no pixels");
  if (netpbm && std::filesystem::file_size(path) <= size * stored_channels) {
    throw std::runtime_error(path + " is cut short");
  }
  return {.width = width, .height = height, .pixels = {pixels.get(), pixels.get() + size}};
}

inline void write_png(const std::string& path, const image& picture) {
  if (stbi_write_png(path.c_str(), picture.width, picture.height, picture.channels,
                     picture.pixels.data(), picture.width * picture.channels) == 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write " + path);
  }
}

}  // namespace example
