#include "cli/outputs.h"

#include "core/files.h"
#include "core/npy.h"

namespace systola::cli {

void write_outputs(const std::filesystem::path& folder, std::span<const Tensor> outputs) {
  make_directory(folder);
  for (size_t i = 0; i < outputs.size(); ++i) {
    write_file(folder / fmt::format("output_{}.npy", i), to_npy(outputs[i]));
  }
}

}  // namespace systola::cli
