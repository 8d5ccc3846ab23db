// Whole-file reading and atomic writing. Failures are InputErrors that name the file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace systola {

std::string read_file(const std::filesystem::path& path);
// Writes beside `path` and renames, so that a failure leaves an earlier file whole.
void write_file(const std::filesystem::path& path, std::string_view contents);
void make_directory(const std::filesystem::path& path);
// Of the folder's YAML files, without their endings and in alphabetical order.
std::vector<std::string> yaml_names_in(const std::filesystem::path& folder);
// The folder that holds `isa/` and `configs/`: `share/systola` beside the program's `bin`, unless
// SYSTOLA_DATA names another.
std::filesystem::path data_directory();
// Where builds are kept between runs: SYSTOLA_CACHE, or else in the user's cache folder.
std::filesystem::path cache_directory();
// The command that this library was installed with.
std::filesystem::path installed_program();

}  // namespace systola
