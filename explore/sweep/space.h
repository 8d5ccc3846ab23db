// The points of a sweep file, and the hardware that each stands for.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "explore/sweep/sweep_file.h"
#include "isa/config/choices.h"

namespace systola::explore {

// Positions in the grid, in order: all of them, or the sample's. A larger sample with the same seed
// holds a smaller one, on any platform.
std::vector<int64_t> chosen_positions(int64_t grid_points, const std::optional<Sampling>& sample);
// One for each parameter. The last that is not tied varies fastest.
std::vector<std::string> values_at(std::span<const SweepParameter> parameters, int64_t position);

// Reads the bases once, so that editing one does not disturb a running sweep.
class Space {
 public:
  // Refuses a bad base, and an instruction that cannot be disabled.
  Space(const SweepFile& file, const std::function<void(const std::string&)>& notify);

  // As from `--config` and `--set`. Refuses values that make no valid hardware.
  isa::Hardware hardware(std::span<const std::string> values) const;
  bool may_be_sparse() const;

 private:
  isa::Hardware hardware(const std::string& base, std::span<const std::string> settings) const;

  std::shared_ptr<const isa::Description> isa_;
  std::vector<std::string> keys_;
  std::map<std::string, isa::Choices> bases_;
};

// Every key's final value, in the ISA's order, and then `disable`.
std::vector<ConfigEntry> config_entries(const isa::Hardware& hardware);

}  // namespace systola::explore
