add_subdirectory(model)
add_subdirectory(tune)
add_subdirectory(harness)

kernelmark_add_library(product product.cu)
target_link_libraries(kernelmark_product PUBLIC kernelmark::harness)

kernelmark_add_family(ceilings kernelmark::product)
kernelmark_add_family(gemm kernelmark::product)
kernelmark_add_family(rmsnorm)
kernelmark_add_family(rope)
kernelmark_add_family(softmax)
kernelmark_add_family(sparse_gemv)
kernelmark_add_family(swiglu)
