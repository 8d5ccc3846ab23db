#include "compiler/npu/lower/placement.h"
#include "compiler/graph/interpreter.h"

#include <algorithm>
#include <map>
#include <ranges>
#include "core/scalar/lanes.h"

namespace systola::npu {
namespace {

using namespace graph;

// The strides under which a tensor's View is dense, if the View only permutes its axes.
std::optional<Dims> strides_that_undo(const Layout& view, const Dims& shape) {
  const int64_t count = element_count(shape);
  if (count == 0 || element_count(view.shape) != count) return std::nullopt;
  const Dims original = dense_strides(shape);
  const Dims wanted = dense_strides(view.shape);
  Dims strides(shape.size(), 0);
  for (size_t d = 0; d < shape.size(); ++d) {
    if (shape[d] == 1) continue;
    // Neighbouring axes may have been merged into one of the View's.
    for (size_t v = 0; v < view.shape.size(); ++v) {
      const int64_t stride = view.strides[v];
      if (stride > 0 && original[d] % stride == 0 &&
          (stride * view.shape[v]) % (original[d] * shape[d]) == 0) {
        strides[d] = wanted[v] * (original[d] / stride);
      }
    }
    if (strides[d] == 0) return std::nullopt;
  }
  const std::optional<Layout> seen = compose(view, {shape, strides, 0});
  if (!seen || !seen->is_dense()) return std::nullopt;
  return strides;
}

std::string buffer_name(const Node& node) {
  return node.origins.empty() ? std::string(op_name(node.op)) : node.origins.front();
}

}  // namespace

bool is_expansion(const Node& node) {
  return node.is<Map>() && node.as<Map>()->role == MapRole::expand;
}

bool is_driver_work(const Graph& graph, NodeId id) {
  const Map* map = graph[id].as<Map>();
  return map != nullptr && map->lanes && map->lanes->by_driver;
}

std::vector<std::string> source_names(const Graph& graph) {
  std::vector<std::string> names(graph.size());
  std::map<std::string, int> counts;
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Node& node = graph[id];
    if (node.is<Constant>()) {
      const std::string name = buffer_name(node);
      names[id] = fmt::format("{} #{}", name, counts[name]++);
    } else if (is_expansion(node)) {
      names[id] = names[graph[node.inputs[0]].inputs[0]] + " expanded";
    }
  }
  return names;
}

Placement::Placement(const Graph& graph, const std::vector<Uses>& uses, KernelList& list)
    : graph_(graph),
      uses_(uses),
      list_(list),
      places_(graph.size()),
      concat_offsets_(graph.size()),
      source_names_(source_names(graph)) {
  for (NodeId id = 0; id < graph.size(); ++id) {
    const Concat* concat = graph[id].as<Concat>();
    if (concat == nullptr) continue;
    std::map<NodeId, int> repeats;
    for (const NodeId part : graph[id].inputs) ++repeats[part];
    int64_t offset = 0;
    for (const NodeId part : graph[id].inputs) {
      const Node& node = graph[part];
      const bool computed = !node.is<Input>() && !node.is<Constant>() && !node.is<View>() &&
                            !node.is<Gather>() && !node.is<Cache>() && !is_driver_work(graph, part);
      if (computed && uses[part].only_reader() == id && repeats[part] == 1) {
        concat_offsets_[part] = offset;
      }
      offset += node.type.shape[concat->axis];
    }
  }
}

Operand Placement::of(NodeId id) {
  // A part's place is within its Concat's, and a chain of those may be too long for recursion.
  std::vector<NodeId> unplaced;
  for (NodeId at = id; !places_[at]; at = *uses_[at].only_reader()) {
    unplaced.push_back(at);
    if (!is_in_place(at)) break;
  }
  for (const NodeId at : unplaced | std::views::reverse) places_[at] = allocate(at);
  keep_alive(*places_[id]);
  return *places_[id];
}

void Placement::keep_alive(const Operand& operand) {
  list_.buffers[operand.buffer].lifetime.last_step = std::ssize(list_.kernels);
}

bool Placement::alias(NodeId view) {
  Operand operand = of(graph_[view].inputs[0]);
  const std::optional<Layout> layout = compose(graph_[view].as<View>()->layout, operand.layout);
  if (!layout) return false;
  operand.layout = *layout;
  places_[view] = operand;
  return true;
}

Operand Placement::move_to_new_buffer(NodeId id) {
  places_[id] = new_buffer(buffer_name(graph_[id]), graph_[id].type);
  return *places_[id];
}

Operand Placement::new_buffer(std::string name, const TensorType& type) {
  const int64_t now = std::ssize(list_.kernels);
  list_.buffers.push_back({std::move(name), {type.size_bytes(), now, now}});
  return {static_cast<int>(list_.buffers.size()) - 1, storage_type(type.dtype),
          Layout::dense(type.shape)};
}

Operand Placement::new_constant(std::string name, LazyTensor value) {
  Operand operand = new_buffer(std::move(name), value.type());
  list_.buffers.back().constant = std::move(value);
  return operand;
}

Operand Placement::new_padding(NodeId pad, const Dims& shape) {
  const Node& node = graph_[pad];
  Operand operand =
      new_constant("padding", Tensor::filled(node.type.dtype, shape, node.as<Pad>()->value));
  list_.buffers.back().number = numbers().padding(pad);
  return operand;
}

Operand Placement::new_packed(std::string name, int source, const isa::PackingStep& step) {
  list_.buffers.push_back(packed_buffer(std::move(name), list_.buffers[source], step));
  return {static_cast<int>(list_.buffers.size()) - 1,
          storage_type(list_.buffers.back().constant->type().dtype), Layout::dense(step.shape)};
}

Operand Placement::new_state(NodeId cache, int64_t spare, bool as_read) {
  const Node& node = graph_[cache];
  Operand operand = new_buffer(buffer_name(node), node.type);
  if (as_read) operand.layout.strides = preferred_strides(cache);
  Buffer& buffer = list_.buffers.back();
  buffer.is_state = true;
  buffer.lifetime.size_bytes +=
      spare * operand.layout.strides[node.as<Cache>()->axis] * size_bytes(operand.type);
  return *(places_[cache] = operand);
}

// Hardware that cannot take the 4-bit weights gets what they stand for.
Operand Placement::expanded(NodeId id) {
  const Node& node = graph_[id];
  const NodeId grouped = graph_[node.inputs[0]].inputs[0];
  const int source = of(grouped).buffer;
  std::vector<Layout> parts;
  for (const NodeId input : node.inputs) parts.push_back(graph_[input].as<View>()->layout);
  const LazyTensor bytes = *list_.buffers[source].constant;
  Operand operand = new_constant(buffer_name(node), {node.type, [=] {
                                                       std::vector<Tensor> inputs;
                                                       for (const Layout& part : parts) {
                                                         inputs.push_back(bytes.get().view(part));
                                                       }
                                                       return evaluate(node, inputs);
                                                     }});
  Buffer& buffer = list_.buffers.back();
  buffer.recipe = std::make_shared<const isa::Recipe>(source_names_[id], node.type);
  buffer.nibbles = source;
  return operand;
}

Operand Placement::allocate(NodeId id) {
  const Node& node = graph_[id];
  if (const Constant* constant = node.as<Constant>()) {
    Operand operand = new_constant(buffer_name(node), constant->value);
    list_.buffers.back().recipe = std::make_shared<const isa::Recipe>(source_names_[id], node.type);
    return operand;
  }
  if (is_expansion(node)) return expanded(id);
  if (is_in_place(id)) {
    const NodeId concat = *uses_[id].only_reader();
    Dims origin(node.type.rank(), 0);
    origin[graph_[concat].as<Concat>()->axis] = *concat_offsets_[id];
    return of(concat).box(origin, node.type.shape);
  }
  Operand operand = new_buffer(buffer_name(node), node.type);
  const auto is_input = [&](NodeId other) { return graph_[other].is<Input>(); };
  const Dims strides = preferred_strides(id);
  // A kernel stores just as quickly into any order that keeps its channels together.
  if (node.is<Input>() || (node.is<Map>() && (std::ranges::any_of(node.inputs, is_input) ||
                                              (!strides.empty() && strides.back() == 1)))) {
    operand.layout.strides = strides;
  }
  return operand;
}

// The order into which the tensor's only reader transposes it.
Dims Placement::preferred_strides(NodeId id) const {
  const Dims& shape = graph_[id].type.shape;
  std::optional<NodeId> reader = uses_[id].only_reader();
  if (reader && graph_[id].is<Input>() && graph_[*reader].is<Map>() &&
      graph_[*reader].type.shape == shape) {
    reader = uses_[*reader].only_reader();
  }
  const View* view = reader ? graph_[*reader].as<View>() : nullptr;
  if (view == nullptr) return dense_strides(shape);
  return strides_that_undo(view->layout, shape).value_or(dense_strides(shape));
}

}  // namespace systola::npu
