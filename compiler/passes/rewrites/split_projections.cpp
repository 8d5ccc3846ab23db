// One product may give the queries, the keys and the values. Columns that go straight to a Cache
// get a product of their own, which can then write them in the Cache's type.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "compiler/passes/analysis/queries.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/views.h"

namespace systola::passes {
namespace {

using namespace graph;

struct Columns {
  int64_t first = 0;
  int64_t end = 0;
};

// Of rows that are `width` long. Its end is past that if it runs from one row into the next.
Columns columns_of(const Layout& layout, int64_t width) {
  Columns columns{layout.offset % width, layout.offset % width + 1};
  for (size_t d = 0; d < layout.shape.size(); ++d) {
    if (layout.strides[d] % width == 0) continue;
    columns.end += (layout.shape[d] - 1) * (layout.strides[d] < 0 ? width : layout.strides[d]);
  }
  return columns;
}

// Empty, or the ends of its parts.
std::set<int64_t> find_cuts(const Graph& graph, const std::vector<Uses>& uses, NodeId id) {
  const auto is_view = [&](NodeId reader) { return graph[reader].is<View>(); };
  if (!graph[id].is<MatMul>() || graph[id].type.count() == 0 || uses[id].is_output ||
      graph[graph[id].inputs[1]].type.shape.back() != graph[id].type.shape.back() ||
      !std::ranges::all_of(uses[id].readers, is_view)) {
    return {};
  }
  const int64_t width = graph[id].type.shape.back();
  const auto read_by = [&](NodeId view) {
    return columns_of(graph[view].as<View>()->layout, width);
  };
  std::set<int64_t> cuts{0, width};
  for (const NodeId view : uses[id].readers) {
    const std::optional<NodeId> reader = uses[view].only_reader();
    if (reader && graph[*reader].is<Cache>()) cuts.insert({read_by(view).first, read_by(view).end});
  }
  const bool is_clean =
      *cuts.rbegin() == width && std::ranges::all_of(uses[id].readers, [&](NodeId view) {
        return read_by(view).end <= *cuts.upper_bound(read_by(view).first);
      });
  return cuts.size() > 2 && is_clean ? cuts : std::set<int64_t>();
}

NodeId add_columns(Rewriter& out, NodeId old, Columns columns) {
  const Node& node = out.source()[old];
  const int64_t count = columns.end - columns.first;
  std::vector<NodeId> inputs = out.mapped_inputs(old);
  for (size_t i = 1; i < inputs.size(); ++i) {
    Layout layout = Layout::dense(out.shape(inputs[i]));
    layout.shape.back() = count;
    layout.offset = columns.first;
    inputs[i] = add_view(out, inputs[i], layout);
  }
  MatMul product = *node.as<MatMul>();
  TensorType type = node.type;
  product.model_macs = product.model_macs / std::exchange(type.shape.back(), count) * count;
  return out.add(product, std::move(inputs), type);
}

}  // namespace

Graph split_projections(const Graph& graph) {
  if (std::ranges::none_of(graph.nodes, [](const Node& node) { return node.is<Cache>(); })) {
    return graph;
  }
  const std::vector<Uses> uses = find_uses(graph);
  std::map<NodeId, std::map<int64_t, NodeId, std::greater<>>> parts;  // by their first columns
  return rewrite(graph, [&](Rewriter& out, NodeId old) -> std::optional<NodeId> {
    const std::set<int64_t> cuts = find_cuts(graph, uses, old);
    for (auto cut = cuts.begin(); cut != cuts.end() && std::next(cut) != cuts.end(); ++cut) {
      parts[old][*cut] = add_columns(out, old, {*cut, *std::next(cut)});
    }
    const Node& node = graph[old];
    if (!node.is<View>() || !parts.contains(node.inputs[0])) return std::nullopt;
    Layout layout = node.as<View>()->layout;
    const int64_t width = graph[node.inputs[0]].type.shape.back();
    const auto [first, part] = *parts[node.inputs[0]].lower_bound(layout.offset % width);
    const int64_t own = out.shape(part).back();
    for (int64_t& stride : layout.strides)
      stride = stride % width == 0 ? stride / width * own : stride;
    layout.offset = layout.offset / width * own + layout.offset % width - first;
    return add_view(out, part, layout);
  });
}

}  // namespace systola::passes
