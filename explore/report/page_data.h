// The JSON that both pages' scripts read. It is no public format: it travels with its scripts.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "explore/report/page.h"
#include "simulator/cost/cost.h"

namespace systola::explore::page {

using Json = nlohmann::json;

// More digits than a page shows would only lengthen the file.
inline Json rounded(double value) {
  return std::isfinite(value) ? Json::parse(fmt::format("{:.7g}", value)) : Json();
}

// These two are in the order of kEnergyParts and kAreaParts in assets/parts.js.
inline Json energy_json(const sim::Energy& energy) {
  return {rounded(energy.array_mj), rounded(energy.lanes_mj), rounded(energy.sram_mj),
          rounded(energy.dram_mj), rounded(energy.leakage_mj)};
}

inline Json area_json(const sim::Area& area) {
  return {rounded(area.array_mm2), rounded(area.lanes_mm2), rounded(area.sram_mm2),
          rounded(area.control_mm2)};
}

// Names from a model need not be UTF-8.
inline std::string assemble(std::string_view page, const Json& data) {
  return assemble_page(page, data.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace systola::explore::page
