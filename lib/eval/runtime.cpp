#include "lib/eval/runtime.h"

#include <dlfcn.h>
#include <onnxruntime_c_api.h>

#include <algorithm>
#include <deque>

#include "lib/error.h"

namespace onnxslim {
namespace {

const OrtApi& api() {
  static const OrtApi* const kApi = [] {
    void* library = dlopen("libonnxruntime.so.1", RTLD_LAZY | RTLD_LOCAL);
    void* entry = library ? dlsym(library, "OrtGetApiBase") : nullptr;
    if (!entry) throw Error(std::string("cannot open ONNX Runtime: ") + dlerror());
    const OrtApi* found = reinterpret_cast<decltype(&OrtGetApiBase)>(entry)()->GetApi(ORT_API_VERSION);
    if (!found) throw Error("ONNX Runtime is older than the one that this program was built for");
    return found;
  }();
  return *kApi;
}

void check(OrtStatus* status) {
  if (!status) return;
  std::string message = api().GetErrorMessage(status);
  api().ReleaseStatus(status);
  std::ranges::replace(message, '\n', ' ');
  message.erase(message.find_last_not_of(' ') + 1);
  throw Error(message);
}

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

/// Calls a function whose last parameter receives its result.
template <typename T, typename Function, typename... Arguments>
T fetch(Function function, Arguments... arguments) {
  T result{};
  check(function(arguments..., &result));
  return result;
}

template <typename Function, typename... Arguments>
Owned<OrtValue> fetch_value(Function function, Arguments... arguments) {
  return {fetch<OrtValue*>(function, arguments...), api().ReleaseValue};
}

OrtEnv* environment() {
  // Never released: the runtime's own statics may be gone by then.
  static auto* const kEnvironment = fetch<OrtEnv*>(api().CreateEnv, ORT_LOGGING_LEVEL_FATAL, "onnxslim-cpp");
  return kEnvironment;
}

OrtAllocator* allocator() { return fetch<OrtAllocator*>(api().GetAllocatorWithDefaultOptions); }

std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers(strings.size());
  std::ranges::transform(strings, pointers.begin(), &std::string::c_str);
  return pointers;
}

std::span<std::byte> data_of(OrtValue* value, const Tensor& tensor) {
  return {static_cast<std::byte*>(fetch<void*>(api().GetTensorMutableData, value)), tensor.byte_size()};
}

/// `keep` owns the result and its elements, which a sequence only refers to.
OrtValue* to_runtime(const RuntimeValue& value, std::deque<Owned<OrtValue>>& keep) {
  if (value.kind != TypeKind::Tensor) {
    std::vector<const OrtValue*> items(value.items.size());
    std::ranges::transform(value.items, items.begin(), [&](const auto& item) { return to_runtime(item, keep); });
    const ONNXType kind = value.kind == TypeKind::Map ? ONNX_TYPE_MAP : ONNX_TYPE_SEQUENCE;
    return keep.emplace_back(fetch_value(api().CreateValue, items.data(), items.size(), kind)).get();
  }
  const Tensor& tensor = *value.tensor;
  OrtValue* made =
      keep.emplace_back(fetch_value(api().CreateTensorAsOrtValue, allocator(), tensor.dims.data(), tensor.dims.size(),
                                    static_cast<ONNXTensorElementDataType>(tensor.dtype)))
          .get();
  if (tensor.dtype == DType::String) {
    check(api().FillStringTensor(made, c_strings(tensor.strings).data(), tensor.strings.size()));
  } else if (tensor.count() > 0) {
    tensor.storage->read(0, data_of(made, tensor));
  }
  return made;
}

TensorPtr tensor_from_runtime(OrtValue* value) {
  const Owned<OrtTensorTypeAndShapeInfo> info(fetch<OrtTensorTypeAndShapeInfo*>(api().GetTensorTypeAndShape, value),
                                              api().ReleaseTensorTypeAndShapeInfo);
  Tensor tensor{.dtype = dtype_from_number(fetch<ONNXTensorElementDataType>(api().GetTensorElementType, info.get())),
                .dims = Ints(fetch<size_t>(api().GetDimensionsCount, info.get()))};
  check(api().GetDimensions(info.get(), tensor.dims.data(), tensor.dims.size()));
  if (tensor.dtype != DType::String) {
    const auto data = data_of(value, tensor);
    return tensor_from_bytes(tensor.dtype, tensor.dims, {data.begin(), data.end()});
  }
  for (int64_t index = 0; index < tensor.count(); ++index) {
    std::string& text =
        tensor.strings.emplace_back(fetch<size_t>(api().GetStringTensorElementLength, value, index), '\0');
    check(api().GetStringTensorElement(value, text.size(), index, text.data()));
  }
  return std::make_shared<const Tensor>(std::move(tensor));
}

RuntimeValue from_runtime(OrtValue* value) {
  if (!value || fetch<int>(api().HasValue, value) == 0) return {};
  const auto kind = fetch<ONNXType>(api().GetValueType, value);
  if (kind == ONNX_TYPE_TENSOR) return tensor_from_runtime(value);
  RuntimeValue result;
  result.kind = kind == ONNX_TYPE_MAP ? TypeKind::Map : TypeKind::Sequence;
  const auto count = fetch<size_t>(api().GetValueCount, value);
  for (size_t index = 0; index < count; ++index) {
    result.items.push_back(
        from_runtime(fetch_value(api().GetValue, value, static_cast<int>(index), allocator()).get()));
  }
  return result;
}

Owned<OrtSessionOptions> session_options(const RuntimeOptions& options) {
  environment();  // A custom library may log.
  Owned<OrtSessionOptions> made(fetch<OrtSessionOptions*>(api().CreateSessionOptions), api().ReleaseSessionOptions);
  check(api().SetIntraOpNumThreads(made.get(), options.threads));
  check(api().SetSessionLogSeverityLevel(made.get(), ORT_LOGGING_LEVEL_FATAL));
  check(api().SetSessionGraphOptimizationLevel(made.get(), options.optimize ? ORT_ENABLE_ALL : ORT_DISABLE_ALL));
  for (const std::string& library : options.custom_op_libraries) {
    check(api().RegisterCustomOpsLibrary_V2(made.get(), library.c_str()));
  }
  return made;
}

}  // namespace

struct RuntimeSession::State {
  explicit State(OrtSession* created) : session(created, api().ReleaseSession) {
    const auto count = fetch<size_t>(api().SessionGetOutputCount, created);
    for (size_t index = 0; index < count; ++index) {
      auto* name = fetch<char*>(api().SessionGetOutputName, created, index, allocator());
      output_names.emplace_back(name);
      check(api().AllocatorFree(allocator(), name));
    }
  }

  Owned<OrtSession> session;
  std::vector<std::string> output_names;
};

void open_runtime() { environment(); }

RuntimeSession RuntimeSession::from_bytes(std::string_view model, const RuntimeOptions& options) {
  return RuntimeSession(std::make_shared<const State>(fetch<OrtSession*>(
      api().CreateSessionFromArray, environment(), model.data(), model.size(), session_options(options).get())));
}

RuntimeSession RuntimeSession::from_file(const std::string& path, const RuntimeOptions& options) {
  return RuntimeSession(std::make_shared<const State>(
      fetch<OrtSession*>(api().CreateSession, environment(), path.c_str(), session_options(options).get())));
}

const std::vector<std::string>& RuntimeSession::output_names() const { return state_->output_names; }

Results RuntimeSession::run(const Feed& feed) const {
  std::deque<Owned<OrtValue>> keep;
  std::vector<const char*> names;
  std::vector<const OrtValue*> inputs;
  for (const auto& [name, value] : feed) {
    if (value.kind == TypeKind::Optional) continue;  // An optional input that is left out is empty.
    names.push_back(name.c_str());
    inputs.push_back(to_runtime(value, keep));
  }
  std::vector<OrtValue*> outputs(output_names().size());
  check(api().Run(state_->session.get(), nullptr, names.data(), inputs.data(), inputs.size(),
                  c_strings(output_names()).data(), outputs.size(), outputs.data()));
  for (OrtValue* output : outputs) keep.emplace_back(output, api().ReleaseValue);
  Results results(outputs.size());
  std::ranges::transform(outputs, results.begin(), from_runtime);
  return results;
}

}  // namespace onnxslim
