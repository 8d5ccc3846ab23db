// Row kernels: a warp keeps one row in its registers through all the steps.
#include "compiler/gpu/schedules.h"
#include "compiler/loops/lower/reduction.h"
#include "compiler/loops/transforms.h"
#include "core/arithmetic.h"

namespace systola::gpu {
namespace {

using namespace loops;

class RowKernel {
 public:
  RowKernel(const Target& target, const Rows& rows)
      : target_(target),
        warp_(target.warp_threads),
        rows_(rows),
        kernel_(rows.steps.front().node, "rows"),
        all_{kernel_.function},
        length_(rows.shape.back()),
        width_(length_ % 4 == 0 && length_ >= 4 * warp_ ? 4 : 1),
        turns_(ceil_div(length_, width_ * warp_)),
        position_(all_.add_loops("row", {rows.shape.begin(), rows.shape.end() - 1})),
        lane_(all_.add_loop("lane", warp_)) {
    position_.emplace_back();
  }

  KernelBuilder finish() {
    for (const Rows::Step& step : rows_.steps) add(step);
    give_to_warps(target_, all_);
    kernel_.function.body = lower(all_);
    return std::move(kernel_);
  }

 private:
  Access locate(const Rows::Source& source) {
    if (const Value* value = std::get_if<Value>(&source)) return kernel_.at(*value, position_);
    const size_t step = std::get<size_t>(source);
    return {held_[step], rows_.steps[step].node.type.shape.back() == 1 ? 0 : slot_};
  }

  // Gives the condition that the thread's element is within the row.
  Conditions add_row_loops(Nest& nest, bool reduces) {
    const Var turn = nest.add_loop("i", turns_, reduces);
    const Var element = nest.add_loop("v", width_, reduces);
    unroll(nest, turn);
    vectorize(nest, element);
    const Index first = (Index(turn) * warp_ + lane_) * width_;
    position_.back() = first + element;
    slot_ = Index(turn) * width_ + element;
    return length_ % (width_ * warp_) == 0 ? Conditions{} : Conditions{length_ - 1 - first};
  }

  void add(const Rows::Step& step) {
    const DType type = step.node.type.dtype;
    const bool is_wide = step.node.type.shape.back() > 1;
    held_.push_back(kernel_.function.add_buffer(
        {"row", type, is_wide ? turns_ * width_ : 1, Space::registers}));
    Nest nest{kernel_.function};
    position_.back() = 0;
    if (const graph::Map* map = step.node.as<graph::Map>()) {
      if (is_wide) nest.point_guards = add_row_loops(nest, false);
      Assign assign{locate(held_.size() - 1), map->expr, {}, map->lanes};
      for (const Rows::Source& input : step.inputs)
        assign.operands.emplace_back(Read{locate(input)});
      nest.finish = {assign};
    } else {
      nest.term_conditions = add_row_loops(nest, true);
      const Access total = reduce_in(nest, step.node, locate(step.inputs[0]), length_);
      nest.finish.emplace_back(copy({held_.back()}, type, {total}, type));
      combine_across_warp(target_, nest);
    }
    if (step.result) {
      const Assign write = copy(locate(*step.result), type, {locate(held_.size() - 1)}, type);
      nest.finish.push_back(is_wide ? Statement(write) : If{{Index(lane_) * -1}, {write}});
    }
    append(all_.finish, lower(nest));
  }

  const Target& target_;
  const int64_t warp_;
  const Rows& rows_;
  KernelBuilder kernel_;
  Nest all_;
  int64_t length_;
  int64_t width_;  // of a thread's accesses
  int64_t turns_;
  std::vector<Index> position_;
  Var lane_;
  Index slot_;                  // of the current element, in a thread's share of the row
  std::vector<BufferId> held_;  // by step
};

}  // namespace

// A thread then has 32 elements of each live step. Longer rows take a kernel for each step.
bool Schedules::holds_rows(int64_t length, int64_t /*steps*/) const {
  return length <= 32 * int64_t{target().warp_threads};
}

void Schedules::add_rows(const Rows& rows) {
  planner.launch(RowKernel(target(), rows).finish());
}

}  // namespace systola::gpu
