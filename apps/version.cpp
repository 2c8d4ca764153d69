#include "apps/version.h"

namespace onnxslim {

std::string_view version() { return ONNXSLIM_VERSION; }

}  // namespace onnxslim
