#pragma once

#include <stdexcept>

namespace onnxslim {

/// A failure that the user can act on. The message is one line that names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace onnxslim
