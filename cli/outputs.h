// The files of `--output-dir`.
#pragma once

#include <filesystem>
#include <span>

#include "core/tensor.h"

namespace systola::cli {

void write_outputs(const std::filesystem::path& folder, std::span<const Tensor> outputs);

}  // namespace systola::cli
