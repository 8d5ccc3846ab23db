#include "runtime/inputs/samples.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

namespace systola::runtime {
namespace {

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

}  // namespace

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

const GivenTensor& given_for(const std::vector<GivenTensor>& given, const InputSpec& input) {
  const auto found = std::ranges::find(given, input.name, &GivenTensor::input);
  if (found == given.end()) {
    refuse("{}: input '{}' ({}) has no value", given.front().file, input.name, input.type.text());
  }
  return *found;
}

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
    if (shape == tensor.value.shape()) {
      options.values[input.name] = tensor.value;
    } else if (const Tensor first = take(tensor.value, 0, {tensor.value.dtype(), shape});
               std::equal(tensor.value.data() + first.size_bytes(),
                          tensor.value.data() + tensor.value.size_bytes(), tensor.value.data())) {
      options.values[input.name] = first;  // all samples have it
    }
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

std::vector<Tensor> stack_outputs(const std::vector<std::vector<Tensor>>& outputs) {
  std::vector<Tensor> stacks;
  for (size_t o = 0; o < outputs.front().size(); ++o) {
    const Tensor& first = outputs.front()[o];
    Tensor& stack =
        stacks.emplace_back(first.dtype(), with_first(std::ssize(outputs), first.shape()));
    for (int64_t s = 0; s < std::ssize(outputs); ++s) {
      if (outputs[s][o].shape() != first.shape()) {
        refuse(
            "output {} is {} for sample 0 and {} for sample {}, so they cannot be stacked; run one "
            "sample at a time",
            o, shape_text(first.shape()), shape_text(outputs[s][o].shape()), s);
      }
      if (first.count() == 0) continue;
      std::memcpy(stack.data() + s * first.size_bytes(), outputs[s][o].data(), first.size_bytes());
    }
  }
  return stacks;
}

}  // namespace systola::runtime
