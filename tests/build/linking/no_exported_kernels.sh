#!/usr/bin/env bash
# Usage: no_exported_kernels.sh LIBRARY...
# Fails if a shared library exports a kernel. The loader would merge it with another library's,
# whose runtime does not know it.
set -euo pipefail

for library; do
  # A kernel's host symbol is also the name that its library registers with the runtime as a string.
  kernels=$(readelf --string-dump=.rodata "$library" | grep -oE '_ZN8lanework\w+' | sort -u)
  exported=$(nm --dynamic --defined-only --just-symbols "$library")
  if grep -F -e "$kernels" -e __device_stub_ <<<"$exported"; then
    echo "$library exports the kernels above"
    exit 1
  fi
  echo "$library exports none of its $(wc -l <<<"$kernels") kernels"
done
