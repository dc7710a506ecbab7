// Ops for Python: copies of the built-in ones, which it may add to, and new ones that it defines.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "bench/harness/measure/checker.h"
#include "bench/harness/plan/axis_values.h"
#include "bench/harness/plan/swept_axes.h"
#include "bench/harness/report/case_json.h"
#include "bench/model/input_error.h"
#include "bench/model/layers.h"
#include "bench/model/text.h"
#include "bench/python/bindings.h"
#include "bench/python/families.h"

namespace kernelmark::python {
namespace {

using bench::AnyOp;
using bench::Axis;
using bench::Json;
using bench::LayerShape;
using bench::Model;

nb::dict builtin_ops() {
  nb::dict by_family;
  for (const auto& [family, ops] : ops_by_family()) {
    nb::list copies;
    for (const AnyOp* op : ops) copies.append(AnyOp(*op));
    by_family[family.c_str()] = copies;
  }
  return by_family;
}

/// The sizes are in the order of `axes`.
bench::Shape shape_of(const std::vector<Axis>& axes, const std::vector<std::int64_t>& sizes) {
  bench::Shape shape;
  for (std::size_t i = 0; i < axes.size(); ++i) shape.emplace_back(axes[i].name, sizes.at(i));
  return shape;
}

/// See Definition in _core.pyi. With `like`, the new op has that one's axes, roles and shapes in a model.
AnyOp define_op(const nb::object& definition, const AnyOp* like) {
  AnyOp op;
  op.name = nb::cast<std::string>(definition.attr("name"));
  op.references = {"torch"};
  if (like != nullptr) {
    op.axes = like->axes;
    op.roles = like->roles;
    op.model_shapes = like->model_shapes;
    op.usual_shapes = like->usual_shapes;
    op.fit_to_model = like->fit_to_model;
    op.one_token = like->one_token;
  } else {
    for (const std::string& name : nb::cast<std::vector<std::string>>(definition.attr("axes")))
      op.axes.push_back({name});
    for (const auto& sizes : nb::cast<std::vector<std::vector<std::int64_t>>>(definition.attr("given_shapes")))
      op.fixed_shapes.push_back(shape_of(op.axes, sizes));
    op.model_shapes = [definition, axes = op.axes](const Model& model, std::int64_t tokens) {
      using Layers = std::vector<std::tuple<std::string, std::vector<std::int64_t>, std::int64_t>>;
      const auto layers = in_python([&] { return nb::cast<Layers>(definition.attr("model_shapes")(model, tokens)); });
      std::vector<LayerShape> shapes;
      shapes.reserve(layers.size());
      for (const auto& [role, sizes, calls] : layers)
        shapes.push_back({bench::name_part(role), shape_of(axes, sizes), calls});
      return shapes;
    };
  }
  // It does the work of other ops, which a forward pass counts already.
  op.pass.not_with = {op.axes.at(0).name};
  op.problem = [definition](const bench::Case& c) {
    const auto described = in_python([&] {
      return nb::cast<std::string>(
          definition.attr("problem")(bench::describe_axes(c).dump(), bench::to_string(c.dtype)));
    });
    return bench::read_problem(Json::parse(described));
  };
  if (!nb::cast<bool>(definition.attr("hard_values"))) op.check_passes = bench::no_check_passes;
  op.strided = {bench::kEveryMatrix};
  op.expect = [definition, spec = bench::OpSpec(op)](const bench::Case& c, const bench::OperandSet& set,
                                                     bench::Checker& check) {
    const nb::object checker = nb::cast(&check, nb::rv_policy::reference);
    in_python([&] { definition.attr("expect")(bench::describe_case(spec, c).dump(), set, checker); });
  };
  return op;
}

void require_case(const AnyOp& op, const std::string& described) {
  bench::Case c = bench::read_case(op, Json::parse(described));
  for (const bench::Shape& shape : bench::swept(c.shape, op.axes, {})) {
    c.shape = shape;
    std::ignore = op.problem(c).memory_bytes();
  }
}

void bind_model(nb::module_& module) {
  nb::class_<Model>(module, "Model")
      .def_ro("name", &Model::name)
      .def_ro("layers", &Model::layers)
      .def_ro("hidden", &Model::hidden)
      .def_ro("head_dim", &Model::head_dim)
      .def_ro("vocab", &Model::vocab)
      .def_ro("tp", &Model::tp)
      .def_prop_ro("heads", bench::local_heads)
      .def_prop_ro("kv_heads", bench::local_kv_heads)
      .def_prop_ro("intermediate", [](const Model& model) { return model.dense_width / model.tp; });
}

}  // namespace

void bind_op(nb::module_& module) {
  bind_model(module);
  nb::class_<Axis>(module, "Axis")
      .def_ro("name", &Axis::name)
      .def_ro("words", &Axis::words)
      .def_prop_ro("required", [](const Axis& axis) { return !axis.optional && axis.sweep.empty(); })
      .def("parse", bench::parse_values);

  nb::class_<AnyOp>(module, "Op")
      .def_ro("name", &AnyOp::name)
      .def_ro("axes", &AnyOp::axes)
      .def_ro("is_ceiling", &AnyOp::ceiling)
      .def("add", add_implementation)
      .def("require_case", require_case);

  module.def("builtin_ops", builtin_ops);
  module.def("define_op", define_op, nb::arg("definition"), nb::arg("like").none());
  module.def("name_part", [](const std::string& text) { return bench::name_part(text); });
  module.def("parse_dtype", [](const std::string& text) { return bench::to_string(bench::parse_dtype(text)); });
}

}  // namespace kernelmark::python
