#include "patterns/patch.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "lib/dim/dim_table.h"
#include "lib/eval/evaluate.h"
#include "lib/ops/views.h"
#include "patterns/cleanup/elements.h"
#include "patterns/guards.h"
#include "shape_inference/inference.h"
#include "shape_inference/value_types.h"

namespace onnxslim {
namespace {

using Replacements = std::vector<std::pair<Value*, Value*>>;

bool is_staged(const Node* node) { return node && node->graph == nullptr; }

// These four broadcast only from opset 8.
bool needs_missing_broadcast(const Node& node, int opset) {
  if (opset >= 8 || (node.op != Op::Max && node.op != Op::Mean && node.op != Op::Min && node.op != Op::Sum))
    return false;
  return std::ranges::any_of(node.inputs() | std::views::drop(1),
                             [&](const Value* input) { return !have_same_shape(input, node.input(0)); });
}

// The staged nodes that the replacements need, in the order in which they were made.
std::vector<Node*> needed_nodes(const Replacements& replacements) {
  std::vector<Node*> needed;
  std::unordered_set<const Node*> seen;
  const auto need = [&](const Value* value) {
    if (value && is_staged(value->producer) && seen.insert(value->producer).second) needed.push_back(value->producer);
  };
  for (const auto& [old, replacement] : replacements) need(replacement);
  for (size_t next = 0; next < needed.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows meanwhile.
    std::ranges::for_each(needed[next]->inputs(), need);
  }
  std::ranges::sort(needed, {}, &Node::id);
  return needed;
}

// Counts each value's readers as they will be after a patch, and so finds the nodes that lose their last.
class Forecast {
 public:
  Forecast(const Replacements& replacements, const std::vector<Node*>& staged) {
    for (const auto& [old, replacement] : replacements) {
      replacement_of_[old] = replacement;
      readers(*replacement) += std::ssize(old->uses());
      readers(*old) -= std::ssize(old->uses());
    }
    for (const Node* node : staged) {
      for (Value* input : node->inputs()) {
        if (input) ++readers(*input);
      }
    }
    for (const auto& [old, replacement] : replacements) {
      note_if_unread(old->producer);
      note_if_unread(replacement->producer);
    }
    for (size_t next = 0; next < unread.size(); ++next) {  // NOLINT(modernize-loop-convert): it grows meanwhile.
      release_inputs(*unread[next]);
    }
  }

  bool is_unread(const Node* node) const { return is_unread_.contains(node); }

  int64_t constant_growth() const {
    int64_t growth = 0;
    for (const auto& [value, count] : readers_) {
      if (!value->constant || value->uses().empty() == (count == 0)) continue;
      growth += static_cast<int64_t>(value->constant->byte_size()) * (count == 0 ? -1 : 1);
    }
    return growth;
  }

  std::vector<Node*> unread;  // Each before those that it reads.

 private:
  int64_t& readers(const Value& value) { return readers_.try_emplace(&value, value.uses().size()).first->second; }

  void note_if_unread(Node* node) {
    if (node == nullptr || is_unread(node)) return;
    if (std::ranges::any_of(node->outputs, [&](const Value* output) { return output && readers(*output) > 0; })) return;
    // A node that the patch replaces outright goes, whatever it is.
    const bool is_replaced =
        std::ranges::any_of(node->outputs, [&](Value* out) { return replacement_of_.contains(out); });
    if (!is_replaced && !is_staged(node) && is_unknown(*node)) return;
    is_unread_.insert(node);
    unread.push_back(node);
  }

  void release_inputs(const Node& node) {
    for (Value* input : node.inputs()) {
      const auto replaced = is_staged(&node) ? replacement_of_.end() : replacement_of_.find(input);
      Value* read = replaced == replacement_of_.end() ? input : replaced->second;
      if (read && --readers(*read) == 0) note_if_unread(read->producer);
    }
  }

  std::unordered_map<const Value*, Value*> replacement_of_;
  std::unordered_map<const Value*, int64_t> readers_;
  std::unordered_set<const Node*> is_unread_;
};

// A node that is only respelt keeps its name, doc string and place. A fused one is named after its result's maker.
void inherit_labels(const Patch::Effect& effect, const Replacements& replacements) {
  std::vector<Node*> unclaimed = effect.erased;
  std::ranges::sort(unclaimed, {}, &Node::position);
  for (const bool in_same_place : {true, false}) {
    for (Node* node : effect.added) {
      const auto same = std::ranges::find_if(unclaimed, [&](const Node* old) {
        return old && old->type == node->type && (!in_same_place || old->position == node->position);
      });
      if (same == unclaimed.end() || !node->name.empty()) continue;
      node->name = std::exchange((*same)->name, {});
      node->extra = (*same)->extra;
      *same = nullptr;
    }
  }
  for (const auto& [old, replacement] : replacements) {
    Node* maker = replacement->producer;
    if (is_staged(maker) && maker->name.empty() && std::ranges::contains(effect.erased, old->producer)) {
      maker->name = std::exchange(old->producer->name, {});
    }
  }
}

// A value with many readers says little about each, and requeueing them all would be quadratic.
void add_neighbours(const Value* value, std::vector<Node*>& nodes) {
  constexpr size_t kFewReaders = 8;
  if (value == nullptr || value->constant) return;
  if (value->producer) nodes.push_back(value->producer);
  if (value->uses().size() > kFewReaders) return;
  for (const Use& use : value->uses()) nodes.push_back(use.node);
}

}  // namespace

Patch::Patch(Session& session, Node& root)
    : Builder(session.model.opset()),
      session_(session),
      root_(root),
      graph_(*root.graph),
      first_value_id_(session.model.value_id_limit()),
      first_atom_id_(session.model.dims().atom_count()) {}

Values Patch::add_node(Op op, Values inputs, Attributes attributes, size_t output_count) {
  const auto required = inputs.begin() + std::min(inputs.size(), info_of(op).min_inputs);
  broken_ = broken_ || !has(op) || inputs.size() < info_of(op).min_inputs ||
            (op != Op::Loop && op != Op::Scan && std::ranges::contains(inputs.begin(), required, nullptr));
  Node& node = session_.model.new_node(graph_, op, std::move(inputs), std::move(attributes), output_count);
  node.position = root_.position;
  return stage(node);
}

Values Patch::add_like(const Node& node, Values inputs, Attributes attributes) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    const bool is_required = node.op != Op::Other && index < info_of(node.op).min_inputs && node.op != Op::Loop;
    broken_ = broken_ || (is_required && node.input(index) && !inputs[index]);
  }
  Node& copy = session_.model.new_node(graph_, node.op, std::move(inputs), std::move(attributes), node.outputs.size());
  copy.type = node.type;
  copy.domain = node.domain;
  copy.position = node.graph == &graph_ ? node.position : root_.position;
  for (size_t index = 0; index < node.outputs.size(); ++index) {
    if (!node.outputs[index]) copy.outputs[index] = nullptr;
  }
  return stage(copy);
}

Values Patch::stage(Node& node) {
  broken_ = broken_ || !infer_node(session_.model, node) || needs_missing_broadcast(node, opset());
  const auto results = broken_ || is_quantization(node) ? std::nullopt : evaluate(node);
  if (!results) return node.outputs;
  Values constants;
  for (const TensorPtr& result : *results) constants.push_back(constant(result));
  return constants;
}

Value* Patch::constant(TensorPtr tensor) { return graph_.add_constant(std::move(tensor)); }

Value* Patch::reshape(Value* x, const Shape& shape) { return x ? add_view(*this, x, shape) : nullptr; }

Verdict Patch::replace(Value* old, Value* replacement) {
  if (old == nullptr || replacement == nullptr) {
    broken_ = true;
    return refuse("its result cannot be spelt with constant parameters");
  }
  if (old != replacement) replacements_.emplace_back(old, replacement);
  return {};
}

bool Patch::has_shape_of(const Value& replacement, const Value& old) const {
  if (!old.shape() || !replacement.shape()) return !old.shape() || is_new(replacement);
  DimTable& dims = session_.model.dims();
  const auto is_fresh = [&](const Atom& atom) { return atom.is_symbol() && atom.id >= first_atom_id_; };
  return std::ranges::equal(*replacement.shape(), *old.shape(), [&](Dim dim, Dim wanted) {
    return dim == wanted || dims.resolve(dim - wanted) == 0 || any_atom(dim, is_fresh);
  });
}

Verdict Patch::check() const {
  if (broken_) return refuse("a new node would not accept its inputs");
  if (replacements_.empty()) return refuse("nothing would change");
  std::unordered_set<const Value*> replaced;
  for (const auto& [old, replacement] : replacements_) {
    if (old->graph != &graph_) return refuse("it would replace a value of another graph");
    if (!replaced.insert(old).second) return refuse("it would replace a value twice");
    const bool both_typed = old->dtype() != DType::Undefined && replacement->dtype() != DType::Undefined;
    if (both_typed && old->dtype() != replacement->dtype()) return refuse("the result would have another type");
    if (!has_shape_of(*replacement, *old)) return refuse("the result is not proved to keep its shape");
  }
  const auto is_replaced = [&](const auto& pair) { return replaced.contains(pair.second); };
  return std::ranges::any_of(replacements_, is_replaced) ? refuse("it would replace a replacement") : Verdict();
}

Patch::Effect Patch::effect() const {
  Effect effect{.added = needed_nodes(replacements_)};
  const Forecast forecast(replacements_, effect.added);
  std::erase_if(effect.added, [&](const Node* node) { return forecast.is_unread(node); });
  effect.erased = forecast.unread;
  std::erase_if(effect.erased, is_staged);
  effect.constant_growth = forecast.constant_growth();
  return effect;
}

std::vector<Node*> Patch::commit(std::string_view rewrite) {
  const Effect change = effect();
  inherit_labels(change, replacements_);
  std::vector<Node*> touched = change.added;
  for (const auto& [old, replacement] : replacements_) {
    if (is_new(*replacement) && replacement->name.empty()) replacement->name = std::exchange(old->name, {});
    if (replacement->constant) {
      refresh_type(session_.model.dims(), *replacement);
    } else if (is_new(*replacement) && old->shape()) {
      replacement->type = old->type;  // Its readers' types are in terms of the old symbols.
    }
    for (const Use& use : old->uses()) touched.push_back(use.node);
    replace_all_uses(*old, *replacement);
  }
  for (Node* node : change.added) graph_.insert(*node, node->position);
  for (Node* node : change.erased) node->graph->erase(*node);
  for (const Node* node : change.erased) {
    for (const Value* input : node->inputs()) add_neighbours(input, touched);
  }
  session_.spare_bytes -= change.constant_growth;
  session_.record(rewrite, std::ssize(change.erased) - std::ssize(change.added));
  return touched;
}

}  // namespace onnxslim
