#pragma once

namespace onnxslim {

/// Prints the registered passes and patterns. As Markdown, it is docs/patterns.md.
void print_catalog(bool as_markdown);

}  // namespace onnxslim
