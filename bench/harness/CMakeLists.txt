kernelmark_bundle(thrust_checks measure/checksum.cu measure/comparison.cu measure/contents.cu)
kernelmark_add_library(harness
  any_op.cpp
  case.cpp
  check_pass.cpp
  google_benchmark.cpp
  problem.cpp
  program.cpp
  settings.cpp
  watchdog.cpp
  device/all_streams.cpp
  device/clock_probe.cu
  device/gpu.cpp
  device/host.cpp
  measure/batch.cpp
  measure/case_run.cpp
  measure/ceiling_problems.cpp
  measure/checker.cpp
  ${thrust_checks}
  measure/counters.cpp
  measure/floor.cpp
  measure/operand_layout.cpp
  measure/operand_sets.cpp
  measure/rig.cpp
  measure/runner.cpp
  measure/verifier.cpp
  plan/axis_values.cpp
  plan/benchmark_flags.cpp
  plan/catalog.cpp
  plan/file_claims.cpp
  plan/flags.cpp
  plan/overrides.cpp
  plan/plan.cpp
  plan/row_name.cpp
  plan/shard.cpp
  plan/suite.cpp
  plan/sweep_models.cpp
  plan/swept_axes.cpp
  report/case_json.cpp
  report/console_format.cpp
  report/context.cpp
  report/csv_format.cpp
  report/forward_pass.cpp
  report/model_description.cpp
  report/json_format.cpp
  report/output.cpp
  report/plan_listing.cpp
  report/progress.cpp
  report/row_writer.cpp
  tuning/case_tuner.cpp
  tuning/tuning.cpp)
kernelmark_unite(kernelmark_harness)
target_compile_definitions(kernelmark_harness PRIVATE KERNELMARK_BENCHMARK_VERSION="${benchmark_VERSION}")
target_compile_options(kernelmark_harness INTERFACE "$<$<COMPILE_LANGUAGE:CUDA>:--extended-lambda;--expt-relaxed-constexpr>")
target_link_libraries(kernelmark_harness
  PUBLIC kernelmark::baselines kernelmark::model
  PRIVATE kernelmark::tune benchmark::benchmark fmt::fmt ${CMAKE_DL_LIBS}
          $<BUILD_INTERFACE:CLI11::CLI11> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
kernelmark_require_cuda20(kernelmark_harness INTERFACE)
