// An ONNX file whose weights can be changed. All else is written back as it was read, even what
// the importer does not know.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>

#include "core/tensor.h"

namespace onnx {
class ModelProto;
class TensorProto;
}  // namespace onnx

namespace systola::onnx_import {

class Document {
 public:
  // It also reads any external weights.
  explicit Document(const std::filesystem::path& path);

  // The weighted mean of models that differ only in their real-valued tensors. Refuses any other
  // difference by name. The shares add up to 1.
  static Document mean_of(std::span<const std::filesystem::path> paths,
                          std::span<const double> shares);

  // Of an initializer, or of what a Constant node gives. It is rounded to the tensor's own type.
  void set(const std::string& name, const Tensor& value);
  // A model that would exceed `most_bytes` gets its larger tensors in PATH.data.
  void write(const std::filesystem::path& path, int64_t most_bytes = INT32_MAX) const;

 private:
  Tensor get(const std::string& name) const;
  void require_graph_of(const Document& first) const;

  std::filesystem::path path_;
  std::shared_ptr<onnx::ModelProto> model_;
  std::map<std::string, onnx::TensorProto*> tensors_;
  // Each node's name, and all that it is but for its tensors.
  std::vector<std::pair<std::string, std::string>> nodes_;
};

// The files that hold a model's external weights, relative to its folder. None is opened.
std::set<std::string> weight_files(const std::filesystem::path& path);

// Those of weights that can be trained or averaged.
bool is_real_type(int64_t onnx_type);

}  // namespace systola::onnx_import
