// Small helpers for messages.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace systola {

std::string join(std::span<const std::string> parts, std::string_view separator = ", ");
// "; did you mean 'rows'?" for the nearest of `known`, or nothing if none is near.
std::string suggestion(std::string_view word, std::span<const std::string> known);
// "1,234,567"
std::string with_commas(int64_t number);
// "1 layer", "1,234 layers"
std::string counted(int64_t count, std::string_view noun);
// The first of each name, in their order.
std::vector<std::string> each_once(std::vector<std::string> names);
// 64-bit FNV-1a: the same on every machine, for telling texts apart. It is no defence against
// forgery.
uint64_t fingerprint(std::string_view text);

}  // namespace systola
