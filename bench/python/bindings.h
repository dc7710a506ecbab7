// The parts of the module kernelmark._core. tools/kernelmark/_core.pyi describes it as Python sees it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "bench/harness/any_op.h"

namespace kernelmark::python {

namespace nb = nanobind;

void bind_exceptions(nb::module_& module);
void bind_operands(nb::module_& module);
void bind_op(nb::module_& module);
void bind_run(nb::module_& module);
void bind_kernels(nb::module_& module);

/// Gives `op` an implementation that is written in Python: see Implementation in _core.pyi.
void add_implementation(bench::AnyOp& op, const nb::object& implementation);

/// Throws the harness's own exception for one from Python.
[[noreturn]] void rethrow(const nb::python_error& error);

/// Runs `action`, which calls into Python, on the harness's behalf.
template <class Action>
auto in_python(const Action& action) {
  try {
    return action();
  } catch (const nb::python_error& error) {
    rethrow(error);
  }
}

}  // namespace kernelmark::python
