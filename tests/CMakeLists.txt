find_package(GTest REQUIRED)

add_executable(unit_tests
  baselines/conventions_test.cpp
  baselines/reference_test.cpp
  baselines/stream_test.cpp
  bench/harness/comparison_test.cpp
  bench/harness/contents_test.cpp
  bench/harness/operand_layout_test.cpp
  bench/harness/plan_test.cpp
  bench/harness/runner_test.cpp
  bench/harness/shard_test.cpp
  bench/model/document_test.cpp
  bench/model/layers_test.cpp
  bench/model/model_reader_test.cpp
  bench/model/text_test.cpp
  kernels/gemm_config_test.cpp
  kernels/gemm_test.cpp
  kernels/rmsnorm_test.cpp
  kernels/rope_test.cpp
  kernels/row_layout_test.cpp
  kernels/softmax_test.cpp
  kernels/sparse_gemv_test.cpp
  kernels/swiglu_test.cpp
  support/late_copy.cu
  support/trial.cpp)
kernelmark_configure(unit_tests)
target_link_libraries(unit_tests PRIVATE kernelmark::harness GTest::gtest_main)
add_test(NAME unit_tests COMMAND unit_tests)

# bench_rmsnorm with kernels that are wrong on purpose, for the tests in programs/.
add_executable(bench_faulty programs/faulty_rmsnorm.cpp)
kernelmark_configure(bench_faulty)
target_link_libraries(bench_faulty PRIVATE kernelmark::rmsnorm)
