#include "bench/harness/report/context.h"

#include <benchmark/benchmark.h>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "baselines/matmul/matmul.h"
#include "bench/harness/build_info.h"
#include "bench/model/layers.h"

namespace kernelmark::bench {
namespace {

std::string cuda_version() { return fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10); }

Json host_context(const std::string& executable) {
  const benchmark::CPUInfo& cpu = benchmark::CPUInfo::Get();
  Json caches = Json::array();
  for (const auto& cache : cpu.caches) {
    caches.push_back(
        {{"type", cache.type}, {"level", cache.level}, {"size", cache.size}, {"num_sharing", cache.num_sharing}});
  }
  return {{"date", fmt::format("{:%Y-%m-%dT%H:%M:%S}+00:00", fmt::gmtime(std::time(nullptr)))},
          {"host_name", benchmark::SystemInfo::Get().name},
          {"executable", executable},
          {"num_cpus", cpu.num_cpus},
          {"mhz_per_cpu", std::lround(cpu.cycles_per_second / 1e6)},
          {"cpu_scaling_enabled", cpu.scaling == benchmark::CPUInfo::ENABLED},
          {"caches", caches},
          {"load_avg", cpu.load_avg},
          {"library_version", KERNELMARK_BENCHMARK_VERSION},
#ifdef NDEBUG
          {"library_build_type", "release"}};
#else
          {"library_build_type", "debug"}};
#endif
}

/// So that a report can say what the results leave out.
Json forward_passes(const Plan& plan) {
  Json passes = Json::object();
  for (const PlannedRow& row : plan.rows) {
    const auto& model = row.c->model;
    if (model && !passes.contains(model->name)) passes[model->name] = forward_pass(*model);
  }
  return passes;
}

}  // namespace

Json plan_context(const Suite& suite, const Plan& plan) {
  const Settings& settings = suite.settings;
  Json skipped = Json::array();
  for (const Skip& skip : plan.skipped) skipped.push_back({{"name", skip.name}, {"reason", skip.reason}});
  return {{"kernelmark_schema", kSchemaVersion},
          {"kernelmark_version", kernelmark_version()},
          {"git_commit", git_commit()},
          {"suite", suite.name},
          {"tp", suite.defaults.tp},
          {"cache", to_string(settings.cache)},
          {"timer", to_string(settings.timer)},
          {"power", to_string(settings.power)},
          {"pdl", settings.pdl ? "on" : "off"},
          {"device", settings.gpu ? std::to_string(*settings.gpu) : "cpu"},
          {"seed", settings.seed},
          {"shard", plan.shard.to_string()},
          {"forward_pass", forward_passes(plan)},
          {"skipped", skipped}};
}

Json run_context(const std::string& executable, const DeviceInfo& device, const Suite& suite, const Plan& plan) {
  Json context = host_context(executable);
  context.update({{"gpu_name", device.name},
                  {"gpu_uuid", device.uuid},
                  {"compute_capability", device.compute_capability},
                  {"sm_count", device.sm_count},
                  {"l2_bytes", device.l2_bytes},
                  {"pin_bytes_per_second", device.pin_bytes_per_second},
                  {"driver_version", device.driver_version},
                  {"cuda_version", cuda_version()},
                  {"cublaslt_version", baselines::cublaslt_version()}});
  context.update(plan_context(suite, plan));
  if (const auto* from_flags = benchmark::internal::GetGlobalContext()) {
    for (const auto& [key, value] : *from_flags) {
      // Outside a checkout, only the user can know the commit.
      if (context.contains(key) && key != "git_commit")
        throw InputError("--benchmark_context: " + quote(key) + " is taken");
      context[key] = value;
    }
  }
  return context;
}

std::string describe_run(const DeviceInfo& device, const Settings& settings) {
  const std::string where =
      settings.on_gpu() ? fmt::format("{}, driver {}, CUDA {}", device.name, device.driver_version, cuda_version())
                        : "the CPU, with untuned baselines only";
  return fmt::format("kernelmark {} on {}; cache {}, timer {}, power {}, pdl {}", kernelmark_version(), where,
                     to_string(settings.cache), to_string(settings.timer), to_string(settings.power),
                     settings.pdl ? "on" : "off");
}

}  // namespace kernelmark::bench
