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

/// Where each of kHeader's columns stands in `header`.
std::vector<std::size_t> find_columns(const std::string& header, bool exactly) {
  const std::vector<std::string> names = fields_of(lowercase(header));
  const std::vector<std::string> wanted = split(kHeader, ',');
  std::vector<std::size_t> columns;
  for (const std::string& name : wanted) {
    if (std::ranges::count(names, name) != 1 || (exactly && names != wanted))
      throw InputError(fmt::format("expected the header {}, not {}", kHeader, quote(header)));
    columns.push_back(std::ranges::find(names, name) - names.begin());
  }
  return columns;
}

Trial parse_trial(const std::vector<std::string>& row, const std::vector<std::size_t>& columns) {
  std::vector<std::string> fields;
  fields.reserve(columns.size());
  for (const std::size_t column : columns) fields.push_back(row[column]);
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

void History::read_table(const std::filesystem::path& path, bool to_append) {
  std::ifstream file(path);
  std::vector<std::string> header;
  std::vector<std::size_t> columns;
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    const std::vector<std::string> row = fields_of(line);
    // Tables that were joined with cat repeat their header.
    if (row == header || std::ranges::all_of(row, &std::string::empty)) continue;
    located(fmt::format("{}:{}", path.string(), number), [&] {
      if (header.empty()) {
        columns = find_columns(line, to_append);
        header = row;
      } else if (row.size() == header.size()) {
        add(parse_trial(row, columns));
      } else {
        throw InputError(fmt::format("{} fields, where the header has {}", row.size(), header.size()));
      }
    });
  }
  if (!file.is_open() || file.bad())
    throw InputError(fmt::format("{}: cannot be read: {}", path.string(), std::strerror(errno)));
  if (header.empty()) throw InputError(fmt::format("{}: is empty; expected the header {}", path.string(), kHeader));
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
