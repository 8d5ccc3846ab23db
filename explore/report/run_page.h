// The report of a run: one HTML file that needs nothing beside it.
#pragma once

#include <string>

namespace systola::runtime {
class Workload;
struct RunResult;
}  // namespace systola::runtime

namespace systola::explore {

// `result` must have a timeline. `name` is the model's or the program's, for the heading.
std::string run_report(const std::string& name, const runtime::Workload& workload,
                       const runtime::RunResult& result);

}  // namespace systola::explore
