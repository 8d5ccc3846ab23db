// The API's training and averaging.
#include "runtime/api/binding.h"
#include "runtime/api/figures.h"
#include "runtime/train/trainer.h"

namespace systola_v1 {
namespace {

namespace fs = std::filesystem;
namespace runtime = systola::runtime;
using namespace systola::api;

runtime::TrainOptions bound(const TrainOptions& options) {
  runtime::TrainOptions own{.step = {.trainable = options.trainable,
                                     .batch = options.batch_size,
                                     .most_norm = options.clip},
                            .epochs = options.epochs,
                            .learning_rate = options.learning_rate,
                            .keeps_rate = options.constant_rate,
                            .seed = options.seed,
                            .on_epoch = options.on_epoch};
  if (!options.loss.empty()) own.step.loss = runtime::loss_named(options.loss);
  if (!options.optimizer.empty()) own.step.optimizer = runtime::optimizer_named(options.optimizer);
  return own;
}

Training published_training(const runtime::Training& made) {
  Training training{.losses = made.losses,
                    .initial_loss = made.initial_loss,
                    .steps = made.steps,
                    .batch_size = made.batch,
                    .state_bytes = made.state_bytes,
                    .figures = fixed_figures(made.workload, {})};
  if (made.initial_loss) training.learning_rate = made.learning_rate;
  for (const auto& [name, count] : made.weights) training.trainable.push_back(name);
  add_run(training.figures, made.workload, made.step);
  return training;
}

}  // namespace

Training Internals::train(const fs::path& model, const Inputs& inputs,
                          const std::optional<Tensor>& labels, const fs::path& output,
                          const TrainOptions& options, SessionOptions device,
                          const TrainingObserver& observer) {
  return guarded([&] {
    if (device.kernels) systola::refuse("training takes no hand-written kernels");
    device.timing_only |= !labels;
    if (device.device.empty() && !device.timing_only && device.config.empty() &&
        device.settings.empty())
      device.device = "cpu";
    const runtime::Source source = runtime::load_trainable(model);
    runtime::GivenOptions given = bind_options(device, source);
    given.import.fetch = device.fetch;
    given.inputs.tensors = given_tensors(inputs, source.inputs(), given);
    runtime::TrainOptions own = bound(options);
    own.output = output;
    if (labels) own.labels = {"", "the labels", of(*labels)};
    const runtime::Training made = train_model(source, given, own);
    if (observer) observer(made);
    return published_training(made);
  });
}

Training train(const fs::path& model, const Inputs& inputs, const Tensor& labels,
               const fs::path& output, const TrainOptions& options, const SessionOptions& device) {
  return Internals::train(model, inputs, labels, output, options, device, {});
}

Training time_training(const fs::path& model, const TrainOptions& options,
                       const SessionOptions& device) {
  return Internals::train(model, {}, std::nullopt, {}, options, device, {});
}

void average(const std::vector<fs::path>& models, const fs::path& output,
             const std::vector<double>& counts) {
  guarded([&] { runtime::average_models(models, counts, output); });
}

}  // namespace systola_v1
