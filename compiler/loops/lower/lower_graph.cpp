#include "compiler/loops/lower/lower_graph.h"

#include <algorithm>

#include "compiler/graph/interpreter.h"
#include "compiler/loops/lower/movement.h"
#include "compiler/loops/lower/order.h"
#include "compiler/loops/lower/reduction.h"
#include "compiler/loops/lower/row_groups.h"
#include "compiler/passes/analysis/pair_kernels.h"

namespace systola::loops {
namespace {

using graph::Graph;
using graph::Node;
using graph::NodeId;

class GraphLowering {
 public:
  GraphLowering(const Graph& graph, BackEnd& back_end)
      : graph_(graph),
        back_end_(back_end),
        planner_(back_end.planner),
        uses_(graph::find_uses(graph)),
        varying_(graph::find_varying(graph)),
        pairs_(passes::pair_kernels(graph, uses_)),
        constants_(graph),
        external_(graph.size()),
        deferred_(graph.size()),
        lazy_depth_(graph.size()),
        values_(graph.size()) {}

  PlannedProgram run() {
    fuse();
    for (const graph::Port& port : graph_.inputs) {
      const Node& node = graph_[port.node];
      const Value given = planner_.add_input({port.name, {port.dtype, node.type.shape}});
      values_[port.node] = add_narrowing(back_end_, node, port.name, given);
    }
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (graph_[id].is<graph::Input>() || deferred_[id]) continue;
      within(graph::describe(graph_[id]), [&] { add(id); });
      if (!varying_[id]) limit_laziness(id);
    }
    for (const graph::Port& port : graph_.outputs) {
      const Value& value = values_[port.node];
      if (const auto output =
              planner_.add_output({port.name, {port.dtype, value.shape()}}, value)) {
        add_elementwise(back_end_, graph_[port.node], "copy",
                        Elementwise::copy(value.dtype, value, *output));
      }
    }
    return planner_.finish();
  }

 private:
  External primitive(NodeId id) const {
    External external{graph_[id]};
    for (const NodeId input : graph_[id].inputs) external.operands.push_back(graph_[input].type);
    return external;
  }

  // Products take their epilogues first, then rows form, and then the other Reduces take theirs.
  void fuse() {
    std::vector<bool> free(graph_.size());
    for (NodeId id = 0; id < graph_.size(); ++id) {
      if (!varying_[id] || graph_[id].is<graph::Input>() || graph_[id].type.count() == 0) continue;
      external_[id] = back_end_.is_external(primitive(id));
      free[id] = !external_[id];
    }
    const auto pair_up = [&](bool products) {
      for (NodeId id = 0; id < graph_.size(); ++id) {
        const std::optional<NodeId> map = pairs_.epilogue_of[id];
        if (map && (graph_[id].product() != nullptr) == products && free[id] && free[*map]) {
          deferred_[id] = true;
          free[id] = free[*map] = false;
          anchors_[*map] = id;
        }
      }
    };
    pair_up(true);
    const auto holds = [&](int64_t length, int64_t steps) {
      return back_end_.holds_rows(length, steps);
    };
    for (std::vector<NodeId>& members : find_row_groups(graph_, uses_, free, holds)) {
      const NodeId last = members.back();
      for (const NodeId id : members) {
        free[id] = false;
        deferred_[id] = id != last;
      }
      rows_[last] = std::move(members);
    }
    pair_up(false);
  }

  const Value& new_result(NodeId id) { return values_[id] = planner_.temporary(graph_[id].type); }

  std::vector<Value> operands_of(const Node& node) const {
    std::vector<Value> operands;
    for (const NodeId input : node.inputs) operands.push_back(values_[input]);
    return operands;
  }

  void add(NodeId id) {
    const Node& node = graph_[id];
    if (node.type.count() == 0) {
      new_result(id);
    } else if (external_[id]) {
      add_external(id);
    } else if (const graph::View* view = node.as<graph::View>()) {
      add_view(id, view->layout);
    } else if (!varying_[id]) {
      add_constant(id);
    } else if (rows_.contains(id)) {
      add_rows(rows_[id]);
    } else if (anchors_.contains(id)) {
      add_anchor(graph_[anchors_[id]], elementwise(id, anchors_[id]));
    } else if (node.is<graph::Map>()) {
      add_elementwise(back_end_, node, "map", elementwise(id, -1));
    } else if (node.product() != nullptr || node.is<graph::Reduce>()) {
      add_anchor(node, Elementwise::copy(node.type.dtype, std::nullopt, new_result(id)));
    } else if (node.is<graph::Sort>()) {
      add_sort(back_end_, node, values_[node.inputs[0]], positions_read(graph_, id, uses_[id]),
               new_result(id));
    } else if (node.is<graph::Cache>()) {
      values_[id] = add_cache(back_end_, node, operands_of(node));
    } else {
      add_other(node, operands_of(node), new_result(id));
    }
  }

  void add_constant(NodeId id) {
    const Node& node = graph_[id];
    if (const graph::Constant* constant = node.as<graph::Constant>()) {
      values_[id] = planner_.constant(constant->value);
      return;
    }
    std::vector<LazyTensor> operands;
    for (const Value& value : operands_of(node)) {
      // Only an empty value has no tensor.
      operands.push_back(element_count(value.shape()) == 0 ? Tensor(value.dtype, value.shape())
                                                           : *planner_.constant_of(value));
    }
    values_[id] = planner_.constant({node.type, [node, operands] {
                                       std::vector<Tensor> known;
                                       for (const LazyTensor& x : operands)
                                         known.push_back(x.get());
                                       return graph::evaluate(node, known);
                                     }});
  }

  // A lazy value asks for its operands recursively, so a long chain is computed as it grows.
  void limit_laziness(NodeId id) {
    constexpr int kDeepest = 200;
    int& depth = lazy_depth_[id];
    for (const NodeId input : graph_[id].inputs) depth = std::max(depth, lazy_depth_[input] + 1);
    if (depth < kDeepest) return;
    planner_.compute_now(values_[id]);
    depth = 0;
  }

  void add_view(NodeId id, const Layout& layout) {
    Value source = values_[graph_[id].inputs[0]];
    const std::optional<Layout> composed = compose(layout, source.layout);
    if (!composed) {
      const std::optional<LazyTensor> known = planner_.constant_of(source);
      source =
          known ? planner_.constant(*known) : add_copy(back_end_, graph_[id], source, source.dtype);
    }
    values_[id] = source.with(composed.value_or(layout));
  }

  Elementwise elementwise(NodeId id, NodeId anchor) {
    const Node& node = graph_[id];
    Elementwise map{*node.as<graph::Map>(), {}, new_result(id)};
    for (const NodeId input : node.inputs) {
      const Value& value = values_[input];
      map.operands.push_back(
          input == anchor ? std::nullopt
                          : std::optional(value.with(value.layout.broadcast(node.type.shape))));
    }
    return map;
  }

  void add_anchor(const Node& node, const Elementwise& epilogue) {
    const std::vector<Value> operands = operands_of(node);
    if (node.is<graph::Reduce>()) return add_reduce(back_end_, node, operands[0], epilogue);
    back_end_.add_product(
        {node, operands[0], operands[1],
         operands.size() > 2 ? std::optional(operands[2]) : std::nullopt, epilogue,
         node.is<graph::MatMul>() ? constants_.nibbles(node.inputs[1]) : std::nullopt});
  }

  void add_rows(const std::vector<NodeId>& members) {
    const Node& first = graph_[members.front()];
    Rows rows{first.is<graph::Reduce>() ? graph_[first.inputs[0]].type.shape : first.type.shape};
    const auto is_member = [&](NodeId id) { return std::ranges::count(members, id) != 0; };
    for (const NodeId id : members) {
      Rows::Step step{graph_[id]};
      for (const NodeId input : step.node.inputs) {
        const size_t earlier = std::ranges::find(members, input) - members.begin();
        step.inputs.push_back(is_member(input) ? Rows::Source(earlier) : values_[input]);
      }
      if (uses_[id].is_output || !std::ranges::all_of(uses_[id].readers, is_member))
        step.result = new_result(id);
      rows.steps.push_back(std::move(step));
    }
    back_end_.add_rows(rows);
  }

  void add_external(NodeId id) {
    KernelBuilder kernel(graph_[id], "external");
    kernel.launch.external = primitive(id);
    if (const graph::Product* product = graph_[id].product())
      kernel.launch.model_macs = kernel.launch.executed_macs = product->model_macs;
    std::vector<Value> arguments = operands_of(graph_[id]);
    arguments.push_back(new_result(id));
    for (const Value& argument : arguments) {
      const Value dense = make_dense(back_end_, graph_[id], argument);
      kernel.arguments.push_back({dense.storage, dense.layout.offset * size_bytes(dense.dtype)});
      kernel.launch.bytes += element_count(dense.shape()) * size_bytes(dense.dtype);
    }
    planner_.launch(std::move(kernel));
  }

  void add_other(const Node& node, const std::vector<Value>& operands, const Value& result) {
    const DType type = result.dtype;
    if (const graph::Pad* pad = node.as<graph::Pad>()) {
      add_pad(back_end_, node, operands[0], {pad->before, pad->value, Expr::input(0, type)},
              result);
    } else if (const graph::Concat* concat = node.as<graph::Concat>()) {
      Dims origin(result.rank());
      for (const Value& part : operands) {
        const Value place = result.with(result.layout.box(origin, part.shape()));
        add_elementwise(back_end_, node, "concat", Elementwise::copy(type, part, place));
        origin[concat->axis] += part.shape()[concat->axis];
      }
    } else if (node.is<graph::Gather>()) {
      add_gather(back_end_, node, operands[0], operands[1], result);
    } else if (node.is<graph::Scatter>()) {
      add_scatter(back_end_, node, operands, result);
    } else {
      add_scan(back_end_, node, operands[0], result);
    }
  }

  const Graph& graph_;
  BackEnd& back_end_;
  Planner& planner_;
  std::vector<graph::Uses> uses_;
  std::vector<bool> varying_;
  passes::KernelPairs pairs_;
  const quantize::Constants constants_;
  std::vector<bool> external_;
  std::vector<bool> deferred_;        // to a later node's kernel
  std::vector<int> lazy_depth_;       // of a constant: the longest chain that it would compute
  std::map<NodeId, NodeId> anchors_;  // by their epilogues
  std::map<NodeId, std::vector<NodeId>> rows_;  // by their last members
  std::vector<Value> values_;
};

}  // namespace

PlannedProgram lower_graph(const Graph& graph, BackEnd& back_end) {
  return GraphLowering(graph, back_end).run();
}

}  // namespace systola::loops
