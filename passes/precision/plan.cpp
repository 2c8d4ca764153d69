#include "passes/precision/plan.h"

#include <algorithm>
#include <utility>

#include "passes/precision/needs.h"
#include "passes/precision/signature.h"
#include "patterns/guards.h"

namespace onnxslim {
namespace {

/// What control flow hands from one graph to another under one type: the `reads` become the `values`.
struct Channel {
  std::vector<Use> reads;
  std::vector<Value*> values;
};

std::vector<Channel> channels_of_if(const Node& node) {
  std::vector<Channel> channels(node.outputs.size());
  for (uint32_t index = 0; index < channels.size(); ++index) {
    channels[index].values = {node.outputs[index]};
    for (const Graph* branch : node.subgraphs()) channels[index].reads.push_back({branch->output_node, index});
  }
  return channels;
}

/// Of a Loop or a Scan. A Loop has its counter and condition in front.
std::vector<Channel> channels_of_loop(Node& node, const Graph& body) {
  const uint32_t first_input = node.op == Op::Loop ? 2 : 0;
  const uint32_t first_result = node.op == Op::Loop ? 1 : 0;
  const int64_t carried = std::ssize(body.inputs) - first_input - node.int_or("num_scan_inputs", 0);
  std::vector<Channel> channels;
  for (uint32_t index = first_input; index < body.inputs.size(); ++index) {
    channels.push_back({.reads = {{&node, index}}, .values = {body.inputs[index].value}});
  }
  for (uint32_t index = 0; first_result + index < body.outputs().size(); ++index) {
    Channel& channel = std::cmp_less(index, carried) ? channels[index] : channels.emplace_back();
    channel.reads.push_back({body.output_node, first_result + index});
    channel.values.push_back(node.output(index));
  }
  return channels;
}

/// None for an operator whose subgraphs keep their types.
std::vector<Channel> channels_of(Node& node, int opset) {
  if (node.kept || node.contradictory) return {};
  if (node.op == Op::If) return channels_of_if(node);
  const Graph* body = node.subgraph("body");
  const bool is_loop = node.op == Op::Loop || (node.op == Op::Scan && opset > 8);
  return is_loop && body && node.int_or("num_scan_inputs", 0) >= 0 ? channels_of_loop(node, *body)
                                                                   : std::vector<Channel>();
}

bool is_untyped(const Value* value) {
  return value && (value->type.kind == TypeKind::Unknown ||
                   (value->type.kind == TypeKind::Tensor && value->dtype() == DType::Undefined));
}

/// No Cast applies to sequences and the like, and none may part a quantized operator from its Q and DQ nodes.
bool may_retype(const Node& node) {
  const auto is_plain = [](const Value* value) {
    return !value || (value->type.kind == TypeKind::Tensor && !is_untyped(value));
  };
  const auto is_quantized = [](const Value* value) {
    return value &&
           std::ranges::any_of(value->uses(), [](const Use& use) { return use.node->op == Op::QuantizeLinear; });
  };
  return node.op != Op::Other && node.op != Op::BitCast && !node.kept && !node.contradictory &&
         !is_quantization(node) && !is_quantized_operator(node) && std::ranges::none_of(node.outputs, is_quantized) &&
         std::ranges::all_of(node.inputs(), is_plain) && std::ranges::all_of(node.outputs, is_plain);
}

class Planner {
 public:
  Planner(Model& model, DType from, DType to) : model_(model), from_(from), to_(to), needs_(model) {
    plan_.values.resize(model.value_id_limit());
    plan_.wide_values.resize(model.value_id_limit());
    plan_.reads.resize(model.node_id_limit());
  }

  PrecisionPlan plan(bool keep_io_types) {
    Graph& graph = model_.graph();
    for (const GraphInput& input : graph.inputs) {
      // ONNX Runtime 1.24 crashes on loading a float16 input that has a default.
      const bool stays = narrows() && input.default_value;
      const bool is_wide = stays && exceeds_half(*input.default_value);
      needs_.set(*input.value, {.origin = Origin::Activation, .reach = is_wide ? Reach::Wide : Reach::Half});
      plan_.values[input.value->id] = !keep_io_types && !stays && is_source(input.port.type);
    }
    // A loop's body can ask more of its own inputs.
    while (std::exchange(unsettled_, false)) {
      plan_.untyped_nodes = 0;
      plan_graph(graph);
    }
    for (uint32_t index = 0; index < graph.outputs().size(); ++index) {
      set_read({graph.output_node, index}, !keep_io_types && is_source(graph.output_ports[index].type));
    }
    return std::move(plan_);
  }

 private:
  bool narrows() const { return to_ == DType::Float16; }
  bool is_source(const DeclaredType& type) const { return type.kind == TypeKind::Tensor && type.dtype == from_; }
  bool is_source(const Value* value) const {
    return value && value->type.kind == TypeKind::Tensor && value->dtype() == from_;
  }

  void set_read(Use read, bool retyped) {
    std::vector<bool>& reads = plan_.reads[read.node->id];
    reads.resize(read.node->inputs().size());
    if (read.index >= reads.size() || !read.node->input(read.index)) return;
    const Value& value = *read.node->input(read.index);
    reads[read.index] = retyped;
    if (retyped && narrows()) plan_.wide_values[value.id] = needs_.of(value).reach != Reach::Half;
  }

  void plan_graph(Graph& graph) {
    for (Node* node : graph.sorted_nodes()) {
      if (node->subgraphs().empty()) {
        plan_node(*node);
        continue;
      }
      const std::vector<Channel> channels = channels_of(*node, model_.opset());
      for (const Channel& channel : channels) plan_channel(channel);
      for (Graph* subgraph : node->subgraphs()) plan_graph(*subgraph);
      for (const Channel& channel : channels) unsettled_ |= plan_channel(channel) && node->op != Op::If;
    }
  }

  void plan_node(Node& node) {
    if (std::ranges::any_of(node.inputs(), is_untyped)) ++plan_.untyped_nodes;
    const bool fits = !narrows() || needs_.judge(node);
    const std::optional<RetypedSlots> slots =
        fits && may_retype(node) ? retyped_slots(node, model_.opset(), from_, to_) : std::nullopt;
    const bool takes_any_type = node.op == Op::Cast || node.op == Op::Shape || node.op == Op::Size;
    for (uint32_t index = 0; index < node.inputs().size(); ++index) {
      set_read({&node, index}, takes_any_type ? plan_.values[node.input(0)->id] : slots && slots->inputs[index]);
    }
    for (size_t index = 0; index < node.outputs.size(); ++index) {
      if (node.outputs[index]) plan_.values[node.outputs[index]->id] = slots && slots->outputs[index];
    }
  }

  /// Returns whether the channel needs more than it did.
  bool plan_channel(const Channel& channel) {
    std::vector<const Value*> members(channel.values.begin(), channel.values.end());
    std::erase(members, nullptr);
    if (members.empty()) return false;
    const Need before = needs_.of(*members.front());
    const size_t value_count = members.size();
    for (const Use& read : channel.reads) members.push_back(read.node->input(read.index));
    if (!std::ranges::all_of(members, [&](const Value* value) { return is_source(value); })) return false;
    Need need = before;
    for (const Value* member : members) {
      const Need own = narrows() ? needs_.of(*member) : Need();
      need = {.origin = std::max(need.origin, own.origin), .reach = std::max(need.reach, own.reach)};
    }
    for (const Value* value : std::span(members).first(value_count)) {
      needs_.set(*value, need);
      plan_.values[value->id] = need.fits_half();
    }
    for (const Use& read : channel.reads) set_read(read, need.fits_half());
    return need != before;
  }

  Model& model_;
  DType from_;
  DType to_;
  Needs needs_;
  PrecisionPlan plan_;
  bool unsettled_ = true;
};

}  // namespace

PrecisionPlan plan_precision(Model& model, DType from, DType to, bool keep_io_types) {
  return Planner(model, from, to).plan(keep_io_types);
}

}  // namespace onnxslim
