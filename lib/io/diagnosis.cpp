#include "lib/io/diagnosis.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "lib/io/tags.h"

namespace onnxslim::io {
namespace {

using namespace std::string_view_literals;

struct Format {
  size_t offset;
  std::string_view magic;
  std::string_view description;
};

constexpr auto kFormats = std::to_array<Format>({
    {0, "PK\3\4", "a zip archive or a PyTorch checkpoint; unpack it, or export it to ONNX first"},
    {0, "\x80\2", "a Python pickle or a PyTorch checkpoint; export it to ONNX first"},
    {0, "\x80\3", "a Python pickle; export it to ONNX first"},
    {0, "\x80\4", "a Python pickle; export it to ONNX first"},
    {0, "\x80\5", "a Python pickle; export it to ONNX first"},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {0, "\x28\xb5\x2f\xfd", "a Zstandard archive; unpack it first"},
    {0, "\3757zXZ", "an xz archive; unpack it first"},
    {257, "ustar\0"sv, "a tar archive; unpack it first"},
    {257, "ustar  \0"sv, "a tar archive; unpack it first"},
    {0, "\x89HDF", "an HDF5 or Keras file; export it to ONNX first"},
    {0, "\x93NUMPY", "a NumPy array"},
    {0, "GGUF", "a GGUF file"},
    {2, "\0\0TFL3"sv, "a TensorFlow Lite model; convert it to ONNX first"},
    {2, "\0\0ORTM"sv, "a model in ONNX Runtime's own format; use the .onnx file that it was made from"},
    {4, "\0\0\0\0{\""sv, "a safetensors file, which holds weights and no graph"},
});

std::string head_of(const SourceFile& file) {
  std::string head(std::min<uint64_t>(file.size(), 512), '\0');
  file.read(0, std::as_writable_bytes(std::span(head)));
  return head;
}

/// In lower case, without a byte order mark and leading space.
std::string as_text(std::string head) {
  head.erase(0, head.find_first_not_of("\xef\xbb\xbf \t\r\n"));
  for (char& letter : head) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return head;
}

bool is_text(std::string_view head) {
  return std::ranges::all_of(head, [](unsigned char byte) { return byte >= ' ' || std::isspace(byte); });
}

[[noreturn]] void refuse(const SourceFile& file, std::string_view description) {
  throw FileError(fmt::format("'{}' is not an ONNX model: it is {}", file.path(), description));
}

}  // namespace

void refuse_placeholder(const SourceFile& file) {
  const std::string text = as_text(head_of(file));
  if (text.starts_with("version https://git-lfs")) {
    throw FileError(fmt::format("'{}' is a Git LFS pointer; fetch the real file with 'git lfs pull'", file.path()));
  }
  if (text.starts_with("<!doctype html") || text.starts_with("<html>") || text.starts_with("<html ")) {
    throw FileError(fmt::format("'{}' is an HTML page; download the raw file instead", file.path()));
  }
}

void refuse_other_formats(const SourceFile& file) {
  if (file.size() == 0) refuse(file, "empty");
  refuse_placeholder(file);
  const std::string head = head_of(file);
  for (const Format& format : kFormats) {
    if (head.size() < format.offset || head.compare(format.offset, format.magic.size(), format.magic) != 0) continue;
    // A model's weights could spell a signature that lies far in.
    if (format.offset < 8 || head.front() != tag::model::kIrVersion) refuse(file, format.description);
  }
}

void refuse_malformed(const SourceFile& file, const wire::Malformed& fault) {
  const std::string head = head_of(file);
  if (is_text(head)) {
    const bool is_json = as_text(head).starts_with('{');
    refuse(file, is_json ? "JSON text" : head.contains("ir_version") ? "ONNX as text; save it in binary form" : "text");
  }
  if (head.front() != tag::model::kIrVersion) throw FileError(fmt::format("'{}' is not an ONNX model", file.path()));
  if (fault.missing_bytes == 0) throw FileError(fmt::format("'{}' is damaged, or is not an ONNX model", file.path()));
  throw FileError(fmt::format("'{}' is truncated: it ends after {} bytes, and at least {} more are missing",
                              file.path(), file.size(), fault.missing_bytes));
}

}  // namespace onnxslim::io
