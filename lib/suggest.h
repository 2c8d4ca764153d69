#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onnxslim {

/// With ASCII letters in lower case.
std::string lowercase(std::string_view text);

/// The number of characters to insert, delete or replace, letter case aside.
size_t edit_distance(std::string_view a, std::string_view b);

/// The end of a message about a misspelt name, as in "; did you mean 'a' or 'b'?". Empty if there is no candidate.
std::string suggestion(std::string_view misspelt, std::vector<std::string> candidates);

}  // namespace onnxslim
