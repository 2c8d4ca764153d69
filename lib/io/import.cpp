#include "lib/io/import.h"

#include <algorithm>

#include "lib/io/importer.h"
#include "lib/io/tags.h"

namespace onnxslim::io {
namespace {

/// Of two imports of one domain, runtimes take the last.
void add_opset(Model& model, OpsetImport opset) {
  const auto found = std::ranges::find(model.opsets, opset.domain, &OpsetImport::domain);
  (found == model.opsets.end() ? model.opsets.emplace_back() : *found) = std::move(opset);
}

}  // namespace

std::unique_ptr<Model> import_model(std::string_view message, Source& source, const ReadOptions& options) {
  auto model = std::make_unique<Model>();
  Functions functions(*model, options);
  std::string_view graph;
  for (const wire::Field& field : wire::Fields(message)) {
    // clang-format off
    switch (field.tag) {
      case tag::model::kIrVersion: model->ir_version = field.number; break;
      case tag::model::kGraph: wire::set_once(graph, field); break;
      case tag::model::kOpset: add_opset(*model, decode_opset(field.bytes)); break;
      case tag::model::kFunction: functions.add(field.bytes); break;
      case tag::model::kTraining: throw Error("it has a training graph, which slimming would break; export it for inference");
      default: model->extra += field.whole;
    }
    // clang-format on
  }
  if (graph.data() == nullptr) throw Error("it has no graph: it is truncated, or is not an ONNX model");
  if (model->ir_version < 3)
    throw Error("its IR version is " + std::to_string(model->ir_version) + ", and 3 or newer is needed");
  if (model->opsets.empty()) throw Error("it imports no opset, so it may be truncated");

  Importer(*model, source, functions).import_graph(graph, model->graph(), nullptr);
  functions.keep_called(source);
  for_each_graph(model->graph(), [](Graph& each) { each.sorted_nodes(); });
  model->original_size = message.size();
  return model;
}

FunctionBody import_call(std::string_view function, std::string_view call, Graph& graph,
                         std::span<Value* const> inputs) {
  const Function parts(function);
  FunctionBody body;
  for (const std::string_view name : parts.outputs)
    body.outputs.push_back(&graph.model->new_value(graph, std::string(name)));
  Source source;
  const ReadOptions options;
  Functions none(*graph.model, options);
  Importer importer(*graph.model, source, none);
  importer.stage(graph, body.nodes);
  importer.inline_call(parts, call, Scope{.graph = graph}, graph, inputs, body.outputs);
  return body;
}

}  // namespace onnxslim::io
