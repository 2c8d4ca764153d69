#include "lib/io/well_formed.h"

#include <algorithm>
#include <array>
#include <span>

#include "lib/ir/graph.h"

namespace onnxslim::io {
namespace {

/// An operator from one opset on, until the next row.
struct Signature {
  Op op;
  int since;
  /// A letter for each: '1' needed, '?' optional, '+' one or more, '*' any number.
  std::string_view inputs;
  std::string_view outputs;
  /// " name:k" for each, where k is from kAttributeLetters, and '!' replaces ':' if it is needed.
  std::string_view attributes;
};

constexpr auto kSignatures = std::to_array<Signature>({
#include "lib/io/signatures.inc"
});

/// For the alternatives of AttributeValue.
constexpr std::string_view kAttributeLetters = "ifsIFStgGo";
static_assert(kAttributeLetters.size() == std::variant_size_v<AttributeValue>);

const Signature* signature_of(Op op, int opset) {
  const auto key = [](const Signature& row) { return std::pair(row.op, row.since); };
  const auto* after = std::ranges::upper_bound(kSignatures, std::pair(op, opset), {}, key);
  return after != kSignatures.begin() && after[-1].op == op ? after - 1 : nullptr;
}

bool fits(std::span<Value* const> values, std::string_view letters) {
  for (size_t index = 0; index < letters.size(); ++index) {
    const char letter = letters[index];
    if ((letter == '1' || letter == '+') && (index >= values.size() || values[index] == nullptr)) return false;
    if (letter == '+' || letter == '*')
      return !std::ranges::contains(values.subspan(std::min(index, values.size())), nullptr);
  }
  return values.size() <= letters.size();
}

bool fits(const Attributes& attributes, std::string_view entries) {
  size_t matched = 0;
  while (!entries.empty()) {
    const std::string_view entry = entries.substr(0, entries.find(' ', 1));
    entries.remove_prefix(entry.size());
    const auto found = std::ranges::find(attributes, entry.substr(1, entry.size() - 3), &Attribute::name);
    if (found == attributes.end() ? entry[entry.size() - 2] == '!'
                                  : kAttributeLetters[found->value.index()] != entry.back()) {
      return false;
    }
    matched += found == attributes.end() ? 0 : 1;
  }
  return matched == attributes.size();
}

bool subgraphs_fit(const Node& node, Op op, int opset) {
  const int64_t inputs = std::ssize(node.inputs());
  const int64_t outputs = std::ssize(node.outputs);
  const auto has = [&](std::string_view name, int64_t input_count, int64_t output_count) {
    const Graph& body = *node.subgraph(name);
    return std::ssize(body.inputs) == input_count && std::ssize(body.outputs()) == output_count;
  };
  switch (op) {
    case Op::If:
      return has("then_branch", 0, outputs) && has("else_branch", 0, outputs);
    case Op::Loop:
      return inputs >= 2 && inputs - 2 <= outputs && has("body", inputs, outputs + 1);
    case Op::Scan: {
      const int64_t operands = opset == 8 ? inputs - 1 : inputs;
      const int64_t scanned = node.int_or("num_scan_inputs", 0);
      return scanned > 0 && scanned <= operands && operands - scanned <= outputs && has("body", operands, outputs);
    }
    case Op::SequenceMap:
      return has("body", inputs, outputs);
    default:
      return true;
  }
}

}  // namespace

Op well_formed_op(const Node& node, int opset) {
  const Op op = node.domain.empty() ? standard_op(node.type, opset) : Op::Other;
  const Signature* signature = signature_of(op, opset);
  const bool is_well_formed = signature && fits(node.inputs(), signature->inputs) &&
                              fits(node.outputs, signature->outputs) && fits(node.attributes, signature->attributes) &&
                              subgraphs_fit(node, op, opset);
  return is_well_formed ? op : Op::Other;
}

}  // namespace onnxslim::io
