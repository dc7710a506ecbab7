kernelmark_bundle(thrust_baselines delta_net/thrust.cu fused/unfused.cu logits/thrust.cu moe/per_expert.cu moe/thrust.cu
                  quantize/thrust.cu rmsnorm/thrust.cu rope/thrust.cu softmax/thrust.cu step/glue.cu swiglu/thrust.cu)
kernelmark_add_library(baselines
  attention/lse.cu
  attention/unfused.cu
  logits/cub.cu
  logits/sample.cu
  matmul/cublaslt.cpp
  matmul/first_offers.cpp
  matmul/host.cu
  matmul/product.cpp
  rmsnorm/cub.cu
  softmax/cub.cu
  sparse_gemv/masked.cu
  stream/stream.cu
  w4a16/host.cpp
  ${thrust_baselines})
target_link_libraries(kernelmark_baselines PUBLIC kernelmark::kernels PRIVATE CUDA::cublasLt fmt::fmt)
