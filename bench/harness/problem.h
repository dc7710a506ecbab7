// What a case reads, writes and computes, and where its operands lie for one launch.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernelmark/dtype.h"
#include "kernelmark/launch_options.h"

namespace kernelmark::bench {

enum class OperandKind {
  kInput,
  kWeight,
  kOutput,
  kInOut,
  kTable,  ///< Constant, and looked up by an input. One copy serves all operand sets, whose indices differ.
};

/// An operand's seeded contents.
struct Values {
  enum class Kind {
    kUniform,  ///< Between `low` and `high`. Integers, for int32.
    kSplit,    ///< Of either sign. Exactly `small` elements, anywhere, have a magnitude of `low` or less.
    kAngles,   ///< RoPE's table: row p holds cos(p / theta^(2i / cols)) for each i, then the sines.
  };

  float low = -1;
  float high = 1;
  /// Each row is also halved up to this many times, so that a kernel which mixes rows up, or drops an eps, is caught.
  int row_halvings = 0;
  Kind kind = Kind::kUniform;
  std::int64_t small = 0;
  double theta = 0;
};

/// A dense row-major matrix.
struct Operand {
  std::string name;
  OperandKind kind;
  DType dtype;
  std::int64_t rows;
  std::int64_t cols;
  Values values{};
  std::optional<std::int64_t> touched_elements{};  ///< By one launch, if that is not all of them.

  [[nodiscard]] bool is_read() const { return kind != OperandKind::kOutput; }
  [[nodiscard]] bool is_written() const { return kind == OperandKind::kOutput || kind == OperandKind::kInOut; }

  /// Throws an InputError for a size that no machine could hold.
  [[nodiscard]] std::int64_t bytes() const;

  [[nodiscard]] std::int64_t touched_bytes() const;
};

struct Problem {
  std::vector<Operand> operands;
  double flops = 0;
  std::map<std::string, double> parameters{};  ///< Such as eps: what --plan must tell beside the shape.

  [[nodiscard]] std::size_t index_of(std::string_view name) const;

  /// That a launch touches.
  [[nodiscard]] std::int64_t bytes_of(OperandKind kind) const;

  /// The least that a launch must move: an in-out operand counts twice.
  [[nodiscard]] std::int64_t traffic_bytes() const;

  [[nodiscard]] std::int64_t memory_bytes() const;
};

/// One copy of a problem's operands.
struct OperandSet {
  const Problem* problem = nullptr;
  std::vector<void*> pointers;
  LaunchOptions options{};

  void* operator[](std::string_view name) const { return pointers[problem->index_of(name)]; }
};

}  // namespace kernelmark::bench
