// Fine-tunes an ONNX model on a device, and writes it with its new weights.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/train/step.h"
#include "runtime/run.h"

namespace systola::runtime {

// What decides the graph of a step.
struct StepChoices {
  std::vector<std::string> trainable;
  std::optional<train::Loss> loss;
  train::Optimizer optimizer = train::Optimizer::adam;
  std::optional<int64_t> batch;
  std::optional<double> most_norm;
};
train::Loss loss_named(const std::string& name);
train::Optimizer optimizer_named(const std::string& name);
std::string_view name_of(train::Loss loss);
std::string_view name_of(train::Optimizer optimizer);

struct TrainOptions {
  StepChoices step;
  std::optional<GivenTensor> labels;
  std::filesystem::path output;
  int64_t epochs = 1;
  std::optional<double> learning_rate;  // by default, short trials choose it
  bool keeps_rate = false;              // else it falls evenly to zero
  uint64_t seed = 0;
  std::function<void(int64_t epoch, double loss)> on_epoch;
  std::function<bool()> is_interrupted;
};

struct Training {
  Workload workload;                                     // of a step
  RunResult step;                                        // the last
  std::vector<std::pair<std::string, int64_t>> weights;  // with their numbers of elements
  train::Loss loss = train::Loss::cross_entropy;
  train::Optimizer optimizer = train::Optimizer::adam;
  int64_t batch = 1;
  int64_t state_bytes = 0;
  double learning_rate = 0;
  int64_t steps = 0;
  std::optional<double> initial_loss;  // on the first few batches
  std::vector<double> losses;          // the mean of each epoch's steps
  bool was_interrupted = false;
};

// Refuses a program and a topology.
Source load_trainable(const std::filesystem::path& file);
// With `--timing-only` it times one step, and needs no data. However it ends, the output has the
// last weights that were known to be good, if it had any. Divergence is a ProgramFault.
Training train_model(const Source& source, const GivenOptions& given, const TrainOptions& options);

inline std::string step_title(const std::filesystem::path& model) {
  return "A training step of " + model.filename().string();
}

// A step as `compile_for_npu` takes it, for timing.
PlacedGraph placed_step(const std::filesystem::path& model, const StepChoices& choices,
                        const Options& options);

// Federated averaging. Without counts, all models have the same share.
void average_models(const std::vector<std::filesystem::path>& models, std::vector<double> counts,
                    const std::filesystem::path& output);

}  // namespace systola::runtime
