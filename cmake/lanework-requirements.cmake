# What code that includes lanework must be compiled with. It depends on the consumer's CMake and
# toolkit, so an installed package applies it when it is found.
function(lanework_add_requirements target)
  target_compile_features(${target} INTERFACE cxx_std_20)
  target_compile_options(${target} INTERFACE $<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:--extended-lambda>)

  # CMake knows nvcc's C++20 flag from 3.25.2 on.
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    target_compile_options(${target} INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  else()
    target_compile_features(${target} INTERFACE cuda_std_20)
  endif()

  # nvcc finds the runtime's headers and CCCL by itself. A host compiler has to be told.
  list(GET CUDAToolkit_INCLUDE_DIRS 0 toolkit)
  target_include_directories(${target} SYSTEM INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:${toolkit}> $<$<COMPILE_LANGUAGE:CXX>:${toolkit}/cccl>)
endfunction()
