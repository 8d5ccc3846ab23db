// Federated averaging's step.
#include <cmath>
#include <numeric>

#include "compiler/onnx/file/document.h"
#include "core/text.h"
#include "runtime/train/trainer.h"

namespace systola::runtime {

void average_models(const std::vector<std::filesystem::path>& models, std::vector<double> counts,
                    const std::filesystem::path& output) {
  if (models.empty()) refuse("there are no models to average");
  if (counts.empty()) counts.assign(models.size(), 1);
  if (counts.size() != models.size()) {
    refuse("--counts has {} for {}", counted(std::ssize(counts), "number"),
           counted(std::ssize(models), "model"));
  }
  const double total = std::accumulate(counts.begin(), counts.end(), 0.0);
  for (double& count : counts) {
    if (!(count >= 0) || !std::isnormal(total))
      refuse("--counts must be numbers from 0 up, and not all 0");
    count /= total;
  }
  onnx_import::Document::mean_of(models, counts).write(output);
}

}  // namespace systola::runtime
