# A user's project. It sets no standard, flag or path of its own.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX CUDA)

if(WAY STREQUAL "find_package")
  find_package(lanework ${VERSION} REQUIRED)
elseif(WAY STREQUAL "add_subdirectory")
  add_subdirectory(${SOURCE} lanework)
else()
  include(FetchContent)
  FetchContent_Declare(lanework GIT_REPOSITORY ${SOURCE} GIT_TAG main)
  FetchContent_MakeAvailable(lanework)
endif()

add_executable(consumer main.cpp squares.cu)
target_link_libraries(consumer PRIVATE lanework::lanework)
