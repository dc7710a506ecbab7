// The harness's operands and its checker, as Python sees them. Memory passes both ways through DLPack.
#include <nanobind/ndarray.h>

#include <cstring>

#include "bench/harness/device/cuda_check.h"
#include "bench/harness/measure/checker.h"
#include "bench/python/bindings.h"

// The standard's trait does not look into a vector's elements.
template <>
struct nanobind::detail::is_copy_constructible<kernelmark::bench::Checker> : std::false_type {};

namespace kernelmark::python {
namespace {

using bench::Checker;
using bench::Expected;
using bench::OperandSet;

/// As bytes, because DLPack's codes for FP8 are newer than many of its readers.
nb::object memory_of(const OperandSet& set, const std::string& name) {
  const bool on_gpu = set.stream != nullptr;
  int device = 0;
  if (on_gpu) KERNELMARK_CUDA(cudaGetDevice(&device));
  nb::ndarray<std::uint8_t> bytes(set[name], {static_cast<std::size_t>(set.operand(name).bytes())}, nb::handle(), {},
                                  nb::dtype<std::uint8_t>(), on_gpu ? nb::device::cuda::value : nb::device::cpu::value,
                                  device);
  return bytes.cast(nb::rv_policy::reference);
}

/// An Expected in each row.
using ExpectedArray = nb::ndarray<const double, nb::shape<-1, 2>, nb::c_contig>;

Checker::Evaluate copying(const Checker& check, const ExpectedArray& expected) {
  return [executor = check.executor(), expected](Expected* out, std::int64_t first, std::int64_t count, std::int64_t) {
    if (first + count > static_cast<std::int64_t>(expected.shape(0)))
      throw std::logic_error("the reference is too short");
    const double* source = expected.data() + 2 * first;
    const std::size_t bytes = count * sizeof(Expected);
    if (executor.on_gpu) {
      KERNELMARK_CUDA(cudaMemcpyAsync(out, source, bytes, cudaMemcpyDeviceToDevice, executor.stream));
    } else {
      std::memcpy(out, source, bytes);
    }
  };
}

}  // namespace

void bind_operands(nb::module_& module) {
  nb::class_<OperandSet>(module, "OperandSet")
      .def("memory", memory_of)
      .def("stride", [](const OperandSet& set, const std::string& name) { return set.stride(name); })
      .def("address",
           [](const OperandSet& set, const std::string& name) { return reinterpret_cast<std::uintptr_t>(set[name]); })
      .def_prop_ro("stream", [](const OperandSet& set) { return reinterpret_cast<std::uintptr_t>(set.stream); });

  nb::class_<Checker>(module, "Checker")
      .def("expect",
           [](Checker& check, const std::string& output, std::int64_t depth, const ExpectedArray& expected) {
             check.compare_output(output, depth, copying(check, expected));
           })
      .def("expect_exactly", [](Checker& check, const std::string& output, const ExpectedArray& expected) {
        check.compare_output_exactly(output, copying(check, expected));
      });
}

}  // namespace kernelmark::python
