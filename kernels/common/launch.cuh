#pragma once

#include <cstdint>
#include <limits>

namespace kernelmark::detail {

struct Grid {
  std::int64_t blocks;
  int threads;
  int cluster = 1;
  bool pdl = false;
};

template <class Params>
cudaError_t launch(void (*kernel)(Params), const Grid& grid, const Params& params, cudaStream_t stream) {
  if (grid.blocks > std::numeric_limits<int>::max()) return cudaErrorInvalidValue;

  cudaLaunchAttribute attributes[2]{};
  unsigned count = 0;
  if (grid.cluster > 1) {
    attributes[count].id = cudaLaunchAttributeClusterDimension;
    attributes[count++].val.clusterDim = {static_cast<unsigned>(grid.cluster), 1, 1};
  }
  if (grid.pdl) {
    attributes[count].id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attributes[count++].val.programmaticStreamSerializationAllowed = 1;
  }
  const cudaLaunchConfig_t config{.gridDim = dim3(static_cast<unsigned>(grid.blocks)),
                                  .blockDim = dim3(grid.threads),
                                  .dynamicSmemBytes = 0,
                                  .stream = stream,
                                  .attrs = attributes,
                                  .numAttrs = count};
  return cudaLaunchKernelEx(&config, kernel, params);
}

}  // namespace kernelmark::detail
