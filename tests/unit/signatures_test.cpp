#include <fmt/format.h>
#include <onnx/defs/schema.h>

#include <catch2/catch_test_macros.hpp>
#include <fstream>
#include <map>
#include <sstream>

#include "lib/io/atomic_file.h"
#include "lib/ir/op.h"

namespace onnxslim::test {
namespace {

using onnx::AttributeProto;
using onnx::OpSchema;

std::string letters_of(const std::vector<OpSchema::FormalParameter>& parameters) {
  std::string letters;
  for (const auto& parameter : parameters) {
    const char variadic = parameter.GetMinArity() > 0 ? '+' : '*';
    letters += parameter.GetOption() == OpSchema::Single     ? '1'
               : parameter.GetOption() == OpSchema::Optional ? '?'
                                                             : variadic;
  }
  return letters;
}

std::string entries_of(const OpSchema& schema) {
  const std::map<int, char> letters = {{AttributeProto::INT, 'i'},    {AttributeProto::FLOAT, 'f'},
                                       {AttributeProto::STRING, 's'}, {AttributeProto::INTS, 'I'},
                                       {AttributeProto::FLOATS, 'F'}, {AttributeProto::STRINGS, 'S'},
                                       {AttributeProto::TENSOR, 't'}, {AttributeProto::GRAPH, 'g'}};
  std::string entries;
  for (const auto& [name, attribute] : std::map(schema.attributes().begin(), schema.attributes().end())) {
    const char letter = letters.contains(attribute.type) ? letters.at(attribute.type) : 'o';
    entries += fmt::format(" {}{}{}", name, attribute.required ? '!' : ':', letter);
  }
  return entries;
}

std::string table_from_schemas() {
  std::string table = "// Made from libonnx's schemas by `UPDATE_CASES=1 build/bin/unit-tests [signatures]`.\n";
  for (size_t index = 0; index < kStandardOpCount; ++index) {
    const std::string name(info_of(static_cast<Op>(index)).name);
    std::string previous;
    for (int opset = 7; opset <= kNewestOpset; ++opset) {
      const OpSchema* schema = onnx::OpSchemaRegistry::Schema(name, opset);
      if (schema == nullptr) continue;
      std::string row = fmt::format(R"("{}", "{}", "{}")", letters_of(schema->inputs()), letters_of(schema->outputs()),
                                    entries_of(*schema));
      if (row != previous) table += fmt::format("{{Op::{}, {}, {}}},\n", name, opset, row);
      previous = std::move(row);
    }
  }
  return table;
}

}  // namespace

TEST_CASE("the table of signatures agrees with libonnx", "[signatures]") {
  const std::string path = ONNXSLIM_SOURCE "/lib/io/signatures.inc";
  if (std::getenv("UPDATE_CASES")) write_file(path, table_from_schemas());
  std::ostringstream table;
  table << std::ifstream(path).rdbuf();
  CHECK(table.str() == table_from_schemas());
}

}  // namespace onnxslim::test
