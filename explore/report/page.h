// Joins a page of assets/ with its style, its scripts and its data into one file.
#pragma once

#include <string>
#include <string_view>

namespace systola::explore {

// `page` is "run.html" or "sweep.html".
std::string assemble_page(std::string_view page, std::string_view json);

}  // namespace systola::explore
