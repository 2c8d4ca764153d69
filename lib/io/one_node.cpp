#include "lib/io/one_node.h"

#include <unordered_set>

#include "lib/io/export.h"
#include "lib/io/tags.h"
#include "lib/io/type_codec.h"

namespace onnxslim {

std::string serialize_node(const Node& node, int opset) {
  constexpr int64_t kIrVersion = 10;
  wire::Encoder out;
  out.number(tag::model::kIrVersion, kIrVersion);
  out.message(tag::model::kOpset, [&] { out.number(tag::opset::kVersion, opset); });
  out.message(tag::model::kGraph, [&] {
    out.text(tag::graph::kNode, io::export_node(node).filled());
    std::unordered_set<const Value*> added;
    for (const Value* input : node.inputs()) {
      if (input == nullptr || !added.insert(input).second) continue;
      out.message(tag::graph::kInitializer,
                  [&] { io::encode_tensor(out, input->constant, Plan::id_name(*input), io::encode_raw); });
    }
    for (const Value* output : node.outputs) {
      if (output) io::encode_value_info(out, tag::graph::kOutput, Plan::id_name(*output), {});
    }
  });
  return out.filled();
}

}  // namespace onnxslim
