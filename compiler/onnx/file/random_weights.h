// Makes up weights that keep a network's activations near 1, judging by what reads each of them.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>

#include "compiler/onnx/file/file.h"

namespace systola::onnx_import {

class RandomWeights {
 public:
  struct Use {
    const OnnxNode* node = nullptr;  // null if nothing reads the tensor
    int64_t input = -1;

    bool by(std::string_view op) const { return node != nullptr && node->op == op; }
    bool by_any_with(std::string_view part) const {
      return node != nullptr && node->op.find(part) != std::string::npos;
    }
  };

  // The file must outlive this.
  explicit RandomWeights(const OnnxModel::File& file);

  // A stand-in for the model's tensor `name`, seeded by the name and scaled to suit its reader.
  LazyTensor value(const std::string& name, const TensorType& type, bool has_nibbles) const;

 private:
  Use first_use(std::string_view name) const;

  std::unordered_map<std::string_view, Use> first_uses_;
};

}  // namespace systola::onnx_import
