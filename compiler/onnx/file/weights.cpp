#include "compiler/onnx/file/weights.h"

#include <algorithm>
#include <fstream>
#include <utility>

#include "core/io/checked_read.h"
#include "core/io/file_kinds.h"

namespace systola::onnx_import {
namespace {

namespace fs = std::filesystem;

bool lies_in(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

// Hugging Face's cache links a snapshot's files to their repository's `blobs`, and those on to a
// store that all repositories share.
bool lies_in_hub_store(const ExternalData& data, const fs::path& file) {
  std::error_code ignored;
  const auto linked_folder = [&](const fs::path& link) {
    return fs::canonical((link.parent_path() / fs::read_symlink(link, ignored)).parent_path() / ".",
                         ignored);
  };
  if (!fs::is_symlink(data.model, ignored) || !fs::is_symlink(data.path(), ignored)) return false;
  const fs::path blobs = linked_folder(data.model);
  const fs::path store = blobs.parent_path().parent_path() / "blobs";
  return blobs.filename() == "blobs" && linked_folder(data.path()) == blobs &&
         file.parent_path().parent_path() == store &&
         fs::exists(store / ".huggingface-shared-blobs", ignored);
}

// Follows links. Download caches link both the model and its data into one other folder.
bool lies_with_model(const ExternalData& data) {
  std::error_code ignored;
  const fs::path file = fs::canonical(data.path(), ignored);
  const auto holds_file = [&](const fs::path& folder) {
    return !folder.empty() && lies_in(file, folder);
  };
  return holds_file(fs::canonical(data.model.parent_path() / ".", ignored)) ||
         holds_file(fs::canonical(data.model, ignored).parent_path()) ||
         lies_in_hub_store(data, file);
}

bool is_there(const ExternalData& data) {
  std::error_code ignored;
  return fs::is_regular_file(data.path(), ignored);
}

std::string describe(const ExternalData& data) {
  return fmt::format("the weight file '{}'", data.location);
}

// At the tensor's first byte, once it is clear that the file holds them all.
std::ifstream open_external(const std::string& name, const TensorType& type,
                            const ExternalData& data) {
  const std::string file = describe(data);
  if (!is_there(data)) {
    refuse("{} is absent; put it beside the model, or pass --random-weights or --timing-only",
           file);
  }
  if (!lies_with_model(data)) refuse("{} is a link that leads outside the model's folder", file);
  std::ifstream stream(data.path(), std::ios::binary | std::ios::ate);
  if (!stream) refuse("{} cannot be opened", file);
  const int64_t size_bytes = stream.tellg();
  within(file, [&] { refuse_lfs_pointer(first_bytes(data.path(), kHeadBytes)); });
  const uint64_t end_bytes = static_cast<uint64_t>(data.offset_bytes) + type.size_bytes();
  if (std::cmp_less(size_bytes, end_bytes)) {
    refuse("{} has {} bytes, but tensor '{}' ends at {}; it may be cut short", file, size_bytes,
           name, end_bytes);
  }
  stream.seekg(data.offset_bytes);
  return stream;
}

Tensor read_external(const std::string& name, const TensorType& type, const ExternalData& data) {
  return within(data.model.string(), [&] {
    std::ifstream stream = open_external(name, type, data);
    return tensor_from_bytes(type, [&](std::byte* to) {
      if (!stream.read(reinterpret_cast<char*>(to), type.size_bytes())) {
        refuse("{} cannot be read", describe(data));
      }
    });
  });
}

// The data of 4-bit elements with a byte for each, and any other as it is.
Tensor unpacked(const StoredTensor& tensor, const Tensor& data) {
  const std::optional<DType> type = tensor.nibble_type();
  if (!type) return data;
  Tensor elements = Tensor::uninitialized(*type, tensor.shape);
  const int sign = *type == DType::i8 ? 8 : 0;
  const std::span<const uint8_t> pairs = data.values<uint8_t>();
  for (int64_t i = 0; i < elements.count(); ++i) {
    elements.data()[i] = static_cast<std::byte>(((pairs[i / 2] >> i % 2 * 4 & 15) ^ sign) - sign);
  }
  return elements;
}

}  // namespace

Tensor tensor_from_bytes(const TensorType& type, const std::function<void(std::byte*)>& fill) {
  // A bool may hold only 0 or 1, and a file may hold any byte.
  const bool is_bool = type.dtype == DType::boolean;
  Tensor tensor = Tensor::uninitialized(is_bool ? DType::u8 : type.dtype, type.shape);
  if (tensor.count() > 0) fill(tensor.data());
  return is_bool ? tensor.cast(DType::boolean) : tensor;
}

bool is_absent(const StoredTensor& tensor) {
  const auto* data = std::get_if<ExternalData>(&tensor.data);
  return data != nullptr && !is_there(*data);
}

void check_external(const StoredTensor& tensor) {
  const auto* data = std::get_if<ExternalData>(&tensor.data);
  if (data != nullptr && is_there(*data))
    open_external(tensor.name, tensor.data_type().value(), *data);
}

LazyTensor stored_value(const StoredTensor& tensor) {
  if (const auto* value = std::get_if<Tensor>(&tensor.data)) return unpacked(tensor, *value);
  const auto* data = std::get_if<ExternalData>(&tensor.data);
  if (data == nullptr) {
    refuse("tensor '{}' has the element type {}, which is not supported", tensor.name,
           onnx_type_name(tensor.onnx_type));
  }
  const TensorType type = tensor.data_type().value();
  return {{tensor.nibble_type().value_or(type.dtype), tensor.shape}, [tensor, type, data = *data] {
            return unpacked(tensor, read_external(tensor.name, type, data));
          }};
}

}  // namespace systola::onnx_import
