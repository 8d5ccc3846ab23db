#include "compiler/graph/length_outputs.h"

#include <algorithm>
#include <charconv>

namespace systola::graph {
namespace {

// "START NUMBER of TEXT"
template <class Output, class Number>
std::optional<Output> read_name(std::string_view name, std::string_view start) {
  const size_t of = name.find(" of ", start.size());
  if (!name.starts_with(start) || of == name.npos) return std::nullopt;
  Number number = -1;
  std::from_chars(name.data() + start.size(), name.data() + of, number);
  const Output output{std::string(name.substr(of + 4)), number};
  return number >= 0 && output.name() == name ? std::optional(output) : std::nullopt;
}

Tensor cut_axis(const Tensor& whole, int axis, const Tensor& length, const std::string& name) {
  Layout layout = Layout::dense(whole.shape());
  const int64_t found = length.count() == 1 ? length.integers().front() : -1;
  if (found < 0 || found > layout.shape[axis])
    refuse("the {} is {}, and there is room for {}", name, found, layout.shape[axis]);
  layout.shape[axis] = found;
  return whole.view(layout);
}

}  // namespace

std::string LengthOutput::name() const {
  return fmt::format("length of axis {} of {}", axis, output);
}

std::optional<LengthOutput> LengthOutput::named(std::string_view name) {
  return read_name<LengthOutput, int>(name, "length of axis ");
}

std::string BoundOutput::name() const {
  return fmt::format("size up to {} of {}", bound, node);
}

std::optional<BoundOutput> BoundOutput::named(std::string_view name) {
  return read_name<BoundOutput, int64_t>(name, "size up to ");
}

PastBound::PastBound(const BoundOutput& output, int64_t found)
    : InputError(fmt::format("node '{}' computes a size of {}, and the program has room for {}; "
                             "compile the model with --dim {}={} or more",
                             output.node, found, output.bound, BoundOutput::kDimension, found)),
      size(found) {}

bool is_length_output(std::string_view name) {
  return LengthOutput::named(name) || BoundOutput::named(name);
}

std::vector<std::string> without_lengths(std::vector<std::string> names) {
  std::erase_if(names, is_length_output);
  return names;
}

std::vector<Tensor> cut_to_lengths(const std::vector<Tensor>& outputs,
                                   const std::vector<std::string>& names) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::optional<BoundOutput> room = BoundOutput::named(names[i]);
    for (const int64_t size : room ? outputs[i].integers() : Dims()) {
      if (size > room->bound) throw PastBound(*room, size);
    }
  }
  std::vector<Tensor> own;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (is_length_output(names[i])) continue;
    Tensor& output = own.emplace_back(outputs[i]);
    for (int axis = 0; axis < output.rank(); ++axis) {
      const auto name = std::ranges::find(names, LengthOutput{names[i], axis}.name());
      if (name != names.end())
        output = cut_axis(output, axis, outputs[name - names.begin()], *name);
    }
  }
  return own;
}

}  // namespace systola::graph
