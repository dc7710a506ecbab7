#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace kernelmark::test {

/// The worst predecessor for a dependent launch: it lets the next kernel start at once, idles, and only then copies.
cudaError_t late_copy(void* target, const void* source, std::size_t bytes, cudaStream_t stream);

}  // namespace kernelmark::test
