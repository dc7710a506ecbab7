#include "bench/harness/report/context.h"

#include <benchmark/benchmark.h>
#include <fmt/chrono.h>
#include <fmt/format.h>

#include <ctime>
#include <nlohmann/json.hpp>
#include <sstream>

#include "baselines/matmul/matmul.h"
#include "bench/harness/build_info.h"
#include "bench/harness/report/forward_pass.h"

namespace kernelmark::bench {
namespace {

std::string cuda_version() { return fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10); }

#ifdef NDEBUG
constexpr const char* kBuildType = "release";
#else
constexpr const char* kBuildType = "debug";
#endif

/// How Google Benchmark itself was compiled, which it tells only in its own reports.
std::string library_build_type() {
  std::ostringstream report;
  benchmark::JSONReporter reporter;
  reporter.SetOutputStream(&report);
  reporter.ReportContext({});
  return report.str().find(R"("library_build_type": "debug")") == std::string::npos ? "release" : "debug";
}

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
          {"library_build_type", library_build_type()},
          {"kernelmark_build_type", kBuildType}};
}

/// So that a report can put rows into passes without knowing any op.
Json pass_membership(const Plan& plan) {
  Json ops = Json::object();
  for (const PlannedRow& row : plan.rows) {
    if (ops.contains(row.op->name)) continue;
    const PassMembership& pass = row.op->pass;
    Json& entry = ops[row.op->name] = Json::object();
    if (!pass.counts_as.empty()) entry["counts_as"] = pass.counts_as;
    if (!pass.variant.empty()) entry.update({{"variant", pass.variant}, {"variant_axis", pass.variant_axis}});
    if (!pass.replaces.empty()) entry["replaces"] = pass.replaces;
    if (!pass.not_with.empty()) entry["not_with"] = pass.not_with;
    if (!pass.covers_roles.empty()) entry["covers_roles"] = pass.covers_roles;
    if (!pass.variants.empty()) entry["variants"] = pass.variants;
    if (!pass.splits_by.empty()) entry["splits_by"] = pass.splits_by;
  }
  return ops;
}

/// So that the tools can refuse to write over one.
Json input_files(const Suite& suite) {
  Json paths = Json::array();
  for (const InputFile& input : suite.input_files) paths.push_back(std::filesystem::absolute(input.path).string());
  return paths;
}

}  // namespace

Json plan_context(const Suite& suite, const Plan& plan) {
  const Settings& settings = suite.settings;
  Json skipped = Json::array();
  for (const Skip& skip : plan.skipped) skipped.push_back({{"name", skip.name}, {"reason", skip.reason}});
  Json context = {{"kernelmark_schema", kSchemaVersion},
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
                  {"check", to_string(settings.check)},
                  {"shard", plan.shard.to_string()}};
  context.update(forward_pass_context(plan));
  context.update(
      {{"pass_membership", pass_membership(plan)}, {"input_files", input_files(suite)}, {"skipped", skipped}});
  return context;
}

Json run_context(const std::string& executable, const DeviceInfo& device, const Suite& suite, const Plan& plan) {
  Json context = host_context(executable);
  context.update({{"gpu_name", device.name},
                  {"gpu_uuid", device.uuid},
                  {"compute_capability", device.compute_capability},
                  {"kernel_architecture", device.kernel_architecture},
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

std::optional<std::string> warn_of_portable_code(const DeviceInfo& device) {
  if (device.compute_capability != "9.0" || device.kernel_architecture == "sm_90a") return std::nullopt;
  return fmt::format(
      "{} runs kernels built for {}, without wgmma, which are far slower; build with 90 in CMAKE_CUDA_ARCHITECTURES",
      device.name, device.kernel_architecture);
}

}  // namespace kernelmark::bench
