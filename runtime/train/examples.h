// Training data: the given tensors, as examples that can be dealt in batches in any order.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "compiler/train/loss.h"
#include "runtime/inputs/samples.h"

namespace systola::runtime {

constexpr int64_t kDefaultBatch = 16;

// For a model whose first axes are open. It refuses a `batch` that the model cannot have.
void settle_batch(const std::vector<ValueInfo>& declared, std::optional<int64_t> batch,
                  onnx_import::ImportOptions& import);

// An example is a position of the inputs' first axis. Where samples come along an extra axis and
// have several such positions, it is a whole sample, since the first axis may be time.
class Examples {
 public:
  // It settles the shapes of one step in `import`.
  Examples(std::vector<GivenTensor> given, GivenTensor labels,
           const std::vector<ValueInfo>& declared, std::optional<int64_t> batch,
           onnx_import::ImportOptions& import, const Notify& notify);

  int64_t count() const { return count_; }
  int64_t batch() const { return batch_; }  // the examples in a step
  const Tensor& labels() const { return labels_.value; }
  // Refuses labels that are no classes of the model.
  void require_targets(const train::Objective& objective) const;

  // The model's inputs and then the targets, for `batch()` examples.
  Sample take(std::span<const int64_t> examples, std::span<const InputSpec> inputs) const;

 private:
  struct Column {
    GivenTensor given;
    int64_t count = 1;  // if 1, all examples have the same
  };

  std::vector<Column> columns_;
  GivenTensor labels_;
  int64_t count_ = 1;
  int64_t batch_ = 1;
};

}  // namespace systola::runtime
