#include "compiler/onnx/file/weights.h"
#include "compiler/onnx/file/write.h"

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
  // So few are settings, which the passes should see.
  constexpr int64_t kDecodedAtOnce = 1024;
  const NarrowType* narrow = narrow_type(tensor.onnx_type);
  const auto* value = std::get_if<Tensor>(&tensor.data);
  if (value != nullptr && narrow == nullptr) return *value;
  if (value != nullptr && (narrow->held != DType::f32 || value->count() <= kDecodedAtOnce))
    return narrow->decoded(*value, tensor.shape);
  if (value == nullptr && !std::holds_alternative<ExternalData>(tensor.data)) {
    refuse("tensor '{}' has the element type {}, which is not supported", tensor.name,
           onnx_type_name(tensor.onnx_type));
  }
  const TensorType type = tensor.data_type().value();
  return {{narrow != nullptr ? narrow->held : type.dtype, tensor.shape}, [tensor, type, narrow] {
            const auto* file = std::get_if<ExternalData>(&tensor.data);
            const Tensor data = file != nullptr ? read_external(tensor.name, type, *file)
                                                : std::get<Tensor>(tensor.data);
            return narrow != nullptr ? narrow->decoded(data, tensor.shape) : data;
          }};
}

StoredTensor made_dense(const StoredTensor& values, const StoredTensor& indices,
                        const Dims& shape) {
  const Tensor given = stored_value(values).get();
  const Tensor places = stored_value(indices).get();
  const bool is_flat = places.shape() == Dims{given.count()};
  if (places.dtype() != DType::i64 ||
      (!is_flat && places.shape() != Dims{given.count(), std::ssize(shape)}))
    refuse("its {} values have the indices {}", given.count(), places.type().text());
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; }) ||
      TensorType{given.dtype(), shape}.size_bytes() > INT32_MAX)
    refuse("its shape is {}, and in full it may take at most 2 GiB", shape_text(shape));
  Tensor dense(given.dtype(), shape);
  const int64_t bytes = size_bytes(dense.dtype());
  const Dims axes = is_flat ? Dims{dense.count()} : shape;
  const int64_t* index = places.values<int64_t>().data();
  for (int64_t i = 0; i < given.count(); ++i) {
    int64_t at = 0;
    for (const int64_t size : axes) {
      if (*index < 0 || *index >= size)
        refuse("its index {} is outside a size of {}", *index, size);
      at = at * size + *index++;
    }
    std::copy_n(given.data() + i * bytes, bytes, dense.data() + at * bytes);
  }
  return {values.name, onnx_type_of(dense.dtype()), shape, dense};
}

}  // namespace systola::onnx_import
