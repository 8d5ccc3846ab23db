// How long work reports its progress to whoever shows it.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace systola {

// May be empty. It is cheap, but not meant for inner loops.
using Progress = std::function<void(std::string_view task, int64_t done, int64_t total)>;

}  // namespace systola
