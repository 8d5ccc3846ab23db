// The values that a workload is calibrated and run on: those given, or seeded random ones.
#pragma once

#include <optional>
#include <vector>

#include "runtime/backend.h"
#include "runtime/inputs/input_files.h"

namespace systola::runtime {

// Each function takes the workload's options.
class ModelInputs {
 public:
  // Reads the given ones, and settles the sizes that they decide in `import`.
  void read(const std::vector<ValueInfo>& declared, onnx_import::ImportOptions& import,
            const Options& options);
  // Refuses any that is given with another value. `values` are those that `read` has settled.
  void require_settings(const InputValues& settings, const InputValues& values) const;
  bool are_given() const { return !given_.empty(); }
  const std::vector<ValueInfo>& declared() const { return declared_; }

  std::vector<InputSpec> specs;  // once the model is imported, or the program loaded

  // A timing-only run has one sample, of no tensors. Random ones stay within what `backend` takes.
  const Samples& samples(const Options& options, const Backend* backend = nullptr);
  // Those of `--calibrate`, or else `samples`.
  std::vector<Sample> calibration_samples(const Options& options, const Backend* backend = nullptr);

 private:
  std::vector<ValueInfo> declared_;
  std::vector<GivenTensor> given_;
  std::optional<Samples> samples_;
};

// If the NPU's driver would lose much of an input in quantising it.
void refuse_clipping(const Backend& backend, const Sample& sample);

}  // namespace systola::runtime
