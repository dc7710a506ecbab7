find_package(GTest REQUIRED)

add_executable(unit_tests
  baselines/conventions_test.cpp
  baselines/fp8_test.cpp
  baselines/reference_test.cpp
  baselines/stream_test.cpp
  baselines/w4_layouts_test.cpp
  bench/harness/comparison_test.cpp
  bench/harness/contents_test.cpp
  bench/harness/context_test.cpp
  bench/harness/operand_layout_test.cpp
  bench/harness/plan_test.cpp
  bench/harness/runner_test.cpp
  bench/harness/shard_test.cpp
  bench/fit_test.cpp
  bench/generators_test.cpp
  bench/model/document_test.cpp
  bench/model/layers_test.cpp
  bench/model/model_reader_test.cpp
  bench/model/text_test.cpp
  bench/routing_test.cpp
  bench/step_test.cpp
  bench/tune/files_test.cpp
  bench/tune/search_test.cpp
  kernels/attention_edges_test.cpp
  kernels/attention_merge_test.cpp
  kernels/attention_test.cpp
  kernels/attention_variants_test.cpp
  kernels/batched_gemm_test.cpp
  kernels/cross_entropy_test.cpp
  kernels/delta_net_test.cpp
  kernels/fused_config_test.cpp
  kernels/fused_test.cpp
  kernels/gemm_config_test.cpp
  kernels/gemm_fp8_test.cpp
  kernels/gemm_test.cpp
  kernels/grouped_gemm_test.cpp
  kernels/launch_config_test.cpp
  kernels/moe_route_test.cpp
  kernels/moe_test.cpp
  kernels/quantize_test.cpp
  kernels/rmsnorm_test.cpp
  kernels/rope_test.cpp
  kernels/row_layout_test.cpp
  kernels/sample_test.cpp
  kernels/softmax_test.cpp
  kernels/sparse_gemv_test.cpp
  kernels/swiglu_test.cpp
  kernels/w4a16_test.cpp
  support/late_copy.cu
  support/trial.cpp)
kernelmark_configure(unit_tests)
kernelmark_unite(unit_tests)
target_link_libraries(unit_tests PRIVATE kernelmark::harness kernelmark::logits_checks kernelmark::tune fmt::fmt
                                         GTest::gtest_main)
add_test(NAME unit_tests COMMAND unit_tests)

# tests/package builds the examples as users do. This gives the one in plain C++ the project's warnings and linter too.
add_executable(use_kernels ${PROJECT_SOURCE_DIR}/examples/use_kernels/use_kernels.cpp)
kernelmark_configure(use_kernels)
target_link_libraries(use_kernels PRIVATE kernelmark::kernels)

# Programs with kernels that are wrong on purpose, for the tests in programs/.
add_executable(bench_faulty programs/faulty_rmsnorm.cpp)
kernelmark_configure(bench_faulty)
target_link_libraries(bench_faulty PRIVATE kernelmark::rmsnorm)

# Written against release 0.1, for the tests in released/.
add_executable(released_family released/0.1/family.cpp)
kernelmark_configure(released_family)
target_link_libraries(released_family PRIVATE kernelmark::harness)

foreach(family attention fp8 step w4a16)
  add_executable(faulty_${family} programs/faulty_${family}.cpp)
  kernelmark_configure(faulty_${family})
  target_link_libraries(faulty_${family} PRIVATE kernelmark::${family})
endforeach()

kernelmark_list_families(families)
list(TRANSFORM families PREPEND kernelmark::)
add_executable(faulty_launches programs/faulty_launches.cu ${CMAKE_CURRENT_BINARY_DIR}/families.cpp)
kernelmark_configure(faulty_launches)
target_link_libraries(faulty_launches PRIVATE ${families})
