#include "runtime/inputs/input_files.h"

#include <algorithm>
#include <cmath>

#include "core/io/checked_read.h"
#include "core/io/file_kinds.h"
#include "core/io/tensors/npy.h"
#include "core/io/text_file.h"
#include "core/text.h"
#include "isa/config/scalesim_text.h"
#include "isa/spec/literals.h"

namespace systola::runtime {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMostLabelBytes = 1 << 30;

bool is_archive(std::string_view head) {
  return head.starts_with("PK");
}

bool is_array(std::string_view head) {
  return head.starts_with("\x93NUMPY");
}

// Such a file has no mark, so its name must tell.
bool is_proto(const fs::path& file) {
  return isa::lower_case(file.extension().string()) == ".pb";
}

void require_tensor_or_image(std::string_view head) {
  if (is_archive(head) || is_array(head) || is_image(head)) return;
  if (head.empty()) refuse("the file is empty");
  const auto kind = kind_of(head);
  refuse("it is not a .npy, .npz or .pb tensor, nor a PNG or JPEG image{}",
         kind ? fmt::format(", but {}", kind->name) : "");
}

class Reader {
 public:
  Reader(const std::vector<ValueInfo>& inputs, const Notify& notify, const ImageOptions& image)
      : inputs_(inputs), notify_(notify), image_(image) {
    for (const ValueInfo& input : inputs) names_.push_back(input.name);
  }

  // Both names and paths may hold '=', so the model's own names decide.
  std::optional<std::string> name_in(const std::string& argument) const {
    std::optional<std::string> longest;
    for (const std::string& name : names_) {
      if (argument.starts_with(name + "=") && (!longest || name.size() > longest->size()))
        longest = name;
    }
    std::error_code ignored;
    const size_t equals = argument.rfind('=');
    const bool is_path = fs::exists(argument, ignored);
    if (!longest && equals != argument.npos && !is_path) {
      refuse_unknown(argument.substr(0, equals), argument);
    }
    if (longest && is_path && !fs::exists(argument.substr(longest->size() + 1), ignored)) {
      return std::nullopt;
    }
    return longest;
  }

  void read(const std::string& file, const std::optional<std::string>& name) {
    const std::string contents =
        is_proto(file) ? "" : read_checked(file, kAnySize, require_tensor_or_image);
    if (!is_image(contents) && image_ != ImageOptions()) {
      notify_("the --image options are for PNG and JPEG files, so tensors are taken as they are");
    }
    if (is_archive(contents)) return read_archive(parse_npz(contents, file), file, name);
    const ValueInfo& input = find(name ? *name : first_free(file), file);
    if (is_image(contents)) {
      add(input, file, within(file, [&] { return bind_image(contents, input, image_, notify_); }));
    } else {
      add(input, file,
          is_proto(file) ? onnx_import::read_tensor_proto(file) : parse_npy(contents, file));
    }
  }

  std::vector<GivenTensor> given;

 private:
  void read_archive(const std::vector<NamedTensor>& arrays, const std::string& file,
                    const std::optional<std::string>& name) {
    if (arrays.empty()) refuse("{}: it holds no array", file);
    if (arrays.size() == 1 && (name || inputs_.size() == 1)) {
      return add(find(name.value_or(names_[0]), file), file, arrays[0].value);
    }
    const size_t before = given.size();
    for (const NamedTensor& array : arrays) {
      if (!name || array.name == *name) add(find(array.name, file), file, array.value);
    }
    if (given.size() == before) refuse("{}: none of its arrays is called '{}'", file, *name);
  }

  [[noreturn]] void refuse_unknown(const std::string& name, const std::string& place) const {
    refuse("{}: there is no input '{}', only {}{}", place, name, join(names_),
           suggestion(name, names_));
  }

  const ValueInfo& find(const std::string& name, const std::string& file) const {
    const auto found = std::ranges::find(inputs_, name, &ValueInfo::name);
    if (found == inputs_.end()) refuse_unknown(name, file);
    return *found;
  }

  bool is_taken(const std::string& name) const {
    return std::ranges::count(given, name, &GivenTensor::input) > 0;
  }

  std::string first_free(const std::string& file) const {
    const auto found =
        std::ranges::find_if(names_, [&](const auto& name) { return !is_taken(name); });
    if (found == names_.end()) refuse("{}: every input of the model already has a value", file);
    return *found;
  }

  void add(const ValueInfo& input, const std::string& file, Tensor value) {
    if (is_taken(input.name)) {
      refuse("{}: input '{}' is given twice; stack samples along an extra first axis", file,
             input.name);
    }
    given.push_back({input.name, file, std::move(value)});
  }

  const std::vector<ValueInfo>& inputs_;
  const Notify& notify_;
  const ImageOptions& image_;
  std::vector<std::string> names_;
};

Dims parse_label_text(std::string_view text, const fs::path& path) {
  constexpr double kMostClasses = 0x1p53;
  Dims labels;
  constexpr std::string_view kSeparators = " \t\r\n,;\"'";
  for (size_t at = 0; (at = text.find_first_not_of(kSeparators, at)) != text.npos;) {
    const std::string_view word = text.substr(at, text.find_first_of(kSeparators, at) - at);
    const std::optional<double> label = isa::parse_number(word);
    // In "1.000" the point may part thousands.
    if (!label || *label != std::floor(*label) || std::abs(*label) > kMostClasses ||
        word.ends_with(".000")) {
      refuse("{}:{}: a label must be a class's number, not {}", path.string(),
             1 + std::ranges::count(text.substr(0, at), '\n'), isa::excerpt(word));
    }
    labels.push_back(static_cast<int64_t>(*label));
    at += word.size();
  }
  return labels;
}

}  // namespace

Tensor bind_image(std::string_view contents, const ValueInfo& input, const ImageOptions& options,
                  const Notify& notify) {
  ImageTarget target{fmt::format("input '{}' is {}", input.name, input.type_text()),
                     input.dtype.value_or(DType::f32)};
  for (const ValueInfo::Dim& dim : input.dims.value_or(std::vector<ValueInfo::Dim>(4))) {
    target.dims.push_back(dim.size);
  }
  const auto [value, losses] = image_tensor(contents, target, options);
  // These name no file, so that a folder of images gives each of them once.
  for (const std::string& loss : losses)
    notify(fmt::format("images for '{}': {}", input.name, loss));
  const ImageOptions plain;
  if (is_float(target.dtype) && options.mean == plain.mean && options.scale == plain.scale) {
    notify(fmt::format(
        "images for '{}': without --image-mean or --image-scale, values are from 0 to 255",
        input.name));
  }
  if (input.dims) return value;
  Dims batch = value.shape();
  batch.insert(batch.begin(), 1);
  return value.reshaped(batch);
}

std::vector<GivenTensor> read_input_files(const std::vector<std::string>& arguments,
                                          const std::vector<ValueInfo>& inputs,
                                          const Notify& notify, const ImageOptions& image) {
  Reader reader(inputs, notify, image);
  std::vector<std::string> unnamed;
  for (const std::string& argument : arguments) {
    if (const std::optional<std::string> name = reader.name_in(argument)) {
      reader.read(argument.substr(name->size() + 1), name);
    } else {
      unnamed.push_back(argument);
    }
  }
  for (const std::string& file : unnamed) reader.read(file, std::nullopt);
  return std::move(reader.given);
}

std::variant<Tensor, std::string> read_tensor_or_text(const std::string& file) {
  if (is_proto(file)) return onnx_import::read_tensor_proto(file);
  std::string contents = read_checked(file, kMostLabelBytes, [](std::string_view head) {
    if (!is_array(head) && !is_archive(head)) require_text(head);
  });
  if (is_array(contents)) return parse_npy(contents, file);
  if (is_archive(contents)) {
    const std::vector<NamedTensor> arrays = parse_npz(contents, file);
    if (arrays.size() != 1)
      refuse("{}: it holds {} arrays, and must hold one", file, arrays.size());
    return arrays[0].value;
  }
  return within(file, [&] { return decode_text(std::move(contents)); });
}

Tensor read_targets(const fs::path& path) {
  std::variant<Tensor, std::string> contents = read_tensor_or_text(path);
  if (const auto* text = std::get_if<std::string>(&contents)) {
    const Dims column = parse_label_text(*text, path);
    contents = Tensor::of<int64_t>({std::ssize(column)}, column);
  }
  const Tensor& labels = std::get<Tensor>(contents);
  if (labels.count() == 0) refuse("{}: it holds no labels", path.string());
  return labels;
}

Dims read_labels(const fs::path& path) {
  const Tensor labels = read_targets(path);
  if (labels.cast(DType::i64).cast(labels.dtype()) != labels) {
    refuse("{}: labels must be classes' numbers", path.string());
  }
  return labels.integers();
}

}  // namespace systola::runtime
