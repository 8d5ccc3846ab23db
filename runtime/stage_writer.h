// The numbered files of `--emit`.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "core/error.h"
#include "core/files.h"

namespace systola::runtime {

class StageWriter {
 public:
  explicit StageWriter(std::optional<std::filesystem::path> folder) : folder_(std::move(folder)) {}

  bool enabled() const { return folder_.has_value(); }
  // Only if it is enabled.
  void write(std::string_view stage, std::string_view ending, std::string_view text) {
    make_directory(*folder_);
    write_file(*folder_ / fmt::format("{:02}-{}.{}", written_++, stage, ending), text);
  }

 private:
  std::optional<std::filesystem::path> folder_;
  int written_ = 0;
};

}  // namespace systola::runtime
