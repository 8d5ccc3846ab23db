// The files of `--output-dir`.
#pragma once

#include <filesystem>
#include <span>

#include "core/tensor.h"

namespace systola::cli {

void write_outputs(const std::filesystem::path& folder, std::span<const Tensor> outputs);
std::filesystem::path output_path(const std::filesystem::path& folder, size_t index);

}  // namespace systola::cli
