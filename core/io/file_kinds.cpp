#include "core/io/file_kinds.h"

#include <magic.h>

#include <map>
#include <memory>

#include "core/error.h"
#include "core/io/files.h"

namespace systola {

std::optional<FileKind> kind_of(std::string_view head) {
  constexpr std::string_view kConvert = "convert it to ONNX, for example with tf2onnx";
  constexpr std::string_view kExportWhole = "it has no graph, so export the model that loads it";
  constexpr FileKind kPyTorch{"a zip or pickle file, as PyTorch saves",
                              "export it with torch.onnx.export"};
  static const std::map<std::string_view, FileKind> kinds{
      {"application/x-tflite", {"a TFLite model", kConvert}},
      {"application/x-hdf5", {"an HDF5 file, as Keras saves", kConvert}},
      {"application/zip", kPyTorch},
      {"application/x-pickle", kPyTorch},
      {"application/x-safetensors", {"a safetensors file", kExportWhole}},
      {"application/x-gguf", {"a GGUF file", kExportWhole}},
      {"application/gzip", {"a gzip archive", "unpack it first"}},
      {"text/html", {"a web page", "download the file itself"}},
      {"application/x-numpy-data", {"a NumPy array"}},
      {"image/png", {"a PNG image"}},
      {"image/jpeg", {"a JPEG image"}},
      {"image/bmp", {"a BMP image"}},
      {"image/gif", {"a GIF image"}},
      {"image/tiff", {"a TIFF image"}},
      {"image/webp", {"a WebP image"}},
      {"image/heic", {"an HEIC image"}},
      {"image/avif", {"an AVIF image"}},
      {"video/mp4", {"a video"}}};
  static const std::string system_database = magic_getpath(nullptr, 0);
  // Only the wheel has a copy of the system's.
  const std::string databases = fmt::format("{0}/configs/models.magic:{0}/magic.mgc:{1}",
                                            data_directory().string(), system_database);
  const std::unique_ptr<magic_set, void (*)(magic_t)> magic(magic_open(MAGIC_MIME_TYPE),
                                                            magic_close);
  magic_load(magic.get(), databases.c_str());
  const char* type = magic_buffer(magic.get(), head.data(), std::min(head.size(), kHeadBytes));
  const auto kind = kinds.find(type != nullptr ? type : "");
  return kind != kinds.end() ? std::optional(kind->second) : std::nullopt;
}

void refuse_lfs_pointer(std::string_view head) {
  if (head.starts_with("version https://git-lfs")) {
    refuse("this is a Git LFS pointer, not the file itself; fetch that with 'git lfs pull'");
  }
}

}  // namespace systola
