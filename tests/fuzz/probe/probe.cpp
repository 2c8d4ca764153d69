#include "tests/fuzz/probe/probe.h"

#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>

namespace onnxslim::fuzz {
namespace {

// NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method): ONNX Runtime's names.
struct Kernel {
  int64_t id = 0;

  void Compute(OrtKernelContext* raw) const {
    const Ort::KernelContext context(raw);
    std::vector<ProbedTensor> inputs;
    for (size_t index = 0; index < context.GetInputCount(); ++index) {
      const Ort::ConstValue value = context.GetInput(index);
      const auto info = value.GetTensorTypeAndShapeInfo();
      const std::span bytes(static_cast<const std::byte*>(value.GetTensorRawData()), value.GetTensorSizeInBytes());
      inputs.push_back({.element_type = info.GetElementType(), .dims = info.GetShape(), .bytes = bytes});
    }
    probe_listener()(id, inputs);
    context.GetOutput(0, {0});
  }
};

struct Probe : Ort::CustomOpBase<Probe, Kernel> {
  static void* CreateKernel(const OrtApi& /*api*/, const OrtKernelInfo* info) {
    return new Kernel{Ort::ConstKernelInfo(info).GetAttribute<int64_t>("id")};
  }
  static const char* GetName() { return "Probe"; }
  static size_t GetInputTypeCount() { return 1; }
  static ONNXTensorElementDataType GetInputType(size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED; }
  static OrtCustomOpInputOutputCharacteristic GetInputCharacteristic(size_t /*index*/) { return INPUT_OUTPUT_VARIADIC; }
  static bool GetVariadicInputHomogeneity() { return false; }
  static size_t GetOutputTypeCount() { return 1; }
  static ONNXTensorElementDataType GetOutputType(size_t /*index*/) { return ONNX_TENSOR_ELEMENT_DATA_TYPE_BOOL; }
};
// NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

}  // namespace

ProbeListener& probe_listener() {
  static ProbeListener listener;
  return listener;
}

}  // namespace onnxslim::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): ONNX Runtime looks for this name.
extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  static const onnxslim::fuzz::Probe kProbe;
  static OrtCustomOpDomain* const kDomain = [] {
    Ort::CustomOpDomain domain("fuzz");
    domain.Add(&kProbe);
    return domain.release();
  }();
  return Ort::GetApi().AddCustomOpDomain(options, kDomain);
}
