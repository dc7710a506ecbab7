cmake_minimum_required(VERSION 3.25)
project(use_kernels LANGUAGES CXX)  # The kernels come compiled, so this project needs no nvcc of its own.

find_package(kernelmark REQUIRED COMPONENTS kernels)

add_executable(use_kernels use_kernels.cpp)
target_link_libraries(use_kernels PRIVATE kernelmark::kernels)
