#include "lib/io/functions.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "lib/io/tags.h"
#include "lib/io/tensor_codec.h"
#include "lib/limits.h"

namespace onnxslim::io {
namespace {

/// Visits the operator of every node in the message, at any depth.
void for_each_callee(std::string_view message, Message kind, int depth, const std::function<void(Callee)>& visit) {
  if (kind == Message::Node) {
    visit({.domain = plain_domain(wire::find(message, tag::node::kDomain).bytes),
           .name = wire::find(message, tag::node::kType).bytes,
           .overload = wire::find(message, tag::node::kOverload).bytes});
  }
  for (const wire::Field& field : wire::Fields(message)) {
    if (const auto nested = nested_message(kind, field.tag)) {
      for_each_callee(field.bytes, *nested, depth_within(kind, *nested, depth), visit);
    }
  }
}

/// What a copy of a Function or Node takes. Weights are shared, and a subgraph's nodes are counted on their own.
uint64_t copied_bytes(std::string_view message, Message kind, bool with_subgraphs) {
  if (kind == Message::Tensor) {
    const auto size_of = [&](wire::Tag tag) { return wire::find(message, tag).bytes.size(); };
    const uint64_t weight = std::max(size_of(tag::tensor::kRaw), size_of(tag::tensor::kFloats));
    return message.size() - (weight < wire::kLazyBytes ? 0 : weight);
  }
  uint64_t size = 0;
  for (const wire::Field& field : wire::Fields(message)) {
    const auto nested = nested_message(kind, field.tag);
    if (nested == Message::Graph && !with_subgraphs) continue;
    size += nested ? copied_bytes(field.bytes, *nested, with_subgraphs) : field.whole.size();
  }
  return size;
}

void check_expansion(uint64_t nodes, uint64_t bytes) {
  if (nodes <= kMaxInlinedNodes && bytes <= kMaxInlinedBytes) return;
  throw Error("its local functions expand to more than the limit of " +
              (nodes > kMaxInlinedNodes ? fmt::format("{} nodes", kMaxInlinedNodes)
                                        : fmt::format("{} MiB", kMaxInlinedBytes >> 20)));
}

}  // namespace

OpsetImport decode_opset(std::string_view message) {
  return {.domain = std::string(plain_domain(wire::find(message, tag::opset::kDomain).bytes)),
          .version = wire::find(message, tag::opset::kVersion).number};
}

Function::Function(std::string_view proto) : message(proto) {
  using namespace tag::function;
  for (const wire::Field& field : wire::Fields(message)) {
    if (field.tag == kName) id.name = field.bytes;
    if (field.tag == kDomain) id.domain = plain_domain(field.bytes);
    if (field.tag == kOverload) id.overload = field.bytes;
    if (field.tag == kInput) inputs.push_back(field.bytes);
    if (field.tag == kOutput) outputs.push_back(field.bytes);
    if (field.tag == kNode) nodes.push_back(field.bytes);
    if (field.tag == kDefault) defaults.push_back(field.bytes);
    if (field.tag == kOpset) opsets.push_back(decode_opset(field.bytes));
  }
}

void Functions::add(std::string_view message) {
  const Function function(message);
  const auto [found, is_new] = entries_.try_emplace(function.id, function, entries_.size());
  if (!is_new && found->second.function.message != message) {
    throw Error(fmt::format("the local function '{}' is defined twice", function.id.name));
  }
}

Functions::Entry* Functions::find(const Callee& callee) {
  const auto found = entries_.find(callee);
  // Runtimes prefer a standard operator to a function of its name.
  if (found == entries_.end() || (callee.domain.empty() && standard_op(callee.name, model_.opset()) != Op::Other)) {
    return nullptr;
  }
  return &found->second;
}

bool Functions::means_the_same_in_model(const Callee& callee, const Function& function) const {
  const auto own = std::ranges::find(function.opsets, callee.domain, &OpsetImport::domain);
  const int version = model_.opset(callee.domain);
  return own == function.opsets.end() || own->version == version || is_unchanged_between(callee, own->version, version);
}

void Functions::examine(Entry& entry, int depth) {
  const Function& function = entry.function;
  if (depth > kMaxCallDepth) {
    throw Error(fmt::format("the local function '{}' calls itself, or calls are nested deeper than the limit of {}",
                            function.id.name, kMaxCallDepth));
  }
  if (entry.is_examined) return;
  for (const OpsetImport& opset : function.opsets) {
    if (!std::ranges::contains(model_.opsets, opset.domain, &OpsetImport::domain)) model_.opsets.push_back(opset);
  }
  entry.is_inlined = options_.inline_functions && !std::ranges::contains(options_.kept_functions, function.id.name);
  entry.callees.clear();
  for_each_callee(function.message, Message::Function, 0, [&](const Callee& callee) {
    ++entry.node_count;
    if (Entry* called = find(callee)) {
      entry.callees.push_back(called);
    } else if (entry.is_inlined) {
      entry.is_inlined = means_the_same_in_model(callee, function);
    }
  });
  entry.byte_count = copied_bytes(function.message, Message::Function, true);
  for (Entry* called : entry.callees) {
    examine(*called, depth + 1);
    if (!called->is_inlined) continue;
    entry.node_count = std::min(entry.node_count + called->node_count, kMaxInlinedNodes + 1);
    entry.byte_count = std::min(entry.byte_count + called->byte_count, kMaxInlinedBytes + 1);
  }
  entry.is_examined = true;
}

const Function* Functions::to_inline(const Callee& callee) {
  Entry* entry = find(callee);
  if (entry == nullptr) return nullptr;
  examine(*entry, 1);
  if (!entry->is_inlined) {
    keep(*entry);
    return nullptr;
  }
  check_expansion(inlined_nodes_ + entry->node_count, inlined_bytes_ + entry->byte_count);
  return &entry->function;
}

// A subgraph that is passed to a call multiplies in ways that examine() cannot foresee.
void Functions::count_node(std::string_view message) {
  check_expansion(++inlined_nodes_, inlined_bytes_ += copied_bytes(message, Message::Node, false));
}

void Functions::count_argument(std::string_view message) {
  check_expansion(inlined_nodes_, inlined_bytes_ += copied_bytes(message, Message::Attribute, false));
}

void Functions::keep(Entry& entry) {
  for (std::vector<Entry*> pending = {&entry}; !pending.empty();) {
    Entry* next = pending.back();
    pending.pop_back();
    if (!std::exchange(next->is_kept, true)) pending.append_range(next->callees);
  }
}

void drop_uncalled_functions(Model& model) {
  if (model.functions.empty()) return;
  const std::vector<LocalFunction> all = std::exchange(model.functions, {});
  const ReadOptions none_inlined{.inline_functions = false};
  Functions functions(model, none_inlined);
  for (const LocalFunction& function : all) functions.add(function.proto);
  for_each_node(model.graph(), [&](const Node& node) {
    functions.to_inline({node.domain, node.type, wire::find(node.extra, tag::node::kOverload).bytes});
  });
  Source source;
  functions.keep_called(source);
}

void Functions::keep_called(Source& source) {
  std::map<size_t, const Function*> in_order;
  for (const auto& [id, entry] : entries_) {
    if (entry.is_kept) in_order[entry.index] = &entry.function;
  }
  for (const auto& [index, function] : in_order) {
    model_.functions.push_back({.domain = std::string(function->id.domain),
                                .name = std::string(function->id.name),
                                .proto = self_contained(function->message, Message::Function, source)});
  }
}

}  // namespace onnxslim::io
