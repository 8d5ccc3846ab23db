#include "compiler/onnx/importer.h"

#include <algorithm>
#include <set>

#include "compiler/graph/length_outputs.h"
#include "compiler/graph/state_ports.h"
#include "compiler/onnx/input_types.h"
#include "compiler/onnx/node_order.h"
#include "compiler/onnx/operator_table.h"
#include "core/text.h"

namespace systola::onnx_import {
namespace {

// Loops are unrolled, and may lie within one another.
constexpr int64_t kMostSubgraphNodes = 200'000;

std::string describe(const OnnxNode& node) {
  return fmt::format("node '{}' ({})", node.name, node.full_op());
}

// As `within`, but it keeps the kind of a refusal.
void within_node(const OnnxNode& node, const std::function<void()>& f) {
  const auto placed = [&](const InputError& error) {
    return fmt::format("{}: {}", describe(node), error.what());
  };
  try {
    f();
  } catch (const NeedsInputs& error) {
    throw NeedsInputs(placed(error));
  } catch (const NotImplemented& error) {
    throw NotImplemented(placed(error));
  } catch (const InputError& error) {
    throw InputError(placed(error));
  }
}

class Importer {
 public:
  Importer(const OnnxModel::File& file, const ImportOptions& options)
      : file_(file),
        options_(options),
        context_(file, options, std::bind_front(&Importer::add_subgraph, this)) {}

  void add_inputs() {
    const std::vector<TensorType> types = input_types(file_.inputs, options_);
    for (size_t i = 0; i < types.size(); ++i) {
      const std::string& name = file_.inputs[i].name;
      if (graph::is_state_input(name))
        refuse("the name of input '{}' is one that Systola keeps for itself", name);
      within(fmt::format("input '{}'", name), [&] { check_shape(types[i].shape); });
      const TensorType computed{computed_type(types[i].dtype), types[i].shape};
      tensors_[name] = context_.input(name, computed, types[i].dtype);
      if (file_.inputs[i].narrow != nullptr)
        context_.set_narrow(tensors_[name], file_.inputs[i].narrow);
    }
  }

  void add_trainable() {
    const auto add = [&](const std::string& name, const StoredTensor& tensor) {
      if (!trainable_.contains(name)) return;
      if (element_type(tensor.onnx_type) == DType::f64)
        refuse("'{}' is float64, and training is in float32", name);
      tensors_[name] = context_.input(name, {DType::f32, tensor.shape}, {}, {.drifts = true});
    };
    for (const auto& [name, tensor] : file_.initializers) add(name, tensor);
    for (const OnnxNode& node : file_.nodes) {
      if (gives_trainable(node))
        add(node.outputs[0], std::get<StoredTensor>(node.attributes.at("value")));
    }
  }

  bool gives_trainable(const OnnxNode& node) const {
    return node.outputs.size() == 1 && trainable_.contains(node.outputs[0]);
  }

  // False behind a node that could not be imported.
  bool has_inputs_of(const OnnxNode& node) const {
    return std::ranges::all_of(node.inputs, [&](const std::string& name) {
      return name.empty() || tensors_.contains(name) || file_.initializers.contains(name);
    });
  }

  void add_node(const OnnxNode& node) {
    if (node.outputs.empty()) refuse("it has no outputs");
    if (node.opset > kLatestOpset) unsupported("its function uses opset {}", *node.opset);
    context_.set_origins({node.name});
    std::vector<std::optional<NodeId>> args;
    for (const std::string& name :
         std::span(node.inputs).first(node.inputs.size() - node.captured)) {
      args.push_back(name.empty() ? std::nullopt : std::optional(tensor(name)));
    }
    context_.begin(node, std::move(args));
    const Nodes results = find_operator(node)->convert(context_).nodes;
    context_.end(results);
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i].empty()) continue;
      if (i >= results.size()) unsupported("output {} ('{}') is not supported", i, node.outputs[i]);
      if (Context::is_tensor(results[i])) check_shape(context_.shape(results[i]));
      tensors_[node.outputs[i]] = results[i];
    }
  }

  graph::Flow finish() {
    context_.set_origins({});
    std::map<std::string_view, std::optional<DType>> declared;
    for (const ValueInfo& output : file_.outputs) declared.emplace(output.name, output.dtype);
    for (const std::string& name : options_.fetch) add_output(name, declared[name]);
    if (options_.fetch.empty()) {
      for (const ValueInfo& output : file_.outputs) {
        if (!is_next_state(output.name)) add_output(output.name, declared[output.name]);
      }
    }
    for (const auto& [name, length] : lengths_) context_.output(name, length);
    for (const auto& [input, output] : options_.states) add_next_state(input, output);
    graph::Flow flow = context_.finish_import();
    refuse_idle_dimensions(flow);
    for (const auto& [input, output] : options_.states) {
      make_state(flow.graph, input);
      for (graph::Block& block : flow.blocks) make_state(block.graph, input);
    }
    return flow;
  }

 private:
  // One that never runs may hold anything.
  Nodes add_subgraph(const Subgraph& subgraph, const Nodes& inputs) {
    subgraph_nodes_ += std::ssize(subgraph.nodes) + 1;
    if (subgraph_nodes_ > kMostSubgraphNodes)
      unsupported("the model's loops unroll to more than {} nodes", kMostSubgraphNodes);
    for (size_t i = 0; i < inputs.size(); ++i) tensors_[subgraph.inputs[i]] = inputs[i];
    for (const OnnxNode& inner : subgraph.nodes) {
      within_node(inner, [&] {
        const std::string objection = table_objection(inner);
        if (!objection.empty()) unsupported("{}", objection);
        add_node(inner);
      });
    }
    Nodes outputs;
    for (const std::string& name : subgraph.outputs) outputs.push_back(tensor(name));
    return outputs;
  }

  // The outputs that are fetched may lie before the node that needs one.
  void refuse_idle_dimensions(const graph::Flow& flow) const {
    const auto refuse_if_given = [&](const char* dimension, const char* reason) {
      const auto has_it = [&](const ValueInfo& input) {
        return input.dims && std::ranges::count(*input.dims, dimension, &ValueInfo::Dim::name) > 0;
      };
      if (options_.dims.contains(dimension) && options_.fetch.empty() &&
          std::ranges::none_of(file_.inputs, has_it))
        refuse("--dim {} does nothing: {}", dimension, reason);
    };
    const auto is_bound = [](const graph::Port& port) {
      return graph::BoundOutput::named(port.name).has_value();
    };
    const auto loops = [](const graph::Block& block) {
      return block.jump && block.jump->most_turns;
    };
    if (std::ranges::none_of(flow.graph.outputs, is_bound))
      refuse_if_given(graph::BoundOutput::kDimension, "the network computes no size");
    if (std::ranges::none_of(flow.blocks, loops))
      refuse_if_given(graph::Jump::kDimension, "the data decides no loop");
  }

  bool is_next_state(const std::string& output) const {
    return std::ranges::any_of(options_.states,
                               [&](const auto& state) { return state.second == output; });
  }

  void add_next_state(const std::string& input, const std::string& output) {
    const NodeId next = tensor(output);
    const TensorType type = context_[tensor(input)].type;
    if (!Context::is_tensor(next) || context_.extent(next))
      refuse("'{}' has no fixed shape, and so can be no state", output);
    if (context_[next].type != type)
      refuse("the state '{}' is {}, but its next value '{}' is {}", input, type.text(), output,
             context_[next].type.text());
    context_.output(graph::next_state_name(graph::state_input_name(input)), next);
  }

  static void make_state(graph::Graph& graph, const std::string& input) {
    const auto port = std::ranges::find(graph.inputs, input, &graph::Port::name);
    if (port == graph.inputs.end()) return;
    *port = {graph::state_input_name(input), graph[port->node].type.dtype, port->node};
    std::rotate(port, port + 1, graph.inputs.end());
  }

  // An initializer enters the graph at its first use.
  NodeId tensor(const std::string& name) {
    const auto found = tensors_.find(name);
    if (found != tensors_.end()) return found->second;
    return tensors_[name] = context_.stored(file_.initializers.at(name), name);
  }

  void add_output(const std::string& name, std::optional<DType> in_file) {
    const NodeId node = tensor(name);
    if (!Context::is_tensor(node))
      refuse("output '{}' is a sequence or an empty optional; only tensors can be outputs", name);
    if (graph::is_length_output(name) || graph::is_next_state(name))
      refuse("the name of output '{}' is one that Systola keeps for itself", name);
    if (const std::optional<Extent> extent = context_.extent(node))
      lengths_[graph::LengthOutput{name, extent->axis}.name()] = extent->length;
    const DType computed = context_.dtype(node);
    const DType declared = in_file.value_or(computed);
    if (computed_type(declared) != computed) {
      refuse("output '{}' is declared as {}, but the model computes {}", name, name_of(declared),
             name_of(computed));
    }
    context_.output(name, node, declared);
  }

  const OnnxModel::File& file_;
  const ImportOptions& options_;
  const std::set<std::string> trainable_{options_.trainable.begin(), options_.trainable.end()};
  Context context_;
  std::map<std::string, NodeId> tensors_;
  std::map<std::string, NodeId> lengths_;  // of the outputs
  int64_t subgraph_nodes_ = 0;
};

// Empty if all are.
std::vector<std::string> needed_tensors(const OnnxModel::File& file, const ImportOptions& options) {
  const auto require = [](const std::vector<ValueInfo>& ports, const std::string& name,
                          const char* kind) {
    std::vector<std::string> names;
    std::ranges::transform(ports, std::back_inserter(names), &ValueInfo::name);
    if (std::ranges::count(names, name) == 0)
      refuse("--state names '{}', but the model's {} are {}{}", name, kind, join(names),
             suggestion(name, names));
  };
  std::vector<std::string> tensors = options.fetch;
  for (const auto& [input, output] : options.states) {
    require(file.inputs, input, "inputs");
    require(file.outputs, output, "outputs");
    if (!options.fetch.empty()) tensors.push_back(output);
  }
  return tensors;
}

std::optional<graph::Flow> build(const OnnxModel::File& file, const ImportOptions& options,
                                 std::vector<Unsupported>& unsupported_nodes) {
  // What the table lacks comes first: settling shapes would not help the user.
  std::vector<const OnnxNode*> supported;
  for (const OnnxNode* node : needed_nodes(file, needed_tensors(file, options))) {
    const std::string objection = table_objection(*node);
    if (objection.empty()) {
      supported.push_back(node);
    } else {
      unsupported_nodes.push_back({node->name, node->full_op(), objection});
    }
  }
  if (file.opset > kLatestOpset) {
    refuse("the model uses opset {}, and the latest supported is {}; export it with that one",
           file.opset, kLatestOpset);
  }
  Importer importer(file, options);
  importer.add_inputs();
  importer.add_trainable();
  for (const OnnxNode* node : supported) {
    if (!importer.has_inputs_of(*node) || importer.gives_trainable(*node)) continue;
    within_node(*node, [&] {
      try {
        importer.add_node(*node);
      } catch (const NotImplemented& error) {
        unsupported_nodes.push_back({node->name, node->full_op(), error.what()});
      }
    });
  }
  if (!unsupported_nodes.empty()) return std::nullopt;
  return importer.finish();
}

}  // namespace

Survey import_graph(const OnnxModel::File& file, const ImportOptions& options) {
  Survey survey;
  try {
    survey.flow = build(file, options, survey.unsupported);
  } catch (const InputError& error) {
    if (survey.unsupported.empty()) survey.problem = error.what();
    survey.needs_inputs = survey.unsupported.empty() && dynamic_cast<const NeedsInputs*>(&error);
  }
  return survey;
}

}  // namespace systola::onnx_import
