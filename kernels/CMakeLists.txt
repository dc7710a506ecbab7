kernelmark_add_library(kernels
  attention/attention.cpp
  attention/decode_config.cpp
  attention/launch_sm80.cu
  attention/launch_sm90.cu
  common/device_traits.cu
  common/row_config.cpp
  common/row_layout.cpp
  common/tensor_map.cpp
  gemm/choose_config.cpp
  gemm/choose_decode.cpp
  gemm/choose_hopper.cpp
  gemm/gemm.cpp
  gemm/knobs.cpp
  gemm/launch_decode.cu
  gemm/launch_persistent_bf16.cu
  gemm/launch_persistent_fp16.cu
  gemm/launch_persistent_fp8.cu
  gemm/launch_persistent_fp8_block.cu
  gemm/launch_split_k.cu
  gemm/launch_stream.cu
  gemm/launch_tiled.cu
  gemm/mainloop/sm90_params.cpp
  quantize/quantize.cu
  rmsnorm/launch_peeled.cu
  rmsnorm/rmsnorm.cu
  rmsnorm/rmsnorm_bwd.cu
  rope/rope.cu
  softmax/choose_launch.cpp
  softmax/launch_peeled.cu
  softmax/softmax.cu
  sparse_gemv/choose_config.cpp
  sparse_gemv/knobs.cpp
  sparse_gemv/sparse_gemv.cu
  swiglu/swiglu.cu)
target_link_libraries(kernelmark_kernels PUBLIC CUDA::cudart_static)
target_compile_options(kernelmark_kernels PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills>)
set_target_properties(kernelmark_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)
