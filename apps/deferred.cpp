// Loading libonnx, protobuf and their 60 libraries takes as long as slimming a small model, and few runs need them.
// So the sources that call them are a module, and here each function that others call is a stand-in that opens it.
// The tests link those sources directly.

#include <dlfcn.h>

#include "lib/error.h"
#include "lib/io/functions.h"
#include "passes/opset/function_bodies.h"
#include "passes/opset/respell.h"
#include "passes/precision/signature.h"
#include "shape_inference/registry.h"

namespace onnxslim {
namespace {

void* namesake_in_module(const void* stand_in) {
  void* module = dlopen("libonnxslim-libonnx.so", RTLD_NOW | RTLD_LOCAL);
  if (module == nullptr) throw Error(std::string("cannot open libonnx: ") + dlerror());
  Dl_info symbol{};
  dladdr(stand_in, &symbol);
  void* function = symbol.dli_sname ? dlsym(module, symbol.dli_sname) : nullptr;
  if (function == nullptr) throw Error("libonnxslim-libonnx.so belongs to another build of this program");
  return function;
}

template <auto StandIn>
auto real() {
  static void* const kFunction = namesake_in_module(reinterpret_cast<const void*>(StandIn));
  return reinterpret_cast<decltype(StandIn)>(kFunction);
}

}  // namespace

bool io::is_unchanged_between(const Callee& callee, int64_t version, int64_t other_version) {
  return real<is_unchanged_between>()(callee, version, other_version);
}

void infer_with_libonnx(Context& context) { real<infer_with_libonnx>()(context); }

void fit_to_schema(Node& node, int from, int to) { real<fit_to_schema>()(node, from, to); }
bool has_function_body(Op op) { return real<has_function_body>()(op); }
Values add_function_body(Node& node) { return real<add_function_body>()(node); }

std::optional<RetypedSlots> retyped_slots(const Node& node, int opset, DType from, DType to) {
  return real<retyped_slots>()(node, opset, from, to);
}

void retype_attributes(Node& node, DType to) { real<retype_attributes>()(node, to); }

}  // namespace onnxslim
