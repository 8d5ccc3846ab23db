// A user's kernels in one CPU program: which operations they took, and calling them.
#pragma once

#include <systola/systola.h>

#include <tuple>

#include "compiler/loops/plan.h"

namespace systola::api {

class HandWritten {
 public:
  using Provider = decltype(systola_v1::SessionOptions::kernels);

  // Whether `provider` takes this primitive. Only the compiler's thread may call it.
  bool offer(const loops::External& external, const Provider& provider);

  // Null for a primitive that no kernel of the user's computes.
  const systola_v1::Kernel* find(const loops::External& external) const;
  bool empty() const { return kernels_.empty(); }

 private:
  // One ONNX node may become several primitives, which then read different nodes.
  using Key = std::tuple<size_t, std::vector<graph::NodeId>, std::vector<std::string>>;
  static Key key_of(const graph::Node& node);

  std::map<Key, systola_v1::Kernel> kernels_;
};

}  // namespace systola::api
