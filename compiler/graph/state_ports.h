// A stream's state, as ports of a graph: an input that is zeros at first, and then what an output
// was in the run before. Their names say so, and such inputs come after all others.
#pragma once

#include <string>
#include <string_view>

namespace systola::graph {

constexpr std::string_view kStatePrefix = "stream state of ";
constexpr std::string_view kNextPrefix = "next ";

inline std::string state_input_name(std::string_view model_input) {
  return std::string(kStatePrefix).append(model_input);
}
inline std::string next_state_name(std::string_view state_input) {
  return std::string(kNextPrefix).append(state_input);
}
inline bool is_state_input(std::string_view name) {
  return name.starts_with(kStatePrefix);
}
inline bool is_next_state(std::string_view name) {
  return name.starts_with(kNextPrefix) && is_state_input(name.substr(kNextPrefix.size()));
}

}  // namespace systola::graph
