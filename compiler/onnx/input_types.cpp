#include "compiler/onnx/input_types.h"

#include <algorithm>
#include <set>

#include "compiler/onnx/file.h"
#include "core/text.h"

namespace systola::onnx_import {
namespace {

// Every size that the options give to a named dimension.
using DimSizes = std::map<std::string, std::set<int64_t>>;

// `known` is in the order in which to list them.
template <class Value>
void require_known(const char* kind, const std::map<std::string, Value>& given,
                   const std::vector<std::string>& known) {
  const std::set<std::string_view> names(known.begin(), known.end());
  for (const auto& [name, value] : given) {
    if (names.contains(name)) continue;
    refuse("the model has no {} '{}' (it has {}){}", kind, name,
           known.empty() ? "none" : join(known), suggestion(name, known));
  }
}

void check_names(const std::vector<ValueInfo>& inputs, const ImportOptions& options) {
  std::vector<std::string> input_names;
  std::set<std::string> dim_names;
  for (const ValueInfo& input : inputs) {
    input_names.push_back(input.name);
    if (!input.dims) continue;
    for (const ValueInfo::Dim& dim : *input.dims) {
      if (!dim.name.empty()) dim_names.insert(dim.name);
    }
  }
  require_known("input", options.shapes, input_names);
  require_known("open dimension", options.dims, {dim_names.begin(), dim_names.end()});
  for (const auto& [name, size] : options.dims) {
    if (size < 0) refuse("dimension '{}' cannot be {}", name, size);
  }
}

void check_given_shape(const ValueInfo& input, const Dims& shape, const ImportOptions& options) {
  bool fits = std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }) &&
              (!input.dims || input.dims->size() == shape.size());
  for (size_t d = 0; fits && input.dims && d < shape.size(); ++d) {
    const ValueInfo::Dim& dim = (*input.dims)[d];
    fits = dim.size.value_or(shape[d]) == shape[d];
    const auto given = options.dims.find(dim.name);
    if (given != options.dims.end() && given->second != shape[d]) {
      refuse("input '{}' is {} and was given as {}, but --dim sets {} to {}", input.name,
             input.type_text(), shape_text(shape), dim.name, given->second);
    }
  }
  if (!fits) {
    refuse("input '{}' is {}, but was given as {}", input.name, input.type_text(),
           shape_text(shape));
  }
}

// A shape given for one input also settles the dimensions that others share with it by name.
DimSizes named_sizes(const std::vector<ValueInfo>& inputs, const ImportOptions& options) {
  DimSizes sizes;
  for (const auto& [name, size] : options.dims) sizes[name].insert(size);
  for (const ValueInfo& input : inputs) {
    const auto given = options.shapes.find(input.name);
    if (given == options.shapes.end()) continue;
    check_given_shape(input, given->second, options);
    for (size_t d = 0; input.dims && d < input.dims->size(); ++d) {
      const std::string& name = (*input.dims)[d].name;
      if (!name.empty()) sizes[name].insert(given->second[d]);
    }
  }
  return sizes;
}

Dims declared_shape(const ValueInfo& input, const DimSizes& sizes) {
  if (!input.dims) {
    throw NeedsInputs(fmt::format(
        "input '{0}' declares no shape; give one with --shape {0}=1x3x...", input.name));
  }
  Dims shape;
  for (const ValueInfo::Dim& dim : *input.dims) {
    // Some exporters give all open dimensions one name, which then settles nothing.
    const auto named = sizes.find(dim.name);
    if (dim.size) {
      shape.push_back(*dim.size);
    } else if (named != sizes.end() && named->second.size() == 1) {
      shape.push_back(*named->second.begin());
    } else if (shape.empty()) {
      shape.push_back(1);
    } else {
      throw NeedsInputs(fmt::format(
          "input '{0}' is {1}, with open dimensions; settle them with --shape {0}=AxBx... or "
          "--dim {2}=N",
          input.name, input.type_text(), dim.name.empty() ? "NAME" : dim.name));
    }
  }
  return shape;
}

}  // namespace

std::vector<TensorType> input_types(const std::vector<ValueInfo>& inputs,
                                    const ImportOptions& options) {
  check_names(inputs, options);
  const DimSizes sizes = named_sizes(inputs, options);
  std::vector<TensorType> types;
  for (const ValueInfo& input : inputs) {
    if (!input.dtype) refuse("input '{}' is not a tensor of a supported element type", input.name);
    const auto given = options.shapes.find(input.name);
    types.push_back({*input.dtype,
                     given != options.shapes.end() ? given->second : declared_shape(input, sizes)});
  }
  return types;
}

}  // namespace systola::onnx_import
