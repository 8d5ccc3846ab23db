#include "runtime/npu/sparsity.h"

#include "compiler/quantize/sparsity.h"
#include "core/text.h"
#include "isa/hardware_state.h"
#include "isa/semantics/semantics.h"

namespace systola::runtime {
namespace {

constexpr size_t kDenseLayersNamed = 5;

void mark_products(graph::Graph& graph, bool assumes) {
  within("array.sparsity depends on the weights; without them, give --timing-only --assume-sparse",
         [&] { quantize::mark_sparse_products(graph, assumes); });
}

bool wants_sparsity(const isa::Hardware& hardware, const NpuTarget& target) {
  const bool is_sparse = hardware.config().sparse_factor > 1;
  if (target.assume_sparse && !is_sparse)
    refuse("--assume-sparse does nothing without --set array.sparsity=2:4 or 1:4");
  return is_sparse;
}

void refuse_other_ratio(const scalesim::SparseLayer& layer, const isa::Hardware& hardware) {
  const int64_t factor = hardware.config().sparse_factor;
  const auto& settings = hardware.state().choices.settings;
  const auto chosen = settings.find("array.sparsity");
  const bool is_dense_by_choice =
      factor == 1 && chosen != settings.end() && !chosen->second.followed;
  if (layer.text.empty() || is_dense_by_choice ||
      (factor > 1 && layer.kept * factor <= isa::kSparseGroup))
    return;
  refuse("{}, which the array does not exploit; --set array.sparsity={}none times it as dense",
         layer.text,
         layer.kept <= 2 ? fmt::format("{}:4 does, and array.sparsity=", layer.kept) : "");
}

}  // namespace

void find_sparsity(PlacedGraph& model, bool assumes) {
  if (model.stages.empty()) mark_products(model.graph, assumes);
  for (Stage& stage : model.stages) {
    if (!stage.on_host) mark_products(stage.graph, assumes);
  }
}

void find_sparsity(graph::Graph& graph, const isa::Hardware& hardware, const NpuTarget& target) {
  if (wants_sparsity(hardware, target)) mark_products(graph, target.assume_sparse);
}

void find_sparsity(PlacedGraph& model, const isa::Hardware& hardware, const NpuTarget& target) {
  refuse_other_ratio(model.sparse_layer, hardware);
  if (wants_sparsity(hardware, target)) find_sparsity(model, target.assume_sparse);
}

SparseLayers sparse_layers(const isa::Program& program) {
  std::vector<std::optional<bool>> are_sparse(program.layers.size());
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    const auto* code = code_of(program.hardware.spec(program.instructions[i]).semantics).matrix;
    if (code != nullptr) are_sparse[program.instruction_layers[i]] = code->sparse;
  }
  SparseLayers names;
  for (size_t l = 0; l < are_sparse.size(); ++l) {
    if (are_sparse[l] && program.layers[l].macs > 0)
      (*are_sparse[l] ? names.sparse : names.dense).push_back(program.layers[l].name);
  }
  return names;
}

std::string sparsity_text(const isa::Program& program) {
  auto [sparse, dense] = sparse_layers(program);
  std::string text =
      fmt::format("{}:4 in {}", isa::kSparseGroup / program.hardware.config().sparse_factor,
                  counted(std::ssize(sparse), "layer"));
  if (dense.empty()) return text;
  const size_t count = dense.size();
  dense.resize(std::min(count, kDenseLayersNamed));
  return fmt::format("{}; {} run{} dense: {}{}", text, count, count == 1 ? "s" : "", join(dense),
                     count > dense.size() ? ", and more that --json names" : "");
}

}  // namespace systola::runtime
