// Rows as text. Google Benchmark's own reporters write NaN into JSON, abort on CSV whose first row failed, and print a
// table too wide to read; the JSON and CSV here keep their layout.
#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "bench/harness/report/row.h"

namespace kernelmark::bench {

using Json = nlohmann::ordered_json;

struct TimeUnit {
  std::string name;  ///< ns, us, ms or s.

  [[nodiscard]] double per_second() const { return name == "ns" ? 1e9 : name == "us" ? 1e6 : name == "ms" ? 1e3 : 1; }

  /// One of `row`'s times in this unit.
  [[nodiscard]] double convert(const Row& row, double seconds) const {
    return row.is_ratio ? seconds : seconds * per_second();
  }
};

/// header(), any number of row() and footer() make a whole document.
class Format {
 public:
  virtual ~Format() = default;
  virtual std::string header(const Json& context) = 0;
  virtual std::string row(const Row& row) = 0;
  [[nodiscard]] virtual std::string footer() const { return ""; }
};

/// `longest_name` includes any aggregate's suffix. Each counter in `errors` gets a column.
std::unique_ptr<Format> console_format(const TimeUnit& unit, std::size_t longest_name, bool color,
                                       const std::vector<std::string>& errors);

/// With `context_last` the context follows the rows, and so may change until the footer. It must outlive the format.
std::unique_ptr<Format> json_format(const TimeUnit& unit, bool context_last = false);

std::unique_ptr<Format> csv_format(const TimeUnit& unit, const std::vector<std::string>& own_counters = {});

/// In quotes, unless it is empty.
std::string csv_text(const std::string& text);

/// Indented by `depth` levels after its first line. Bytes that are not UTF-8 are replaced.
std::string dump(const Json& json, int depth = 0);

}  // namespace kernelmark::bench
