#include "runtime/stage_writer.h"

#include <algorithm>

#include "core/error.h"

namespace systola::runtime {
namespace {

// "07-fuse_maps.graph"
bool resembles_stage(const std::string& name) {
  const size_t dash = name.find_first_not_of("0123456789");
  const auto endings = {".graph", ".txt", ".yaml", ".s", ".ll", ".ptx", ".cl", ".hsaco"};
  return dash != std::string::npos && dash >= 2 && dash <= 3 && name[dash] == '-' &&
         std::ranges::count(endings, std::filesystem::path(name).extension().string()) > 0;
}

}  // namespace

StageWriter::Series::Series(const std::filesystem::path& path)
    : folder(path, "stages", resembles_stage) {
  folder.refuse_strangers([](const std::string&) { return false; });
}

StageWriter::StageWriter(const std::optional<std::filesystem::path>& folder)
    : series_(folder ? std::make_shared<Series>(*folder) : nullptr) {}

void StageWriter::write(std::string_view stage, std::string_view ending,
                        std::string_view text) const {
  series_->folder.add(fmt::format("{:02}-{}.{}", series_->written++, stage, ending), text);
  series_->folder.commit();
}

}  // namespace systola::runtime
