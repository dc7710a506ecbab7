// What a case reads, writes and computes, and where its operands lie for one launch.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "baselines/common/executor.h"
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

/// An operand's seeded contents, which the harness draws on the device.
struct Values {
  enum class Kind {
    kUniform,      ///< Between `low` and `high`. Integers, for int32.
    kSplit,        ///< See bench/compatibility.h.
    kAngles,       ///< Likewise.
    kShuffle,      ///< For int32: each index below the number of elements, once.
    kBits,         ///< For int32: every bit is random, as in packed weights.
    kExponential,  ///< From `low` up, with a mean of `high`. The softmax of such logits follows Zipf's law.
  };

  float low = -1;
  float high = 1;
  /// Each row is also halved up to this many times, so that a kernel which mixes rows up, or drops an eps, is caught.
  int row_halvings = 0;
  Kind kind = Kind::kUniform;
  std::int64_t small = 0;  ///< Of kSplit.
  double theta = 0;        ///< Of kAngles.
};

/// Contents that a family makes itself, on the host.
struct Generator {
  /// What --plan says of them.
  std::string kind;
  std::vector<std::pair<std::string, std::variant<std::int64_t, double>>> parameters;

  /// Writes one copy of the operand, row by row. `key` differs between copies and seeds: see random.h.
  std::function<void(std::uint64_t key, std::span<float> elements)> fill;
};

struct OperandSet;

/// Writes an implementation's own operand from the op's weights in the same set, on the executor's stream or the host.
using Repack = std::function<void(const OperandSet& set, void* out, baselines::Executor executor)>;

/// A row-major matrix.
struct Operand {
  std::string name;
  OperandKind kind;
  DType dtype;
  std::int64_t rows;
  std::int64_t cols;
  Values values{};
  std::optional<std::int64_t> touched_elements{};  ///< By one launch, if that is not all of them.
  std::vector<std::int32_t> given{};               ///< If any, what every copy of an int32 operand holds.
  /// Set by the harness on an implementation's own operands, which are no part of the op's bytes.
  std::optional<std::size_t> owner{};
  std::optional<Generator> generator{};  ///< In place of `values`.
  /// Elements between the end of a row and the next. Set by the harness, and only on the op's `strided` operands.
  std::int64_t padding = 0;
  /// The `touched_elements` are the same ones in every operand set, so sets that shared a copy would find it in the L2.
  bool touches_one_part = false;
  /// In place of `values`, for an own operand of kind kWeight. It runs untimed, for each set, whenever the op's weights
  /// change.
  Repack repack{};
  /// Of an input such as a KV cache: a launch may write the last so many columns of each row, before it reads them.
  std::int64_t appended_cols = 0;

  [[nodiscard]] std::int64_t stride() const { return cols + padding; }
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
  std::optional<DType> factors{};              ///< What its FLOPs multiply, if not the case's dtype.
  /// A second operand set exposes a result that is kept from launch to launch, but doubles the memory.
  std::int64_t least_sets = 2;

  /// Of `owner`'s own operand of that name, or else of the op's.
  [[nodiscard]] std::size_t index_of(std::string_view name, std::optional<std::size_t> owner = {}) const;

  [[nodiscard]] const Operand& operator[](std::string_view name) const { return operands[index_of(name)]; }

  /// Whether that implementation runs on `operand`: its own, or one of the op's that it does not replace.
  [[nodiscard]] bool is_seen_by(std::optional<std::size_t> implementation, const Operand& operand) const;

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
  std::optional<std::size_t> implementation{};  ///< Whose own operands hide the op's.
  cudaStream_t stream = nullptr;                ///< Where it will be launched on. Null on the host.

  [[nodiscard]] std::size_t index_of(std::string_view name) const { return problem->index_of(name, implementation); }
  [[nodiscard]] const Operand& operand(std::string_view name) const { return problem->operands[index_of(name)]; }
  [[nodiscard]] std::int64_t stride(std::string_view name) const { return operand(name).stride(); }
  void* operator[](std::string_view name) const { return pointers[index_of(name)]; }

  /// Null for an operand that the case lacks.
  [[nodiscard]] void* find(std::string_view name) const;

  /// The same set, in which no implementation's own operand hides the op's.
  [[nodiscard]] OperandSet of_op() const { return {problem, pointers, options, std::nullopt, stream}; }
};

}  // namespace kernelmark::bench
