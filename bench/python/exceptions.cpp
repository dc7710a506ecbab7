// Exceptions, on their way between Python and the harness.
#include "bench/harness/measure/checker.h"
#include "bench/model/input_error.h"
#include "bench/model/text.h"
#include "bench/python/bindings.h"

namespace kernelmark::python {

void bind_exceptions(nb::module_& module) {
  const nb::exception<bench::Declined> declined(module, "Declined");
  const nb::exception<bench::WrongResult> wrong_result(module, "WrongResult");
  const nb::exception<bench::OutOfRange> out_of_range(module, "OutOfRange");
  const nb::exception<bench::InputError> input_error(module, "InputError");
}

void rethrow(const nb::python_error& error) {
  const nb::module_ core = nb::module_::import_("kernelmark._core");
  const std::string text = nb::str(error.value()).c_str();
  if (error.matches(core.attr("Declined"))) throw bench::Declined(text);
  if (error.matches(core.attr("WrongResult"))) throw bench::WrongResult(text);
  if (error.matches(core.attr("OutOfRange"))) throw bench::OutOfRange();
  if (error.matches(core.attr("InputError"))) throw bench::InputError(text);
  const std::string first_line = bench::split(bench::trim(text), '\n').front();
  throw std::runtime_error(nb::cast<std::string>(error.type().attr("__name__")) + ": " + first_line);
}

}  // namespace kernelmark::python
