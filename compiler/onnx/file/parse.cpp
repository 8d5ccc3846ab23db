// Turns protobuf messages into the structs of file.h, and checks that they make sense.
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>
#include <set>

#include "compiler/onnx/file/file.h"
#include "compiler/onnx/file/flatten.h"
#include "compiler/onnx/file/proto.h"
#include "compiler/onnx/file/weights.h"
#include "compiler/onnx/node_order.h"
#include "core/io/checked_read.h"
#include "core/io/file_guard.h"
#include "core/io/file_kinds.h"

namespace systola::onnx_import {
namespace {

namespace fs = std::filesystem;
namespace io = google::protobuf::io;

// A subgraph is three messages deep. Protobuf's own limit would come before ours on subgraphs.
constexpr int kDeepestMessage = 1000;

static_assert(std::endian::native == std::endian::little, "ONNX's raw data is little-endian");

// TensorProto.DataType, by number, in NumPy's spelling.
constexpr std::array kTypeNames{
    "undefined",      "float32",  "uint8",        "int8",           "uint16",
    "int16",          "int32",    "int64",        "string",         "bool",
    "float16",        "float64",  "uint32",       "uint64",         "complex64",
    "complex128",     "bfloat16", "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
    "float8e5m2fnuz", "uint4",    "int4",         "float4e2m1",     "float8e8m0",
    "uint2",          "int2"};

void require_count(int64_t found, int64_t needed, const char* unit, const TensorType& type) {
  if (found != needed) refuse("it holds {} {}, but {} needs {}", found, unit, type.text(), needed);
}

template <class T>
Tensor from_field(const google::protobuf::RepeatedField<T>& field, const TensorType& type,
                  DType stored_as) {
  require_count(field.size(), type.count(), "elements", type);
  Tensor tensor = Tensor::uninitialized(type.dtype, type.shape);
  if (!field.empty()) {
    cast_elements(dtype_of<T>(), field.data(), stored_as, tensor.data(), field.size());
  }
  return tensor;
}

Tensor inline_data(const onnx::TensorProto& proto, const TensorType& type) {
  if (proto.has_raw_data()) {
    const std::string& raw = proto.raw_data();
    require_count(std::ssize(raw), type.size_bytes(), "bytes", type);
    return tensor_from_bytes(type, [&](std::byte* to) { std::memcpy(to, raw.data(), raw.size()); });
  }
  switch (type.dtype) {
    case DType::f32: return from_field(proto.float_data(), type, type.dtype);
    case DType::f64: return from_field(proto.double_data(), type, type.dtype);
    case DType::i64: return from_field(proto.int64_data(), type, type.dtype);
    case DType::u32:
    case DType::u64: return from_field(proto.uint64_data(), type, type.dtype);
    case DType::f16: return from_field(proto.int32_data(), type, DType::u16);  // as bit patterns
    default: return from_field(proto.int32_data(), type, type.dtype);
  }
}

int64_t byte_count(const onnx::StringStringEntryProto& entry) {
  const std::string& text = entry.value();
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < 0) {
    refuse("its external data has the {} '{}', which is no number of bytes", entry.key(), text);
  }
  return count;
}

ExternalData external_data(const onnx::TensorProto& proto, const TensorType& type,
                           const fs::path& model) {
  ExternalData data{.model = model};
  for (const auto& entry : proto.external_data()) {
    if (entry.key() == "location") data.location = entry.value();
    if (entry.key() == "offset") data.offset_bytes = byte_count(entry);
    if (entry.key() == "length") require_count(byte_count(entry), type.size_bytes(), "bytes", type);
  }
  const fs::path location = fs::path(data.location).lexically_normal();
  if (location.empty()) refuse("its external data has no location");
  if (data.location.find('\0') != std::string::npos) refuse("its external data's name is damaged");
  if (model.empty()) {
    refuse("its values are in the file '{}', so the model must be loaded from its path",
           data.location);
  }
  if (location.is_absolute() || *location.begin() == "..") {
    refuse("its external data '{}' lies outside the model's folder", data.location);
  }
  note_input(data.path());
  return data;
}

StoredTensor take_sparse(onnx::SparseTensorProto& proto, const fs::path& model) {
  const StoredTensor values = take_tensor(*proto.mutable_values(), model);
  const StoredTensor indices = take_tensor(*proto.mutable_indices(), model);
  return within(fmt::format("sparse tensor '{}'", values.name), [&] {
    return made_dense(values, indices, {proto.dims().begin(), proto.dims().end()});
  });
}

Attribute take_attribute(onnx::AttributeProto& proto, const fs::path& model) {
  using Proto = onnx::AttributeProto;
  switch (proto.type()) {
    case Proto::INT: return proto.i();
    case Proto::FLOAT: return proto.f();
    case Proto::STRING: return proto.s();
    case Proto::INTS: return Dims(proto.ints().begin(), proto.ints().end());
    case Proto::FLOATS: return std::vector<float>(proto.floats().begin(), proto.floats().end());
    case Proto::STRINGS:
      return std::vector<std::string>(proto.strings().begin(), proto.strings().end());
    case Proto::TENSOR: return take_tensor(*proto.mutable_t(), model);
    case Proto::SPARSE_TENSOR: return take_sparse(*proto.mutable_sparse_tensor(), model);
    default: return {};
  }
}

std::vector<OnnxNode> take_graph(onnx::GraphProto& graph, OnnxModel::File& file);

void take_subgraph(onnx::AttributeProto& proto, OnnxNode& node, OnnxModel::File& file) {
  Subgraph subgraph{.name = proto.name(), .nodes = take_graph(*proto.mutable_g(), file)};
  std::set<std::string> defined{""};
  for (const auto& input : proto.g().input()) {
    if (!file.initializers.contains(input.name()))
      defined.insert(subgraph.inputs.emplace_back(input.name()));
  }
  const auto read = [&](const std::string& tensor) {
    if (!defined.insert(tensor).second) return;
    node.inputs.push_back(tensor);
    ++node.captured;
  };
  for (const OnnxNode& inner : subgraph.nodes) {
    std::ranges::for_each(inner.inputs, read);
    defined.insert(inner.outputs.begin(), inner.outputs.end());
  }
  for (const auto& output : proto.g().output()) {
    if (output.name().empty())
      refuse("node '{}': an output of its {} has no name", node.name, subgraph.name);
    read(subgraph.outputs.emplace_back(output.name()));
  }
  node.subgraphs.push_back(std::move(subgraph));
}

OnnxNode take_node(onnx::NodeProto& proto, OnnxModel::File& file) {
  OnnxNode node{.name = proto.name(),
                .domain = is_onnx_domain(proto.domain()) ? "" : proto.domain(),
                .op = proto.op_type(),
                .inputs = {proto.input().begin(), proto.input().end()},
                .outputs = {proto.output().begin(), proto.output().end()}};
  tidy(node);
  for (onnx::AttributeProto& attribute : *proto.mutable_attribute()) {
    if (attribute.name() == kOpsetAttribute) {
      node.opset = attribute.i();
    } else {
      node.attributes[attribute.name()] = take_attribute(attribute, file.path);
      if (attribute.has_g()) take_subgraph(attribute, node, file);
    }
  }
  return node;
}

// The initializers go to `file`.
std::vector<OnnxNode> take_graph(onnx::GraphProto& graph, OnnxModel::File& file) {
  const auto add = [&](const StoredTensor& tensor) {
    if (!file.initializers.emplace(tensor.name, tensor).second) {
      refuse("two initializers are named '{}'", tensor.name);
    }
  };
  for (onnx::TensorProto& proto : *graph.mutable_initializer()) add(take_tensor(proto, file.path));
  for (auto& proto : *graph.mutable_sparse_initializer()) add(take_sparse(proto, file.path));
  std::vector<OnnxNode> nodes;
  for (onnx::NodeProto& node : *graph.mutable_node()) nodes.push_back(take_node(node, file));
  return nodes;
}

ValueInfo value_info(const onnx::ValueInfoProto& proto) {
  // An optional tensor must be there.
  const onnx::TypeProto& type = proto.type();
  const auto& tensor =
      (type.has_optional_type() ? type.optional_type().elem_type() : type).tensor_type();
  ValueInfo info{proto.name(), dtype_from_onnx(tensor.elem_type())};
  info.narrow = narrow_type(tensor.elem_type());
  if (info.narrow != nullptr) info.dtype = info.narrow->held;
  if (!tensor.has_shape()) return info;
  info.dims.emplace();
  for (const auto& dim : tensor.shape().dim()) {
    // Some exporters write an open dimension as -1.
    const bool fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    info.dims->push_back({fixed ? std::optional(dim.dim_value()) : std::nullopt, dim.dim_param()});
  }
  return info;
}

// False if it is damaged. Says what the file is instead, where its first bytes tell.
bool parse_message(io::ZeroCopyInputStream&& bytes, std::string_view head, size_t size_bytes,
                   google::protobuf::MessageLite& message) {
  if (head.empty()) refuse("the file is empty");
  refuse_lfs_pointer(head);
  io::CodedInputStream stream(&bytes);
  stream.SetRecursionLimit(kDeepestMessage);
  if (size_bytes <= INT32_MAX && message.ParseFromCodedStream(&stream) &&
      stream.ConsumedEntireMessage())
    return true;
  if (const auto kind = kind_of(head)) {
    refuse("this is {}, not ONNX{}{}", kind->name, kind->to_onnx.empty() ? "" : "; ",
           kind->to_onnx);
  }
  if (size_bytes > INT32_MAX) {
    refuse("it exceeds the 2 GiB of one ONNX file; save its weights as external data");
  }
  return false;
}

bool read_message(const fs::path& path, google::protobuf::MessageLite& message) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) {
    refuse("{}", error                           ? error.message()
                 : fs::is_directory(path, error) ? "this is a folder, not a regular file"
                                                 : "this is not a regular file");
  }
  note_input(path);
  std::ifstream stream(path, std::ios::binary);
  if (!stream) refuse("the file cannot be opened");
  return parse_message(io::IstreamInputStream(&stream), first_bytes(path, kHeadBytes),
                       fs::file_size(path), message);
}

int64_t onnx_opset(const onnx::ModelProto& model) {
  if (model.opset_import().empty()) refuse("the model names no opset; the file may be cut short");
  for (const auto& opset : model.opset_import()) {
    if (is_onnx_domain(opset.domain())) return opset.version();
  }
  return 0;
}

[[noreturn]] void refuse_unreadable(const onnx::ModelProto& read_so_far) {
  // Protobuf does not say whether it stopped at damage or at its limit on depth.
  check_nesting(read_so_far);
  refuse("this is not an ONNX model, or it is cut short or damaged");
}

OnnxModel::File take_model(onnx::ModelProto& model, const fs::path& path) {
  if (!model.has_graph()) refuse_unreadable(model);
  OnnxModel::File file{.path = path, .opset = onnx_opset(model)};
  flatten_scopes(model);
  onnx::GraphProto& graph = *model.mutable_graph();
  file.nodes = take_graph(graph, file);
  for (const auto& input : graph.input()) {
    if (!file.initializers.contains(input.name())) file.inputs.push_back(value_info(input));
  }
  for (const auto& output : graph.output()) file.outputs.push_back(value_info(output));
  return file;
}

}  // namespace

std::string onnx_type_name(int64_t onnx_type) {
  if (onnx_type < 0 || onnx_type >= std::ssize(kTypeNames)) return fmt::format("#{}", onnx_type);
  return kTypeNames[onnx_type];
}

std::optional<DType> dtype_from_onnx(int64_t onnx_type) {
  return dtype_named(onnx_type_name(onnx_type));
}

StoredTensor take_tensor(onnx::TensorProto& proto, const fs::path& model) {
  onnx::TensorProto taken;
  taken.Swap(&proto);
  StoredTensor tensor{taken.name(), taken.data_type(), {taken.dims().begin(), taken.dims().end()}};
  within(fmt::format("tensor '{}'", tensor.name), [&] {
    for (const int64_t size : tensor.shape) {
      if (size < 0) refuse("it has a dimension of {}", size);
    }
    if (const std::optional<TensorType> type = tensor.data_type()) {
      if (taken.data_location() == onnx::TensorProto::EXTERNAL) {
        tensor.data = external_data(taken, *type, model);
      } else {
        tensor.data = inline_data(taken, *type);
      }
    }
  });
  return tensor;
}

void read_model_proto(const fs::path& path, onnx::ModelProto& model) {
  if (!read_message(path, model) || !model.has_graph()) refuse_unreadable(model);
}

OnnxModel::File parse_model(const fs::path& path) {
  onnx::ModelProto model;
  read_model_proto(path, model);
  return take_model(model, path);
}

OnnxModel::File parse_model_bytes(std::string_view bytes) {
  onnx::ModelProto model;
  if (!parse_message(io::ArrayInputStream(bytes.data(), static_cast<int>(bytes.size())), bytes,
                     bytes.size(), model))
    refuse_unreadable(model);
  return take_model(model, {});
}

Tensor read_tensor_proto(const fs::path& path) {
  return within(path.string(), [&] {
    onnx::TensorProto proto;
    if (!read_message(path, proto) || proto.data_type() == onnx::TensorProto::UNDEFINED) {
      refuse("this is not an ONNX tensor, or it is cut short or damaged");
    }
    return stored_value(take_tensor(proto, path)).get();
  });
}

}  // namespace systola::onnx_import
