#include "core/io/output_folder.h"

#include <fstream>
#include <sstream>

#include "core/error.h"
#include "core/io/file_guard.h"
#include "core/io/files.h"
#include "core/text.h"

namespace systola {
namespace {

namespace fs = std::filesystem;

// Not by `read_file`, since an earlier output is no input.
uint64_t fingerprint_of(const fs::path& file) {
  std::ostringstream contents;
  contents << std::ifstream(file, std::ios::binary).rdbuf();
  return fingerprint(contents.view());
}

}  // namespace

OutputFolder::OutputFolder(fs::path folder, std::string_view kind, const Resembles& resembles)
    : folder_(std::move(folder)), list_(folder_ / fmt::format(".systola-{}", kind)) {
  std::ifstream list(list_);
  uint64_t digest = 0;
  for (std::string name; list >> std::hex >> digest && std::getline(list >> std::ws, name);) {
    std::error_code ignored;
    // A list that came from elsewhere must not lead out of the folder.
    const fs::path file = folder_ / name;
    if (fs::is_regular_file(file, ignored) && !fs::path(name).is_absolute() &&
        name.find("..") == std::string::npos &&
        fs::canonical(file, ignored) == fs::canonical(folder_, ignored) / name) {
      if (fingerprint_of(file) == digest) {
        earlier_[name] = true;
      } else {
        edited_[name] = digest;
      }
    }
  }
  std::error_code ignored;
  for (const fs::path& path : fs::directory_iterator(folder_, ignored)) {
    if (resembles(path.filename().string())) earlier_.try_emplace(path.filename().string(), false);
  }
  for (const auto& [name, is_ours] : earlier_) {
    if (is_ours) note_output(folder_ / name);
  }
}

void OutputFolder::refuse_strangers(
    const std::function<bool(const std::string&)>& is_replaced) const {
  for (const auto& [name, is_ours] : earlier_) {
    if (is_replaced(name)) {
      note_output(folder_ / name);
    } else if (!is_ours) {
      refuse(
          "{}: it would pass for part of this run, and may be your own; remove it, or choose "
          "another folder",
          (folder_ / name).string());
    }
  }
}

void OutputFolder::add(const std::string& name, std::string_view contents) {
  const fs::path file = folder_ / name;
  note_output(file);
  make_directory(file.parent_path());
  drafts_.add(file, contents);
  written_[name] = fingerprint(contents);
}

bool OutputFolder::add_unless_edited(const std::string& name, std::string_view contents) {
  const auto edited = edited_.find(name);
  const uint64_t digest = fingerprint(contents);
  if (edited == edited_.end() || digest == fingerprint_of(folder_ / name)) {
    add(name, contents);
    return true;
  }
  if (digest != edited->second) {
    refuse("{}: it has been edited, and would be replaced; move it, or choose another folder",
           (folder_ / name).string());
  }
  note_output(folder_ / name);
  written_[name] = digest;
  return false;
}

void OutputFolder::commit() {
  std::string list;
  for (const auto& [name, digest] : written_) list += fmt::format("{:016x} {}\n", digest, name);
  make_directory(folder_);
  drafts_.add(list_, list);
  drafts_.commit();
  for (const auto& [name, is_ours] : std::exchange(earlier_, {})) {
    if (!is_ours || written_.contains(name)) continue;
    std::error_code error;
    if (!fs::remove(folder_ / name, error) && error) {
      refuse("{}: cannot remove this file of an earlier run: {}", (folder_ / name).string(),
             error.message());
    }
    // Only if that left it empty.
    if (fs::path(name).has_parent_path()) fs::remove((folder_ / name).parent_path(), error);
  }
}

}  // namespace systola
