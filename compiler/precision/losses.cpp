#include "compiler/precision/losses.h"

#include <algorithm>
#include <cmath>
#include <random>

#include "compiler/precision/backward.h"
#include "compiler/quantize/scales/channel_scales.h"
#include "compiler/quantize/weights.h"

namespace systola::precision {
namespace {

using namespace graph;
using namespace quantize;

// An error also counts for a little where no gradient reaches it, as before an ArgMax.
constexpr double kLocalShare = 1e-4;

float finite_or_zero(float x) {
  return std::isfinite(x) ? x : 0;
}

double squared_length(const Tensor& values) {
  const Tensor floats = values.cast(DType::f32);
  double sum = 0;
  for (const float x : floats.values<float>()) sum += double{finite_or_zero(x)} * finite_or_zero(x);
  return sum;
}

int64_t row_length(const Tensor& tensor) {
  return tensor.rank() == 0 ? 1 : tensor.shape().back();
}

// Random signs, for a length of 1 relative to the output's.
std::optional<Tensor> probe(const Tensor& output, std::mt19937& random) {
  const double length = std::sqrt(squared_length(output));
  if (!std::isnormal(static_cast<float>(1 / length))) return std::nullopt;
  Tensor signs = Tensor::uninitialized(DType::f32, output.shape());
  for (float& x : signs.values<float>())
    x = static_cast<float>((random() % 2 == 0 ? 1 : -1) / length);
  return signs;
}

Tensor data_error(const Tensor& value, const OperandFormat& format, const Encoding& encoding) {
  const Tensor floats = value.cast(DType::f32);
  const int64_t length = row_length(value);
  const Tensor all_steps = encoding.steps(1).get();
  const Tensor steps_by_channel =
      all_steps.view(Layout::dense(all_steps.shape()).broadcast({length}));
  const std::span<const float> steps = steps_by_channel.values<float>();
  const auto lowest =
      static_cast<float>((encoding.dtype == DType::i8 ? -128 : 0) - encoding.zero_point);
  Tensor errors = Tensor::uninitialized(DType::f32, value.shape());
  const int64_t rows = value.count() / length;
  const int64_t row_step = format.is_by_row() ? 1 : 0;
  const int64_t column_step = format.scales == kByColumn.scales ? 1 : 0;
  std::vector<float> units(std::max({rows * row_step, length * column_step, int64_t{1}}),
                           format.at_run_time ? std::numeric_limits<float>::min() : 1);
  const std::span<const float> all = floats.values<float>();
  for (int64_t r = 0; format.at_run_time && r < rows; ++r) {
    for (int64_t c = 0; c < length; ++c) {
      float& unit = units[r * row_step + c * column_step];
      unit = std::max(unit, std::fabs(all[r * length + c] / steps[c]) / 127);
    }
  }
  float* target = errors.values<float>().data();
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t c = 0; c < length; ++c) {
      const float step = steps[c] * units[r * row_step + c * column_step];
      const float x = all[r * length + c];
      *target++ = finite_or_zero(std::clamp(std::rint(x / step), lowest, lowest + 255) * step - x);
    }
  }
  return errors;
}

// What rounding the weights changes in the product's result.
Tensor weight_error(Node product, const Tensor& data, const Tensor& weights,
                    std::vector<float> factors) {
  const int64_t groups = groups_of(product);
  LazyTensor exact = weights.cast(DType::f32);
  if (!factors.empty()) exact = scale_inputs(exact, groups, factors);
  const Weights rounded = quantize_weights(exact, 8, {.where = describe(product)});
  Tensor errors = rounded.pieces[0].codes.get().cast(DType::f32);
  const std::span<const float> scales = rounded.scales.get().values<float>();
  const float* wanted = exact.get().values<float>().data();
  float* error = errors.values<float>().data();
  for (int64_t first = 0; first < errors.count(); first += std::ssize(scales)) {
    for (const float scale : scales) {
      *error = *error * scale - *wanted++;
      ++error;
    }
  }
  for (float& factor : factors) factor = 1 / factor;
  if (!factors.empty()) errors = Tensor(scale_inputs(errors, groups, factors).get());
  product.inputs.resize(2);
  product.type.dtype = DType::f32;
  return evaluate(product, std::array{data.cast(DType::f32), errors});
}

// Errors are seldom independent: a channel's often share a sign, and so do a row's. So the terms
// are summed along each before they are squared.
struct Effect {
  double by_row = 0;
  double by_channel = 0;
};

Effect effect_of(const Tensor& errors, const std::optional<Tensor>& gradient) {
  Effect effect;
  if (!gradient) return effect;
  const int64_t length = row_length(errors);
  const float* error = errors.values<float>().data();
  const float* slope = gradient->values<float>().data();
  std::vector<double> channels(length);
  for (int64_t first = 0; first < errors.count(); first += length) {
    double row = 0;
    for (double& channel : channels) {
      const double term = finite_or_zero(*error++ * *slope++);
      row += term;
      channel += term;
    }
    effect.by_row += row * row;
  }
  for (const double channel : channels) effect.by_channel += channel * channel;
  return effect;
}

double local_loss(const Tensor& errors, const Tensor& values) {
  const double whole = squared_length(values);
  return whole > 0 ? kLocalShare * squared_length(errors) / whole : 0;
}

}  // namespace

LossMeter::LossMeter(const Model& model, const Ranges& ranges) : model_(model) {
  const Calibrated whole = model.calibrated(ranges, {});
  for (const partition::Part& part : model.parts) {
    if (part.on_host) continue;
    for (const OperandFormat& format : {kByTensor, kByRow, kByLiveTensor, kByColumn}) {
      add_encodings(part, share_of(part, whole), format);
    }
  }
}

void LossMeter::add_encodings(const partition::Part& part, Calibrated calibrated,
                              const OperandFormat& format) {
  const Structure structure(part.graph);
  for (const auto& [read, ladder] : structure.ladders) {
    if (std::ranges::count(ladder, format) > 0) calibrated.formats.try_emplace(read, format);
  }
  const StoragePlan plan = plan_storage(structure, calibrated.formats);
  for (int number = 0; number < std::ssize(plan.codings); ++number) {
    if (plan.codings[number].format != format) continue;
    const auto chosen = choose_encodings(structure, plan, number, &calibrated);
    for (const Read& read : plan.codings[number].reads) {
      if (read.input == Read::kByDriver || !structure.ladders.contains(read)) continue;
      encodings_[{part.originals[read.reader], read.input}][format] =
          chosen.at(read.tensor(part.graph));
    }
  }
}

Losses LossMeter::measure(const Sample& sample, std::span<const Tensor> outputs,
                          const std::vector<bool>& count, uint32_t seed) const {
  std::mt19937 random(seed);
  std::vector<std::optional<Tensor>> seeds;
  for (size_t i = 0; i < outputs.size(); ++i) {
    seeds.push_back(count[i] ? probe(outputs[i], random) : std::nullopt);
  }
  std::vector<Read> reads;
  for (const auto& [read, open] : model_.reads) {
    if (read.input != Read::kByDriver) reads.push_back(read);
  }
  Losses losses;
  backward(model_.graph, sample, seeds, reads, [&](const Visit& at) {
    std::vector<float> factors;
    for (int i = 0; i < std::ssize(at.inputs) && at.result.count() > 0; ++i) {
      const auto open = model_.reads.find({at.id, i});
      if (open == model_.reads.end() || at.inputs[i].count() == 0) continue;
      const auto& [site, ladder] = open->second;
      if (ladder[0] == kByChannel) {
        const Tensor errors =
            weight_error(model_.graph[at.id], at.inputs[0], at.inputs[1], factors);
        losses[{site, kByChannel}] +=
            effect_of(errors, at.gradient).by_channel + local_loss(errors, at.result);
      }
      const auto known = encodings_.find(open->first);
      if (known == encodings_.end()) continue;
      for (const auto& [format, encoding] : known->second) {
        if (i == 0 && format == ladder[0]) factors = encoding.factors;
        const Tensor errors = data_error(at.inputs[i], format, encoding);
        const Effect effect = effect_of(errors, at.input_gradients[i]);
        losses[{site, format}] +=
            (effect.by_row + effect.by_channel) / 2 + local_loss(errors, at.inputs[i]);
      }
    }
  });
  return losses;
}

}  // namespace systola::precision
