// Gives nodes over constants lazy values, however long a chain of them is.
#pragma once

#include <memory>
#include <unordered_map>
#include <vector>

#include "compiler/graph/graph.h"

namespace systola::graph {

// A lazy value asks for its operands, and frees them, recursively. So those far down a chain wait
// in one queue, and asking for one computes the earlier ones first.
class LazyEvaluator {
 public:
  // The node's value, from those of its inputs. It may outlive this.
  LazyTensor evaluate(const Node& node, std::vector<LazyTensor> operands);

 private:
  class Queue;
  struct Result {
    LazyTensor given;   // held, so that no other takes its identity
    LazyTensor direct;  // the same, without the wait
    int depth = 0;
  };

  std::shared_ptr<Queue> queue_;  // outlives `results_`, so that it frees them in its order
  std::unordered_map<const void*, Result> results_;  // by the identity of `given`
};

}  // namespace systola::graph
