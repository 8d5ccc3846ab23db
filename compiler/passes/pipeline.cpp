#include "compiler/passes/pipeline.h"

#include <array>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrites/dead_code.h"
#include "compiler/passes/rewrites/exact_quotients.h"
#include "compiler/passes/rewrites/softmax.h"

namespace systola::passes {
namespace {

struct Pass {
  std::string_view name;
  graph::Graph (*run)(const graph::Graph&);
};

constexpr auto kPipeline = std::to_array<Pass>({
    {"remove_dead_code", remove_dead_code},
    {"remove_no_ops", remove_no_ops},
    {"merge_duplicates", merge_duplicates},
    // Broadcasts leave the Maps before folding could store them, and folding reveals more scalars.
    {"simplify_maps", simplify_maps},
    {"fold_constants", fold_constants},
    {"gathers_to_views", gathers_to_views},
    {"simplify_maps", simplify_maps},
    {"assign_layout", assign_layout},
    {"merge_duplicates", merge_duplicates},
    {"simplify_matmuls", simplify_matmuls},
    {"merge_views", merge_views},
    {"fold_pads", fold_pads},
    {"sink_views", sink_views},
    // Before fusion, which would bury a normalisation under its activation.
    {"fold_batch_norm", fold_batch_norm},
    {"replace_divisions", replace_divisions},
    {"sink_factors", sink_factors},
    {"share_heads", share_heads},
    {"fuse_maps", fuse_maps},
    // A View that a diamond read has one reader now, and can move.
    {"sink_views", sink_views},
    {"fuse_maps", fuse_maps},
    {"split_concat_maps", split_concat_maps},
    {"split_rotations", split_rotations},
    {"split_projections", split_projections},
    {"fold_flatten_order", fold_flatten_order},
    {"fold_shuffles", fold_shuffles},
    {"simplify_maps", simplify_maps},
    {"fold_constants", fold_constants},
    {"merge_duplicates", merge_duplicates},
    {"narrow_masks", narrow_masks},
});

}  // namespace

graph::Graph optimize(graph::Graph graph, const StageObserver& observer) {
  for (const Pass& pass : kPipeline) {
    graph = pass.run(graph);
    if (observer) observer(pass.name, graph);
  }
  return graph;
}

graph::Graph for_lanes(const graph::Graph& optimized) {
  return with_exact_quotients(normalize_after_products(optimized));
}

}  // namespace systola::passes
