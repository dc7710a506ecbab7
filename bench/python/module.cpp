#include "bench/python/bindings.h"

// NOLINTNEXTLINE(performance-unnecessary-value-param): the macro's own signature.
NB_MODULE(_core, module) {
  using namespace kernelmark::python;
  // A user's module may hold an op until the interpreter ends.
  nb::set_leak_warnings(false);
  bind_exceptions(module);
  bind_operands(module);
  bind_op(module);
  bind_run(module);
  nb::module_ kernels = module.def_submodule("kernels");
  bind_kernels(kernels);
}
