// Replays random search and the surrogate on a table of trials. It needs no GPU.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <iostream>
#include <nlohmann/json.hpp>
#include <regex>

#include "bench/harness/build_info.h"
#include "bench/model/document.h"
#include "bench/model/text.h"
#include "bench/tune/replay.h"

namespace kernelmark::bench {
namespace {

struct Options {
  std::vector<std::string> tables;
  std::string test;
  std::string episodes = "200";
  std::string seed = "0";
  bool json = false;
};

std::regex compile(const std::string& pattern) {
  try {
    return std::regex(pattern);
  } catch (const std::regex_error& error) {
    throw InputError(fmt::format("--test: {} is no regular expression: {}", quote(pattern), error.what()));
  }
}

std::string as_json(const Replay& result) {
  const auto of = [](const Score& score) {
    return nlohmann::ordered_json{{"regret", score.regret}, {"hit_rate", score.hit_rate}};
  };
  return nlohmann::ordered_json{{"random", of(result.random)}, {"surrogate", of(result.surrogate)}}.dump() + "\n";
}

std::string as_table(const Replay& result) {
  std::string text = fmt::format("{:<18}", "regret after step");
  for (std::size_t step = 1; step <= kReplaySteps; ++step) text += fmt::format(" {:>8}", step);
  const auto line = [](std::string_view name, const Score& score) {
    return fmt::format("{:<18} {:8.4f} {:9.3f}\n", name, fmt::join(score.regret, " "), score.hit_rate);
  };
  return text + "  hit rate\n" + line("random", result.random) + line("surrogate", result.surrogate);
}

std::string run(const Options& options) {
  const std::int64_t episodes = located("--episodes", [&] { return parse_size(options.episodes); });
  const std::int64_t seed = located("--seed", [&] { return parse_integer(options.seed, 0, INT64_MAX); });
  const std::regex held_out = compile(options.test);
  History history;
  for (const std::string& table : options.tables) history.read_table(user_path(table));
  if (history.tasks().empty()) throw InputError(options.tables.front() + ": holds no trials");

  const auto name_of = [](const Task& task) { return task.op + "/" + task.shape; };
  std::vector<Task> training;
  std::vector<Task> test;
  for (const Task& task : history.tasks())
    (std::regex_search(name_of(task), held_out) ? test : training).push_back(task);
  if (test.empty()) {
    throw InputError(
        fmt::format("--test: {} matches no task. They look like {}", quote(options.test), name_of(training.front())));
  }
  std::cerr << fmt::format("tune_replay: {} of {} tasks held out, {} episodes of each from {} random starts\n",
                           test.size(), history.tasks().size(), episodes, kRandomStarts);
  const Replay result = replay(training, test, episodes, seed);
  return options.json ? as_json(result) : as_table(result);
}

/// Nothing after it has printed --help or --version.
std::optional<Options> parse(int argc, char** argv) {
  Options options;
  CLI::App app("Replays random search and the surrogate on a table of trials, with some tasks held out.",
               "tune_replay");
  app.set_version_flag("--version", version_line());
  app.add_option("TABLE", options.tables, "CSV with the columns op,shape,config,time_us; one or more")->required();
  app.add_option("--test", options.test, "Hold out the tasks whose op/shape it matches")
      ->type_name("REGEX")
      ->required();
  app.add_option("--episodes", options.episodes, "For each task. Default: " + options.episodes)->type_name("N");
  app.add_option("--seed", options.seed, "Of the random draws. Default: " + options.seed)->type_name("N");
  app.add_flag("--json", options.json, "JSON instead of a table");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    throw InputError(error.what());
  }
  return options;
}

}  // namespace
}  // namespace kernelmark::bench

int main(int argc, char** argv) {
  using namespace kernelmark::bench;
  try {
    if (const auto options = parse(argc, argv)) std::cout << run(*options);
    if (!std::cout.flush()) throw std::runtime_error("cannot write standard output");
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "tune_replay: error: " << error.what() << "\n";
    return dynamic_cast<const InputError*>(&error) != nullptr ? 2 : 1;
  }
}
