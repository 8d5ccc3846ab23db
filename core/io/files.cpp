#include "core/io/files.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <system_error>

#include "core/error.h"
#include "core/io/checked_read.h"
#include "core/io/file_set.h"

namespace systola {
namespace {

namespace fs = std::filesystem;

// The program or the shared library that this code is part of.
fs::path own_file() {
  Dl_info info{};
  void* module = nullptr;
  ::dladdr1(reinterpret_cast<void*>(&own_file), &info, &module, RTLD_DL_LINKMAP);
  const std::string name = module != nullptr ? static_cast<link_map*>(module)->l_name : "";
  std::error_code ignored;
  return fs::canonical(name.empty() ? "/proc/self/exe" : name, ignored);
}

fs::path find_data() {
  constexpr std::string_view kData = "share/systola";
  const fs::path own = own_file().parent_path();
  const fs::path above = own.parent_path();
  // Programs lie in bin/, Python's module beside share/, and libraries in lib/ or a level deeper.
  std::error_code ignored;
  for (const fs::path& prefix : {own, above, above.parent_path()}) {
    if (fs::exists(prefix / kData, ignored)) return prefix / kData;
  }
  return above / kData;
}

const fs::path& installed_data() {
  static const fs::path folder = find_data();
  return folder;
}

// The library's name may be relative to a folder that the program later leaves.
[[maybe_unused]] const fs::path& found_at_loading = installed_data();

}  // namespace

std::string read_file(const fs::path& path) {
  return read_checked(path, kAnySize, nullptr);
}

void write_file(const fs::path& path, std::string_view contents) {
  FileSet files;
  files.add(path, contents);
  files.commit();
}

void make_directory(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) refuse("{}: cannot make this folder: {}", path.string(), error.message());
}

fs::path installed_program() {
  return installed_data().parent_path().parent_path() / "bin/systola";
}

fs::path cache_directory() {
  for (const auto& [variable, below] : {std::pair{"SYSTOLA_CACHE", ""},
                                        {"XDG_CACHE_HOME", "systola"},
                                        {"HOME", ".cache/systola"}}) {
    const char* folder = std::getenv(variable);
    if (folder != nullptr && *folder != '\0') return fs::absolute(folder) / below;
  }
  refuse("there is no folder to keep the RTL's builds in: set SYSTOLA_CACHE");
}

std::vector<std::string> yaml_names_in(const std::filesystem::path& folder) {
  std::vector<std::string> names;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().extension() == ".yaml") names.push_back(entry.path().stem().string());
  }
  std::ranges::sort(names);
  return names;
}

fs::path data_directory() {
  if (const char* chosen = std::getenv("SYSTOLA_DATA")) return chosen;
  return installed_data();
}

}  // namespace systola
