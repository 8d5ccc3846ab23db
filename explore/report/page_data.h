// The JSON that the pages' scripts read. It is no public format: it travels with its scripts.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/io/json_text.h"
#include "explore/report/page.h"
#include "simulator/cost/cost.h"

namespace systola::explore::page {

using Json = nlohmann::json;

// More digits than a page shows would only lengthen the file.
inline Json rounded(double value) {
  return std::isfinite(value) ? Json::parse(fmt::format("{:.7g}", value)) : Json();
}

// The scripts find the parts' names in the page's `parts`.
inline Json energy_json(const sim::Energy& energy) {
  Json json;
  for (const sim::EnergyPart& part : sim::kEnergyParts) json.push_back(rounded(energy.*part.mj));
  return json;
}

inline Json area_json(const sim::Area& area) {
  Json json;
  for (const sim::AreaPart& part : sim::kAreaParts) json.push_back(rounded(area.*part.mm2));
  return json;
}

inline std::string assemble(std::string_view page, Json data) {
  for (const sim::EnergyPart& part : sim::kEnergyParts)
    data["parts"]["energy"].push_back(part.name);
  for (const sim::AreaPart& part : sim::kAreaParts) data["parts"]["area"].push_back(part.name);
  return assemble_page(page, json_line(data));
}

}  // namespace systola::explore::page
