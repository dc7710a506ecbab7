kernelmark_add_library(baselines STATIC
  matmul/cublaslt.cpp
  matmul/host.cu
  rmsnorm/cub.cu
  rmsnorm/thrust.cu
  stream/stream.cu)
target_include_directories(kernelmark_baselines PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(kernelmark_baselines PUBLIC kernelmark::kernels PRIVATE CUDA::cublasLt fmt::fmt)
