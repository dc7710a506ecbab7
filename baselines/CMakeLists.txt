kernelmark_add_library(baselines STATIC
  matmul/cublaslt.cpp
  matmul/host.cu
  rmsnorm/cub.cu
  rmsnorm/thrust.cu
  rope/thrust.cu
  softmax/cub.cu
  softmax/thrust.cu
  sparse_gemv/masked.cu
  stream/stream.cu
  swiglu/thrust.cu)
target_include_directories(kernelmark_baselines PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(kernelmark_baselines PUBLIC kernelmark::kernels PRIVATE CUDA::cublasLt fmt::fmt)
