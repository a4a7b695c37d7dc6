#!/bin/sh
# Runs a program for ctest. If it reports "no CUDA device", the test is skipped (status 77), or
# fails under LANEWORK_REQUIRE_GPU=1.
output=$("$@" 2>&1)
status=$?
printf '%s\n' "$output"
case $output in
  *"no CUDA device"*) if [ "${LANEWORK_REQUIRE_GPU-}" = 1 ]; then exit 1; else exit 77; fi ;;
  *) exit $status ;;
esac
