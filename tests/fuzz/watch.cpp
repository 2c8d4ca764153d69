#include "tests/fuzz/watch.h"

#include <ranges>
#include <set>

#include "lib/error.h"
#include "tests/fuzz/probe/probe.h"
#include "tests/fuzz/schemas.h"
#include "tests/support/text_case.h"

namespace onnxslim::fuzz {
namespace {

/// Adds the values that may be sequences or optionals, for where libonnx infers no types.
void note_containers(const onnx::GraphProto& graph, std::set<std::string>& names) {
  static const Names kMakers = test::split(
      "Optional OptionalGetElement SequenceConstruct SequenceEmpty SequenceErase SequenceInsert SequenceMap "
      "SplitToSequence");
  const auto is_noted = [&](const std::string& name) { return !name.empty() && names.contains(name); };
  for (const auto& input : graph.input()) {
    if (!input.type().has_tensor_type()) names.insert(input.name());
  }
  for (const auto& node : graph.node()) {
    bool makes_any =
        std::ranges::contains(kMakers, node.op_type()) || (node.op_type() == "Identity" && is_noted(node.input(0)));
    for (const auto& attribute : node.attribute()) {
      note_containers(attribute.g(), names);
      makes_any = makes_any || std::ranges::any_of(attribute.g().output(), is_noted, &onnx::ValueInfoProto::name);
    }
    if (makes_any) names.insert(node.output().begin(), node.output().end());
  }
}

}  // namespace

void watch(onnx::ModelProto model, const Run& run, const std::function<void(const Step&)>& see) {
  inline_functions(model);
  std::map<std::string, DType> types = element_types(model, run);
  // The runtime shares buffers by the sizes that it infers, and so may fail where it departs from them. Outputs have
  // their own.
  model = with_all_outputs(std::move(model));
  std::set<std::string> containers{""};
  note_containers(model.graph(), containers);
  const auto is_probed = [&](const std::string& name) {
    return types[name] == DType::Undefined ? !containers.contains(name) : is_numeric(types[name]);
  };
  std::vector<const onnx::NodeProto*> nodes;
  for (onnx::GraphProto* graph : graphs_in(*model.mutable_graph())) {
    // The runtime starts with what the last node needs, so each probe runs before a later node can fail.
    for (const int index : std::views::iota(0, graph->node_size()) | std::views::reverse) {
      const onnx::NodeProto& node = graph->node(index);
      Names values(std::from_range, node.input() | std::views::filter(is_probed));
      values.append_range(node.output() | std::views::filter(is_probed));
      if (values.empty()) continue;
      auto& probe = insert_node(*graph, graph->node_size(), "Probe", values, {"probe" + std::to_string(nodes.size())});
      probe.set_domain("fuzz");
      set_attribute(probe, "id", int64_t{std::ssize(nodes)});
      nodes.push_back(&node);
    }
  }
  const int opset = opset_of(model);
  onnx::OperatorSetIdProto& import = *model.add_opset_import();
  import.set_domain("fuzz");
  import.set_version(1);

  probe_listener() = [&](int64_t id, const std::vector<ProbedTensor>& tensors) {
    auto next = tensors.begin();
    const auto take = [&](const std::string& name) -> TensorPtr {
      if (!is_probed(name)) return nullptr;
      const ProbedTensor& tensor = *next++;
      return tensor_from_bytes(dtype_from_number(tensor.element_type), tensor.dims, {std::from_range, tensor.bytes});
    };
    const onnx::NodeProto& node = *nodes.at(id);
    Step step{.node = node, .opset = opset, .gives_float16 = types[node.output(0)] == DType::Float16};
    for (const std::string& name : node.input()) step.inputs.push_back(take(name));
    for (const std::string& name : node.output()) step.outputs.push_back(take(name));
    see(step);
  };
  const Feed feed = run.feed(model.graph());
  const auto finishes = [&] {
    try {
      RuntimeSession::from_bytes(model.SerializeAsString(), {.custom_op_libraries = {ONNXSLIM_PROBE}}).run(feed);
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  if (finishes()) return;
  // In subgraphs it helps to let the runtime infer fewer sizes.
  for (auto& input : *model.mutable_graph()->mutable_input()) {
    if (!feed.contains(input.name()) || !input.type().tensor_type().has_shape()) continue;
    for (auto& dim : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) dim.Clear();
  }
  finishes();
}

}  // namespace onnxslim::fuzz
