# Each NAME.cu is a program, which ctest runs with no arguments.
file(GLOB sources CONFIGURE_DEPENDS *.cu)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE lanework_options)
  lanework_add_gpu_test(example/${name} ${name})
endforeach()

add_custom_target(run_tour COMMAND tour USES_TERMINAL)
