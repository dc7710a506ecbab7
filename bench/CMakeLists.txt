add_subdirectory(model)
add_subdirectory(harness)

kernelmark_add_family(ceilings)
kernelmark_add_family(rmsnorm)
