#include "compiler/onnx/import.h"

#include <algorithm>
#include <set>

#include "compiler/onnx/file/weights.h"
#include "compiler/onnx/importer.h"
#include "compiler/onnx/node_order.h"
#include "core/text.h"

namespace systola::onnx_import {
namespace {

// A line for each operator and reason, with all of its nodes.
std::string unsupported_text(const std::vector<Unsupported>& nodes) {
  std::map<std::string, std::vector<std::string>> groups;
  for (const Unsupported& node : nodes) {
    groups[node.op + ": " + node.reason].push_back("'" + node.node + "'");
  }
  std::string text = counted(std::ssize(nodes), "unsupported node") + ":";
  for (const auto& [cause, names] : groups) text += fmt::format("\n  {} ({})", cause, join(names));
  return text;
}

}  // namespace

ValueInfo ValueInfo::of(std::string name, const TensorType& type) {
  std::vector<Dim> dims;
  for (const int64_t size : type.shape) dims.push_back({size});
  return {std::move(name), type.dtype, std::move(dims)};
}

bool ValueInfo::is_settled() const {
  return dims && std::ranges::all_of(*dims, [](const Dim& dim) { return dim.size.has_value(); });
}

std::string ValueInfo::type_text() const {
  const std::string element = narrow != nullptr
                                  ? onnx_type_name(narrow->onnx_type)
                                  : std::string(dtype ? name_of(*dtype) : "unsupported");
  if (!dims) return fmt::format("{}[...]", element);
  std::vector<std::string> parts;
  for (const Dim& dim : *dims) {
    parts.push_back(dim.size ? std::to_string(*dim.size) : dim.name.empty() ? "?" : dim.name);
  }
  return fmt::format("{}[{}]", element, parts.empty() ? "scalar" : join(parts, " x "));
}

OnnxModel OnnxModel::load(const std::filesystem::path& path) {
  return of(within(path.string(), [&] { return parse_model(path); }));
}

OnnxModel OnnxModel::parse(std::string_view bytes, const std::string& name) {
  File file = within(name, [&] { return parse_model_bytes(bytes); });
  file.path = name;
  return of(std::move(file));
}

OnnxModel OnnxModel::of(File file) {
  within(file.path.string(), [&] { sort_nodes(file); });
  OnnxModel model;
  model.file_ = std::make_shared<const File>(std::move(file));
  return model;
}

std::string OnnxModel::name() const {
  return file_->path.string();
}

std::vector<ValueInfo> OnnxModel::inputs() const {
  return file_->inputs;
}

std::vector<ValueInfo> OnnxModel::outputs() const {
  return file_->outputs;
}

int64_t OnnxModel::opset() const {
  return file_->opset;
}

std::map<std::string, int64_t> OnnxModel::operator_counts() const {
  std::map<std::string, int64_t> counts;
  for (const OnnxNode& node : file_->nodes) ++counts[node.full_op()];
  return counts;
}

std::vector<std::string> OnnxModel::absent_weight_files() const {
  std::set<std::string> files;
  const auto visit = [&](const StoredTensor& tensor) {
    if (is_absent(tensor)) files.insert(std::get<ExternalData>(tensor.data).location);
  };
  for (const auto& [name, tensor] : file_->initializers) visit(tensor);
  for (const OnnxNode& node : file_->nodes) {
    for (const auto& [name, attribute] : node.attributes) {
      if (const auto* tensor = std::get_if<StoredTensor>(&attribute)) visit(*tensor);
    }
  }
  return {files.begin(), files.end()};
}

graph::Graph OnnxModel::import(const ImportOptions& options) const {
  graph::Flow flow = import_flow(options);
  for (const graph::Block& block : flow.blocks) {
    if (block.jump) refuse("{}: the data decides what node '{}' does", name(), block.jump->node);
  }
  return std::move(flow.graph);
}

graph::Flow OnnxModel::import_flow(const ImportOptions& options) const {
  Survey result = survey(options);
  if (result.flow) return *std::move(result.flow);
  refuse("{}: {}", file_->path.string(),
         result.unsupported.empty() ? result.problem : unsupported_text(result.unsupported));
}

Survey OnnxModel::survey(const ImportOptions& options) const {
  return import_graph(*file_, options);
}

}  // namespace systola::onnx_import
