// Turns a configuration's RTL into a shared library with Verilator, once, and loads it.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "isa/hardware.h"
#include "simulator/verilator/harness/pins.h"

namespace systola::sim {

// Told before a wait of many seconds. May be empty.
using Announce = std::function<void(const std::string&)>;

enum class WaveFormat : uint8_t { none, fst, vcd };
// Refuses an ending other than .fst and .vcd.
WaveFormat wave_format_of(const std::optional<std::filesystem::path>& file);

// Builds are kept in SYSTOLA_CACHE, or else in the user's cache folder. Any number of processes and
// threads may ask at once. A library stays loaded until the process ends.
const RtlFunctions& load_rtl(const isa::Hardware& hardware, WaveFormat waves = WaveFormat::none,
                             const Announce& announce = {});

}  // namespace systola::sim
