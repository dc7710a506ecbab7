#include "bench/harness/plan/file_claims.h"

#include <fmt/format.h>

#include <filesystem>

namespace kernelmark::bench {
namespace {

namespace fs = std::filesystem;

struct Claim {
  std::string user;
  fs::path path;
};

/// Where a file would be created. weakly_canonical() alone stops at a link to one that does not exist yet.
fs::path destination(fs::path path) {
  constexpr int kMaxLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMaxLinks && fs::is_symlink(path, error); ++links)
    path = path.parent_path() / fs::read_symlink(path, error);
  const fs::path real = fs::weakly_canonical(fs::absolute(path), error);
  return error ? path : real;
}

/// Pipes and devices hold nothing that could be lost.
bool are_one_file(const fs::path& a, const fs::path& b) {
  if (a.empty() || b.empty()) return false;
  std::error_code ignored;
  if (fs::exists(a, ignored)) return fs::is_regular_file(a, ignored) && fs::equivalent(a, b, ignored);
  return destination(a) == destination(b);
}

}  // namespace

void refuse_shared_files(const Flags& flags, const Suite& suite) {
  const std::vector<Claim> outputs = {{"--benchmark_out", flags.benchmark.out},
                                      {"--tuning", flags.tune.file},
                                      {"--tune_log", flags.tune.log},
                                      {"standard output", "/dev/stdout"}};
  std::vector<Claim> all = outputs;
  for (const fs::path& table : flags.tune.priors) all.push_back({"--tune_from", table});
  for (const InputFile& input : suite.input_files) all.push_back({input.place, input.path});

  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Claim& output = outputs[i];
    for (const Claim& other : std::span(all).subspan(i + 1)) {
      const bool appends_to_prior = output.user == "--tune_log" && other.user == "--tune_from";
      if (appends_to_prior || !are_one_file(output.path, other.path)) continue;
      throw InputError(fmt::format("{} and {} name the same file, {}, which would be overwritten", output.user,
                                   other.user, (other.user == "standard output" ? output : other).path.string()));
    }
  }
}

}  // namespace kernelmark::bench
