# Each public header compiles alone.
file(GLOB public_headers CONFIGURE_DEPENDS RELATIVE ${include_dir}/lanework
  ${include_dir}/lanework/*.cuh ${include_dir}/lanework/block/*.cuh)
foreach(header IN LISTS public_headers)
  string(MAKE_C_IDENTIFIER ${header} name)
  file(CONFIGURE OUTPUT alone/${name}.cu CONTENT "#include <lanework/${header}>\n")
  add_test(NAME build/alone/${header}
    COMMAND ${nvcc_front_end} -Werror all-warnings alone/${name}.cu -o alone/${name}.ptx)
endforeach()

# Makes a program of two source files that each include all the given headers. It fails to link if
# a header defines something once per file.
function(add_two_unit_check name extension)
  list(TRANSFORM ARGN REPLACE ".+" "#include <lanework/\\0>\n" OUTPUT_VARIABLE includes)
  list(JOIN includes "" includes)
  file(CONFIGURE OUTPUT ${name}/first.${extension} CONTENT "${includes}int main() {}\n")
  file(CONFIGURE OUTPUT ${name}/second.${extension} CONTENT "${includes}")

  add_executable(two_units_${name} EXCLUDE_FROM_ALL
    ${CMAKE_CURRENT_BINARY_DIR}/${name}/first.${extension}
    ${CMAKE_CURRENT_BINARY_DIR}/${name}/second.${extension})
  target_link_libraries(two_units_${name} PRIVATE lanework_options)
  add_test(NAME build/two_units/${name}
    COMMAND ${CMAKE_COMMAND} --build ${CMAKE_BINARY_DIR} --target two_units_${name})
  set_tests_properties(build/two_units/${name} PROPERTIES RESOURCE_LOCK build_folder)
endfunction()

file(GLOB_RECURSE all_headers CONFIGURE_DEPENDS RELATIVE ${include_dir}/lanework ${include_dir}/*.cuh)
add_two_unit_check(whole_program cu ${all_headers})
add_two_unit_check(rdc cu ${all_headers})
set_target_properties(two_units_rdc PROPERTIES CUDA_SEPARABLE_COMPILATION ON)

add_two_unit_check(host cpp version.cuh
  core/buffer.cuh core/device.cuh core/error.cuh core/executor.cuh core/overlap.cuh core/tiling.cuh)
target_link_libraries(two_units_host PRIVATE CUDA::cudart_static)
