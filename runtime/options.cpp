#include "runtime/options.h"

#include <algorithm>

#include "isa/hardware_state.h"

namespace systola::runtime {

DeviceKind Options::device() const {
  if (npu() != nullptr) return npu()->device;
  if (const auto* gpu = std::get_if<GpuTarget>(&target)) return gpu->device;
  return std::holds_alternative<CpuTarget>(target) ? DeviceKind::cpu : DeviceKind::reference;
}

const Quantization* Options::quantization() const {
  if (npu() != nullptr) return &npu()->quantization;
  if (const auto* cpu = std::get_if<CpuTarget>(&target))
    return std::get_if<Quantization>(&cpu->arithmetic);
  if (const auto* gpu = std::get_if<GpuTarget>(&target))
    return std::get_if<Quantization>(&gpu->arithmetic);
  const std::optional<Quantization>& asked = std::get<ReferenceTarget>(target).quantization;
  return asked ? &*asked : nullptr;
}

std::optional<precision::Goal> goal_for(const Quantization& quantization, bool is_measurable) {
  if (!is_measurable && !quantization.max_error) return std::nullopt;
  return precision::Goal{quantization.precision != PrecisionMode::int8,
                         quantization.max_error.value_or(precision::kDefaultMaxError)};
}

isa::Hardware load_hardware(const HardwareOptions& options, const Notify& notify) {
  auto hardware = isa::Hardware::load(options.config.value_or(kDefaultConfig), options.settings);
  std::ranges::for_each(hardware.state().choices.notices, notify);
  return hardware;
}

}  // namespace systola::runtime
