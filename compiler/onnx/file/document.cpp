#include "compiler/onnx/file/document.h"

#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/onnx/file/proto.h"
#include "compiler/onnx/file/weights.h"
#include "core/arithmetic.h"
#include "core/io/files.h"

namespace systola::onnx_import {
namespace {

namespace fs = std::filesystem;
using onnx::TensorProto;

// Finds the tensors and the nodes of a model, in all its graphs and functions.
struct Contents {
  std::map<std::string, TensorProto*>& tensors;
  std::vector<std::pair<std::string, std::string>>& nodes;

  void add_model(onnx::ModelProto& model) {
    add_graph(*model.mutable_graph(), "");
    for (onnx::FunctionProto& function : *model.mutable_functions()) {
      const std::string scope = fmt::format("{} {}/", function.name(), nodes.size());
      for (onnx::NodeProto& node : *function.mutable_node()) add_node(node, scope);
    }
  }

  void add_graph(onnx::GraphProto& graph, const std::string& scope) {
    for (TensorProto& tensor : *graph.mutable_initializer())
      tensors[scope + tensor.name()] = &tensor;
    for (onnx::SparseTensorProto& sparse : *graph.mutable_sparse_initializer()) {
      const std::string name = scope + sparse.values().name();
      tensors["the values of " + name] = sparse.mutable_values();
      tensors["the indices of " + name] = sparse.mutable_indices();
    }
    for (onnx::NodeProto& node : *graph.mutable_node()) add_node(node, scope);
  }

  void add_node(onnx::NodeProto& node, const std::string& scope) {
    const std::string result = scope + (node.output().empty() ? "" : node.output(0));
    std::string text = fmt::format("{}.{} {} {}", node.domain(), node.op_type(),
                                   fmt::join(node.input(), "\n"), fmt::join(node.output(), "\n"));
    for (onnx::AttributeProto& attribute : *node.mutable_attribute()) {
      const std::string place = fmt::format("{}/{}", result, attribute.name());
      if (attribute.has_t()) {
        tensors[node.op_type() == "Constant" ? result : place] = attribute.mutable_t();
      } else if (attribute.has_g()) {
        add_graph(*attribute.mutable_g(), place + "/");
      } else {
        text += attribute.SerializeAsString();
      }
    }
    nodes.emplace_back(node.name().empty() ? result : node.name(), std::move(text));
  }
};

void set_bytes(TensorProto& proto, const Tensor& data) {
  proto.clear_float_data();
  proto.clear_double_data();
  proto.clear_int32_data();
  proto.clear_external_data();
  proto.clear_data_location();
  proto.set_raw_data(reinterpret_cast<const char*>(data.data()), data.size_bytes());
}

void read_in(TensorProto& proto, const fs::path& model) {
  TensorProto copy = proto;
  StoredTensor stored = take_tensor(copy, model);
  if (const std::optional<TensorType> type = stored.data_type()) {
    stored.onnx_type = TensorProto::UINT8;
    stored.shape = {type->size_bytes()};
  }
  set_bytes(proto, stored_value(stored).get());
}

Tensor to_bfloat16(const Tensor& value) {
  const Tensor floats = value.cast(DType::f32);
  Tensor halves = Tensor::uninitialized(DType::u16, value.shape());
  std::ranges::transform(floats.values<float>(), halves.values<uint16_t>().begin(), [](float x) {
    const auto bits = std::bit_cast<uint32_t>(x);
    return static_cast<uint16_t>(std::isnan(x) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  });
  return halves;
}

std::string type_text(const TensorProto& proto) {
  return fmt::format("{}[{}]", onnx_type_name(proto.data_type()),
                     shape_text({proto.dims().begin(), proto.dims().end()}));
}

}  // namespace

bool is_real_type(int64_t onnx_type) {
  return onnx_type == TensorProto::FLOAT || onnx_type == TensorProto::FLOAT16 ||
         onnx_type == TensorProto::BFLOAT16 || onnx_type == TensorProto::DOUBLE;
}

std::set<std::string> weight_files(const fs::path& path) {
  return within(path.string(), [&] {
    onnx::ModelProto model;
    read_model_proto(path, model);
    std::map<std::string, TensorProto*> tensors;
    std::vector<std::pair<std::string, std::string>> nodes;
    Contents{tensors, nodes}.add_model(model);
    std::set<std::string> files;
    for (const auto& [name, tensor] : tensors) {
      if (tensor->data_location() != TensorProto::EXTERNAL) continue;
      const StoredTensor stored = take_tensor(*tensor, path);
      if (const auto* data = std::get_if<ExternalData>(&stored.data)) files.insert(data->location);
    }
    return files;
  });
}

Document::Document(const fs::path& path)
    : path_(path), model_(std::make_shared<onnx::ModelProto>()) {
  within(path.string(), [&] {
    read_model_proto(path, *model_);
    Contents{tensors_, nodes_}.add_model(*model_);
    for (const auto& [name, tensor] : tensors_) {
      if (tensor->data_location() == TensorProto::EXTERNAL) read_in(*tensor, path);
    }
  });
}

Tensor Document::get(const std::string& name) const {
  TensorProto copy = *tensors_.at(name);
  return within(path_.string(), [&] { return stored_value(take_tensor(copy, path_)).get(); });
}

void Document::set(const std::string& name, const Tensor& value) {
  TensorProto& proto = *tensors_.at(name);
  set_bytes(proto, proto.data_type() == TensorProto::BFLOAT16
                       ? to_bfloat16(value)
                       : value.cast(dtype_from_onnx(proto.data_type()).value()));
}

void Document::require_graph_of(const Document& first) const {
  const auto differ = [&](const std::string& how) {
    refuse("{}: it differs from {} in more than its weights: {}", path_.string(),
           first.path_.string(), how);
  };
  for (const auto& [name, theirs] : first.tensors_) {
    if (!tensors_.contains(name)) differ(fmt::format("it has no tensor '{}'", name));
    const TensorProto& own = *tensors_.at(name);
    if (type_text(own) != type_text(*theirs))
      differ(fmt::format("'{}' is {}, not {}", name, type_text(own), type_text(*theirs)));
    if (!is_real_type(own.data_type()) && own.SerializeAsString() != theirs->SerializeAsString() &&
        get(name) != first.get(name))
      differ(fmt::format("'{}' has other values, and {} has no mean", name, type_text(own)));
  }
  for (const auto& [name, tensor] : tensors_) {
    if (!first.tensors_.contains(name)) differ(fmt::format("it also has the tensor '{}'", name));
  }
  const auto text = &decltype(nodes_)::value_type::second;
  const auto [own, theirs] = std::ranges::mismatch(nodes_, first.nodes_, {}, text, text);
  if (own != nodes_.end()) differ(fmt::format("node '{}' is another", own->first));
  if (theirs != first.nodes_.end()) differ(fmt::format("it has no node '{}'", theirs->first));
}

Document Document::mean_of(std::span<const fs::path> paths, std::span<const double> shares) {
  Document mean(paths.front());
  const auto require_finite = [](double x, const fs::path& path, const std::string& name) {
    if (!std::isfinite(x))
      refuse("{}: '{}' holds {} where another model has a number", path.string(), name, x);
  };
  // Sums are of differences from the first, so that what all agree on keeps its bits.
  std::map<std::string, Tensor> sums;
  for (size_t m = 1; m < paths.size(); ++m) {
    const Document other(paths[m]);
    other.require_graph_of(mean);
    for (const auto& [name, proto] : mean.tensors_) {
      if (!is_real_type(proto->data_type())) continue;
      const Tensor first = mean.get(name).cast(DType::f64);
      const Tensor own = other.get(name).cast(DType::f64);
      if (own == first) continue;
      if (!sums.contains(name)) sums[name] = first.view(Layout::dense(first.shape()));
      const std::span<double> sum = sums[name].values<double>();
      for (size_t i = 0; i < sum.size(); ++i) {
        const double a = first.values<double>()[i];
        const double b = own.values<double>()[i];
        if (a == b || (std::isnan(a) && std::isnan(b))) continue;
        require_finite(a, paths.front(), name);
        require_finite(b, paths[m], name);
        sum[i] += shares[m] * (b - a);
      }
    }
  }
  for (const auto& [name, sum] : sums) mean.set(name, sum);
  return mean;
}

void Document::write(const fs::path& path, int64_t most_bytes) const {
  if (std::cmp_less_equal(model_->ByteSizeLong(), most_bytes))
    return write_file(path, model_->SerializeAsString());
  // Runtimes map larger tensors into memory, and need smaller ones for shapes.
  constexpr int64_t kPageBytes = 4096;
  Document lean = *this;
  lean.model_ = std::make_shared<onnx::ModelProto>(*model_);
  Contents{lean.tensors_, lean.nodes_}.add_graph(*lean.model_->mutable_graph(), "");
  const std::string location = path.filename().string() + ".data";
  std::string data;
  for (const auto& [name, tensor] : lean.tensors_) {
    if (tensor == tensors_.at(name) || std::ssize(tensor->raw_data()) < kPageBytes) continue;
    data.resize(round_up(std::ssize(data), kPageBytes));
    for (const auto& [key, value] : {std::pair{"location", location},
                                     {"offset", std::to_string(data.size())},
                                     {"length", std::to_string(tensor->raw_data().size())}}) {
      onnx::StringStringEntryProto& entry = *tensor->add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    data += std::exchange(*tensor->mutable_raw_data(), {});
    tensor->clear_raw_data();
    tensor->set_data_location(TensorProto::EXTERNAL);
  }
  write_file(path.parent_path() / location, data);
  write_file(path, lean.model_->SerializeAsString());
}

}  // namespace systola::onnx_import
