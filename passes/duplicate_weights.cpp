#include <algorithm>

#include "lib/eval/equality.h"
#include "lib/flat_table.h"
#include "passes/duplicates.h"
#include "patterns/guards.h"

namespace onnxslim {
namespace {

/// A smaller constant is not worth moving out of its subgraph, where other tools' shape inference can see it.
constexpr uint64_t kHoistedBytes = 1024;
/// Up to this many tensors with one sample are compared in pairs, which usually ends at the first chunk.
constexpr size_t kComparedInPairs = 4;

using Constants = std::vector<Value*>;

bool may_share(const Value& value) {
  return std::ranges::none_of(value.uses(), [](const Use& use) {
    return use.node->op == Op::GraphOutput || use.node->kept || is_quantization(*use.node);
  });
}

/// In the order of their first readers, those of a graph before those of its subgraphs.
Constants shareable_constants(Model& model) {
  Constants constants;
  std::vector<bool> seen(model.value_id_limit());
  for_each_graph(model.graph(), [&](Graph& graph) {
    for (const Node* node : graph.sorted_nodes()) {
      for (Value* input : node->inputs()) {
        if (!input || !input->constant || seen[input->id]) continue;
        seen[input->id] = true;
        if (may_share(*input)) constants.push_back(input);
      }
    }
  });
  return constants;
}

/// The sets of two or more that agree in `hash`, in their order.
std::vector<Constants> alike_in(size_t (*hash)(const Tensor&), const Constants& constants) {
  struct Place {
    size_t members = 0;
    size_t set = 0;  // Counted from 1.
  };
  std::vector<size_t> hashes;
  FlatTable<size_t, Place> places;
  places.reserve(constants.size());
  for (const Value* value : constants) ++places[hashes.emplace_back(hash(*value->constant))].members;
  std::vector<Constants> sets;
  for (size_t index = 0; index < constants.size(); ++index) {
    Place& place = places[hashes[index]];
    if (place.members < 2) continue;
    if (place.set == 0) {
      sets.emplace_back();
      place.set = sets.size();
    }
    sets[place.set - 1].push_back(constants[index]);
  }
  return sets;
}

bool encloses(const Graph* outer, const Graph* inner) {
  while (inner && inner != outer) inner = inner->parent();
  return inner != nullptr;
}

bool merge(Session& session, Value& duplicate, Value& original) {
  const uint64_t bytes = duplicate.constant->byte_size();
  if (!session.may_step() || !are_identical(*original.constant, *duplicate.constant)) return false;
  while (!encloses(original.graph, duplicate.graph) && original.graph->owner) original.graph = original.graph->parent();
  replace_all_uses(duplicate, original);
  session.spare_bytes += static_cast<int64_t>(bytes);
  session.record("DuplicateWeights", 0);
  return true;
}

void merge_among(Session& session, const Constants& constants) {
  Constants originals;
  for (Value* value : constants) {
    // Those of subgraphs that are done with can no longer take in a small constant.
    std::erase_if(originals, [&](const Value* original) {
      return value->constant->byte_size() <= kHoistedBytes && !encloses(original->graph, value->graph);
    });
    const auto takes_it = [&](Value* original) { return merge(session, *value, *original); };
    if (std::ranges::none_of(originals, takes_it)) originals.push_back(value);
  }
}

}  // namespace

void merge_duplicate_weights(Session& session) {
  for (const Constants& same_type : alike_in(hash_of_type, shareable_constants(session.model))) {
    for (const Constants& same_sample : alike_in(hash_of_sample, same_type)) {
      if (same_sample.size() <= kComparedInPairs) {
        merge_among(session, same_sample);
      } else {
        for (const Constants& same_hash : alike_in(hash_of_all, same_sample)) merge_among(session, same_hash);
      }
    }
  }
}

}  // namespace onnxslim
