// How kernelmark.ops passes tensors to a kernel, or on the host to the baseline that stands in for it.
#pragma once

#include "baselines/common/executor.h"
#include "bench/harness/device/cuda_check.h"
#include "bench/python/bindings.h"

namespace kernelmark::python {

using Size = std::int64_t;

/// The GPU's number or -1, its stream, and a function from bytes to the address of a workspace.
using Target = std::tuple<int, std::uintptr_t, nb::callable>;

/// An address, and the strides of every dimension.
using Tensor = std::pair<std::uintptr_t, std::vector<Size>>;
using OptionalTensor = std::optional<Tensor>;

template <class T = void>
T* data(const OptionalTensor& tensor) {
  return tensor ? reinterpret_cast<T*>(tensor->first) : nullptr;  // NOLINT(performance-no-int-to-ptr)
}

inline Size stride(const OptionalTensor& tensor, std::size_t dimension = 0) {
  return tensor ? tensor->second.at(dimension) : 0;
}

struct WorkspaceBytes {
  std::size_t on_gpu = 0;
  Size on_host = 0;
};

template <class Args, class OnHost>
void launch(const Target& target, Args args, cudaError_t (*kernel)(const Args&, cudaStream_t), const OnHost& on_host,
            WorkspaceBytes bytes = {}) {
  const auto& [device, stream, allocate] = target;
  args.options.workspace_bytes = device < 0 ? bytes.on_host : bytes.on_gpu;
  if (args.options.workspace_bytes > 0)
    args.options.workspace = data(Tensor{nb::cast<std::uintptr_t>(allocate(args.options.workspace_bytes)), {}});
  cudaError_t status = cudaSuccess;
  if (device < 0) {
    status = on_host(args, baselines::Executor::host());
  } else if (status = cudaSetDevice(device); status == cudaSuccess) {
    status = kernel(args, data<CUstream_st>(Tensor{stream, {}}));
  }
  if (status == cudaErrorInvalidValue) throw nb::value_error("the kernel does not take these arguments");
  if (status != cudaSuccess) throw std::runtime_error(bench::describe(status));
}

void bind_fused_ops(nb::module_& module);
void bind_w4a16_ops(nb::module_& module);

}  // namespace kernelmark::python
