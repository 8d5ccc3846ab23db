// What `train --json` writes: the figures of a step, and of the training.
#include "runtime/figures/figures_json.h"
#include "runtime/train/trainer.h"

namespace systola::runtime {

Json training_json(const Training& training) {
  Json json = run_json(training.workload, training.step);
  json.erase("samples");
  json["loss"] = name_of(training.loss);
  json["optimizer"] = name_of(training.optimizer);
  json["batch_size"] = training.batch;
  for (const auto& [name, count] : training.weights) json["trainable"][name] = count;
  json["state_bytes"] = training.state_bytes;
  json["steps"] = training.steps;
  json["losses"] = training.losses;
  if (!training.initial_loss) return json;
  json["learning_rate"] = training.learning_rate;
  json["initial_loss"] = *training.initial_loss;
  return json;
}

}  // namespace systola::runtime
