#include "runtime/samples.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <set>

#include "core/arithmetic.h"
#include "core/checked_read.h"
#include "core/file_kinds.h"
#include "isa/scalesim_text.h"

namespace systola::runtime {
namespace {

namespace fs = std::filesystem;

// Rounding a float is worth a word. Changing a number in any other way is refused.
Tensor converted(const GivenTensor& given, DType to, const Notify& notify) {
  const DType from = given.value.dtype();
  if (from == to) return given.value;
  Tensor result = given.value.cast(to);
  const Tensor before = given.value.cast(DType::f64);
  const Tensor after = result.cast(DType::f64);
  bool rounded = false;
  for (int64_t i = 0; i < result.count(); ++i) {
    const double was = before.values<double>()[i];
    const double is = after.values<double>()[i];
    // 2^63 and 2^64 are past the integers that they saturate to, which a double cannot show.
    const bool saturated =
        is_float(from) && !is_float(to) && was == (to == DType::i64 ? 0x1p63 : 0x1p64);
    if ((was == is && !saturated) || (std::isnan(was) && std::isnan(is))) continue;
    if (!is_float(to) || std::isinf(is)) {
      refuse("{}: input '{}' is {}, which cannot hold the value {}", given.file, given.input,
             name_of(to), was);
    }
    rounded = true;
  }
  // A double cannot tell the largest 64-bit integers apart, so the loop may have missed a change.
  if (!is_float(from) && is_float(to)) rounded |= !(result.cast(from) == given.value);
  if (rounded) {
    notify(fmt::format("{}: rounded from {} to {}", given.file, name_of(from), name_of(to)));
  }
  return result;
}

bool fits(const Dims& shape, const std::vector<ValueInfo::Dim>& dims) {
  return std::ranges::equal(shape, dims, [](int64_t size, const ValueInfo::Dim& dim) {
    return dim.size.value_or(size) == size;
  });
}

Dims without_first(const Dims& shape) {
  return {shape.begin() + 1, shape.end()};
}

Dims with_first(int64_t size, Dims shape) {
  shape.insert(shape.begin(), size);
  return shape;
}

// The shape of one sample.
Dims settle_shape(GivenTensor& given, const ValueInfo& input) {
  Dims shape = given.value.shape();
  if (!input.dims || fits(shape, *input.dims)) return shape;
  if (!shape.empty() && shape[0] > 0 && fits(without_first(shape), *input.dims))
    return without_first(shape);
  // The batch may be left out, and so may the axes after it that can only be 1.
  Dims padded = with_first(1, shape);
  for (size_t d = 1; padded.size() < input.dims->size() && (*input.dims)[d].size == 1; ++d)
    padded = with_first(1, padded);
  if (fits(padded, *input.dims)) {
    given.value = given.value.reshaped(padded);
    return padded;
  }
  const bool stacked =
      !shape.empty() && shape[0] > 1 && fits(with_first(1, without_first(shape)), *input.dims);
  refuse("{}: its shape is {}, but input '{}' is {}{}", given.file, shape_text(shape), input.name,
         input.type_text(),
         stacked ? "; a set of samples needs an extra first axis: " +
                       shape_text(with_first(shape[0], with_first(1, without_first(shape))))
                 : "");
}

const GivenTensor& given_for(const std::vector<GivenTensor>& given, const InputSpec& input) {
  const auto found = std::ranges::find(given, input.name, &GivenTensor::input);
  if (found == given.end()) {
    refuse("{}: input '{}' ({}) has no value", given.front().file, input.name, input.type.text());
  }
  return *found;
}

// The elements from `first` on, as a tensor of this type. After the last comes the first again.
Tensor take(const Tensor& all, int64_t first, const TensorType& type) {
  Tensor part = Tensor::uninitialized(type.dtype, type.shape);
  for (int64_t done = 0; done < part.size_bytes();) {
    const int64_t at = (first * size_bytes(type.dtype) + done) % all.size_bytes();
    const int64_t size = std::min(part.size_bytes() - done, all.size_bytes() - at);
    std::memcpy(part.data() + done, all.data() + at, size);
    done += size;
  }
  return part;
}

// `counts` has the number of samples in each tensor.
std::vector<Sample> deal(const std::vector<GivenTensor>& tensors, const Dims& counts,
                         const std::vector<InputSpec>& inputs) {
  const int64_t most = counts.empty() ? 1 : std::ranges::max(counts);
  std::vector<Sample> samples(most);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (counts[i] != 1 && counts[i] != most) {
      refuse("{}: input '{}' has {} samples, but another has {}", tensors[i].file, inputs[i].name,
             counts[i], most);
    }
    for (int64_t s = 0; s < most; ++s) {
      samples[s].push_back(s < counts[i]
                               ? take(tensors[i].value, s * inputs[i].type.count(), inputs[i].type)
                               : samples[0].back());
    }
  }
  return samples;
}

// A last batch that is not full is filled with the first samples.
int64_t count_calibration_samples(const GivenTensor& given, const InputSpec& input) {
  const Dims& shape = given.value.shape();
  const Dims& wanted = input.type.shape;
  const Dims one = wanted.empty() ? wanted : without_first(wanted);
  if (shape.size() < one.size() || shape.size() > wanted.size() + 1 || given.value.count() == 0 ||
      !std::equal(one.rbegin(), one.rend(), shape.rbegin())) {
    refuse("{}: its shape is {}, which is no stack of samples for input '{}' ({})", given.file,
           shape_text(shape), input.name, input.type.text());
  }
  return ceil_div(given.value.count(), std::max<int64_t>(1, input.type.count()));
}

bool has_nan(const Tensor& tensor) {
  if (!is_float(tensor.dtype())) return false;
  const Tensor numbers = tensor.cast(DType::f32);
  return std::ranges::any_of(numbers.values<float>(), [](float x) { return std::isnan(x); });
}

std::vector<fs::path> calibration_files(const fs::path& path, const Notify& notify) {
  std::error_code error;
  if (!fs::is_directory(path, error)) return {path};
  std::vector<fs::path> files;
  std::set<std::string> skipped;
  for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
    const std::string name = entry.path().filename().string();
    if (name.starts_with('.')) continue;
    const auto endings = {".npy", ".npz", ".pb", ".png", ".jpg", ".jpeg"};
    if (std::ranges::count(endings, isa::lower_case(entry.path().extension().string())) > 0) {
      files.push_back(entry.path());
    } else if (entry.is_directory(error) || kind_of(first_bytes(entry.path(), kHeadBytes))) {
      // Unlike notes and labels, these may well have been meant as samples.
      skipped.insert(name);
    }
  }
  if (!skipped.empty()) {
    notify(fmt::format("{}: folders and other formats are skipped, such as '{}' ({} in all)",
                       path.string(), *skipped.begin(), skipped.size()));
  }
  if (files.empty())
    refuse("{}: there is no .npy, .npz, .pb, PNG or JPEG file in it", path.string());
  std::ranges::sort(files);
  return files;
}

}  // namespace

std::vector<ValueInfo> with_sizes(std::vector<ValueInfo> declared,
                                  const onnx_import::ImportOptions& options) {
  for (ValueInfo& input : declared) {
    if (const auto chosen = options.shapes.find(input.name); chosen != options.shapes.end()) {
      input.dims.emplace();
      for (const int64_t size : chosen->second) input.dims->push_back({size});
    }
    for (size_t d = 0; input.dims && d < input.dims->size(); ++d) {
      ValueInfo::Dim& dim = (*input.dims)[d];
      if (!dim.size && options.dims.contains(dim.name)) dim.size = options.dims.at(dim.name);
    }
  }
  return declared;
}

std::vector<ValueInfo> with_sizes(std::vector<ValueInfo> declared,
                                  const std::vector<InputSpec>& inputs) {
  onnx_import::ImportOptions options;
  for (const InputSpec& input : inputs) options.shapes[input.name] = input.type.shape;
  return with_sizes(std::move(declared), options);
}

void settle_inputs(std::vector<GivenTensor>& given, const std::vector<ValueInfo>& declared,
                   onnx_import::ImportOptions& options, const Notify& notify) {
  const std::vector<ValueInfo> sized = with_sizes(declared, options);
  for (GivenTensor& tensor : given) {
    const ValueInfo& input = *std::ranges::find(sized, tensor.input, &ValueInfo::name);
    if (input.dtype) tensor.value = converted(tensor, *input.dtype, notify);
    const Dims shape = settle_shape(tensor, input);
    options.shapes[input.name] = shape;
    if (shape == tensor.value.shape()) options.values[input.name] = tensor.value;
  }
}

Samples split_samples(const std::vector<GivenTensor>& given, const std::vector<InputSpec>& inputs) {
  std::vector<GivenTensor> tensors;
  Dims counts;
  bool is_set = false;
  for (const InputSpec& input : inputs) {
    const Tensor& value = tensors.emplace_back(given_for(given, input)).value;
    const bool stacked = value.rank() > input.type.rank();
    counts.push_back(stacked ? value.shape()[0] : 1);
    is_set |= stacked;
  }
  return {deal(tensors, counts, inputs), is_set};
}

Sample random_sample(const std::vector<InputSpec>& inputs) {
  std::mt19937 random(1);
  // The standard library's distributions differ between its makers; this does not.
  const auto uniform = [&] { return static_cast<double>(random()) * 0x1p-32; };
  Sample sample;
  for (const auto& [name, type] : inputs) {
    Tensor values = Tensor::uninitialized(DType::f32, type.shape);
    for (float& value : values.values<float>()) {
      // Wider integers are mostly indices and masks, for which 0 and 1 are valid.
      value = static_cast<float>(is_float(type.dtype) ? 2 * (uniform() + uniform() + uniform()) - 3
                                 : type.dtype == DType::i8 ? std::floor(uniform() * 256) - 128
                                 : type.dtype == DType::u8 ? std::floor(uniform() * 256)
                                                           : std::floor(uniform() * 2));
    }
    sample.push_back(values.cast(type.dtype));
  }
  return sample;
}

std::vector<Sample> unstack_calibration(const std::vector<GivenTensor>& given,
                                        const std::vector<InputSpec>& inputs,
                                        const Notify& notify) {
  std::vector<GivenTensor> tensors;
  Dims counts;
  for (const InputSpec& input : inputs) {
    GivenTensor& tensor = tensors.emplace_back(given_for(given, input));
    counts.push_back(count_calibration_samples(tensor, input));
    tensor.value = converted(tensor, input.type.dtype, notify);
    if (has_nan(tensor.value)) notify(tensor.file + ": it holds NaN, which calibration ignores");
  }
  return deal(tensors, counts, inputs);
}

std::vector<Sample> read_calibration(const fs::path& path, const std::vector<ValueInfo>& declared,
                                     const std::vector<InputSpec>& inputs, const Notify& notify,
                                     const ImageOptions& image) {
  const std::vector<ValueInfo> sized = with_sizes(declared, inputs);
  std::vector<Sample> samples;
  for (const fs::path& file : calibration_files(path, notify)) {
    const std::vector<GivenTensor> given = read_input_files({file.string()}, sized, notify, image);
    std::ranges::move(unstack_calibration(given, inputs, notify), std::back_inserter(samples));
  }
  return samples;
}

std::vector<Tensor> stack_outputs(const std::vector<std::vector<Tensor>>& outputs) {
  std::vector<Tensor> stacks;
  for (size_t o = 0; o < outputs.front().size(); ++o) {
    const Tensor& first = outputs.front()[o];
    Tensor& stack =
        stacks.emplace_back(first.dtype(), with_first(std::ssize(outputs), first.shape()));
    for (int64_t s = 0; s < std::ssize(outputs); ++s) {
      std::memcpy(stack.data() + s * first.size_bytes(), outputs[s][o].data(), first.size_bytes());
    }
  }
  return stacks;
}

}  // namespace systola::runtime
