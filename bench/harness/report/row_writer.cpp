#include "bench/harness/report/row_writer.h"

#include <fmt/format.h>

#include <utility>

#include "bench/harness/measure/runner.h"

namespace kernelmark::bench {

RowWriter::RowWriter(const Plan& plan, std::optional<Output> file, std::function<Output()> open_display)
    : plan_(plan), file_(std::move(file)), open_display_(std::move(open_display)) {}

void RowWriter::open_display() {
  if (!display_) display_.emplace(open_display_());
}

void RowWriter::display(const Row& row) {
  open_display();
  display_->write(row);
}

void RowWriter::store(const Row& row) {
  written_.insert(row.name);
  if (file_) file_->write(row);
}

void RowWriter::pass_over(const std::string& name) { written_.insert(name); }

bool RowWriter::has_failed() const { return file_ ? file_->failure().has_value() : display_ && display_->failure(); }

std::size_t RowWriter::write_rest(const std::string& hung, const std::string& error) {
  std::size_t not_run = 0;
  for (const PlannedRow& planned : plan_.rows) {
    // A reference may hang after its own turn, and then loses its time.
    if (planned.name != hung && written_.contains(planned.name)) continue;
    not_run += planned.name != hung ? 1 : 0;
    const Row row{.name = planned.name,
                  .origin = to_string(planned.implementation().origin),
                  .index = &planned - plan_.rows.data(),
                  .error = planned.name == hung ? error : fmt::format("{}{} hung", kNotRun, hung)};
    display(row);
    store(row);
  }
  return not_run;
}

std::vector<std::string> RowWriter::finish() {
  open_display();
  std::vector<std::string> failures;
  for (std::optional<Output>* output : {&display_, &file_}) {
    if (!*output) continue;
    (*output)->finish();
    if (const auto& failure = (*output)->failure()) failures.push_back(*failure);
  }
  return failures;
}

}  // namespace kernelmark::bench
