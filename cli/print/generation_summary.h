// What `generate` prints after the tokens.
#pragma once

#include "runtime/generate/prepare.h"

namespace systola::cli {

void print_generation(const runtime::OpenDecoder& open, const runtime::Generation& made,
                      const runtime::Options& options);

}  // namespace systola::cli
