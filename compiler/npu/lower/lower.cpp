#include "compiler/npu/lower/lower.h"

#include <algorithm>
#include <set>

#include "compiler/graph/state_ports.h"
#include "compiler/npu/decoder.h"
#include "compiler/npu/lower/masked_rows.h"
#include "compiler/npu/lower/movement.h"
#include "compiler/npu/lower/placement.h"
#include "compiler/npu/lower/row_kernels.h"
#include "compiler/npu/lower/run_time_axes.h"
#include "compiler/passes/analysis/pair_kernels.h"
#include "compiler/passes/analysis/queries.h"
#include "core/scalar/lanes.h"

namespace systola::npu {
namespace {

using namespace graph;

bool is_depthwise(const Graph& graph, const Node& node) {
  const Conv* conv = node.as<Conv>();
  return conv != nullptr && conv->groups > 1 && conv->groups == node.type.shape.back() &&
         conv->groups == graph[node.inputs[0]].type.shape.back();
}

bool reads_cache(const Graph& graph, const Node& node) {
  return std::ranges::any_of(
      node.inputs, [&](NodeId id) { return graph[passes::under_views(graph, id)].is<Cache>(); });
}

std::string kind_of(const Graph& graph, const Node& node) {
  if (node.is<Conv>()) return is_depthwise(graph, node) ? "depthwise" : "conv";
  if (node.is<MatMul>()) return reads_cache(graph, node) ? "attention" : "matmul";
  if (node.is<Reduce>()) return "reduce";
  return node.is<Map>() ? "elementwise" : "gather";
}

class Lowering {
 public:
  Lowering(const Graph& graph, const LowerOptions& options)
      : graph_(graph),
        options_(options),
        uses_(find_uses(graph)),
        placement_(graph, uses_, list_),
        run_time_axes_(options.entry) {
    list_.numbers = std::make_shared<const Numbers>(graph);
    pairs_.anchor_of.resize(graph.size());
    pairs_.epilogue_of.resize(graph.size());
    row_group_of_.resize(graph.size());
    if (!options.fusion) return;
    pairs_ = passes::pair_kernels(graph, uses_);
    row_groups_ = find_row_groups(graph, pairs_, options.longest_fused_row);
    for (const RowGroup& group : row_groups_) {
      for (const NodeId member : group.members) row_group_of_[member] = &group;
    }
  }

  KernelList run() {
    for (const Port& port : graph_.inputs) keeps(port) ? bind_state(port) : bind_input(port);
    for (NodeId id = 0; id < graph_.size(); ++id) {
      within("the NPU cannot run " + describe(graph_[id]), [&] { lower_node(id); });
    }
    for (const Port& port : graph_.outputs) {
      if (!states_.contains(port.name)) bind_output(port);
    }
    update_states();
    // The driver may write and read these at any time.
    for (const auto* ports : {&list_.inputs, &list_.outputs}) {
      for (const PortPlace& port : *ports) {
        list_.buffers[port.buffer].lifetime.last_step = std::ssize(list_.kernels);
      }
    }
    return std::move(list_);
  }

 private:
  PortPlace bind(const Port& port, const Operand& place) const {
    return {{.name = port.name,
             .type = {port.dtype, graph_[port.node].type.shape},
             .stored_type = place.type,
             .address = place.layout.offset * size_bytes(place.type),
             .strides = place.layout.broadcast(place.layout.shape).strides},
            place.buffer};
  }

  bool keeps(const Port& input) const { return options_.keeps_state && is_state_input(input.name); }

  // It is dense, so that all entry points agree on it.
  void bind_state(const Port& port) {
    const Operand place = states_[next_state_name(port.name)] =
        placement_.move_to_new_buffer(port.node);
    list_.buffers[place.buffer].name = port.name;
    list_.buffers[place.buffer].is_state = true;
  }

  // A next value that is part of some state is first copied aside.
  void update_states() {
    std::vector<std::pair<NodeId, CopyKernel>> updates;
    for (const Port& port : graph_.outputs) {
      const TensorType& type = graph_[port.node].type;
      if (!states_.contains(port.name) || type.count() == 0) continue;
      Operand next = placement_.of(port.node);
      if (next.type != states_[port.name].type)
        refuse("the NPU cannot keep the {} as {}", port.name, type.text());
      if (computes_in_place(next, states_[port.name])) continue;
      if (list_.buffers[next.buffer].is_state) {
        const Operand aside = placement_.new_buffer(port.name, type);
        add({port.node}, CopyKernel{{{std::exchange(next, aside), aside}}});
      }
      updates.emplace_back(port.node, CopyKernel{{{next, states_[port.name]}}});
    }
    for (auto& [node, copy] : updates) {
      placement_.keep_alive(copy.pieces.front().from);
      placement_.keep_alive(copy.pieces.front().to);
      add({node}, std::move(copy));
      list_.kernels.back().is_fixed = true;
    }
  }

  // An elementwise kernel may write over the state, if nothing after it needs the old value.
  bool computes_in_place(const Operand& next, const Operand& state) {
    const auto is_in = [](int buffer) {
      return [=](const Operand* operand) { return operand->buffer == buffer; };
    };
    const auto shows = [&](const Port& port) {
      const int buffer = placement_.of(port.node).buffer;
      return buffer == state.buffer ||
             (buffer == next.buffer &&
              (!states_.contains(port.name) || states_.at(port.name).buffer != state.buffer));
    };
    const auto writer = std::ranges::find_if(list_.kernels, [&](const Kernel& kernel) {
      return std::ranges::any_of(kernel.outputs(), is_in(next.buffer));
    });
    const auto* vector =
        writer != list_.kernels.end() ? std::get_if<VectorKernel>(&writer->work) : nullptr;
    if (vector == nullptr || vector->nest.source || vector->nest.results.size() != 1 ||
        next.layout != state.layout || vector->nest.result().layout != state.layout ||
        list_.buffers[next.buffer].lifetime.size_bytes !=
            list_.buffers[state.buffer].lifetime.size_bytes ||
        std::ranges::any_of(graph_.outputs, shows))
      return false;
    for (auto kernel = writer; kernel != list_.kernels.end(); ++kernel) {
      for (const Operand* read : kernel->inputs()) {
        if (read->buffer == state.buffer &&
            (kernel != writer || read->layout != state.layout.broadcast(state.layout.shape)))
          return false;
      }
    }
    for (auto kernel = writer; kernel != list_.kernels.end(); ++kernel) {
      for (const auto& operands : {kernel->inputs(), kernel->outputs()}) {
        for (Operand* operand : operands) {
          if (operand->buffer == next.buffer) operand->buffer = state.buffer;
        }
      }
    }
    list_.buffers[next.buffer].lifetime.size_bytes = 0;
    writer->is_fixed = true;
    return true;
  }

  void bind_input(const Port& port) {
    const std::optional<NodeId> reader = uses_[port.node].only_reader();
    const bool quantized = reader && is_driver_work(graph_, *reader);
    PortPlace place = bind(port, placement_.of(quantized ? *reader : port.node));
    if (quantized) {
      const Map& map = *graph_[*reader].as<Map>();
      place.binding.factor = static_cast<float>(map.expr.arg(1).value());
      place.binding.zero_point = map.lanes->output_zero_point;
    }
    list_.buffers[place.buffer].name = port.name;
    list_.inputs.push_back(std::move(place));
  }

  // The driver may reorder the axes of a whole buffer. Any other View is the NPU's work.
  void bind_output(const Port& port) {
    Operand place = placement_.of(port.node);
    const Node& node = graph_[port.node];
    const Buffer& buffer = list_.buffers[place.buffer];
    const Dims strides = place.layout.broadcast(place.layout.shape).strides;
    const bool whole = !buffer.constant && !buffer.is_state &&
                       buffer.lifetime.size_bytes == node.type.size_bytes() &&
                       std::ranges::equal(strides, node.type.shape, [](auto stride, auto size) {
                         return stride > 0 || size == 1;
                       });
    if (!whole) {
      const Operand copy = placement_.new_buffer(port.name, node.type);
      if (node.type.count() > 0) add({port.node}, CopyKernel{{{place, copy}}});
      place = copy;
    }
    list_.outputs.push_back(bind(port, place));
  }

  void lower_node(NodeId id) {
    const Node& node = graph_[id];
    if (const RowGroup* group = row_group_of_[id]) {
      if (id == group->members.back())
        add(group->members, row_kernel(graph_, uses_, *group, placement_));
      return;
    }
    if (node.is<Input>() || node.is<Constant>() || is_driver_work(graph_, id) ||
        is_expansion(node) || pairs_.epilogue_of[id] || node.type.count() == 0) {
      return;
    }
    if (node.is<View>()) return lower_view(id);
    if (node.is<Cache>()) return lower_cache(id);
    if (node.is<Map>()) return lower_computation(pairs_.anchor_of[id], id);
    if (node.is<Reduce>() || node.product() != nullptr) return lower_computation(id, std::nullopt);
    if (node.is<Gather>() && !graph_[node.inputs[1]].is<Constant>())
      return lower_indexed_gather(id);
    CopyKernel copies = copies_for(graph_, id, placement_);
    if (!copies.pieces.empty()) add({id}, std::move(copies));
  }

  void lower_indexed_gather(NodeId id) {
    const IndexedTable table = table_for(graph_, id, options_.entry_alignment_bytes, placement_);
    if (table.filling) add({id}, *table.filling);
    add({id}, indexed_gather(graph_, id, table.table, placement_));
  }

  // A chunk's last rows may start at any position as far as the checker knows, so there is room.
  void lower_cache(NodeId id) {
    SYSTOLA_ASSERT(options_.entry != nullptr);
    const Operand rows = placement_.of(graph_[id].inputs[0]);
    const int axis = graph_[id].as<Cache>()->axis;
    const Operand state =
        placement_.new_state(id, options_.entry->tokens, !options_.reads_transposed);
    add({id}, CopyKernel{{{rows, state.box(Dims(rows.layout.shape.size(), 0), rows.layout.shape)}},
                         CopyKernel::Shift{kPositionArgument,
                                           state.layout.strides[axis] * size_bytes(state.type)}});
  }

  // Any View of a dense tensor is a layout, so at worst the input is copied first.
  void lower_view(NodeId id) {
    if (placement_.alias(id)) return;
    const NodeId input = graph_[id].inputs[0];
    const Operand scattered = placement_.of(input);
    const Operand dense = placement_.move_to_new_buffer(input);
    add({input, id}, CopyKernel{{{scattered, dense}}});
    const bool aliased = placement_.alias(id);
    SYSTOLA_ASSERT(aliased);
  }

  Operand read(NodeId reader, size_t input) {
    const NodeId id = graph_[reader].inputs[input];
    if (graph_[id].type.count() == 0) refuse("one of its inputs is empty");
    Operand operand = placement_.of(id);
    if (input < 2 || graph_[reader].is<Map>())
      operand.zero_point = list_.numbers->input_zero_point(reader, input);
    return operand;
  }

  // Gives the zero point with which the epilogue reads the anchor's result.
  Traced attach_epilogue(Nest& nest, NodeId epilogue, std::optional<NodeId> anchor) {
    const Node& node = graph_[epilogue];
    const LaneConversion& lanes = node.as<Map>()->lanes.value();
    Result& result = nest.results.front();
    Traced anchor_zero_point;
    std::vector<Expr> inputs;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == anchor) {
        anchor_zero_point = list_.numbers->input_zero_point(epilogue, i);
        inputs.push_back(result.expr);
        continue;
      }
      nest.sides.push_back(read(epilogue, i));
      nest.sides.back().layout = nest.sides.back().layout.broadcast(node.type.shape);
      inputs.push_back(Expr::input(static_cast<int>(nest.sides.size())));
    }
    result.expr = substitute(node.as<Map>()->expr, inputs);
    result.place.zero_point = list_.numbers->output_zero_point(epilogue);
    result.stops = lanes.stops;
    return anchor_zero_point;
  }

  void lower_computation(std::optional<NodeId> anchor, std::optional<NodeId> epilogue) {
    Nest nest{.results = {{Expr::input(0), placement_.of(epilogue ? *epilogue : *anchor)}}};
    nest.window.resize(nest.rank());
    const Traced zero_point = epilogue ? attach_epilogue(nest, *epilogue, anchor) : Traced();
    if (!anchor) return add({*epilogue}, VectorKernel{std::move(nest)});

    const Node& node = graph_[*anchor];
    const std::vector<NodeId> members{*anchor, epilogue.value_or(*anchor)};
    const Reduce* reduce = node.as<Reduce>();
    if (reduce == nullptr) return add(members, matrix_kernel(*anchor, std::move(nest)));
    nest.source = read(*anchor, 0);
    nest.window = reduce->window;
    if (!epilogue)
      nest.results.front().place.zero_point = list_.numbers->output_zero_point(*anchor);
    const DType type = storage_type(node.type.dtype);
    add(members, VectorKernel{std::move(nest),
                              Reduction{reduce->op, type, zero_point, epilogue.has_value()}});
  }

  MatrixKernel matrix_kernel(NodeId id, Nest nest) {
    const Node& node = graph_[id];
    MatrixKernel kernel;
    nest.source = read(id, 0);
    nest.weights = read(id, 1);
    Layout& data = nest.source->layout;
    Layout& weights = nest.weights->layout;
    // Weights gain the one axis that they lack: a Conv's batch, or a MatMul's rows.
    const Conv* conv = node.as<Conv>();
    const int shared = conv != nullptr ? 0 : nest.rank() - 2;
    weights.shape.insert(weights.shape.begin() + shared, 1);
    weights.strides.insert(weights.strides.begin() + shared, 0);
    Dims data_shape = data.shape;
    Dims weight_shape = weights.shape;
    for (int d = 0; d <= shared; ++d) data_shape[d] = weight_shape[d] = nest.shape()[d];
    data = data.broadcast(data_shape);
    weights = weights.broadcast(weight_shape);
    if (conv != nullptr) {
      std::ranges::copy(conv->window, nest.window.begin() + 1);
      kernel.groups = conv->groups;
    }
    if (node.inputs.size() > 2) {
      kernel.bias = read(id, 2);
      Layout& bias = kernel.bias->layout;
      bias.strides.insert(bias.strides.begin(), nest.rank() - 1, 0);
      bias.shape = nest.shape();
    }
    if (options_.fusion) kernel.row_depths = visible_keys(graph_, uses_, node);
    const int32_t kept = node.product()->kept_weights;
    kernel.is_sparse = kept > 0 && kept <= options_.most_kept_weights;
    kernel.nest = std::move(nest);
    return kernel;
  }

  template <class Work>
  void add(const std::vector<NodeId>& members, Work work) {
    const Node& first = graph_[members.front()];
    isa::Layer layer{.kind = std::is_same_v<Work, CopyKernel> ? "copy" : kind_of(graph_, first)};
    if (row_group_of_[members.front()] != nullptr && layer.kind != "copy") layer.kind = "row";
    if (first.is<Cache>()) layer.kind = "cache";
    if (std::is_same_v<Work, MatrixKernel>) layer.macs = first.product()->model_macs;
    std::set<std::string_view> named;
    for (const NodeId member : members) {
      for (const std::string& origin : graph_[member].origins) {
        if (named.insert(origin).second) layer.nodes.push_back(origin);
      }
    }
    layer.name = layer.nodes.empty() ? layer.kind : layer.nodes.front();
    list_.kernels.push_back({static_cast<int>(list_.layers.size()), std::move(work)});
    list_.layers.push_back(std::move(layer));
    run_time_axes_.mark(members, list_.kernels.back());
  }

  const Graph& graph_;
  const LowerOptions& options_;
  const std::vector<Uses> uses_;
  passes::KernelPairs pairs_;
  std::vector<RowGroup> row_groups_;
  std::vector<const RowGroup*> row_group_of_;
  KernelList list_;
  Placement placement_;
  const RunTimeAxes run_time_axes_;
  std::map<std::string, Operand> states_;  // by the output that is its next value
};

}  // namespace

LowerOptions lower_options(const isa::Config& config, bool fusion) {
  LowerOptions options{fusion, config.scratchpad_bytes / 16, config.burst_bytes};
  if (config.sparse_factor > 1)
    options.most_kept_weights = isa::kSparseGroup / config.sparse_factor;
  return options;
}

KernelList lower(const Graph& graph, const LowerOptions& options) {
  return Lowering(graph, options).run();
}

}  // namespace systola::npu
