#include "runtime/train/examples.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "core/text.h"

namespace systola::runtime {
namespace {

void require_finite(const GivenTensor& given, bool allows_infinity) {
  if (!is_float(given.value.dtype())) return;
  const Tensor numbers = given.value.cast(DType::f32);
  const auto values = numbers.values<float>();
  const auto bad = std::ranges::find_if(
      values, [&](float x) { return allows_infinity ? std::isnan(x) : !std::isfinite(x); });
  if (bad != values.end())
    refuse("{}: its element {} is {}", given.file, with_commas(bad - values.begin()), *bad);
}

// Of one sample, and whether the tensor has several along an extra axis.
std::pair<Dims, bool> sample_shape(const GivenTensor& given, const ValueInfo& input) {
  Dims shape = given.value.shape();
  if (!input.dims) return {shape, false};
  const bool is_stack = shape.size() == input.dims->size() + 1;
  if (is_stack) shape.erase(shape.begin());
  bool fits = shape.size() == input.dims->size() && given.value.count() > 0;
  for (size_t d = is_stack ? 0 : 1; fits && d < shape.size(); ++d)
    fits = (*input.dims)[d].size.value_or(shape[d]) == shape[d];
  if (!fits) {
    refuse("{}: its shape is {}, which is no stack of examples for input '{}' ({})", given.file,
           shape_text(given.value.shape()), input.name, input.type_text());
  }
  return {shape, is_stack};
}

// The size that the inputs' first axes must have, if any has one.
std::optional<int64_t> fixed_batch(const std::vector<ValueInfo>& sized,
                                   std::optional<int64_t> wanted) {
  const auto has_axes = [](const ValueInfo& input) { return input.dims && !input.dims->empty(); };
  const auto is_open = [&](const ValueInfo& input) {
    return has_axes(input) && !input.dims->front().size;
  };
  const auto first = std::ranges::find_if(sized, has_axes);
  if (first == sized.end() || std::ranges::any_of(sized, is_open)) return std::nullopt;
  const int64_t size = first->dims->front().size.value();
  if (wanted.value_or(size) != size) {
    refuse("--batch-size is {}, but input '{}' is {}; export the model with an open first axis",
           *wanted, first->name, first->type_text());
  }
  return size;
}

}  // namespace

void settle_batch(const std::vector<ValueInfo>& declared, std::optional<int64_t> batch,
                  onnx_import::ImportOptions& import) {
  const std::vector<ValueInfo> sized = with_sizes(declared, import);
  if (fixed_batch(sized, batch)) return;
  for (ValueInfo input : sized) {
    if (!input.dims || input.dims->empty() || input.dims->front().size) continue;
    input.dims->front().size = batch.value_or(kDefaultBatch);
    if (!input.is_settled()) continue;
    Dims& shape = import.shapes[input.name];
    for (const ValueInfo::Dim& dim : *input.dims) shape.push_back(dim.size.value());
  }
}

Examples::Examples(std::vector<GivenTensor> given, GivenTensor labels,
                   const std::vector<ValueInfo>& declared, std::optional<int64_t> batch,
                   onnx_import::ImportOptions& import, const Notify& notify)
    : labels_(std::move(labels)) {
  const std::vector<ValueInfo> sized = with_sizes(declared, import);
  std::vector<std::pair<Dims, bool>> shapes;
  bool has_whole_samples = false;
  for (const ValueInfo& input : sized) {
    const auto found = std::ranges::find(given, input.name, &GivenTensor::input);
    if (found == given.end())
      refuse("input '{}' has no value; it is {}", input.name, input.type_text());
    if (input.dtype) found->value = converted(*found, *input.dtype, notify);
    require_finite(*found, true);
    const auto& [shape, is_stack] = shapes.emplace_back(sample_shape(*found, input));
    has_whole_samples |= is_stack && (shape.empty() || shape[0] > 1);
    columns_.push_back({*found});
  }
  for (size_t i = 0; i < columns_.size(); ++i) {
    const auto& [shape, is_stack] = shapes[i];
    if (is_stack || (!has_whole_samples && !shape.empty()))
      columns_[i].count = columns_[i].given.value.shape()[0];
    count_ = std::max(count_, columns_[i].count);
  }
  const std::optional<int64_t> fixed = fixed_batch(sized, batch);
  if (has_whole_samples && batch && !fixed)
    refuse("--batch-size does nothing: each sample along the extra first axis is a batch already");
  if (!has_whole_samples) batch_ = fixed.value_or(std::min(batch.value_or(kDefaultBatch), count_));
  for (size_t i = 0; i < columns_.size(); ++i) {
    const auto& [own, count] = columns_[i];
    Dims& shape = import.shapes[own.input] = shapes[i].first;
    if (count != 1 && count != count_)
      refuse("{}: input '{}' has {} examples, but another has {}", own.file, own.input, count,
             count_);
    if (!has_whole_samples && !shape.empty()) {
      shape[0] = sized[i].dims ? sized[i].dims->front().size.value_or(batch_) : batch_;
      if (count > 1 && shape[0] != batch_)
        refuse("input '{}' is {}, but a step has {} examples", own.input, sized[i].type_text(),
               batch_);
    }
    if (count == 1 && element_count(shape) == own.value.count())
      import.values[own.input] = own.value.reshaped(shape);
  }

  require_finite(labels_, false);
  const Dims& all = labels_.value.shape();
  if (labels_.value.count() == 0 || labels_.value.count() % count_ != 0 ||
      (all.size() > 1 && all[0] % count_ != 0)) {
    refuse("{}: its shape is {}, but the inputs have {}", labels_.file, shape_text(all),
           counted(count_, "example"));
  }
  labels_.value = labels_.value.cast(DType::f32);
}

void Examples::require_targets(const train::Objective& objective) const {
  const std::span<const float> all = labels_.value.values<float>();
  for (size_t i = 0; i < all.size(); ++i) {
    const float x = all[i];
    if (objective.classes > 0 &&
        (x < 0 || x >= static_cast<float>(objective.classes) || x != std::floor(x))) {
      refuse("{}: label {} is {}, but the model has classes 0 to {}", labels_.file, i, x,
             objective.classes - 1);
    }
    if (objective.kind == train::Loss::cross_entropy && x < 0)
      refuse("{}: element {} is {}, which is no probability; give --loss mse", labels_.file, i, x);
  }
}

Sample Examples::take(std::span<const int64_t> examples, std::span<const InputSpec> inputs) const {
  Sample sample;
  for (const InputSpec& input : inputs) {
    const auto column =
        std::ranges::find(columns_, input.name, [](const Column& one) { return one.given.input; });
    const bool is_labels = &input == &inputs.back();
    const Tensor& all = is_labels ? labels_.value : column->given.value;
    const int64_t count = is_labels ? count_ : column->count;
    const int64_t each_bytes = all.size_bytes() / count;
    Tensor& part = sample.emplace_back(Tensor::uninitialized(all.dtype(), input.type.shape));
    for (int64_t i = 0; i * each_bytes < part.size_bytes(); ++i) {
      std::memcpy(part.data() + i * each_bytes,
                  all.data() + (count == 1 ? 0 : examples[i]) * each_bytes, each_bytes);
    }
  }
  return sample;
}

}  // namespace systola::runtime
