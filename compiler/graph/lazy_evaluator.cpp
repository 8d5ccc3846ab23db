#include "compiler/graph/lazy_evaluator.h"

#include <algorithm>
#include <deque>
#include <mutex>

#include "compiler/graph/interpreter.h"

namespace systola::graph {
namespace {

constexpr int kDeepestRecursion = 200;

}  // namespace

class LazyEvaluator::Queue {
 public:
  // The last first, so that each finds its operands still held.
  ~Queue() {
    while (!waiting_.empty()) waiting_.pop_back();
  }

  // Gives the value's place.
  int64_t push(const LazyTensor& value) {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(value);
    return computed_ + std::ssize(waiting_) - 1;
  }

  void compute_through(int64_t place) {
    const std::lock_guard lock(mutex_);
    for (; computed_ <= place; ++computed_) {
      waiting_.front().get();
      waiting_.pop_front();
    }
  }

 private:
  std::mutex mutex_;
  std::deque<LazyTensor> waiting_;
  int64_t computed_ = 0;
};

LazyTensor LazyEvaluator::evaluate(const Node& node, std::vector<LazyTensor> operands) {
  int depth = 1;
  for (LazyTensor& operand : operands) {
    const auto earlier = results_.find(operand.identity());
    if (earlier == results_.end()) continue;
    depth = std::max(depth, earlier->second.depth + 1);
    operand = earlier->second.direct;
  }
  const LazyTensor direct(node.type, [node, operands = std::move(operands)] {
    std::vector<Tensor> values;
    for (const LazyTensor& operand : operands) values.push_back(operand.get());
    return graph::evaluate(node, values);
  });
  LazyTensor given = direct;
  if (depth > kDeepestRecursion) {
    if (!queue_) queue_ = std::make_shared<Queue>();
    // The value is let go before the queue.
    struct Waiting {
      std::shared_ptr<Queue> queue;
      int64_t place = 0;
      LazyTensor value;
    };
    given = {node.type, [waiting = Waiting{queue_, queue_->push(direct), direct}] {
               waiting.queue->compute_through(waiting.place);
               return waiting.value.get();
             }};
  }
  results_[given.identity()] = {given, direct, depth};
  return given;
}

}  // namespace systola::graph
