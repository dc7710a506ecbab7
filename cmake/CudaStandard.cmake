# kernelmark_require_cuda20(<target> <scope>) has CUDA files compiled as C++20. CMake learnt nvcc's flag only in 3.25.2,
# so the installed package decides anew, by its user's CMake.
function(kernelmark_require_cuda20 target scope)
  if("cuda_std_20" IN_LIST CMAKE_CUDA_COMPILE_FEATURES)
    target_compile_features(${target} ${scope} $<BUILD_INTERFACE:cuda_std_20>)
  else()
    target_compile_options(${target} ${scope} $<BUILD_INTERFACE:$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>>)
  endif()
endfunction()
