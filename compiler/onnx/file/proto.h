// For the few sources that work on a file's protobuf messages themselves.
#pragma once

#include "compiler/onnx/file/file.h"

namespace onnx {
class ModelProto;
class TensorProto;
}  // namespace onnx

namespace systola::onnx_import {

// Messages do not name the file.
void read_model_proto(const std::filesystem::path& path, onnx::ModelProto& model);
// Empties `proto`, so that a model's weights are never in memory twice.
StoredTensor take_tensor(onnx::TensorProto& proto, const std::filesystem::path& model);

}  // namespace systola::onnx_import
