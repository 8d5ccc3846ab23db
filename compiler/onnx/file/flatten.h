// Gives a model one scope: inlines its functions, and renames what its subgraphs define.
#pragma once

#include <string_view>

namespace onnx {
class ModelProto;
}

namespace systola::onnx_import {

// The attribute in which an inlined node carries its function's opset. No ONNX name has a space.
constexpr const char* kOpsetAttribute = "function opset";

inline bool is_onnx_domain(std::string_view domain) {
  return domain.empty() || domain == "ai.onnx";
}

// Refuses subgraphs that are nested past the limit. The model may be one that was only partly read.
void check_nesting(const onnx::ModelProto& model);

// Afterwards no node calls a function of the model, and no name is defined in two graphs.
void flatten_scopes(onnx::ModelProto& model);

}  // namespace systola::onnx_import
