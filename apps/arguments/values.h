#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "passes/input_shapes.h"

// Flag values as people type them. Each function throws Error for a value that it cannot read.
namespace onnxslim {

using Words = std::vector<std::string>;

/// "1,3,224,224", "[1, 3, 224, 224]" or "1x3x224x224". A name, "?" or -1 stands for a dynamic dim.
std::vector<DeclaredDim> parse_dims(std::string_view text);

/// NAME:SHAPE entries, which the shell may have split at any space or left in one word.
std::vector<InputShape> parse_input_shapes(const Words& words);

struct InputFile {
  std::string name;  // Empty for a model's only input.
  std::string path;
};

/// Takes the NAME:FILE.npy entries out of `words`.
std::vector<InputFile> extract_input_files(Words& words);

/// "fp16", "FP16", "float16", "half" and so on, or nothing.
std::optional<DType> parse_dtype(std::string_view text);

/// "4096", "1e6", "64k", "1.5 MiB", or "none" for the largest number.
uint64_t parse_byte_size(std::string_view text);

/// The items of lists such as "a,b" or "[a, b]". A word that `is_name` accepts stays whole.
Words split_list(const Words& words, const std::function<bool(const std::string&)>& is_name = {});

}  // namespace onnxslim
