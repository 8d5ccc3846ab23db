// Holds LOAD until another core has got far enough. It moves nothing.
#include "core/error.h"
#include "isa/semantics/semantics.h"

namespace systola::isa {
namespace {

void check_await(const Config& config, const Dma& dma) {
  if (dma.core >= config.cores)
    refuse("it awaits core {}, but there are {}", dma.core, config.cores);
  if (dma.loads == 0 && dma.stores == 0) refuse("it awaits neither loads nor stores");
}

}  // namespace

const DmaSemantics kAwait{.suits = [](const Dma& dma) { return dma.loads + dma.stores > 0; },
                          .check = check_await};

}  // namespace systola::isa
