#pragma once

#include <cstddef>

#include "kernelmark/launch_config.h"

namespace kernelmark {

/// How an op is launched. Every argument struct has one of these.
struct LaunchOptions {
  /// Programmatic dependent launch: the kernel may start while the preceding one in the stream drains, and waits for
  /// it before it touches an operand. Without Hopper code this is an ordinary launch.
  bool pdl = false;

  /// The caller's promise that no work still in flight writes the weights. With `pdl`, they may load before the wait.
  bool constant_weights = false;

  /// Use only what sm_80 has, whatever the card.
  bool portable = false;

  /// Scratch memory on the device, for the ops that ask for some.
  void* workspace = nullptr;
  std::size_t workspace_bytes = 0;

  /// Replaces the built-in choice of an op that has a *_configs(), and is read only during the call. One that the op
  /// does not know, or that cannot serve the arguments on this card, gives cudaErrorInvalidConfiguration.
  const LaunchConfig* config = nullptr;
};

}  // namespace kernelmark
