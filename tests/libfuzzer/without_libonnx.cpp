#include "lib/io/functions.h"

// The harnesses have no schemas, so a function of another opset than its model's stays a call.
bool onnxslim::io::is_unchanged_between(const Callee& /*callee*/, int64_t /*version*/, int64_t /*other_version*/) {
  return false;
}
