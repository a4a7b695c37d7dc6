# Programs whose parts are compiled in different ways. They need a GPU, and the folder that holds
# them can be copied to another machine.
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/bin)
set(CMAKE_CUDA_FLAGS_RELEASE "")

# sm_90a becomes plain sm_90, which nothing else runs.
list(TRANSFORM CMAKE_CUDA_ARCHITECTURES REPLACE "^90a" 90)

function(add_part name)
  add_library(part_${name} OBJECT part.cu)
  target_link_libraries(part_${name} PRIVATE lanework_options)
  target_compile_options(part_${name} PRIVATE ${ARGN})
endfunction()

add_part(old -O2)
set_target_properties(part_old PROPERTIES CUDA_ARCHITECTURES 75-virtual)
add_part(optimised -O2)
add_part(debug -O0 -G)

# Each library has its own copy of the static CUDA runtime.
foreach(name old optimised optimised_twin debug debug_twin)
  string(REPLACE _twin "" part ${name})
  add_library(shared_${name} SHARED)
  target_link_libraries(shared_${name} PRIVATE part_${part})
  list(APPEND libraries $<TARGET_FILE:shared_${name}>)
endforeach()

add_library(run_parts OBJECT run_parts.cpp)
target_link_libraries(run_parts PRIVATE lanework_options)

function(add_pair first second)
  set(name ${first}_then_${second})
  add_executable(${name})
  target_link_libraries(${name} PRIVATE run_parts CUDA::cudart_static ${first} ${second})
  target_link_options(${name} PRIVATE LINKER:--no-as-needed)
  lanework_add_gpu_test(build/${name} ${name})
endfunction()

add_pair(part_old part_optimised)
add_pair(part_optimised part_old)
add_pair(shared_old shared_optimised)
add_pair(shared_optimised shared_old)
add_pair(shared_optimised shared_optimised_twin)
add_pair(shared_debug shared_debug_twin)
add_pair(shared_debug shared_optimised)
add_pair(shared_optimised shared_debug)

add_test(NAME build/no_exported_kernels
  COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/no_exported_kernels.sh ${libraries})

add_executable(per_thread_stream per_thread_stream.cu)
target_link_libraries(per_thread_stream PRIVATE lanework_options)
target_compile_options(per_thread_stream PRIVATE --default-stream=per-thread)
lanework_add_gpu_test(build/per_thread_stream per_thread_stream)
