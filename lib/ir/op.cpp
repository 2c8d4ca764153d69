#include "lib/ir/op.h"

#include <algorithm>
#include <array>
#include <span>

namespace onnxslim {
namespace {

constexpr auto kOps = std::to_array<OpInfo>({
#define ONNXSLIM_OP(name, since, min_inputs, kind) {#name, since, min_inputs, OpKind::kind},
#include "lib/ir/operators.inc"
#undef ONNXSLIM_OP
    {"Other"},
    {"GraphOutput"},
});

constexpr auto kStandardOps = std::span(kOps).first(kStandardOpCount);
static_assert(std::ranges::is_sorted(kStandardOps, {}, &OpInfo::name));

}  // namespace

const OpInfo& info_of(Op op) { return kOps[static_cast<size_t>(op)]; }

Op standard_op(std::string_view name, int opset) {
  const auto found = std::ranges::lower_bound(kStandardOps, name, {}, &OpInfo::name);
  if (found == kStandardOps.end() || found->name != name || opset < found->since || opset > kNewestOpset) {
    return Op::Other;
  }
  return static_cast<Op>(found - kStandardOps.begin());
}

}  // namespace onnxslim
