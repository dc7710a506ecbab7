#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "baselines/common/executor.h"
#include "baselines/matmul/matmul.h"

namespace kernelmark::baselines {

/// Multiplies as a framework does: by cuBLASLt's first offer, which it asks for once for each shape. On the host, by
/// loops. One object serves one executor.
class FirstOffers {
 public:
  /// cudaErrorNotSupported if cuBLASLt has no offer.
  cudaError_t operator()(const Product& product, Executor executor);

 private:
  std::map<std::vector<std::int64_t>, Launch<Product>> launches_;
};

}  // namespace kernelmark::baselines
