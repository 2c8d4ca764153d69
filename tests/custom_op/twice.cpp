// A library for --custom-ops, with the operator example.Twice.

#define ORT_API_MANUAL_INIT
#include <onnxruntime_lite_custom_op.h>

namespace {

void twice(const Ort::Custom::Tensor<float>& x, Ort::Custom::Tensor<float>& y) {
  float* results = y.Allocate(x.Shape());
  for (int64_t index = 0; index < x.NumberOfElement(); ++index) results[index] = 2 * x.Data()[index];
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): ONNX Runtime looks for this name.
extern "C" OrtStatus* RegisterCustomOps(OrtSessionOptions* options, const OrtApiBase* base) {
  Ort::InitApi(base->GetApi(ORT_API_VERSION));
  OrtCustomOpDomain* domain = Ort::CustomOpDomain("example").release();
  Ort::ThrowOnError(Ort::GetApi().CustomOpDomain_Add(
      domain, Ort::Custom::CreateLiteCustomOp("Twice", "CPUExecutionProvider", twice)));
  return Ort::GetApi().AddCustomOpDomain(options, domain);
}
