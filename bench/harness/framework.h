// What the harness needs of an implementation that runs inside a framework such as PyTorch, where a kernel allocates
// memory as it runs and may return its outputs instead of filling the operands.
#pragma once

#include <functional>
#include <map>
#include <stdexcept>
#include <string>

namespace kernelmark::bench {

/// Skips a row whose implementation learns only by trying that it cannot serve the case.
class Declined : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Serves one implementation on one case.
class Framework {
 public:
  /// Queues a graph on the device's stream, and owns it.
  using Replay = std::function<void()>;

  virtual ~Framework() = default;

  /// The framework captures the device's stream itself, so that its allocator reserves the graph's memory.
  virtual void begin_capture() = 0;

  /// The stream leaves capture mode even if this throws.
  virtual Replay end_capture() = 0;

  /// Until end_check(), each launch also copies what it returns into the operands, and what it allocates has guards.
  virtual void begin_check() = 0;

  /// Queues NaN into what those launches have returned so far: in a graph they have yet to run.
  virtual void poison_outputs() = 0;

  /// Throws WrongResult for a broken guard.
  virtual void end_check() = 0;

  /// Queues NaN into what the newest launch on each set has returned, check or no check.
  virtual void poison_held_outputs() = 0;

  /// Copies the same into the operands. Throws WrongResult if launches on two sets returned the same memory.
  virtual void deliver_held_outputs() = 0;

  /// For a launcher that prepares from values: they have changed, so each set must be bound anew.
  virtual void forget_values() = 0;

  /// They join the row's, or replace those of the same names.
  [[nodiscard]] virtual std::map<std::string, double> counters() const = 0;
};

}  // namespace kernelmark::bench
