#include "explore/suggest/lane_work.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "compiler/npu/lower/lower.h"
#include "compiler/npu/tile/matrix_problem.h"
#include "core/arithmetic.h"

namespace systola::explore {
namespace {

using npu::Extent;
using Part = LaneWork::Part;

class PartTable {
 public:
  explicit PartTable(LaneWork& work) : inputs_(work.task.inputs), parts_(work.parts) {}

  int add_root(const Expr& root) {
    for (const ExprStep& step : flatten(root)) {
      if (!indices_.emplace(step.expr.identity(), std::ssize(parts_)).second) continue;
      Part part{step.expr};
      for (size_t i = 0; i < step.expr.args().size(); ++i) {
        part.args.at(i) = indices_.at(step.expr.args()[i].identity());
        ++parts_[part.args.at(i)].reads;
      }
      part.extent = extent(part);
      part.is_fixed =
          step.expr.is_constant() && !step.expr.is_scale() && std::isfinite(step.expr.value());
      parts_.push_back(std::move(part));
    }
    const int index = indices_.at(root.identity());
    ++parts_[index].reads;
    return index;
  }

 private:
  Extent extent(const Part& part) const {
    if (part.expr.is_constant()) return Extent::none;
    if (part.expr.op() == ScalarOp::input) {
      const int index = part.expr.input_index();
      return index < std::ssize(inputs_) ? inputs_[index] : Extent::row;
    }
    Extent widest = Extent::none;
    for (const int arg : part.args) {
      if (arg >= 0) widest = std::max(widest, parts_[arg].extent);
    }
    return widest == Extent::row ? widest : Extent::full;
  }

  const std::vector<Extent>& inputs_;
  std::vector<Part>& parts_;
  std::unordered_map<const void*, int> indices_;
};

class Collector {
 public:
  explicit Collector(const isa::Hardware& hardware) : target_(hardware) {}

  void add_graph(const graph::Graph& graph, size_t model) {
    const npu::KernelList list = npu::lower(graph, npu::lower_options(target_.config));
    npu::DramMap dram(target_.config, list.buffers);
    for (const npu::Kernel& kernel : list.kernels) {
      const LaneWork::Layer layer{model, list.layers[kernel.layer].name};
      if (const auto* matrix = std::get_if<npu::MatrixKernel>(&kernel.work)) {
        const npu::MatrixProblem problem = npu::pose_problem(target_, *matrix, dram);
        add_nest(problem.nest, problem.anchor, layer);
      } else if (const auto* vector = std::get_if<npu::VectorKernel>(&kernel.work)) {
        npu::Nest nest = vector->nest;
        npu::shape_for_vector(nest);
        add_nest(nest, std::nullopt, layer);
      }
    }
  }

  std::vector<LaneWork> take() { return std::move(all_); }

 private:
  void add_nest(const npu::Nest& nest, std::optional<npu::AnchorResult> anchor,
                const LaneWork::Layer& layer) {
    LaneWork work{npu::Epilogue(target_, nest, anchor).task()};
    PartTable table(work);
    std::string key;
    for (const npu::RowReduction& reduction : work.task.reductions) {
      const bool sums = reduction.op == graph::ReduceOp::sum;
      work.terms.push_back(
          {table.add_root(reduction.term), sums ? isa::Reduction::sum : isa::Reduction::max});
      key += fmt::format("reduce {} {};", work.terms.back().part, sums);
    }
    for (size_t i = 0; i < work.task.outputs.size(); ++i) {
      const int part = table.add_root(work.task.outputs[i].expr);
      key += fmt::format("result {} {};", part, work.task.outputs[i].per_row);
    }
    for (const Part& part : work.parts) {
      key += fmt::format("{} {} {} {} {} {};", name_of(part.expr.op()), part.args[0], part.args[1],
                         part.args[2], static_cast<int>(part.extent),
                         part.is_fixed ? part.expr.value() : NAN);
    }

    const auto [known, fresh] = indices_.emplace(key, all_.size());
    if (fresh) all_.push_back(std::move(work));
    LaneWork& merged = all_[known->second];
    const int64_t lanes = target_.config.lanes;
    const int64_t rows = element_count(nest.shape()) / nest.shape().back();
    merged.layers.push_back(layer);
    merged.pass_cycles += static_cast<double>(rows * ceil_div(nest.shape().back(), lanes));
    merged.row_pass_cycles += static_cast<double>(ceil_div(rows, lanes));
  }

  npu::Target target_;
  std::vector<LaneWork> all_;
  std::map<std::string, size_t> indices_;
};

}  // namespace

std::vector<LaneWork> find_lane_work(std::span<const PreparedModel> models,
                                     const isa::Hardware& hardware) {
  Collector collector(hardware);
  for (size_t m = 0; m < models.size(); ++m) {
    for (const graph::Graph* graph : models[m].graph.device_graphs())
      collector.add_graph(*graph, m);
  }
  return collector.take();
}

double estimated_cycles(const LaneWork& work, const isa::Hardware& hardware) {
  const npu::LaneProgram program = npu::select_instructions(hardware, work.task);
  double cycles = 0;
  for (const npu::LaneStep& step : program.steps) {
    const double steps = static_cast<double>(hardware.config().lanes) /
                         static_cast<double>(hardware.lanes(*step.spec));
    cycles += steps * (step.per_row ? work.row_pass_cycles : work.pass_cycles);
  }
  return cycles;
}

}  // namespace systola::explore
