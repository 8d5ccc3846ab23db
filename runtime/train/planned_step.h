// From a model's file to the graph of its training step.
#pragma once

#include "runtime/train/trainer.h"

namespace systola::runtime {

// Refuses the options that training cannot take.
onnx_import::ImportOptions training_import(const onnx_import::OnnxModel& model,
                                           const ImportOptions& options);

struct PlannedStep : train::Step {
  bool is_last_layer = false;  // no other is trained
};
// `loss` has all but its kind.
PlannedStep plan_step(const onnx_import::OnnxModel& model, onnx_import::ImportOptions import,
                      const StepChoices& choices, train::LossOptions loss);

}  // namespace systola::runtime
