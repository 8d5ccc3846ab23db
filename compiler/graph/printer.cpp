#include "compiler/graph/printer.h"

#include <fmt/format.h>

#include <array>

#include "core/text.h"

namespace systola::graph {
namespace {

std::string_view reduce_name(ReduceOp op) {
  static constexpr std::array<std::string_view, 4> kNames{"sum", "product", "max", "min"};
  return kNames[static_cast<size_t>(op)];
}

// Only the properties that differ from their default on some axis.
std::string window_text(const std::vector<WindowAxis>& window) {
  std::string text;
  const auto show = [&](std::string_view name, int64_t WindowAxis::* property) {
    Dims values;
    for (const WindowAxis& axis : window) values.push_back(axis.*property);
    if (values != Dims(window.size(), WindowAxis{}.*property)) {
      text += fmt::format(" {}=[{}]", name, fmt::join(values, ","));
    }
  };
  show("window", &WindowAxis::size);
  show("stride", &WindowAxis::stride);
  show("dilation", &WindowAxis::dilation);
  show("pad", &WindowAxis::pad_before);
  return text;
}

std::string product_text(const Product& op) {
  std::string text = fmt::format(" macs={}", op.model_macs);
  if (op.data_zero_point != 0 || op.weight_zero_point != 0) {
    text += fmt::format(" zero_points=[{},{}]", op.data_zero_point, op.weight_zero_point);
  }
  return text;
}

struct Attributes {
  std::string operator()(const Input&) const { return ""; }

  std::string operator()(const Constant& op) const {
    if (op.value.type().count() != 1 || !op.value.is_ready()) return "";
    const Tensor& value = op.value.get();
    if (!is_float(value.dtype())) return fmt::format(" {}", value.integers()[0]);
    if (value.dtype() == DType::f64) return fmt::format(" {}", value.number(0));
    return fmt::format(" {}", static_cast<float>(value.number(0)));
  }

  std::string operator()(const Map& op) const {
    if (op.role == MapRole::quantize) return " quantize";
    if (op.role == MapRole::dequantize) return op.of_nibbles ? " dequantize 4 bits" : " dequantize";
    if (op.role == MapRole::expand) return " expand 4 bits";
    std::string text = fmt::format(" {{{}}}", systola::to_text(op.expr));
    if (op.lanes) {
      text += fmt::format(" lanes zero_points=[{}]->{}",
                          fmt::join(op.lanes->input_zero_points, ","), op.lanes->output_zero_point);
      if (op.lanes->stops.on_nan) text += " stop_on_nan";
      if (op.lanes->stops.on_overflow) text += " stop_on_overflow";
    }
    return text;
  }

  std::string operator()(const View& op) const {
    const Layout& layout = op.layout;
    const std::string text =
        layout.is_dense() ? " dense" : fmt::format(" strides=[{}]", fmt::join(layout.strides, ","));
    return text + (layout.offset == 0 ? "" : fmt::format(" offset={}", layout.offset));
  }

  std::string operator()(const Pad& op) const {
    return fmt::format(" before=[{}] value={}", fmt::join(op.before, ","), op.value);
  }

  std::string operator()(const Concat& op) const { return fmt::format(" axis={}", op.axis); }

  std::string operator()(const Reduce& op) const {
    std::string text = fmt::format(" {}{}", reduce_name(op.op), window_text(op.window));
    if (op.lanes) text += fmt::format(" lanes zero_point={}", op.lanes->zero_point);
    return text;
  }

  std::string operator()(const MatMul& op) const { return product_text(op); }

  std::string operator()(const Conv& op) const {
    const std::string groups = op.groups == 1 ? "" : fmt::format(" groups={}", op.groups);
    return window_text(op.window) + groups + product_text(op);
  }

  std::string operator()(const Gather& op) const { return fmt::format(" axis={}", op.axis); }

  std::string operator()(const Scatter& op) const {
    return op.combine ? fmt::format(" {}", reduce_name(*op.combine)) : "";
  }

  std::string operator()(const Scan& op) const {
    return fmt::format(" {} axis={}", reduce_name(op.op), op.axis);
  }

  std::string operator()(const Cache& op) const { return fmt::format(" axis={}", op.axis); }
  std::string operator()(const Suppress& op) const { return op.centred ? " centred" : ""; }
  std::string operator()(const Sort& op) const {
    return fmt::format(" axis={}{}", op.axis, op.descending ? " descending" : "");
  }
};

std::string ports_text(std::string_view kind, const std::vector<Port>& ports) {
  std::string text;
  for (const Port& port : ports) {
    text += fmt::format("{} '{}': {} = %{}\n", kind, port.name, name_of(port.dtype), port.node);
  }
  return text;
}

}  // namespace

std::string to_text(const Graph& graph) {
  std::string text = ports_text("input", graph.inputs);
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    text += fmt::format("%{}: {} = {}", id, node.type.text(), op_name(node.op));
    if (!node.inputs.empty()) text += fmt::format("(%{})", fmt::join(node.inputs, ", %"));
    text += std::visit(Attributes{}, node.op);
    if (!node.origins.empty()) text += "  # " + join(node.origins);
    text += '\n';
  }
  return text + ports_text("output", graph.outputs);
}

}  // namespace systola::graph
