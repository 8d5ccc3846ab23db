// Which of a model's tensors are weights that training may change.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "compiler/onnx/import.h"

namespace systola::onnx_import {

struct Trainable {
  std::string name;
  bool is_named = false;  // the user gave this very name
  bool is_in_last_layer = false;
};

// Of those that `output` depends on, in the model's order. A pattern is `all`, or the name of a
// tensor or of a node that reads some, perhaps with `*` and `?`. None gives the last layer's.
std::vector<Trainable> find_trainable(const OnnxModel& model, const std::string& output,
                                      std::span<const std::string> patterns);

// Of each initializer, and of what each Constant node gives: "float32[3x3]".
std::map<std::string, std::string> stored_types(const OnnxModel& model);
// One of those, in float32.
LazyTensor weights_of(const OnnxModel& model, const std::string& name);

}  // namespace systola::onnx_import
