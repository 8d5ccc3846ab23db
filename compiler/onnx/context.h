// All that an operator's function works with: the ONNX node at hand, and the graph being built.
#pragma once

#include <deque>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/graph/builder.h"
#include "compiler/onnx/blocks.h"
#include "compiler/onnx/extents.h"
#include "compiler/onnx/file/file.h"
#include "compiler/onnx/file/random_weights.h"
#include "compiler/onnx/known_values.h"
#include "compiler/onnx/scalar_math.h"

namespace systola::onnx_import {

using graph::NodeId;
using graph::ReduceOp;
using Nodes = std::vector<NodeId>;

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
  // From a subgraph's inputs, its outputs.
  using SubgraphImporter = std::function<Nodes(const Subgraph&, const Nodes&)>;

  // The first two must outlive this.
  Context(const OnnxModel::File& file, const ImportOptions& options, SubgraphImporter importer);

  void begin(const OnnxNode& node, std::vector<std::optional<NodeId>> args);
  // Refuses results that have lost an input's extent unawares.
  void end(const Nodes& results);
  const ImportOptions& options() const { return options_; }
  graph::Flow finish_import();

  int64_t opset() const;
  const OnnxNode& node() const { return *node_; }

  // The node's inputs.
  int arg_count() const { return static_cast<int>(args_.size()); }
  std::optional<NodeId> optional_arg(int i) const;
  bool has_arg(int i) const { return i < arg_count() && args_[i].has_value(); }
  // The others refuse what is no tensor.
  NodeId any_arg(int i) const;
  void replace_arg(int i, NodeId x) { args_.at(i) = x; }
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

  const Subgraph& subgraph(std::string_view name) const;
  // Imports it once more.
  Nodes run(const Subgraph& subgraph, const Nodes& inputs);

  // For branches and loops that the data decides.
  Blocks& blocks() { return blocks_; }
  NodeId variable(const TensorType& type);
  // To give up what has been imported since.
  struct Mark {
    int64_t blocks = 0;
    std::map<std::string, Nodes> bounded;
  };
  Mark mark() const { return {blocks_.count(), bounded_}; }
  void go_back(const Mark& mark);

  // A sequence, and an optional that is empty, exist only here. They have ids below 0.
  static constexpr NodeId kNothing = -1;
  static bool is_tensor(NodeId x) { return x >= 0; }
  NodeId sequence(Nodes items);
  const Nodes& items(NodeId sequence) const;
  // Among a sequence's items, it stands for those that a loop appends at run time. After the loop,
  // the next item has them all, along its first axis.
  static constexpr NodeId kRun = kNothing;
  const Nodes& items_and_runs(NodeId sequence) const;

  // Of a tensor whose length along one axis is found at run time.
  std::optional<Extent> extent(NodeId x);
  // `x` with such a length. It gets room for two at least, so that the axis is never broadcast.
  NodeId with_extent(NodeId x, Extent extent);
  // All of its room, as an ordinary tensor. With `beyond`, that value lies past its length.
  NodeId whole(NodeId x, std::optional<double> beyond = {});
  // A Map whose last operand is a length. It is the work of whatever found that, which keeps the
  // node at hand from following it to the host.
  NodeId from_length(const Expr& expr, const Nodes& operands) {
    return extents_.from_length(expr, operands);
  }
  // The int64 size of an axis, which need not be known yet.
  NodeId size_of(NodeId x, int axis);
  KnownValues::Sizes found_sizes(NodeId x);
  size_t computed_size_count() const;
  // The most that one integer can be, if only settings and such lengths decide it.
  std::optional<int64_t> greatest(NodeId x);

  // Values that decide a shape or an attribute.
  bool is_setting(NodeId x) const { return known_.is_settled_by_settings(x); }
  bool varies(NodeId x) { return known_.varies(x); }
  bool is_at_hand(NodeId x) { return known_.is_at_hand(x); }
  Tensor value(NodeId x) { return known_.value(x); }
  Dims integer_values(NodeId x);
  int64_t integer_value(NodeId x);
  double real_value(NodeId x);
  // Input `i`, or the attribute that it replaced in a later opset.
  std::optional<Dims> arg_or_attribute(int i, std::string_view name);

  // A tensor of the file, which the model calls `name`.
  NodeId stored(const StoredTensor& tensor, const std::string& name);
  // The model's own type for a tensor that the graph holds in a wider one. Null for any other, and
  // for what is computed from such a tensor.
  const NarrowType* narrow(NodeId x) const;
  void set_narrow(NodeId x, const NarrowType* type) { narrow_[x] = type; }
  // Whether it is such a tensor of integers, which have at most 4 bits.
  bool has_nibbles(NodeId x) const { return narrow(x) != nullptr && !is_float(dtype(x)); }
  // Another number for each use of a random operator.
  int64_t next_draw() { return draws_[node_]++; }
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
  SubgraphImporter import_subgraph_;
  Extents extents_{*this};
  Blocks blocks_{*this};
  bool minds_extents_ = false;  // the node's function has asked for one
  std::map<NodeId, const NarrowType*> narrow_;
  std::map<const OnnxNode*, int64_t> draws_;
  std::map<std::string, Nodes> bounded_;  // the sizes that each BoundOutput has
  std::deque<Nodes> sequences_;
  int64_t sequence_items_ = 0;
  std::map<int64_t, LazyTensor> iotas_;  // shared, so that what layers make of them merges
  const OnnxNode* node_ = nullptr;
  std::vector<std::optional<NodeId>> args_;
};

}  // namespace systola::onnx_import
