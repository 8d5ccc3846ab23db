// Turns the tensors that users give into samples: one tensor of the right type for each input.
#pragma once

#include <filesystem>
#include <vector>

#include "runtime/input_files.h"

namespace systola::runtime {

using Sample = std::vector<Tensor>;

// An input whose shape is settled.
struct InputSpec {
  std::string name;
  TensorType type;
};

struct Samples {
  std::vector<Sample> samples;
  bool is_set = false;  // they came along an extra first axis, which the outputs then get too
};

// The inputs, with the sizes that `options` choose or that `inputs` have.
std::vector<ValueInfo> with_sizes(std::vector<ValueInfo> declared,
                                  const onnx_import::ImportOptions& options);
std::vector<ValueInfo> with_sizes(std::vector<ValueInfo> declared,
                                  const std::vector<InputSpec>& inputs);

// Gives each tensor its input's element type and rank, with the extra axis if it is a set of
// samples, and lets it settle its input's shape in `options`.
void settle_inputs(std::vector<GivenTensor>& given, const std::vector<ValueInfo>& declared,
                   onnx_import::ImportOptions& options, const Notify& notify);

// From settled tensors. An input with one value has it in every sample.
Samples split_samples(const std::vector<GivenTensor>& given, const std::vector<InputSpec>& inputs);
// Seeded.
Sample random_sample(const std::vector<InputSpec>& inputs);

// From a tensor for each input, with samples stacked along the batch or an extra first axis.
std::vector<Sample> unstack_calibration(const std::vector<GivenTensor>& given,
                                        const std::vector<InputSpec>& inputs, const Notify& notify);
// From a file of such tensors, or a folder of files.
std::vector<Sample> read_calibration(const std::filesystem::path& path,
                                     const std::vector<ValueInfo>& declared,
                                     const std::vector<InputSpec>& inputs, const Notify& notify,
                                     const ImageOptions& image = {});

// Puts each output's samples along a new first axis.
std::vector<Tensor> stack_outputs(const std::vector<std::vector<Tensor>>& outputs);

}  // namespace systola::runtime
