#include "runtime/update/recorder.h"

#include <algorithm>
#include <cmath>

#include "compiler/npu/link/relink.h"
#include "compiler/npu/lower/masked_rows.h"
#include "compiler/onnx/trainable.h"
#include "core/text.h"
#include "runtime/formats/graph_bytes.h"

namespace systola::runtime {
namespace {

using namespace graph;

// All that the choice of code may know of a constant.
Expr outline_of_constant(const Expr& x) {
  if (x.is_scale()) return Expr::scale(0);
  if (!x.is_constant() || !is_float(x.type()) || npu::is_special(x.value())) return x;
  return Expr::constant(std::copysign(std::fabs(x.value()) < 1 ? 0.75 : 3, x.value()), x.type());
}

Node without_numbers(Node node) {
  if (Map* map = std::get_if<Map>(&node.op)) {
    map->expr = transform(map->expr, outline_of_constant);
    if (map->lanes) {
      std::ranges::fill(map->lanes->input_zero_points, 0);
      map->lanes->output_zero_point = 0;
    }
  }
  if (Reduce* reduce = std::get_if<Reduce>(&node.op); reduce != nullptr && reduce->lanes)
    reduce->lanes.emplace();
  if (Pad* pad = std::get_if<Pad>(&node.op); pad != nullptr && is_byte(node.type.dtype))
    pad->value = 0;
  if (auto* product = const_cast<Product*>(node.product()))
    *product = {.model_macs = product->model_macs};
  return node;
}

// The NPU's code also follows from constant indices and masks.
Signature signature_of(const Graph& graph, bool is_for_npu) {
  const std::vector<Uses> uses = find_uses(graph);
  Signature signature;
  for (const Node& node : graph.nodes) {
    std::string text = node_bytes(without_numbers(node));
    if (is_for_npu && node.is<Gather>() && graph[node.inputs[1]].is<Constant>())
      text += shape_text(graph[node.inputs[1]].as<Constant>()->value.get().integers());
    if (is_for_npu && node.product() != nullptr) {
      if (const auto keys = npu::visible_keys(graph, uses, node)) text += shape_text(*keys);
    }
    signature.push_back(static_cast<uint32_t>(fingerprint(text)));
  }
  std::string ports;
  for (const auto* side : {&graph.inputs, &graph.outputs}) {
    for (const Port& port : *side)
      ports += fmt::format("{} {} {}\n", port.name, name_of(port.dtype), port.node);
  }
  signature.push_back(static_cast<uint32_t>(fingerprint(ports)));
  return signature;
}

}  // namespace

void Recorder::note_caveat(const std::string& text) {
  options_.notify(text);
  origin_.caveats.push_back(text);
}

void Recorder::note_model(const onnx_import::OnnxModel& model) {
  if (options_.timing_only()) return;
  for (const auto& [op, count] : model.operator_counts()) {
    if (op.starts_with("Random") || op == "Bernoulli")
      note_caveat(op + " is seeded: every inference draws the same numbers");
  }
  if (options_.import.random_weights && !model.absent_weight_files().empty())
    note_caveat("seeded random weights stand in for " + join(model.absent_weight_files()));
  origin_.tensors = stored_types(model);
  if (const Quantization* asked = options_.quantization()) origin_.max_error = asked->max_error;
  if (kept_ == nullptr) return;
  for (const auto& [name, type] : kept_->tensors) {
    const auto own = origin_.tensors.find(name);
    if (own == origin_.tensors.end())
      refuse("{}: it has no tensor '{}', and the program's model had one", model.name(), name);
    if (own->second != type)
      refuse("{}: '{}' is {}, and the program's is {}", model.name(), name, own->second, type);
  }
  for (const auto& [name, type] : origin_.tensors) {
    if (!kept_->tensors.contains(name))
      refuse("{}: it has the tensor '{}', and the program's model had none", model.name(), name);
  }
}

void Recorder::settle(onnx_import::ImportOptions& import) const {
  if (kept_ == nullptr) return;
  import.shapes = kept_->import.shapes;
  import.dims = kept_->import.dims;
  import.values.insert(options_.kept->settings.begin(), options_.kept->settings.end());
}

void Recorder::note_import(const onnx_import::ImportOptions& import) {
  origin_.import = options_.import;
  origin_.import.shapes = import.shapes;
  origin_.import.dims = import.dims;
}

void Recorder::note_graph(const Graph& graph, bool is_for_npu) {
  if (options_.timing_only()) return;
  const size_t number = origin_.graphs.size();
  const Signature& own = origin_.graphs.emplace_back(signature_of(graph, is_for_npu));
  if (kept_ == nullptr) return;
  const Signature earlier = number < kept_->graphs.size() ? kept_->graphs[number] : Signature();
  if (own == earlier) return;
  auto id = std::ranges::mismatch(own, earlier).in1 - own.begin();
  while (id < graph.size() && graph[static_cast<NodeId>(id)].origins.empty()) ++id;
  refuse("the model's graph differs from the program's {}; compile it again",
         id < graph.size() ? "at " + describe(graph[static_cast<NodeId>(id)])
                           : "in its inputs or outputs");
}

const std::optional<quantize::Calibrated>* Recorder::kept_calibration(size_t block) const {
  return kept_ != nullptr && block < kept_->calibrations.size() ? &kept_->calibrations[block]
                                                                : nullptr;
}

quantize::Calibrated Recorder::calibrate(
    const Graph& graph, const std::function<std::vector<precision::SampleSet>()>& sets,
    const std::function<std::optional<precision::Goal>()>& goal,
    std::optional<Precision>& precision) {
  note_graph(graph);
  const std::optional<quantize::Calibrated>* kept = kept_calibration(0);
  const quantize::Calibrated* earlier = kept != nullptr && *kept ? &**kept : nullptr;
  if (earlier != nullptr && lacks_samples()) {
    const Probe& before = kept_->probe;
    const Probe now = run_probe(graph, *earlier, before.moments);
    if (before.bounds.size() != 2 * earlier->ranges.size() ||
        now.bounds.size() != before.bounds.size())
      refuse("this model's ranges follow only from samples; give --calibrate");
    if (now.bounds != before.bounds) {
      options_.notify(
          "no --calibrate: the activations' ranges are estimated from the earlier ones, and the "
          "error is not measured");
    }
    // So that one update after another starts from the ranges that samples gave.
    origin_.probe = before;
    note_calibrations({*earlier});
    precision.reset();
    return rescaled(*earlier, before, now);
  }
  const std::vector<precision::SampleSet> samples = sets();
  precision::Plan plan = precision::plan(graph, samples, goal(), options_.progress,
                                         earlier != nullptr ? &earlier->formats : nullptr);
  precision = {std::move(plan.report)};
  if (const auto text = shortfall_text(*precision)) note_caveat(*text);
  if (options_.compile_only && !options_.timing_only())
    origin_.probe = run_probe(graph, plan.calibrated, moments_of(samples));
  note_calibrations({plan.calibrated});
  return std::move(plan.calibrated);
}

void Recorder::note_calibrations(std::vector<std::optional<quantize::Calibrated>> calibrations) {
  origin_.calibrations = std::move(calibrations);
}

void Recorder::note_linkage(std::span<const Graph> graphs, isa::Program& program) {
  std::vector<isa::Relocation> relocations = std::exchange(program.relocations, {});
  if (options_.timing_only()) return;
  for (const Graph& graph : graphs) note_graph(graph, true);
  origin_.linkages.push_back({npu::numbers_of(graphs), std::move(relocations)});
}

void Recorder::relink(std::span<const Graph> graphs, isa::Program& program) {
  const size_t number = origin_.linkages.size();
  if (number >= kept_->linkages.size()) refuse("the model has other stages than the program");
  const auto& [numbers, relocations] = kept_->linkages[number];
  program.relocations = relocations;
  note_linkage(graphs, program);
  npu::relink(program, relocations, numbers, graphs);
}

}  // namespace systola::runtime
