// Settles the shapes of a model's inputs, from their declarations and the user's options.
#pragma once

#include <vector>

#include "compiler/onnx/import.h"

namespace systola::onnx_import {

// A type for each of `inputs`, by the rules of ImportOptions.
std::vector<TensorType> input_types(const std::vector<ValueInfo>& inputs,
                                    const ImportOptions& options);

}  // namespace systola::onnx_import
