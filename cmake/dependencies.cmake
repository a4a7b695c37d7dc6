# Catch2 and Google Benchmark. An installed copy is used first. Otherwise a pinned version goes into
# the build folder: conda-forge's build where there is a conda client, or else the source release.
include(FetchContent)
find_program(LANEWORK_CONDA NAMES micromamba mamba conda DOC "Client for conda-forge, or OFF")

macro(lanework_find package)
  cmake_parse_arguments(arg "" "MINIMUM;PINNED;GITHUB;SHA256" "" ${ARGN})
  string(TOLOWER ${package} lower_name)
  set(prefix ${PROJECT_BINARY_DIR}/_deps/${lower_name})

  find_package(${package} ${arg_MINIMUM} CONFIG QUIET PATHS ${prefix})
  if(${package}_FOUND)
    message(STATUS "Found ${package}: ${${package}_DIR}")
  elseif(LANEWORK_CONDA)
    message(STATUS "Getting ${package} ${arg_PINNED} from conda-forge")
    execute_process(
      COMMAND ${LANEWORK_CONDA} create --quiet --yes --no-deps --prefix ${prefix}
              --override-channels --channel conda-forge ${lower_name}==${arg_PINNED}
      COMMAND_ERROR_IS_FATAL ANY)
    find_package(${package} CONFIG REQUIRED PATHS ${prefix} NO_DEFAULT_PATH)
  else()
    FetchContent_Declare(${package}
      URL https://github.com/${arg_GITHUB}/archive/v${arg_PINNED}.tar.gz
      URL_HASH SHA256=${arg_SHA256}
      SYSTEM)
    FetchContent_MakeAvailable(${package})
  endif()
endmacro()

# conda-forge's builds of later versions do not link with g++ 12.
macro(lanework_find_catch2)
  lanework_find(Catch2 MINIMUM 3.3 PINNED 3.6.0 GITHUB catchorg/Catch2
    SHA256 485932259a75c7c6b72d4b874242c489ea5155d17efa345eb8cc72159f49f356)
  list(APPEND CMAKE_MODULE_PATH ${catch2_SOURCE_DIR}/extras)  # Catch.cmake, in a source release
endmacro()

macro(lanework_find_benchmark)
  option(BENCHMARK_ENABLE_TESTING "Test Google Benchmark itself" OFF)
  option(BENCHMARK_ENABLE_INSTALL "Install Google Benchmark" OFF)
  lanework_find(benchmark MINIMUM 1.7 PINNED 1.8.5 GITHUB google/benchmark
    SHA256 d26789a2b46d8808a48a4556ee58ccc7c497fcd4c0af9b90197674a81e04798a)
endmacro()
