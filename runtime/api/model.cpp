// The API's models: read from a file or from bytes, or built in code.
#include <malloc.h>

#include <mutex>

#include "compiler/onnx/file/write.h"
#include "compiler/onnx/node_order.h"
#include "runtime/api/internals.h"

namespace systola::api {
namespace {

namespace fs = std::filesystem;

onnx_import::StoredTensor stored(const std::string& name, const v1::Tensor& tensor) {
  const Tensor& value = v1::Internals::of(tensor);
  return {name, onnx_import::onnx_type_of(value.dtype()), value.shape(), value};
}

onnx_import::OnnxNode onnx_node(const v1::Node& node) {
  onnx_import::OnnxNode own{
      .name = node.name, .op = node.op, .inputs = node.inputs, .outputs = node.outputs};
  onnx_import::tidy(own);
  for (const auto& attribute : node.attributes) {
    own.attributes[attribute.first] = std::visit(
        [&]<class T>(const T& value) -> onnx_import::Attribute {
          if constexpr (std::is_same_v<T, double>) {
            return static_cast<float>(value);
          } else if constexpr (std::is_same_v<T, v1::Tensor>) {
            return stored(attribute.first, value);
          } else {
            return value;
          }
        },
        attribute.second);
  }
  return own;
}

}  // namespace

FileStamp stamp_of(const fs::path& file) {
  std::error_code ignored;
  return {fs::absolute(file, ignored), fs::file_size(file, ignored),
          fs::last_write_time(file, ignored)};
}

std::vector<v1::Port> published(const std::vector<runtime::ValueInfo>& ports) {
  std::vector<v1::Port> all;
  for (const auto& [name, dtype, dims, narrow] : ports) {
    v1::Port& port = all.emplace_back(v1::Port{name});
    if (dtype) port.type = published(*dtype);
    if (!dims) continue;
    port.dims.emplace();
    for (const auto& dim : *dims) port.dims->push_back({dim.size, dim.name});
  }
  return all;
}

void release_free_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace systola::api

namespace systola_v1 {

using namespace systola::api;
using systola::onnx_import::OnnxModel;
using systola::runtime::Source;
using systola::runtime::ValueInfo;

Model Internals::model(Source source, std::optional<FileStamp> file) {
  const std::shared_ptr<const Source> shared(new Source(std::move(source)), [](const Source* old) {
    delete old;
    release_free_memory();
  });
  return Model(std::make_shared<const Model::State>(Model::State{
      shared, std::move(file), published(shared->inputs()), published(shared->outputs())}));
}

Model::Model(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Model Model::load(const std::filesystem::path& file) {
  // External weights are read later, perhaps from another working folder.
  const FileStamp stamp = stamp_of(file);
  return guarded([&] { return Internals::model(Source::load(stamp.path), stamp); });
}

Model Model::from_bytes(std::string_view bytes, const std::string& name) {
  return guarded([&] { return Internals::model(Source::parse(bytes, name)); });
}

const std::vector<Port>& Model::inputs() const {
  return state_->inputs;
}

const std::vector<Port>& Model::outputs() const {
  return state_->outputs;
}

struct ModelBuilder::State {
  std::mutex mutex;
  OnnxModel::File file;
};

ModelBuilder::ModelBuilder(int64_t opset) : state_(std::make_shared<State>()) {
  if (opset < 1) throw InputError(fmt::format("there is no opset {}", opset));
  state_->file.opset = opset;
}

ModelBuilder& ModelBuilder::input(const std::string& name, ElementType type, const Shape& shape) {
  ValueInfo info{name, internal(type), std::vector<ValueInfo::Dim>()};
  for (const int64_t size : shape) {
    if (size < -1) throw InputError(fmt::format("input '{}' cannot have the size {}", name, size));
    info.dims->push_back({size < 0 ? std::nullopt : std::optional(size)});
  }
  const std::lock_guard lock(state_->mutex);
  state_->file.inputs.push_back(std::move(info));
  return *this;
}

ModelBuilder& ModelBuilder::constant(const std::string& name, const Tensor& value) {
  const std::lock_guard lock(state_->mutex);
  if (!state_->file.initializers.emplace(name, stored(name, value)).second) {
    throw InputError(fmt::format("tensor '{}' is defined twice", name));
  }
  return *this;
}

ModelBuilder& ModelBuilder::node(const Node& node) {
  if (node.op == "If") throw InputError("a built model has no subgraphs, so it cannot hold an If");
  const std::lock_guard lock(state_->mutex);
  state_->file.nodes.push_back(onnx_node(node));
  return *this;
}

ModelBuilder& ModelBuilder::output(const std::string& name, std::optional<ElementType> type) {
  const std::lock_guard lock(state_->mutex);
  ValueInfo& info = state_->file.outputs.emplace_back(ValueInfo{name});
  if (type) info.dtype = internal(*type);
  return *this;
}

Model ModelBuilder::build(const std::string& name) const {
  const std::lock_guard lock(state_->mutex);
  OnnxModel::File file = state_->file;
  file.path = name;
  return guarded([&] { return Internals::model({name, OnnxModel::of(std::move(file))}); });
}

}  // namespace systola_v1
