#pragma once

#include "lib/io/source_file.h"
#include "lib/io/wire.h"

// Says what a file is, when it is not what it should be. Each of these throws FileError.
namespace onnxslim::io {

/// If it is a Git LFS pointer or a web page, which a failed download leaves in place of any file.
void refuse_placeholder(const SourceFile& file);
/// If it is empty, or begins as a file of another format does.
void refuse_other_formats(const SourceFile& file);
[[noreturn]] void refuse_malformed(const SourceFile& file, const wire::Malformed& fault);

}  // namespace onnxslim::io
