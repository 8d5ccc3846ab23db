// Where a tuner has its say in the schedule of a product. A method names the fields of its schedule
// as knobs, and must give the same bits for all values within their ranges. Only the choice of
// Winograd's method changes a rounding.
#pragma once

#include <map>
#include <span>

#include "compiler/cpu/schedules.h"

namespace systola::cpu {

struct Knob {
  const char* name = "";
  int64_t* value = nullptr;
  int64_t low = 0;
  int64_t high = 1;
};

tuning::Knobs values_of(std::span<const Knob> knobs);

// A feature for the surrogate: the logarithm of a ratio.
float log_of(int64_t amount, int64_t unit = 1);

// Shapes, strides, types and the weight of the epilogue. It leaves out the scales and the data's
// zero point, so that it outlasts a new calibration.
std::string key_of(const Schedules& schedules, const loops::Product& product);

class Chooser {
 public:
  Chooser(const Schedules& schedules, const loops::Product& product);

  // One of the ways to compute the product, the usual one being first. Ask before `choose`.
  int64_t method(const char* name, Dims options);
  // The knobs come with the default schedule, and get the tuned one if there is one that fits.
  // `list` gives the candidates, the default first; it may repeat itself.
  void choose(const char* family, std::span<const Knob> knobs,
              const std::function<std::vector<tuning::Candidate>()>& list) const;

 private:
  // A knob that it leaves out keeps its default.
  bool fits(const tuning::Knobs& chosen, std::span<const Knob> knobs) const;
  tuning::Space space_of(const char* family, std::vector<tuning::Candidate> all) const;

  const tuning::Guide& guide_;
  std::map<std::string, Dims> methods_;
  std::string key_;
  std::string layer_;
};

}  // namespace systola::cpu
