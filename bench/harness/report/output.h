#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "bench/harness/report/format.h"

namespace kernelmark::bench {

/// The message for a write that has just failed, with the cause from errno.
std::string cannot_write(const std::string& name);

/// A document on its way to standard output or to a file. A file is whole after every row, so that even a crash costs
/// only the row in progress.
class Output {
 public:
  /// An empty `path` is standard output. Throws if the file cannot be created.
  Output(const std::string& path, std::unique_ptr<Format> format, const Json& context);

  void write(const Row& row);

  void finish();

  /// Why a write failed, if one has.
  [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

 private:
  void append(const std::string& text);
  void put(const std::string& text);

  std::string name_;
  std::unique_ptr<Format> format_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
  bool rewritable_ = false;
  std::optional<std::string> failure_;
};

}  // namespace kernelmark::bench
