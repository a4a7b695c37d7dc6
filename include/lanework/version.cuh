// The library's version. CMake reads it from here.
#pragma once

#define LANEWORK_VERSION_MAJOR 0
#define LANEWORK_VERSION_MINOR 1
#define LANEWORK_VERSION_PATCH 0

/// One number to compare in `#if`: 1.2.3 is 10203.
#define LANEWORK_VERSION \
  (LANEWORK_VERSION_MAJOR * 10000 + LANEWORK_VERSION_MINOR * 100 + LANEWORK_VERSION_PATCH)
