// All that an operator's function works with: the ONNX node at hand, and the graph being built.
#pragma once

#include <initializer_list>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/graph/builder.h"
#include "compiler/onnx/file/file.h"
#include "compiler/onnx/file/random_weights.h"
#include "compiler/onnx/known_values.h"
#include "compiler/onnx/scalar_math.h"

namespace systola::onnx_import {

using graph::NodeId;
using graph::ReduceOp;
using Nodes = std::vector<NodeId>;

// Valid ONNX that we do not implement. The importer goes on, so as to list all such nodes at once.
struct NotImplemented : InputError {
  using InputError::InputError;
};

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> format, Args&&... args) {
  throw NotImplemented(fmt::format(format, std::forward<Args>(args)...));
}

// No tensor of the model may have more elements. So sums of sizes cannot overflow.
constexpr int64_t kMaxTensorElements = int64_t{1} << 40;
constexpr int kMaxRank = 64;

// A list of axes or sizes can be computed, and so be millions long.
void check_rank(int64_t rank);
// Refuses a negative or absurd size.
void check_shape(const Dims& shape);
// Refuses a size for which a table of constants, or an unrolled loop, would be absurd.
int64_t table_size(int64_t size);
// Counts a negative axis from the end, and refuses one out of range.
int normal_axis(int64_t axis, int rank);
// The same for several, which must differ.
Dims normal_axes(const Dims& axes, int rank);
// first, first + 1, ..., end - 1
Dims axis_range(int first, int end);
// The sizes of those axes.
Dims sizes(const Dims& shape, int first, int end);
Dims joined(std::initializer_list<Dims> parts);
// float16 is computed in float32.
DType computed_type(DType declared);
// The element type that an attribute names.
DType element_type(int64_t onnx_type);

class Context : public graph::Builder {
 public:
  // Both must outlive this.
  Context(const OnnxModel::File& file, const ImportOptions& options);

  void begin(const OnnxNode& node, std::vector<std::optional<NodeId>> args);
  graph::Graph finish_import();

  int64_t opset() const;
  const OnnxNode& node() const { return *node_; }

  // The node's inputs.
  int arg_count() const { return static_cast<int>(args_.size()); }
  std::optional<NodeId> optional_arg(int i) const;
  bool has_arg(int i) const { return optional_arg(i).has_value(); }
  NodeId arg(int i) const;
  NodeId arg_of_rank(int i, int min_rank, int max_rank = kMaxRank) const;
  NodeId arg_of_shape(int i, const Dims& expected) const;
  Nodes args() const;
  bool wants_output(int i) const;

  // The node's attributes. One without a fallback is required.
  bool has(std::string_view name) const { return node_->attributes.contains(name); }
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {}) const;
  int64_t positive(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool flag(std::string_view name, bool fallback = false) const;
  double real(std::string_view name, std::optional<float> fallback = {}) const;
  std::string text(std::string_view name, std::optional<std::string> fallback = {}) const;
  // One of `choices`; the first if the attribute is absent.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  Dims integers(std::string_view name, std::optional<Dims> fallback = {}) const;
  std::vector<float> reals(std::string_view name) const;
  std::vector<std::string> texts(std::string_view name) const;
  StoredTensor tensor(std::string_view name) const;
  // The attribute `axis`, as an axis of `x`.
  int axis(NodeId x, std::optional<int64_t> fallback = {}) const;

  // Values that decide a shape or an attribute.
  bool is_at_hand(NodeId x) { return known_.is_at_hand(x); }
  Tensor value(NodeId x) { return known_.value(x); }
  Dims integer_values(NodeId x);
  int64_t integer_value(NodeId x);
  double real_value(NodeId x);
  // Input `i`, or the attribute that it replaced in a later opset.
  std::optional<Dims> arg_or_attribute(int i, std::string_view name);

  // A tensor of the file, which the model calls `name`.
  NodeId stored(const StoredTensor& tensor, const std::string& name);
  // Whether it is such a tensor of int4 or uint4, which the graph has as int8 or uint8.
  bool has_nibbles(NodeId x) const { return nibbles_.contains(x); }
  NodeId scalar(double value, DType type);
  NodeId filled(const Dims& shape, double value, DType type);
  // The int64 positions 0 to `count` - 1.
  NodeId iota(int64_t count);
  // A vector, as an operand that runs along one axis of a tensor of rank `rank`.
  NodeId along(NodeId vector, int axis, int rank);
  int64_t dim(NodeId x, int axis) const { return (*this)[x].type.shape[axis]; }
  int64_t count(NodeId x) const { return (*this)[x].type.count(); }

  // A Map of `formula`, which takes an Expr for each operand.
  template <class Formula, class... Ids>
  NodeId apply(Formula formula, Ids... operands) {
    return [&]<int... I>(std::integer_sequence<int, I...>) {
      return map(formula(Expr::input(I, dtype(operands))...), {operands...});
    }(std::make_integer_sequence<int, sizeof...(Ids)>{});
  }
  NodeId binary(ScalarOp op, NodeId a, NodeId b);

  void require_integer(NodeId x) const;
  void require_float(NodeId x) const;
  // Refuses unless `x` broadcasts to `target` without enlarging it.
  void require_broadcast(NodeId x, const Dims& target) const;

 private:
  template <class T>
  T attribute(std::string_view name, std::optional<T> fallback, const char* kind) const;

  const OnnxModel::File& file_;
  const ImportOptions& options_;
  KnownValues known_;
  std::optional<RandomWeights> random_weights_;
  std::set<NodeId> nibbles_;
  std::map<int64_t, LazyTensor> iotas_;  // shared, so that what layers make of them merges
  const OnnxNode* node_ = nullptr;
  std::vector<std::optional<NodeId>> args_;
};

}  // namespace systola::onnx_import
