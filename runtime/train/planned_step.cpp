#include "runtime/train/planned_step.h"

#include <algorithm>
#include <cmath>

#include "compiler/onnx/trainable.h"
#include "runtime/train/examples.h"

namespace systola::runtime {

train::Loss loss_named(const std::string& name) {
  if (name != "cross-entropy" && name != "mse")
    refuse("the loss is cross-entropy or mse, not '{}'", name);
  return name == "mse" ? train::Loss::squared_error : train::Loss::cross_entropy;
}

train::Optimizer optimizer_named(const std::string& name) {
  if (name != "adam" && name != "sgd") refuse("the optimizer is adam or sgd, not '{}'", name);
  return name == "sgd" ? train::Optimizer::sgd : train::Optimizer::adam;
}

std::string_view name_of(train::Loss loss) {
  return loss == train::Loss::squared_error ? "mse" : "cross-entropy";
}

std::string_view name_of(train::Optimizer optimizer) {
  return optimizer == train::Optimizer::sgd ? "sgd" : "adam";
}

Source load_trainable(const std::filesystem::path& file) {
  Source source = Source::load(file);
  if (source.model() == nullptr || source.is_topology) {
    refuse("{}: it is a {}, and training needs an ONNX model", source.name,
           source.is_topology ? "topology, whose layers are not joined" : "compiled program");
  }
  return source;
}

onnx_import::ImportOptions training_import(const onnx_import::OnnxModel& model,
                                           const ImportOptions& options) {
  if (!options.states.empty() || options.int4_weights || options.random_weights)
    refuse("--state, --weights and --random-weights do not go with training");
  if (options.fetch.size() > 1) refuse("the loss is of one tensor, so give --fetch once");
  if (options.fetch.empty() && model.outputs().empty())
    refuse("{}: it has no output", model.name());
  return {
      .shapes = options.shapes,
      .dims = options.dims,
      .fetch = options.fetch.empty() ? std::vector{model.outputs().front().name} : options.fetch,
      .rounds_to_bfloat16 = false};
}

PlannedStep plan_step(const onnx_import::OnnxModel& model, onnx_import::ImportOptions import,
                      const StepChoices& choices, train::LossOptions loss) {
  if (choices.most_norm && !(*choices.most_norm >= 0 && std::isfinite(*choices.most_norm)))
    refuse("--clip must be a positive number, or 0 for no limit, not {}", *choices.most_norm);
  if (choices.batch.value_or(1) < 1) refuse("--batch-size must be at least 1");
  loss.kind = choices.loss;
  // Adam's steps do not grow with the gradient, but SGD's do.
  const train::StepOptions options{
      loss, choices.optimizer,
      choices.most_norm.value_or(choices.optimizer == train::Optimizer::sgd ? 1 : 0)};
  using onnx_import::Trainable;
  std::vector<Trainable> chosen = find_trainable(model, import.fetch.front(), choices.trainable);
  while (true) {
    import.trainable.clear();
    std::ranges::transform(chosen, std::back_inserter(import.trainable), &Trainable::name);
    const graph::Graph graph = model.import(import);
    if (graph.outputs.size() > 1)
      refuse("{}: a length in it depends on values, which training cannot follow", model.name());
    train::Step step = within(model.name(), [&] { return train::build_step(graph, options); });
    if (step.unreached.empty())
      return {std::move(step), std::ranges::all_of(chosen, &Trainable::is_in_last_layer)};
    std::erase_if(chosen, [&](const Trainable& weights) {
      const bool is_idle = std::ranges::count(step.unreached, weights.name) > 0;
      if (is_idle && (weights.is_named || step.unreached.size() == import.trainable.size())) {
        refuse("{}: no gradient reaches '{}' from output '{}'; choose the scores with --fetch",
               model.name(), weights.name, import.fetch.front());
      }
      return is_idle;
    });
  }
}

PlacedGraph placed_step(const std::filesystem::path& model, const StepChoices& choices,
                        const Options& options) {
  const Source source = load_trainable(model);
  onnx_import::ImportOptions import = training_import(*source.model(), options.import);
  settle_batch(source.inputs(), choices.batch, import);
  return placed_graph(plan_step(*source.model(), import, choices, {}).graph, options);
}

}  // namespace systola::runtime
