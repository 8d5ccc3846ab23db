// Decides in which forms each tensor exists, once every read has its format.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "compiler/quantize/plan/structure.h"

namespace systola::quantize {

// Tensors that exist as codes of one format, and the reads of those codes.
struct Coding {
  OperandFormat format;
  // In order. Unless it is sole, the first is a float tensor and the rest are Views and Caches of
  // it.
  std::vector<graph::NodeId> members;
  std::vector<Read> reads;
  bool is_sole = false;  // they exist in no other form
  // The first member is computed straight into this coding, and not stored in float32 beforehand.
  bool is_direct = false;
  bool keeps_half = false;  // the lanes read a float16 copy of it
};

struct StoragePlan {
  std::vector<Coding> codings;
  std::map<Read, int> coding_of;
  // By node.
  std::vector<std::optional<int>> sole_coding;
  std::vector<std::vector<int>> copies;  // the other codings, of which it is the first member
  std::vector<std::optional<Encoding>> declared;
  std::vector<bool> is_unstored;  // a View that exists only in such copies
};

StoragePlan plan_storage(const Structure& structure, const Formats& formats);

}  // namespace systola::quantize
