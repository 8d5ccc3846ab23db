#include "cli/outputs.h"

#include "core/file_set.h"
#include "core/files.h"
#include "core/npy.h"

namespace systola::cli {

std::filesystem::path output_path(const std::filesystem::path& folder, size_t index) {
  return folder / fmt::format("output_{}.npy", index);
}

void write_outputs(const std::filesystem::path& folder, std::span<const Tensor> outputs) {
  make_directory(folder);
  FileSet files;
  for (size_t i = 0; i < outputs.size(); ++i) {
    files.add(output_path(folder, i), to_npy(outputs[i]));
  }
  files.commit();
}

}  // namespace systola::cli
