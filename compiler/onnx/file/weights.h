// The values of a file's tensors: inline, or in an external file.
#pragma once

#include <functional>

#include "compiler/onnx/file/file.h"

namespace systola::onnx_import {

// `fill` writes the tensor's bytes as ONNX stores them.
Tensor tensor_from_bytes(const TensorType& type, const std::function<void(std::byte*)>& fill);

// True if the data is external and its file is not there. Opens nothing.
bool is_absent(const StoredTensor& tensor);
// Refuses an external file that is there, but cannot give the tensor.
void check_external(const StoredTensor& tensor);
// Opens an external file only when the value is asked for.
LazyTensor stored_value(const StoredTensor& tensor);
// A sparse tensor, whose indices are flat or have a column for each axis.
StoredTensor made_dense(const StoredTensor& values, const StoredTensor& indices, const Dims& shape);

}  // namespace systola::onnx_import
