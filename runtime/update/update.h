// New weights for a compiled program. An update is a compile whose options keep an earlier one's
// decisions: the front end runs, and the back end only packs weights and places scales.
#pragma once

#include "runtime/update/recorder.h"
#include "runtime/workload.h"

namespace systola::runtime {

// Refuses a program that records no origin.
std::shared_ptr<const Kept> kept_of(const Source& program);
// Of a workload that was compiled from a model.
std::shared_ptr<const Kept> kept_of(const Workload& workload);

struct Updated {
  std::string bytes;
  std::optional<Precision> precision;  // if it was calibrated again
};
// Of `given`, only the calibration, the image options, a decoder's input and the messages count.
Updated update_program(const Source& program, const Source& model, const GivenOptions& given,
                       const std::vector<Dims>& calibration_rows = {});

}  // namespace systola::runtime
