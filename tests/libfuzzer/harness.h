#pragma once

#include <fmt/base.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

#include "lib/error.h"

namespace onnxslim::test {

/// Each harness defines this. It may throw Error, which is how a reader refuses; anything else is a finding.
void try_input(std::string_view input);

inline void expect(bool condition, const char* what) {
  if (condition) return;
  fmt::println(stderr, "not so: {}", what);
  std::abort();
}

/// A new, empty folder under $TMPDIR.
inline std::filesystem::path new_folder() {
  std::string path = std::filesystem::temp_directory_path() / "onnxslim-XXXXXX";
  expect(mkdtemp(path.data()) != nullptr, "a temporary folder can be made");
  return path;
}

inline void put_file(const std::filesystem::path& path, std::string_view bytes) { std::ofstream(path) << bytes; }

}  // namespace onnxslim::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    onnxslim::test::try_input({reinterpret_cast<const char*>(data), size});
  } catch (const onnxslim::Error& error) {
    onnxslim::test::expect(*error.what() != '\0', "a refusal says why");
  }
  return 0;
}
