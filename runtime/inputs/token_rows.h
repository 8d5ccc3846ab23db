// Reads token ids from a file.
#pragma once

#include <filesystem>
#include <vector>

#include "core/shape.h"

namespace systola::runtime {

// A tensor of one or two axes, or text with a row on each line, where spaces, commas and brackets
// part the ids. A column is one row. There is at least one id.
std::vector<Dims> read_token_rows(const std::filesystem::path& file);

}  // namespace systola::runtime
