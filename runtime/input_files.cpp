#include "runtime/input_files.h"

#include <algorithm>
#include <charconv>

#include "core/files.h"
#include "core/image.h"
#include "core/npy.h"
#include "core/text.h"

namespace systola::runtime {
namespace {

namespace fs = std::filesystem;

// The model's shape tells where the channels go.
Tensor image_for(const ValueInfo& input, std::string_view contents, const std::string& file) {
  const size_t rank = input.dims ? input.dims->size() : 0;
  const auto channels_at = [&](size_t from_end) -> int {
    const int64_t size =
        rank == 3 || rank == 4 ? (*input.dims)[rank - from_end].size.value_or(0) : 0;
    return size == 1 || size == 3 || size == 4 ? static_cast<int>(size) : 0;
  };
  if (channels_at(3) == 0 && channels_at(1) == 0) {
    refuse("{}: an image needs an input with 1, 3 or 4 channels, and '{}' is {}", file, input.name,
           input.type_text());
  }
  if (channels_at(3) == 0) return parse_image(contents, channels_at(1), file);
  const Tensor image = parse_image(contents, channels_at(3), file);
  return image.view(Layout::dense(image.shape()).permuted({2, 0, 1}));
}

class Reader {
 public:
  Reader(const std::vector<ValueInfo>& inputs, const Notify& notify)
      : inputs_(inputs), notify_(notify) {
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
    if (!longest && equals != argument.npos && !fs::exists(argument, ignored)) {
      refuse_unknown(argument.substr(0, equals), argument);
    }
    return longest;
  }

  void read(const std::string& file, const std::optional<std::string>& name) {
    const std::string contents = read_file(file);
    if (contents.starts_with("PK")) return read_archive(parse_npz(contents, file), file, name);
    const ValueInfo& input = find(name ? *name : first_free(file), file);
    if (is_image(contents)) {
      notify_("images are taken as they are: values from 0 to 255, RGB, not resized");
      add(input, file, image_for(input, contents, file));
    } else if (fs::path(file).extension() == ".pb") {
      add(input, file, onnx_import::read_tensor_proto(file));
    } else if (contents.starts_with("\x93NUMPY")) {
      add(input, file, parse_npy(contents, file));
    } else {
      refuse("{}: it is not a .npy, .npz or .pb tensor, nor a PNG or JPEG image", file);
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
  std::vector<std::string> names_;
};

Dims parse_label_text(std::string_view text, const fs::path& path) {
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  Dims labels;
  constexpr std::string_view kSeparators = " \t\r\n,;";
  for (size_t at = 0; (at = text.find_first_not_of(kSeparators, at)) != text.npos;) {
    const std::string_view word = text.substr(at, text.find_first_of(kSeparators, at) - at);
    const auto [end, error] = std::from_chars(word.begin(), word.end(), labels.emplace_back());
    if (error != std::errc() || end != word.end()) {
      refuse("{}:{}: a label must be a class's number", path.string(),
             1 + std::ranges::count(text.substr(0, at), '\n'));
    }
    at += word.size();
  }
  return labels;
}

}  // namespace

std::vector<GivenTensor> read_input_files(const std::vector<std::string>& arguments,
                                          const std::vector<ValueInfo>& inputs,
                                          const Notify& notify) {
  Reader reader(inputs, notify);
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

Dims read_labels(const fs::path& path) {
  const std::string contents = read_file(path);
  if (!contents.starts_with("\x93NUMPY")) return parse_label_text(contents, path);
  const Tensor labels = parse_npy(contents, path.string());
  if (labels.cast(DType::i64).cast(labels.dtype()) != labels) {
    refuse("{}: labels must be classes' numbers", path.string());
  }
  return labels.integers();
}

}  // namespace systola::runtime
