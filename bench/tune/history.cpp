#include "bench/tune/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "bench/model/input_error.h"
#include "bench/model/text.h"
#include "bench/tune/files.h"

namespace kernelmark::bench {
namespace {

constexpr std::string_view kHeader = "op,shape,config,time_us";

/// No field can hold a comma, but a spreadsheet may have put quotes round some.
std::vector<std::string> fields_of(std::string line) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
  std::erase(line, '"');
  return split(line, ',');
}

Trial parse_trial(const std::vector<std::string>& fields) {
  if (fields.size() != 4) throw InputError(fmt::format("{} fields, where {} are 4", fields.size(), kHeader));
  if (fields[0].empty()) throw InputError("the op is empty");
  for (const std::string& part : fields[1].empty() ? std::vector<std::string>() : split(fields[1], '/')) {
    const std::vector<std::string> pair = split(part, ':');
    if (pair.size() != 2 || pair[0].empty() || pair[1].empty())
      throw InputError("shape: expected axis:value, not " + quote(part));
  }
  return {fields[0], fields[1], located("config", [&] { return parse_config(fields[2]); }),
          located("time_us", [&] { return parse_positive(fields[3]); })};
}

}  // namespace

void History::add(const Trial& trial) {
  const auto [entry, is_new] = index_.try_emplace({trial.op, trial.shape}, tasks_.size());
  Task& task = is_new ? tasks_.emplace_back(Task{trial.op, trial.shape}) : tasks_[entry->second];
  const auto known = std::ranges::find(task.configs, trial.config);
  if (known != task.configs.end()) {
    task.times_us[known - task.configs.begin()] = trial.time_us;
  } else {
    task.configs.push_back(trial.config);
    task.times_us.push_back(trial.time_us);
  }
}

void History::read_table(const std::filesystem::path& path) {
  std::ifstream file(path);
  bool has_header = false;
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    if (trim(line).empty()) continue;
    located(fmt::format("{}:{}", path.string(), number), [&] {
      // Tables that were joined with cat repeat it.
      const bool is_header = fields_of(line) == split(kHeader, ',');
      if (!is_header && !has_header)
        throw InputError(fmt::format("expected the header {}, not {}", kHeader, quote(line)));
      if (!is_header) add(parse_trial(fields_of(line)));
      has_header = true;
    });
  }
  if (!file.is_open() || file.bad())
    throw InputError(fmt::format("{}: cannot be read: {}", path.string(), std::strerror(errno)));
  if (!has_header) throw InputError(fmt::format("{}: is empty; expected the header {}", path.string(), kHeader));
}

void append_to_table(const std::filesystem::path& path, const std::vector<Trial>& trials) {
  std::string lines;
  for (const Trial& trial : trials)
    lines += fmt::format("{},{},{},{:.6g}\n", trial.op, trial.shape, trial.config.to_string(), trial.time_us);
  append_lines(path, std::string(kHeader) + "\n", lines);
}

LaunchConfig parse_config(const std::string& text) {
  const std::optional<LaunchConfig> config = LaunchConfig::parse(text);
  const auto is_plain = [](const LaunchConfig::Knob& knob) { return name_part(knob.name) == knob.name; };
  if (!config || !std::ranges::all_of(config->knobs(), is_plain))
    throw InputError("expected named integers such as threads:256/cluster:2, not " + quote(text));
  return *config;
}

}  // namespace kernelmark::bench
