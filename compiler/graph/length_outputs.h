// An output whose length along an axis depends on values has room for the longest. The graph then
// has a further output, an int64 scalar, which says how much of that axis counts.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/tensor.h"

namespace systola::graph {

struct LengthOutput {
  std::string output;
  int axis = 0;

  std::string name() const;
  static std::optional<LengthOutput> named(std::string_view name);
};

// Where the network itself computes a size, there is room for as much as this open dimension says.
// A further output, of this name, gives the size, so that a run can tell whether it had the room.
struct BoundOutput {
  static constexpr const char* kDimension = "bound";

  std::string node;
  int64_t bound = 0;

  std::string name() const;
  static std::optional<BoundOutput> named(std::string_view name);
  // With some to spare, since another device may round to a somewhat greater size.
  static int64_t room_for(int64_t size) { return size + size / 8 + 8; }
};

struct PastBound : InputError {
  PastBound(const BoundOutput& output, int64_t found);

  int64_t size;
};

// Whether it is one of the two kinds above, and so none of the model's.
bool is_length_output(std::string_view name);
std::vector<std::string> without_lengths(std::vector<std::string> names);
// The model's own outputs, each cut to its length. It may throw PastBound.
std::vector<Tensor> cut_to_lengths(const std::vector<Tensor>& outputs,
                                   const std::vector<std::string>& names);

}  // namespace systola::graph
