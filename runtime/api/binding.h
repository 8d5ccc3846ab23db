// Turns the API's options and inputs into the runtime's.
#pragma once

#include <systola/systola.h>

#include "runtime/given_options.h"
#include "runtime/source.h"

namespace systola::api {

// Refuses what makes no sense for the device or the source. It leaves out `fetch` and `kernels`.
runtime::GivenOptions bind_options(const systola_v1::SessionOptions& options,
                                   const runtime::Source& source);
runtime::GivenOptions bind_decoder_options(const systola_v1::SessionOptions& options,
                                           const runtime::Source& source);

// With these samples in place of any that it has, if there are some.
systola_v1::SessionOptions with_samples(systola_v1::SessionOptions options,
                                        const systola_v1::UpdateOptions& update);

// As they were given, for a workload to settle. Any input may be left out.
std::vector<runtime::GivenTensor> given_tensors(const systola_v1::Inputs& inputs,
                                                const std::vector<runtime::ValueInfo>& declared,
                                                const runtime::GivenOptions& options);
// Settled tensors, for one inference. Only a timing-only run may leave an input out.
std::vector<runtime::GivenTensor> bind_inputs(const systola_v1::Inputs& inputs,
                                              const std::vector<runtime::ValueInfo>& declared,
                                              const runtime::GivenOptions& options);

}  // namespace systola::api
