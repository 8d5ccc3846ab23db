#include "compiler/cpu/chooser.h"

#include <algorithm>
#include <cmath>
#include <set>

namespace systola::cpu {
namespace {

using namespace loops;

std::string operand_text(const Planner& planner, const Value& value) {
  std::string type = TensorType{value.dtype, value.shape()}.text();
  if (planner.constant_of(value)) return "constant " + type;
  if (value.layout.is_dense()) return type;
  Dims strides = value.layout.strides;
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (value.shape()[axis] == 1) strides[axis] = 0;
  }
  return fmt::format("{} strides {}", type, shape_text(strides));
}

std::string window_text(const graph::Conv& conv) {
  const auto each_axis = [&](int64_t graph::WindowAxis::* field) {
    Dims values;
    for (const graph::WindowAxis& axis : conv.window) values.push_back(axis.*field);
    return shape_text(values);
  };
  return fmt::format("stride {} dilation {} pad {} groups {}",
                     each_axis(&graph::WindowAxis::stride), each_axis(&graph::WindowAxis::dilation),
                     each_axis(&graph::WindowAxis::pad_before), conv.groups);
}

}  // namespace

tuning::Knobs values_of(std::span<const Knob> knobs) {
  tuning::Knobs values;
  for (const Knob& knob : knobs) values[knob.name] = *knob.value;
  return values;
}

float log_of(int64_t amount, int64_t unit) {
  return std::log2(static_cast<float>(amount) / static_cast<float>(unit));
}

std::string key_of(const Schedules& schedules, const Product& product) {
  const Planner& planner = schedules.planner;
  const graph::Conv* conv = product.node.as<graph::Conv>();
  const Elementwise& epilogue = product.epilogue;
  std::string key = fmt::format(
      "{} {} by {} to {}", conv != nullptr ? "conv" : "matmul", operand_text(planner, product.data),
      operand_text(planner, product.weights), operand_text(planner, epilogue.result));
  if (conv != nullptr) key += ", " + window_text(*conv);
  if (product.node.product()->weight_zero_point != 0) key += ", weight zero point";
  if (schedules.float16) key += ", float16";
  if (is_long(epilogue.map)) key += ", long epilogue";
  for (const std::optional<Value>& operand : epilogue.operands) {
    if (operand && !planner.constant_of(*operand))
      key += ", with " + operand_text(planner, *operand);
  }
  return key;
}

Chooser::Chooser(const Schedules& schedules, const Product& product)
    : guide_(schedules.guide()),
      key_(key_of(schedules, product)),
      layer_(launch_name(product.node)) {}

int64_t Chooser::method(const char* name, Dims options) {
  const tuning::Knobs* chosen = guide_.find(key_);
  const bool is_given = chosen != nullptr && chosen->contains(name) &&
                        std::ranges::count(options, chosen->at(name)) > 0;
  const int64_t taken = is_given ? chosen->at(name) : options.front();
  methods_[name] = std::move(options);
  return taken;
}

bool Chooser::fits(const tuning::Knobs& chosen, std::span<const Knob> knobs) const {
  return std::ranges::all_of(chosen, [&](const auto& entry) {
    const auto& [name, value] = entry;
    if (methods_.contains(name)) return std::ranges::count(methods_.at(name), value) > 0;
    const auto knob =
        std::ranges::find(knobs, name, [](const Knob& one) { return std::string(one.name); });
    return knob != knobs.end() && value >= knob->low && value <= knob->high;
  });
}

// Another method is tried with its own default schedule, and at once.
tuning::Space Chooser::space_of(const char* family, std::vector<tuning::Candidate> all) const {
  constexpr double kPromise = 0.8;
  for (tuning::Candidate& candidate : all) candidate.features.push_back(0);
  const tuning::Candidate usual = all.front();
  for (const auto& [name, options] : methods_) {
    for (const int64_t other : std::span(options).subspan(1)) {
      all.push_back({{{name, other}}, kPromise * usual.estimate, usual.features});
      all.back().features.back() = other < options.front() ? -1 : 1;
    }
  }
  tuning::Space space{key_, family, layer_};
  std::set<tuning::Knobs> seen;
  for (tuning::Candidate& candidate : all) {
    if (seen.insert(candidate.knobs).second) space.candidates.push_back(std::move(candidate));
  }
  return space;
}

void Chooser::choose(const char* family, std::span<const Knob> knobs,
                     const std::function<std::vector<tuning::Candidate>()>& list) const {
  if (guide_.survey) guide_.survey(space_of(family, list()));
  tuning::Outcome outcome = tuning::Outcome::untuned;
  if (const tuning::Knobs* chosen = guide_.find(key_)) {
    outcome = fits(*chosen, knobs) ? tuning::Outcome::tuned : tuning::Outcome::unfit;
    for (const Knob& knob : knobs) {
      if (outcome == tuning::Outcome::tuned && chosen->contains(knob.name))
        *knob.value = chosen->at(knob.name);
    }
  }
  if (guide_.report) guide_.report({key_, layer_, outcome});
}

}  // namespace systola::cpu
