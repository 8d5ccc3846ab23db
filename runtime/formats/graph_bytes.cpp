// Operations and types are written by name, so that adding one changes the meaning of no file.
#include "runtime/formats/graph_bytes.h"

#include <algorithm>
#include <array>

#include "compiler/graph/verifier.h"
#include "isa/program/program.h"
#include "isa/spec/literals.h"

namespace systola::runtime {
namespace {

using namespace graph;

constexpr std::string_view kScale = "scale";
// Expressions are walked by recursion.
constexpr size_t kMostSteps = 1 << 13;

constexpr auto kRoles =
    std::to_array<std::string_view>({"plain", "quantize", "dequantize", "expand"});
constexpr auto kReductions = std::to_array<std::string_view>({"sum", "product", "max", "min"});

struct Form {
  bool with_constants = false;
  bool with_lanes = false;
  size_t most_steps = kMostSteps;
};

// Each lists a value's fields once, for both the Writer and the Reader.
void fields(auto& io, WindowAxis& axis) {
  io(axis.size, axis.stride, axis.dilation, axis.pad_before);
}
void fields(auto& io, TensorType& type) {
  io(type.dtype, type.shape);
}
void fields(auto& io, Port& port) {
  io(port.name, port.dtype, port.node);
}
void fields(auto& /*io*/, Input& /*op*/) {}
void fields(auto& io, Constant& op) {
  io(op.value);
}
void fields(auto& io, LaneConversion& lanes) {
  io(lanes.input_zero_points, lanes.output_zero_point, lanes.by_driver, lanes.stops.on_nan,
     lanes.stops.on_overflow);
}
void fields(auto& io, LaneReduction& lanes) {
  io(lanes.zero_point);
}
void fields(auto& io, Map& op) {
  io(op.expr, op.role);
  io.form().with_lanes ? io(op.lanes) : SYSTOLA_ASSERT(!op.lanes);
}
void fields(auto& io, View& op) {
  io(op.layout.shape, op.layout.strides, op.layout.offset);
}
void fields(auto& io, Pad& op) {
  io(op.before, op.value);
}
void fields(auto& io, Concat& op) {
  io(op.axis);
}
void fields(auto& io, Reduce& op) {
  io(op.op, op.window);
  io.form().with_lanes ? io(op.lanes) : SYSTOLA_ASSERT(!op.lanes);
}
void fields(auto& io, MatMul& op) {
  io(op.data_zero_point, op.weight_zero_point, op.model_macs);
  if (io.form().with_lanes) io(op.kept_weights);
}
void fields(auto& io, Conv& op) {
  io(op.data_zero_point, op.weight_zero_point, op.model_macs, op.window, op.groups);
  if (io.form().with_lanes) io(op.kept_weights);
}
void fields(auto& io, Gather& op) {
  io(op.axis);
}
void fields(auto& io, Scatter& op) {
  io(op.combine);
}
void fields(auto& io, Scan& op) {
  io(op.op, op.axis);
}
void fields(auto& io, Cache& op) {
  io(op.axis);
}
void fields(auto& io, Sort& op) {
  io(op.axis, op.descending);
}
void fields(auto& io, Suppress& op) {
  io(op.centred);
}
void fields(auto& io, Jump& jump) {
  io(jump.node, jump.condition, jump.target, jump.most_turns);
}
void fields(auto& io, Node& node) {
  io(node.op, node.inputs, node.type, node.origins);
}

class Writer {
 public:
  Writer(ByteWriter& out, Form form) : out_(out), form_(form) {}

  Form form() const { return form_; }
  void operator()(const auto&... values) { (put(values), ...); }

 private:
  template <class T>
  void put(T value) {
    if constexpr (std::is_arithmetic_v<T>) {
      out_.put(value);
    } else {
      fields(*this, value);
    }
  }
  template <class T>
  void put(const std::vector<T>& values) {
    out_.count(values.size());
    for (const T& value : values) put(value);
  }
  void put(const std::string& text) { out_.text(text); }
  void put(DType type) { write_dtype(out_, type); }
  void put(MapRole role) { out_.text(kRoles[static_cast<size_t>(role)]); }
  void put(ReduceOp op) { out_.text(kReductions[static_cast<size_t>(op)]); }
  template <class T>
  void put(std::optional<T> value) {
    out_.flag(value.has_value());
    if (value) put(*value);
  }
  void put(const Op& op) {
    out_.text(op_name(op));
    std::visit([this](const auto& kind) { this->put(kind); }, op);
  }
  void put(const LazyTensor& constant) {
    put(constant.type());
    if (!form_.with_constants) return;
    const Tensor& tensor = constant.get();
    std::copy_n(tensor.data(), tensor.size_bytes(), out_.extend(tensor.size_bytes()).data());
  }
  void put(const Expr& expr) {
    const std::vector<ExprStep> steps = flatten(expr);
    if (steps.size() > form_.most_steps)
      refuse("an expression of {} steps is too long", steps.size());
    out_.count(steps.size());
    for (const ExprStep& step : steps) {
      const Expr& part = step.expr;
      out_.text(part.is_scale() ? kScale : name_of(part.op()));
      put(part.type());
      if (part.op() == ScalarOp::input) put(part.input_index());
      if (part.is_constant()) is_float(part.type()) ? put(part.value()) : put(part.integer_value());
      for (int i = 0; i < arity(part.op()); ++i) put(step.args[i]);
    }
  }

  ByteWriter& out_;
  Form form_;
};

template <size_t kIndex = 0>
Op op_named(std::string_view name) {
  if constexpr (kIndex == std::variant_size_v<Op>) {
    refuse("unknown primitive {}", isa::excerpt(name));
  } else {
    Op op(std::in_place_index<kIndex>);
    return op_name(op) == name ? op : op_named<kIndex + 1>(name);
  }
}

ScalarOp scalar_op_named(std::string_view name) {
  for (int i = 0; i < kScalarOpCount; ++i) {
    if (name_of(static_cast<ScalarOp>(i)) == name) return static_cast<ScalarOp>(i);
  }
  refuse("unknown scalar operation {}", isa::excerpt(name));
}

class Reader {
 public:
  Reader(ByteReader& in, Form form) : in_(in), form_(form) {}

  Form form() const { return form_; }
  void operator()(auto&... values) { (get(values), ...); }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (std::is_arithmetic_v<T>) {
      value = in_.get<T>();
    } else {
      fields(*this, value);
    }
  }
  template <class T>
  void get(std::vector<T>& values) {
    for (size_t left = in_.count(); left > 0; --left) get(values.emplace_back());
  }
  void get(bool& flag) { flag = in_.flag(); }
  void get(std::string& text) { text = in_.text(); }
  void get(DType& type) { type = read_dtype(in_); }
  void get(MapRole& role) { role = static_cast<MapRole>(choice(kRoles)); }
  void get(ReduceOp& op) { op = static_cast<ReduceOp>(choice(kReductions)); }
  template <class T>
  void get(std::optional<T>& value) {
    if (in_.flag()) get(value.emplace());
  }
  void get(Op& op) {
    op = op_named(in_.text());
    std::visit([this](auto& kind) { this->get(kind); }, op);
  }
  void get(LazyTensor& constant) {
    TensorType type;
    get(type);
    if (std::ranges::any_of(type.shape, [](int64_t size) { return size < 0; })) {
      refuse("a constant has a negative size");
    }
    if (!form_.with_constants) {
      constant = isa::absent_contents(type);
      return;
    }
    const std::string_view bytes = in_.take(type.size_bytes());
    if (type.dtype == DType::boolean &&
        std::ranges::any_of(bytes, [](char byte) { return byte != 0 && byte != 1; })) {
      refuse("a bool is neither 0 nor 1");
    }
    constant = isa::contents_of(type, bytes);
  }
  void get(Expr& expr) {
    const size_t count = in_.count();
    if (count == 0 || count > kMostSteps) refuse("an expression cannot have {} steps", count);
    std::vector<Expr> steps;
    while (steps.size() < count) steps.push_back(step(steps));
    expr = steps.back();
  }

  Expr step(const std::vector<Expr>& earlier) {
    const std::string_view name = in_.text();
    DType type = DType::f32;
    get(type);
    if (name == kScale) return Expr::scale(in_.get<double>());
    const ScalarOp op = scalar_op_named(name);
    if (op == ScalarOp::input) return Expr::input(in_.get<int32_t>(), type);
    if (op == ScalarOp::constant) {
      return is_float(type) ? Expr::constant(in_.get<double>(), type)
                            : Expr::integer(in_.get<int64_t>(), type);
    }
    std::vector<Expr> args;
    while (std::ssize(args) < arity(op)) {
      const auto index = in_.get<uint32_t>();
      if (index >= earlier.size()) refuse("an expression reads step {} too early", index);
      args.push_back(earlier[index]);
    }
    return op == ScalarOp::cast ? args[0].cast(type) : Expr::apply(op, std::move(args));
  }

  size_t choice(std::span<const std::string_view> names) {
    const std::string_view name = in_.text();
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) refuse("unknown attribute {}", isa::excerpt(name));
    return found - names.begin();
  }

  ByteReader& in_;
  Form form_;
};

// The NPU's compiler turns these into copies, or refuses them if they cannot be read.
std::vector<NodeId> constant_indices(const Graph& graph) {
  std::vector<NodeId> indices;
  for (const Node& node : graph.nodes) {
    if (node.is<Gather>() && graph[node.inputs[1]].is<Constant>())
      indices.push_back(node.inputs[1]);
  }
  return indices;
}

}  // namespace

void write_dtype(ByteWriter& out, DType type) {
  out.text(name_of(type));
}

DType read_dtype(ByteReader& in) {
  const std::string_view name = in.text();
  const std::optional<DType> found = dtype_named(name);
  if (!found) refuse("unknown element type {}", isa::excerpt(name));
  return *found;
}

void write_graph(ByteWriter& out, const Graph& graph, bool with_constants) {
  Writer(out, {with_constants})(graph.nodes, graph.inputs, graph.outputs);
}

Graph read_graph(ByteReader& in, bool with_constants) {
  Graph graph;
  Reader(in, {with_constants})(graph.nodes, graph.inputs, graph.outputs);
  try {
    verify(graph);
  } catch (const InternalError& error) {
    refuse("{}", error.what());
  }
  for (const Node& node : graph.nodes) {
    if (node.product() != nullptr && node.product()->model_macs < 0) {
      refuse("{} has a negative number of MACs", describe(node));
    }
  }
  return graph;
}

void write_jump(ByteWriter& out, const Jump& jump) {
  Writer(out, {})(jump);
}

Jump read_jump(ByteReader& in) {
  Jump jump;
  Reader(in, {})(jump);
  return jump;
}

std::string node_bytes(const Node& node) {
  ByteWriter out;
  Writer(out, {.with_lanes = true, .most_steps = SIZE_MAX})(node);
  return std::move(out.bytes());
}

void write_timed_graph(ByteWriter& out, const Graph& graph) {
  Writer(out, {.with_lanes = true})(graph.nodes, graph.inputs, graph.outputs);
  for (const NodeId id : constant_indices(graph)) {
    const LazyTensor& indices = graph[id].as<Constant>()->value;
    std::optional<std::string> refusal;
    try {
      indices.get();
    } catch (const InputError& error) {
      refusal = error.what();
    }
    Writer writer(out, {.with_constants = true});
    writer(refusal);
    if (!refusal) writer(indices);
  }
}

Graph read_timed_graph(ByteReader& in) {
  Graph graph;
  Reader(in, {.with_lanes = true})(graph.nodes, graph.inputs, graph.outputs);
  verify(graph);
  for (const NodeId id : constant_indices(graph)) {
    LazyTensor& indices = std::get<Constant>(graph.nodes[id].op).value;
    std::optional<std::string> refusal;
    Reader reader(in, {.with_constants = true});
    reader(refusal);
    if (refusal) {
      indices = {indices.type(), [text = *refusal]() -> Tensor { throw InputError(text); }};
    } else {
      reader(indices);
    }
  }
  return graph;
}

}  // namespace systola::runtime
