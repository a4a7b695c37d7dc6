// Everything that calls are written with: buffers, streams, views, lazy inputs and operators.
#pragma once

#include <lanework/core/arena.cuh>
#include <lanework/core/arguments.cuh>
#include <lanework/core/buffer.cuh>
#include <lanework/core/checks.cuh>
#include <lanework/core/device.cuh>
#include <lanework/core/launch.cuh>
#include <lanework/core/lazy.cuh>
#include <lanework/core/matrix.cuh>
#include <lanework/core/operators.cuh>
#include <lanework/core/scratch.cuh>
#include <lanework/core/tiling.cuh>
#include <lanework/version.cuh>
