#include "lib/io/export.h"

#include <algorithm>
#include <unordered_set>

#include "lib/io/attribute_codec.h"
#include "lib/io/tags.h"
#include "lib/io/type_codec.h"

namespace onnxslim::io {
namespace {

class Exporter {
 public:
  Exporter(wire::Encoder& out, const Plan& plan, const DataEncoder& encode_data)
      : out_(out), plan_(plan), encode_data_(encode_data) {}

  void graph(const Graph& graph) {
    const GraphPlan& plan = plan_.of(graph);
    nodes(plan);
    out_.text(tag::graph::kName, graph.name.empty() ? "graph" : graph.name);
    initializers(plan);
    ports(plan);
    annotations(plan);
    for (const SparseInitializer& sparse : graph.sparse_initializers) {
      if (sparse.value->uses().empty() && !std::ranges::contains(graph.inputs, sparse.value, &GraphInput::value))
        continue;
      out_.message(tag::graph::kSparseInitializer, [&] { sparse_initializer(sparse); });
    }
    out_.put(graph.extra);
  }

  void node(const Node& node, std::string_view name) {
    for (const Value* input : node.inputs()) out_.text(tag::node::kInput, plan_.name(input));
    for (const Value* output : node.outputs) out_.text(tag::node::kOutput, plan_.name(output));
    out_.text_if_any(tag::node::kName, name);
    out_.text(tag::node::kType, node.type);
    for (const Attribute& attribute : node.attributes) {
      out_.message(tag::node::kAttribute, [&] {
        encode_attribute(out_, attribute, encode_data_, [this](const Graph& subgraph) { graph(subgraph); });
      });
    }
    out_.text_if_any(tag::node::kDomain, node.domain);
  }

 private:
  void nodes(const GraphPlan& plan) {
    for (size_t index = 0; index < plan.nodes.size(); ++index) {
      out_.message(tag::graph::kNode, [&] {
        node(*plan.nodes[index], plan.node_names[index]);
        out_.put(plan.nodes[index]->extra);
      });
    }
    for (size_t index = 0; index < plan.outputs.size(); ++index) {
      if (plan.outputs[index].form != OutputForm::Identity) continue;
      out_.message(tag::graph::kNode, [&] {
        out_.text(tag::node::kInput, plan_.name(plan.graph->outputs()[index]));
        out_.text(tag::node::kOutput, plan.outputs[index].name);
        out_.text(tag::node::kType, "Identity");
      });
    }
  }

  void initializers(const GraphPlan& plan) {
    const auto add = [&](const TensorPtr& tensor, std::string_view name) {
      out_.message(tag::graph::kInitializer, [&] { encode_tensor(out_, tensor, name, encode_data_); });
    };
    for (const GraphInput& input : plan.graph->inputs) {
      if (input.default_value) add(input.default_value, plan_.name(input.value));
    }
    // Outputs come last and in their own order, as a second run cannot tell a copy from its original.
    const std::vector<Value*>& outputs = plan.graph->outputs();
    std::unordered_set<const Value*> returned;
    for (size_t index = 0; index < outputs.size(); ++index) {
      if (plan.outputs[index].form == OutputForm::Direct && outputs[index]->constant) returned.insert(outputs[index]);
    }
    for (const Value* constant : plan.constants) {
      if (!returned.contains(constant)) add(constant->constant, plan_.name(constant));
    }
    for (size_t index = 0; index < outputs.size(); ++index) {
      const bool is_copy = plan.outputs[index].form == OutputForm::Copy;
      if (is_copy || returned.erase(outputs[index]) > 0)
        add(outputs[index]->constant, is_copy ? plan.outputs[index].name : plan_.name(outputs[index]));
    }
  }

  void ports(const GraphPlan& plan) {
    const Graph& graph = *plan.graph;
    for (const GraphInput& input : graph.inputs) {
      encode_value_info(out_, tag::graph::kInput, plan_.name(input.value), input.port.type, input.port.extra);
    }
    if (graph.model->ir_version < 4) {
      for (const Value* value : plan.constants) {
        encode_value_info(out_, tag::graph::kInput, plan_.name(value),
                          static_type(value->constant->dtype, value->constant->dims));
      }
    }
    for (size_t index = 0; index < plan.outputs.size(); ++index) {
      const auto& [form, name] = plan.outputs[index];
      const Port& port = graph.output_ports[index];
      encode_value_info(out_, tag::graph::kOutput,
                        form == OutputForm::Direct ? plan_.name(graph.outputs()[index]) : name, port.type, port.extra);
    }
  }

  void annotations(const GraphPlan& plan) {
    std::vector<const Value*> outputs(std::from_range, plan.graph->outputs());
    std::ranges::sort(outputs);
    for (const Node* node : plan.nodes) {
      for (const Value* value : node->outputs) {
        if (value == nullptr || !value->annotation || std::ranges::binary_search(outputs, value)) continue;
        encode_value_info(out_, tag::graph::kValueInfo, plan_.name(value), *value->annotation);
      }
    }
  }

  // Its name is that of its tensor of values.
  void sparse_initializer(const SparseInitializer& sparse) {
    for (const wire::Field& field : wire::Fields(sparse.proto)) {
      if (field.tag != tag::sparse::kValues) {
        out_.put(field.whole);
        continue;
      }
      out_.message(field.tag, [&] {
        out_.text(tag::tensor::kName, plan_.name(sparse.value));
        for (const wire::Field& part : wire::Fields(field.bytes)) {
          if (part.tag != tag::tensor::kName) out_.put(part.whole);
        }
      });
    }
  }

  wire::Encoder& out_;
  const Plan& plan_;
  const DataEncoder& encode_data_;
};

}  // namespace

wire::Encoder export_model(const Model& model, const Plan& plan, const DataEncoder& encode_data) {
  wire::Encoder out;
  out.number(tag::model::kIrVersion, model.ir_version);
  out.put(model.extra);
  out.message(tag::model::kGraph, [&] { Exporter(out, plan, encode_data).graph(model.graph()); });
  for (const LocalFunction& function : model.functions) out.text(tag::model::kFunction, function.proto);
  for (const OpsetImport& opset : model.opsets) {
    out.message(tag::model::kOpset, [&] {
      out.text(tag::opset::kDomain, opset.domain);
      out.number(tag::opset::kVersion, opset.version);
    });
  }
  return out;
}

wire::Encoder export_node(const Node& node) {
  wire::Encoder out;
  Exporter(out, Plan(node), encode_raw).node(node, {});
  return out;
}

}  // namespace onnxslim::io
