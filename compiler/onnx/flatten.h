// Gives a model one scope: inlines its functions, and renames what the branches of an If define.
#pragma once

namespace onnx {
class ModelProto;
}

namespace systola::onnx_import {

// The attribute in which an inlined node carries its function's opset. No ONNX name has a space.
constexpr const char* kOpsetAttribute = "function opset";

// Afterwards no node calls a function of the model, and no name is defined in two graphs.
void flatten_scopes(onnx::ModelProto& model);

}  // namespace systola::onnx_import
