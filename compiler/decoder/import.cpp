#include "compiler/decoder/import.h"

#include <algorithm>
#include <utility>

#include <numeric>

#include "compiler/decoder/incremental.h"
#include "compiler/decoder/sequence_axis.h"
#include "compiler/passes/rewriter.h"
#include "compiler/passes/rewrites/dead_code.h"

namespace systola::decoder {
namespace {

using onnx_import::ValueInfo;

bool mentions(const ValueInfo& input, std::string_view word) {
  return input.name.find(word) != std::string::npos;
}

bool is_past(const ValueInfo& input) {
  return input.dtype && is_float(*input.dtype) && input.dims && input.dims->size() >= 3 &&
         !input.is_settled();
}

const ValueInfo* find_ids(const std::vector<ValueInfo>& inputs) {
  const auto found = std::ranges::find_if(inputs, [](const ValueInfo& input) {
    return (input.dtype == DType::i64 || input.dtype == DType::i32) && input.dims &&
           input.dims->size() == 2 && !mentions(input, "mask") && !mentions(input, "pos") &&
           !mentions(input, "type");
  });
  return found == inputs.end() ? nullptr : &*found;
}

// One sequence, and none of it in the past.
Dims past_shape(const ValueInfo& input, const ValueInfo& ids,
                const std::map<std::string, int64_t>& given) {
  Dims shape;
  for (const ValueInfo::Dim& dim : *input.dims) {
    const bool is_batch =
        shape.empty() || (!dim.name.empty() && dim.name == ids.dims->front().name);
    shape.push_back(dim.size.value_or(given.contains(dim.name) ? given.at(dim.name) : is_batch));
  }
  return shape;
}

// What goes with the ids: a mask of ones, positions that count, and zeros for anything else.
Tensor companion(const ValueInfo& input, const ValueInfo& ids, int64_t context) {
  if (!input.dtype || !input.dims || input.dims->size() > 2 ||
      (is_float(*input.dtype) && !mentions(input, "mask"))) {
    refuse("input '{}', {}, is neither a cache that grows nor a mask or the positions", input.name,
           input.type_text());
  }
  Dims shape(input.dims->size(), 1);
  const bool is_sequence = !shape.empty() && !input.dims->back().size;
  if (is_sequence) shape.back() = context;
  const bool is_as_long = is_sequence && !ids.dims->back().name.empty() &&
                          input.dims->back().name == ids.dims->back().name;
  // A merged export chooses its branch with a past by this.
  if (input.dtype == DType::boolean && mentions(input, "cache")) {
    return Tensor::filled(DType::boolean, shape, 1);
  }
  if (!is_sequence || mentions(input, "type")) return {*input.dtype, shape};
  if (mentions(input, "mask") || (!mentions(input, "pos") && !is_as_long)) {
    return Tensor::filled(*input.dtype, shape, 1);
  }
  Dims positions(context);
  std::iota(positions.begin(), positions.end(), 0);
  return Tensor::of(shape, positions).cast(*input.dtype);
}

// Of an encoder-decoder, the branch without a past is imported, since it alone has a causal mask
// and reads the source. Its outputs show what the other would append to.
graph::Graph with_empty_pasts(const graph::Graph& whole, graph::NodeId ids, int64_t context) {
  const std::vector<bool> of_tokens = graph::find_downstream(whole, ids);
  const std::vector<graph::Uses> uses = graph::find_uses(whole);
  std::map<graph::NodeId, int> presents;  // with their axes
  for (const graph::Port& port : whole.outputs) {
    const Dims& shape = whole[port.node].type.shape;
    if (port.name.find("present") == std::string::npos || !of_tokens[port.node] ||
        shape.size() < 3 || shape.end()[-2] != context)
      continue;
    // An exporter may have given attention a transposition of its own.
    graph::NodeId node = port.node;
    SequenceAxis at{static_cast<int>(shape.size()) - 2};
    for (size_t passed = 0; whole[node].is<graph::View>() && uses[node].readers.size() == passed;
         passed = 1) {
      at = axis_in_input(whole, whole[node], 0, at, context).value_or(at);
      node = whole[node].inputs[0];
    }
    presents[node] = at.axis;
  }
  return passes::rewrite(
      whole, [&](passes::Rewriter& out, graph::NodeId old) -> std::optional<graph::NodeId> {
        if (!presents.contains(old)) return std::nullopt;
        const graph::Node& node = whole[old];
        TensorType empty = node.type;
        empty.shape.at(presents[old]) = 0;
        const graph::NodeId past = out.input(fmt::format("empty past {}", old), empty);
        return out.add(graph::Concat{presents[old]},
                       {past, out.add(node.op, out.mapped_inputs(old), node.type)}, node.type);
      });
}

// The first output that has a row for each token.
graph::NodeId find_scores(const graph::Graph& graph, int64_t context) {
  for (const graph::Port& port : graph.outputs) {
    const TensorType& type = graph[port.node].type;
    if (type.dtype == DType::f32 && type.rank() == 3 && type.shape[0] == 1 &&
        type.shape[1] == context && type.shape[2] > 0) {
      return port.node;
    }
  }
  refuse("no output has scores for each token, as float[batch x sequence x vocabulary]");
}

// A table of positions that is too short would otherwise show only once its values are needed.
void check_tables(const graph::Graph& graph, int64_t context) {
  const std::vector<bool> varying = find_varying(graph);
  for (graph::NodeId id = 0; id < graph.size(); ++id) {
    const graph::Node& node = graph[id];
    if (varying[id] || !node.is<graph::Gather>()) continue;
    const TensorType& table = graph[node.inputs[0]].type;
    const int64_t rows = table.shape[node.as<graph::Gather>()->axis];
    if (is_float(table.dtype) && table.rank() == 2 &&
        graph[node.inputs[1]].type.count() == context && rows < context) {
      refuse("a context of {} is more than the {} positions of {}", context, rows, describe(node));
    }
  }
}

}  // namespace

std::optional<ValueInfo> source_input(const onnx_import::OnnxModel& model) {
  for (const ValueInfo& input : model.inputs()) {
    if (input.dtype && is_float(*input.dtype) && input.dims && input.dims->size() == 3 &&
        mentions(input, "encoder") && !mentions(input, "past"))
      return input;
  }
  return std::nullopt;
}

bool resembles_decoder(const onnx_import::OnnxModel& model) {
  const std::vector<ValueInfo> inputs = model.inputs();
  return find_ids(inputs) != nullptr &&
         (std::ranges::any_of(inputs, is_past) || source_input(model));
}

graph::Graph import_decoder(const onnx_import::OnnxModel& model, onnx_import::ImportOptions options,
                            int64_t tokens, int64_t context) {
  const std::vector<ValueInfo> inputs = model.inputs();
  const ValueInfo* ids = find_ids(inputs);
  const std::optional<ValueInfo> source = source_input(model);
  within(model.name(), [&] {
    if (ids == nullptr) refuse("it is no language model: no input takes token ids");
    if (!resembles_decoder(model)) {
      refuse("it has no cache of keys and values; export it with its past, as a decoder");
    }
    if (ids->dims->back().size) {
      refuse("input '{}' is {}; export it with a sequence of any length", ids->name,
             ids->type_text());
    }
    if (source &&
        (!options.shapes.contains(source->name) || options.shapes[source->name].size() != 3 ||
         options.shapes[source->name][0] != 1)) {
      refuse(
          "it reads an encoder's output, {0}; give one sample of it with --input, or --shape "
          "{1}=1xLENGTHxWIDTH",
          source->type_text(), source->name);
    }
    for (const ValueInfo& input : inputs) {
      if (source && input.name == source->name) continue;
      if (&input == ids) {
        options.shapes[input.name] = {1, context};
      } else if (is_past(input)) {
        options.shapes[input.name] = past_shape(input, *ids, options.dims);
      } else {
        const bool is_of_source = source && mentions(input, "encoder");
        Tensor& value = options.values[input.name] =
            companion(input, *ids, is_of_source ? options.shapes[source->name][1] : context);
        if (source && mentions(input, "cache")) value = {value.dtype(), value.shape()};
        options.shapes[input.name] = options.values[input.name].shape();
      }
    }
  });
  graph::Graph whole = model.import(options);
  return within(model.name(), [&] {
    const auto input_named = [&](const std::string& name) {
      const auto port = std::ranges::find(whole.inputs, name, &graph::Port::name);
      if (port == whole.inputs.end()) refuse("input '{}' decides a shape", name);
      return port->node;
    };
    if (source) whole = with_empty_pasts(whole, input_named(ids->name), context);
    Sequence sequence{input_named(ids->name), find_scores(whole, context), context};
    if (source) sequence.source = input_named(source->name);
    for (const graph::Port& port : std::exchange(whole.inputs, {})) {
      graph::Node& node = whole.nodes[port.node];
      if (options.values.contains(port.name)) {
        node.op = graph::Constant{options.values.at(port.name).cast(node.type.dtype)};
      }
    }
    check_tables(whole, context);
    return passes::remove_dead_code(incremental(whole, sequence, tokens));
  });
}

}  // namespace systola::decoder
