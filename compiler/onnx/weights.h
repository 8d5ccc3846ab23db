// The values of a file's tensors: inline, in an external file, or made up.
#pragma once

#include <functional>

#include "compiler/onnx/file.h"

namespace systola::onnx_import {

// `fill` writes the tensor's bytes as ONNX stores them.
Tensor tensor_from_bytes(const TensorType& type, const std::function<void(std::byte*)>& fill);

// True if the data is external and its file is not there. Opens nothing.
bool is_absent(const StoredTensor& tensor);
// Opens an external file only when the value is asked for.
LazyTensor stored_value(const StoredTensor& tensor);
// A stand-in for the model's tensor `name`, seeded by the name and scaled to suit its reader.
LazyTensor random_value(const OnnxModel::File& file, const std::string& name,
                        const TensorType& type);

}  // namespace systola::onnx_import
