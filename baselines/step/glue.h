// The element-wise work of a decode step that is no op of the library: a Thrust pass each, on the GPU or on the host.
#pragma once

#include <cstdint>

#include "baselines/common/executor.h"
#include "kernelmark/dtype.h"

namespace kernelmark::baselines {

/// y[row] = table[ids[row]]. Both are dense.
struct EmbedArgs {
  DType dtype;
  std::int64_t rows;
  std::int64_t cols;
  const void* table;
  const std::int32_t* ids;
  void* y;
};

/// x = x * sigmoid(gate) + addend. `x` and `addend` are dense.
struct GateAddArgs {
  DType dtype;
  std::int64_t rows;
  std::int64_t cols;
  void* x;
  const void* gate = nullptr;  ///< Or none.
  std::int64_t gate_stride = 0;
  bool gates_whole_rows = false;  ///< The gate has one column.
  const void* addend = nullptr;   ///< Or none.
};

/// y = gelu(gate) * up, of dense rows of [gate, up].
struct GegluArgs {
  DType dtype;
  std::int64_t rows;
  std::int64_t cols;
  const void* gate_up;
  void* y;
};

void run_glue(const EmbedArgs& args, Executor executor);
void run_glue(const GateAddArgs& args, Executor executor);
void run_glue(const GegluArgs& args, Executor executor);

}  // namespace kernelmark::baselines
