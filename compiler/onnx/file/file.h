// An ONNX file as plain structs, so that few sources have to include protobuf.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/onnx/file/narrow_types.h"
#include "compiler/onnx/import.h"

namespace systola::onnx_import {

// The element type with this number in TensorProto.DataType, if we have it.
std::optional<DType> dtype_from_onnx(int64_t onnx_type);
// "bfloat16". Also for the types that we do not have.
std::string onnx_type_name(int64_t onnx_type);

struct ExternalData {
  std::filesystem::path model;
  std::string location;  // relative to the model's folder
  int64_t offset_bytes = 0;

  std::filesystem::path path() const { return model.parent_path() / location; }
};

// Stands for values that are made up from the tensor's name when they are needed.
struct SeededData {
  // Of each 4 along this axis, all but so many are zero.
  int64_t kept = 4;
  int axis = 0;
};

// An initializer, or an attribute's tensor.
struct StoredTensor {
  std::string name;
  int64_t onnx_type = 0;
  Dims shape;
  // Nothing, for an element type that we do not have.
  std::variant<std::monostate, Tensor, ExternalData, SeededData> data;

  // Of the data, if we have its element type.
  std::optional<TensorType> data_type() const {
    if (const NarrowType* narrow = narrow_type(onnx_type)) return narrow->stored(shape);
    const std::optional<DType> dtype = dtype_from_onnx(onnx_type);
    return dtype ? std::optional(TensorType{*dtype, shape}) : std::nullopt;
  }
};

// Nothing, for a subgraph or a kind that no supported operator takes.
using Attribute = std::variant<std::monostate, int64_t, float, std::string, Dims,
                               std::vector<float>, std::vector<std::string>, StoredTensor>;

struct OnnxNode;

// One side of an If, or the body of a loop. Its initializers are among the file's.
struct Subgraph {
  std::string name;  // of its attribute
  std::vector<std::string> inputs;
  std::vector<OnnxNode> nodes;
  std::vector<std::string> outputs;
};

struct OnnxNode {
  std::string name;    // made up if the file has none
  std::string domain;  // empty for ONNX's own
  std::string op;
  std::vector<std::string> inputs;  // an empty name is an absent input
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
  std::optional<int64_t> opset;  // that of the function that it was inlined from
  std::vector<Subgraph> subgraphs;
  size_t captured = 0;  // so many of the last inputs are what those read from outside

  // "Conv", "com.microsoft.QGemm"
  std::string full_op() const { return domain.empty() ? op : domain + "." + op; }
};

struct OnnxModel::File {
  std::filesystem::path path;
  int64_t opset = 0;
  std::vector<OnnxNode> nodes;  // each after those that it reads
  std::map<std::string, StoredTensor> initializers;
  std::vector<ValueInfo> inputs;
  std::vector<ValueInfo> outputs;
};

// The nodes are left in the file's order. Messages do not name the file.
OnnxModel::File parse_model(const std::filesystem::path& path);
OnnxModel::File parse_model_bytes(std::string_view bytes);

// A refusal that the inputs of a run would lift.
struct NeedsInputs : InputError {
  using InputError::InputError;
};

// Valid ONNX that we do not implement. The importer goes on, so as to list all such nodes at once.
struct NotImplemented : InputError {
  using InputError::InputError;
};

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... args) {
  throw NotImplemented(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace systola::onnx_import
