# Usage: cmake -DNVCC=<command> -DSOURCE=<file> -P expect_errors.cmake
# Compiles SOURCE once. The line after each "// error: TEXT" must cause one error, which holds TEXT.

# Splits text into a list, less the characters that mean something in a CMake list.
function(split text separator result)
  string(REGEX REPLACE "[][;\\]" "" text "${text}")
  string(REPLACE "${separator}" ";" text "${text}")
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

cmake_minimum_required(VERSION 3.25)
cmake_path(GET SOURCE FILENAME file)
execute_process(COMMAND ${NVCC} ${SOURCE} -o ${file}.ptx -Xcudafe --error_limit=1000
  OUTPUT_VARIABLE output ERROR_VARIABLE output)
split("${output}" "\n\n" diagnostics)
file(READ ${SOURCE} text)
split("${text}" "\n" lines)

set(next_line 1)
set(cases 0)
foreach(line IN LISTS lines)
  math(EXPR next_line "${next_line} + 1")
  if(line MATCHES "^ *// error: (.+)")
    set(expected "${CMAKE_MATCH_1}")
    math(EXPR cases "${cases} + 1")
    set(errors "${diagnostics}")
    list(FILTER errors INCLUDE REGEX "\\): error")
    list(FILTER errors INCLUDE REGEX "${file}\\(${next_line}\\)|at line ${next_line} of [^\n]*${file}")
    string(FIND "${errors}" "${expected}" position)
    list(LENGTH errors count)
    if(count GREATER 1)
      string(APPEND missing "  ${file}:${next_line} gave ${count} errors\n")
    elseif(position EQUAL -1)
      string(APPEND missing "  ${file}:${next_line} gave no error with \"${expected}\"\n")
    endif()
  endif()
endforeach()

if(missing OR cases EQUAL 0)
  message("${output}")
  message(FATAL_ERROR "Of ${cases} cases:\n${missing}")
endif()
message("All ${cases} calls were rejected")
