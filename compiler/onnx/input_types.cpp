#include "compiler/onnx/input_types.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <set>

#include "compiler/graph/length_outputs.h"
#include "compiler/onnx/file/file.h"
#include "core/arithmetic.h"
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

// A name such as "past + new" or "2*frames - 1", as signed products of names and numbers.
struct Term {
  int64_t sign = 1;
  std::vector<std::string> factors;
};

std::vector<Term> terms_of(std::string name) {
  std::erase(name, ' ');
  std::vector<Term> terms{{1, {""}}};
  for (const char c : name) {
    if (c == '+' || c == '-') {
      terms.push_back({c == '+' ? 1 : -1, {""}});
    } else if (c == '*') {
      terms.back().factors.emplace_back();
    } else {
      terms.back().factors.back() += c;
    }
  }
  return terms;
}

std::optional<int64_t> number_in(const std::string& text) {
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value)
                                                                  : std::nullopt;
}

bool is_formula(const std::vector<Term>& terms) {
  return terms.size() > 1 || terms[0].factors.size() > 1;
}

// Some exporters give all open dimensions one name, which then settles nothing.
std::optional<int64_t> size_named(const std::string& name, const DimSizes& sizes) {
  if (const auto named = sizes.find(name); named != sizes.end()) {
    return named->second.size() == 1 ? std::optional(*named->second.begin()) : std::nullopt;
  }
  const std::vector<Term> terms = terms_of(name);
  if (!is_formula(terms)) return std::nullopt;
  int64_t sum = 0;
  for (auto [product, factors] : terms) {
    for (const std::string& factor : factors) {
      const std::optional<int64_t> size =
          number_in(factor) ? number_in(factor) : size_named(factor, sizes);
      if (!size) return std::nullopt;
      product = checked_mul(product, *size);
    }
    sum = checked_add(sum, product);
  }
  if (sum < 0) refuse("dimension '{}' would be {}", name, sum);
  return sum;
}

// As a shell takes it.
std::string as_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::strchr("_=./:-", c) != nullptr;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string quoted = "'";
  for (const char c : text) quoted += c == '\'' ? "'\\''" : std::string(1, c);
  return quoted + "'";
}

void check_names(const std::vector<ValueInfo>& inputs, const ImportOptions& options) {
  std::vector<std::string> input_names;
  std::set<std::string> dim_names;
  for (const ValueInfo& input : inputs) {
    input_names.push_back(input.name);
    if (!input.dims) continue;
    for (const ValueInfo::Dim& dim : *input.dims) {
      if (!dim.name.empty()) dim_names.insert(dim.name);
      const std::vector<Term> terms = terms_of(dim.name);
      for (size_t t = 0; is_formula(terms) && t < terms.size(); ++t) {
        for (const std::string& factor : terms[t].factors) {
          if (!factor.empty() && !number_in(factor)) dim_names.insert(factor);
        }
      }
    }
  }
  require_known("input", options.shapes, input_names);
  std::map<std::string, int64_t> own_dims = options.dims;
  own_dims.erase(graph::BoundOutput::kDimension);
  own_dims.erase(graph::Jump::kDimension);
  require_known("open dimension", own_dims, {dim_names.begin(), dim_names.end()});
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
    throw NeedsInputs(fmt::format("input '{0}' declares no shape; give one with --shape {1}",
                                  input.name, as_word(input.name + "=1x3x...")));
  }
  Dims shape;
  for (const ValueInfo::Dim& dim : *input.dims) {
    if (const std::optional<int64_t> size = dim.size ? dim.size : size_named(dim.name, sizes)) {
      shape.push_back(*size);
    } else if (shape.empty()) {
      shape.push_back(1);
    } else {
      throw NeedsInputs(fmt::format(
          "input '{}' is {}, with open dimensions; settle them with --shape {} or --dim {}",
          input.name, input.type_text(), as_word(input.name + "=AxBx..."),
          as_word((dim.name.empty() ? "NAME" : dim.name) + "=N")));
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
    if (!input.dtype)
      refuse("input '{}' is not a tensor of numbers, but of strings, or a sequence or a map",
             input.name);
    const auto given = options.shapes.find(input.name);
    types.push_back({*input.dtype,
                     given != options.shapes.end() ? given->second : declared_shape(input, sizes)});
  }
  return types;
}

}  // namespace systola::onnx_import
