#pragma once

#include "passes/opset/editor.h"

namespace onnxslim {

/// Adds the nodes that an operator stands for, and gives the values that equal its outputs. Empty if it cannot.
using Definition = Values (*)(const Node&, Editor&);

/// Our own definition, where libonnx has none or one that loses accuracy. Null otherwise.
Definition definition_of(Op op);

}  // namespace onnxslim
