#include <functional>
#include <ranges>

#include "tests/fuzz/schemas.h"
#include "tests/fuzz/verdict.h"

namespace onnxslim::fuzz {
namespace {

void drop_unused(onnx::GraphProto& main) {
  for (size_t size = 0; size != main.ByteSizeLong();) {
    size = main.ByteSizeLong();
    const auto graphs = graphs_in(main);
    for (auto* graph : graphs | std::views::reverse) {
      const auto is_used = [&](const std::string& name) { return is_read(*graph, name); };
      erase_where(*graph->mutable_node(),
                  [&](const auto& node) { return std::ranges::none_of(node.output(), is_used); });
      erase_where(*graph->mutable_initializer(), [&](const auto& tensor) { return !is_used(tensor.name()); });
    }
  }
  erase_where(*main.mutable_input(), [&](const auto& input) { return !is_read(main, input.name()); });
}

void end_at(Trial& trial, int position) {
  const std::string name = trial.graph().node(position).output(0);
  trial.graph().clear_output();
  trial.graph().add_output()->set_name(name);
}

void start_at(Trial& trial, int position, bool dynamic) {
  const onnx::GraphProto inferred = inferred_for(trial.model, trial.runs.front(), false).graph();
  for (const std::string& name : trial.graph().node(position).output()) {
    const auto found = std::ranges::find(inferred.value_info(), name, &onnx::ValueInfoProto::name);
    require(found != inferred.value_info().end() && found->type().tensor_type().has_shape());
    onnx::ValueInfoProto& input = *trial.graph().add_input() = *found;
    for (auto& dim : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) {
      require(dim.has_dim_value());
      const int64_t size = dim.dim_value();
      if (!dynamic) continue;
      dim.set_dim_param("D" + std::to_string(size));
      trial.runs.front().sizes[dim.dim_param()] = size;
    }
  }
  trial.graph().mutable_node()->DeleteSubrange(position, 1);
}

/// Makes the readers of a node read its input.
void bypass(Trial& trial, size_t index, int slot) {
  const auto nodes = nodes_in(trial.graph());
  onnx::NodeProto& node = *nodes.at(index);
  require(slot < node.input_size());
  for (auto* reader : nodes) std::ranges::replace(*reader->mutable_input(), node.output(0), node.input(slot));
}

void take_branch(Trial& trial, int position, int branch) {
  onnx::GraphProto& graph = trial.graph();
  const onnx::NodeProto node = graph.node(position);
  require(node.op_type() == "If");
  const onnx::GraphProto& body = node.attribute(branch).g();
  graph.mutable_node()->DeleteSubrange(position, 1);
  graph.mutable_initializer()->MergeFrom(body.initializer());
  for (const auto& inner : body.node()) insert_node(graph, position++, "", {}, {}) = inner;
  for (int index = 0; index < body.output_size(); ++index) {
    insert_node(graph, position++, "Identity", {body.output(index).name()}, {node.output(index)});
  }
}

class Shrinker {
 public:
  Shrinker(Trial trial, Outcome outcome) : best(std::move(trial)), outcome_(outcome) {}

  Trial best;

  void shrink_runs() {
    for (size_t index = 0; index < best.runs.size() && best.runs.size() > 1; ++index) {
      attempt([&](Trial& trial) { trial.runs = {Run(trial.runs[index])}; });
    }
    attempt([](Trial& trial) { trial.runs.front().extreme = false; });
  }

  void shrink_options() {
    attempt([](Trial& trial) { trial.target_opset = 0; });
    attempt([](Trial& trial) { trial.options.opset_was_chosen = false; });
    attempt([](Trial& trial) { trial.options.aggressive = false; });
    attempt([](Trial& trial) { trial.options.shuffle_seed.reset(); });
    attempt([](Trial& trial) { trial.options.size_threshold.reset(); });
    attempt([](Trial& trial) { trial.options.inference = {}; });
    for (const auto list : {&Options::fuse_ops, &Options::expand_ops, &Options::keep_ops, &Options::only}) {
      attempt([&](Trial& trial) { (trial.options.*list).clear(); });
    }
  }

  /// Leaves only the rewrites that it takes.
  void shrink_rewrites() {
    const Names fired = judge_isolated(best).fired;
    attempt([&](Trial& trial) { trial.options.only = fired.empty() ? rewrite_names() : fired; });
    for (size_t index = best.options.only.size(); index-- > 0 && best.options.only.size() > 1;) {
      attempt([&](Trial& trial) { trial.options.only.erase(trial.options.only.begin() + index); });
    }
  }

  void shrink_graph() {
    attempt([](Trial& trial) { inline_functions(trial.model); });
    for (size_t size = 0; size != weight(best);) {
      size = weight(best);
      for (int at = 0; at < best.graph().node_size(); ++at) reduce([&](Trial& trial) { end_at(trial, at); });
      for (int at = best.graph().output_size(); at-- > 0;) {
        reduce([&](Trial& trial) { trial.graph().mutable_output()->DeleteSubrange(at, 1); });
      }
      for (const int variant : {0, 1}) {
        for (int at = 0; at < best.graph().node_size(); ++at) {
          if (!reduce([&](Trial& trial) { take_branch(trial, at, variant); }))
            reduce([&](Trial& trial) { start_at(trial, at, variant == 1); });
        }
        for (size_t at = 0; at < nodes_in(best.graph()).size(); ++at)
          reduce([&](Trial& trial) { bypass(trial, at, variant); });
      }
    }
  }

 private:
  static size_t weight(Trial& trial) { return (2 * nodes_in(trial.graph()).size()) + trial.graph().output_size(); }

  bool attempt(const std::function<void(Trial&)>& edit) {
    Trial edited = best;
    try {
      edit(edited);
    } catch (const std::exception&) {
      return false;
    }
    if (judge_isolated(edited).outcome != outcome_) return false;
    best = std::move(edited);
    return true;
  }

  bool reduce(const std::function<void(Trial&)>& edit) {
    return attempt([&](Trial& trial) {
      edit(trial);
      drop_unused(trial.graph());
      require(weight(trial) < weight(best));
      declare_outputs(trial);
    });
  }

  Outcome outcome_;
};

}  // namespace

Trial shrink(Trial trial, Outcome outcome) {
  Shrinker shrinker(std::move(trial), outcome);
  shrinker.shrink_runs();
  shrinker.shrink_options();
  shrinker.shrink_graph();
  shrinker.shrink_options();
  shrinker.shrink_rewrites();
  return std::move(shrinker.best);
}

}  // namespace onnxslim::fuzz
