#include "compiler/onnx/context.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "compiler/onnx/file/weights.h"
#include "core/text.h"

namespace systola::onnx_import {

void check_rank(int64_t rank) {
  if (rank > kMaxRank) refuse("a tensor cannot have {} axes; the limit is {}", rank, kMaxRank);
}

void check_shape(const Dims& shape) {
  check_rank(std::ssize(shape));
  // Empty axes count as 1, so that they cannot hide absurd ones.
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) refuse("the shape {} has a negative dimension", shape_text(shape));
    if (size > kMaxTensorElements / count) {
      refuse("the shape {} is too large; the limit is 2^{} elements", shape_text(shape),
             std::countr_zero<uint64_t>(kMaxTensorElements));
    }
    count *= std::max<int64_t>(size, 1);
  }
}

int64_t table_size(int64_t size) {
  constexpr int64_t kLimit = int64_t{1} << 24;
  if (size > kLimit) refuse("a size of {} is beyond this operator's limit of {}", size, kLimit);
  return size;
}

int normal_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) refuse("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims normal_axes(const Dims& axes, int rank) {
  check_rank(rank);
  Dims result;
  for (const int64_t axis : axes) {
    const int normal = normal_axis(axis, rank);
    if (std::ranges::count(result, normal) > 0) refuse("axis {} is given twice", normal);
    result.push_back(normal);
  }
  return result;
}

Dims axis_range(int first, int end) {
  Dims axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Dims sizes(const Dims& shape, int first, int end) {
  SYSTOLA_ASSERT(first >= 0 && first <= end && end <= std::ssize(shape));
  return {shape.begin() + first, shape.begin() + end};
}

Dims joined(std::initializer_list<Dims> parts) {
  Dims all;
  for (const Dims& part : parts) all.insert(all.end(), part.begin(), part.end());
  return all;
}

DType computed_type(DType declared) {
  return declared == DType::f16 ? DType::f32 : declared;
}

DType element_type(int64_t onnx_type) {
  if (const NarrowType* narrow = narrow_type(onnx_type)) return narrow->held;
  const std::optional<DType> type = dtype_from_onnx(onnx_type);
  if (!type) unsupported("the element type {} is not supported", onnx_type_name(onnx_type));
  return *type;
}

Context::Context(const OnnxModel::File& file, const ImportOptions& options,
                 SubgraphImporter importer)
    : file_(file),
      options_(options),
      known_(graph(), options),
      import_subgraph_(std::move(importer)) {}

void Context::begin(const OnnxNode& node, std::vector<std::optional<NodeId>> args) {
  node_ = &node;
  args_ = std::move(args);
  minds_extents_ = false;
}

const Subgraph& Context::subgraph(std::string_view name) const {
  const auto found = std::ranges::find(node_->subgraphs, name, &Subgraph::name);
  if (found == node_->subgraphs.end()) refuse("it has no {}", name);
  return *found;
}

Nodes Context::run(const Subgraph& subgraph, const Nodes& inputs) {
  if (inputs.size() != subgraph.inputs.size())
    refuse("its {} takes {} inputs, not {}", subgraph.name, subgraph.inputs.size(), inputs.size());
  const OnnxNode& outer = *node_;
  std::vector<std::optional<NodeId>> args = std::move(args_);
  Nodes outputs = import_subgraph_(subgraph, inputs);
  begin(outer, std::move(args));
  set_origins({outer.name});
  minds_extents_ = true;
  return outputs;
}

NodeId Context::sequence(Nodes items) {
  constexpr int64_t kMostItems = int64_t{1} << 27;
  sequence_items_ += std::ssize(items);
  if (sequence_items_ > kMostItems)
    refuse("the model's sequences have more than {} items in all", kMostItems);
  sequences_.push_back(std::move(items));
  return kNothing - static_cast<NodeId>(sequences_.size());
}

NodeId Context::variable(const TensorType& type) {
  const NodeId id = blocks_.variable(type);
  known_.note_variable(id);
  return id;
}

void Context::go_back(const Mark& mark) {
  blocks_.keep_first(mark.blocks);
  bounded_ = mark.bounded;
}

const Nodes& Context::items(NodeId sequence) const {
  const Nodes& all = items_and_runs(sequence);
  if (std::ranges::count(all, kRun) > 0)
    unsupported("the length of its sequence is found at run time");
  return all;
}

const Nodes& Context::items_and_runs(NodeId sequence) const {
  if (sequence >= kNothing) refuse("it needs a sequence");
  return sequences_.at(kNothing - 1 - sequence);
}

const NarrowType* Context::narrow(NodeId x) const {
  const auto found = narrow_.find(x);
  return found == narrow_.end() ? nullptr : found->second;
}

graph::Flow Context::finish_import() {
  for (auto& [name, sizes] : bounded_) {
    for (NodeId& size : sizes) size = cast(reshape(size, {count(size)}), DType::i64);
    output(name, concat(sizes, 0));
  }
  graph::Graph result = finish();
  known_.freeze_inputs(result);
  return blocks_.cut(std::move(result));
}

int64_t Context::opset() const {
  const int64_t version = node_->opset.value_or(file_.opset);
  if (version < 1) refuse("its meaning depends on ONNX's opset, and the model names none");
  return version;
}

std::optional<NodeId> Context::optional_arg(int i) const {
  return has_arg(i) ? std::optional(arg(i)) : std::nullopt;
}

NodeId Context::any_arg(int i) const {
  if (!has_arg(i)) refuse("input {} is required", i);
  return *args_[i];
}

NodeId Context::arg(int i) const {
  if (!is_tensor(any_arg(i))) refuse("input '{}' is not a tensor", node_->inputs[i]);
  return any_arg(i);
}

NodeId Context::arg_of_rank(int i, int min_rank, int max_rank) const {
  const NodeId x = arg(i);
  if (rank(x) < min_rank || rank(x) > max_rank) {
    refuse("input '{}' is {}, but needs a rank of at {} {}", node_->inputs[i], shape_text(shape(x)),
           rank(x) < min_rank ? "least" : "most", std::clamp(rank(x), min_rank, max_rank));
  }
  return x;
}

NodeId Context::arg_of_shape(int i, const Dims& expected) const {
  const NodeId x = arg(i);
  if (shape(x) != expected) {
    refuse("input '{}' is {}, but must be {}", node_->inputs[i], shape_text(shape(x)),
           shape_text(expected));
  }
  return x;
}

Nodes Context::args() const {
  Nodes all{arg(0)};
  for (int i = 1; i < arg_count(); ++i) all.push_back(arg(i));
  return all;
}

bool Context::wants_output(int i) const {
  return i < std::ssize(node_->outputs) && !node_->outputs[i].empty();
}

template <class T>
T Context::attribute(std::string_view name, std::optional<T> fallback, const char* kind) const {
  const auto found = node_->attributes.find(name);
  if (found == node_->attributes.end()) {
    if (!fallback) refuse("the attribute '{}' is required", name);
    return *std::move(fallback);
  }
  const T* given = std::get_if<T>(&found->second);
  if (given == nullptr) refuse("the attribute '{}' must be {}", name, kind);
  return *given;
}

int64_t Context::integer(std::string_view name, std::optional<int64_t> fallback) const {
  return attribute(name, fallback, "an integer");
}

int64_t Context::positive(std::string_view name, std::optional<int64_t> fallback) const {
  const int64_t given = integer(name, fallback);
  if (given < 1 || given > INT32_MAX) {
    refuse("the attribute '{}' is {}, but must be from 1 to {}", name, given, INT32_MAX);
  }
  return given;
}

bool Context::flag(std::string_view name, bool fallback) const {
  return integer(name, fallback ? 1 : 0) != 0;
}

double Context::real(std::string_view name, std::optional<float> fallback) const {
  return attribute(name, fallback, "a float");
}

std::string Context::text(std::string_view name, std::optional<std::string> fallback) const {
  return attribute(name, std::move(fallback), "a string");
}

std::string_view Context::choice(std::string_view name,
                                 std::initializer_list<std::string_view> choices) const {
  const std::string given = text(name, "");
  if (given.empty()) return *choices.begin();
  const auto* found = std::ranges::find(choices, given);
  if (found == choices.end()) {
    const std::vector<std::string> known(choices.begin(), choices.end());
    unsupported("{} '{}' is not supported, only {}", name, given, join(known));
  }
  return *found;
}

Dims Context::integers(std::string_view name, std::optional<Dims> fallback) const {
  return attribute(name, std::move(fallback), "a list of integers");
}

std::vector<float> Context::reals(std::string_view name) const {
  return attribute<std::vector<float>>(name, {}, "a list of floats");
}

std::vector<std::string> Context::texts(std::string_view name) const {
  return attribute<std::vector<std::string>>(name, {}, "a list of strings");
}

StoredTensor Context::tensor(std::string_view name) const {
  return attribute<StoredTensor>(name, {}, "a tensor");
}

int Context::axis(NodeId x, std::optional<int64_t> fallback) const {
  return normal_axis(integer("axis", fallback), rank(x));
}

Dims Context::integer_values(NodeId x) {
  if (extents_.of(x))
    unsupported("a shape or an attribute depends on values that are found at run time");
  require_integer(x);
  return value(x).integers();
}

int64_t Context::integer_value(NodeId x) {
  if (count(x) != 1) refuse("it needs one integer, but has {}", (*this)[x].type.text());
  return integer_values(x)[0];
}

double Context::real_value(NodeId x) {
  if (count(x) != 1) refuse("it needs one number, but has {}", (*this)[x].type.text());
  return value(x).number(0);
}

std::optional<Dims> Context::arg_or_attribute(int i, std::string_view name) {
  if (has_arg(i) && has(name)) refuse("'{}' is given both as an input and as an attribute", name);
  if (has_arg(i)) return integer_values(arg(i));
  if (has(name)) return integers(name);
  return std::nullopt;
}

namespace {

LazyTensor thinned(const LazyTensor& dense, const SeededData& pattern) {
  return {dense.type(), [=] {
            const Tensor& all = dense.get();
            Tensor thin(all.dtype(), all.shape());
            const int64_t stride = dense_strides(all.shape())[pattern.axis];
            const int64_t size = all.shape()[pattern.axis];
            const int64_t bytes = size_bytes(all.dtype());
            // Neighbours keep other places.
            for (int64_t i = 0; i < all.count(); ++i) {
              if ((i / stride % size + i % stride + i / stride / size) % 4 < pattern.kept)
                std::copy_n(all.data() + i * bytes, bytes, thin.data() + i * bytes);
            }
            return thin;
          }};
}

}  // namespace

NodeId Context::stored(const StoredTensor& tensor, const std::string& name) {
  const TensorType type{element_type(tensor.onnx_type), tensor.shape};
  const NarrowType* own_type = narrow_type(tensor.onnx_type);
  check_shape(type.shape);
  if (options_.check_weights) check_external(tensor);
  const bool seeded = std::holds_alternative<SeededData>(tensor.data) ||
                      (options_.random_weights && is_absent(tensor));
  if (seeded && !random_weights_) random_weights_.emplace(file_);
  LazyTensor data =
      seeded ? random_weights_->value(name, type, own_type != nullptr && !is_float(type.dtype))
             : stored_value(tensor);
  if (const auto* own = std::get_if<SeededData>(&tensor.data); own != nullptr && own->kept < 4)
    data = thinned(data, *own);
  if (type.dtype == DType::f16) {
    data = {{DType::f32, type.shape}, [halves = data] { return halves.get().cast(DType::f32); }};
  }
  const NodeId id = constant(data);
  if (own_type != nullptr) set_narrow(id, own_type);
  if (std::holds_alternative<ExternalData>(tensor.data)) known_.note_external(id, tensor);
  return id;
}

NodeId Context::scalar(double value, DType type) {
  return constant(Tensor::filled(type, {}, value));
}

NodeId Context::filled(const Dims& shape, double value, DType type) {
  check_shape(shape);
  return broadcast(constant(Tensor::filled(type, Dims(shape.size(), 1), value)), shape);
}

NodeId Context::iota(int64_t count) {
  const auto fill = [count] {
    Tensor positions = Tensor::uninitialized(DType::i64, {count});
    const std::span<int64_t> values = positions.values<int64_t>();
    std::iota(values.begin(), values.end(), int64_t{0});
    return positions;
  };
  return constant(iotas_.try_emplace(count, TensorType{DType::i64, {count}}, fill).first->second);
}

NodeId Context::along(NodeId vector, int axis, int rank) {
  Dims target(rank, 1);
  target[axis] = count(vector);
  return reshape(vector, target);
}

NodeId Context::binary(ScalarOp op, NodeId a, NodeId b) {
  return apply([op](const Expr& x, const Expr& y) { return call(op, x, y); }, a, b);
}

void Context::require_integer(NodeId x) const {
  if (is_float(dtype(x)) || dtype(x) == DType::boolean) {
    refuse("it needs integers, but has {}", (*this)[x].type.text());
  }
}

void Context::require_float(NodeId x) const {
  if (!is_float(dtype(x))) refuse("it needs floats, but has {}", (*this)[x].type.text());
}

void Context::require_broadcast(NodeId x, const Dims& target) const {
  const Dims from = shape(x);
  const auto fits = [](int64_t size, int64_t wanted) { return size == 1 || size == wanted; };
  if (from.size() > target.size() ||
      !std::equal(from.rbegin(), from.rend(), target.rbegin(), fits)) {
    refuse("{} does not broadcast to {}", shape_text(from), shape_text(target));
  }
}

}  // namespace systola::onnx_import
