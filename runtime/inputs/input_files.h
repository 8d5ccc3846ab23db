// Reads users' tensor and image files, and says which of a model's inputs each is for.
#pragma once

#include <filesystem>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/onnx/import.h"
#include "core/io/tensors/image.h"

namespace systola::runtime {

using onnx_import::ValueInfo;

// Tells the user something that they would otherwise assume wrongly. Never empty.
using Notify = std::function<void(const std::string&)>;

struct GivenTensor {
  std::string input;  // its name in the model
  std::string file;
  Tensor value;
};

// A PNG or JPEG file's bytes as one sample for `input`, which may still lack the batch axis.
Tensor bind_image(std::string_view contents, const ValueInfo& input, const ImageOptions& options,
                  const Notify& notify);

// Each argument is "FILE" or "NAME=FILE". Files without names go to the remaining inputs in order.
std::vector<GivenTensor> read_input_files(const std::vector<std::string>& arguments,
                                          const std::vector<ValueInfo>& inputs,
                                          const Notify& notify, const ImageOptions& image = {});

// Of a small file of numbers.
std::variant<Tensor, std::string> read_tensor_or_text(const std::string& file);
// A column of whole numbers: a tensor file, or text.
Dims read_labels(const std::filesystem::path& path);
// Likewise, but a tensor may have any shape and values.
Tensor read_targets(const std::filesystem::path& path);

}  // namespace systola::runtime
