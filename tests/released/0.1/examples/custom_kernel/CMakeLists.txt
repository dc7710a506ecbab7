cmake_minimum_required(VERSION 3.25)
set(CMAKE_CUDA_ARCHITECTURES 80 CACHE STRING "GPUs to build for; native for this machine's")
project(custom_kernel LANGUAGES CXX CUDA)

find_package(kernelmark REQUIRED COMPONENTS bench)

add_executable(bench_mine my_rmsnorm.cu)
target_link_libraries(bench_mine PRIVATE kernelmark::rmsnorm)  # Its cases, its baselines and main().
