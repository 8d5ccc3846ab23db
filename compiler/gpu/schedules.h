// The GPU's schedules. The functions are in schedules.cpp, rows.cpp and products.cpp.
#pragma once

#include "compiler/gpu/compile.h"
#include "compiler/loops/back_end.h"

namespace systola::gpu {

class Schedules : public loops::BackEnd {
 public:
  explicit Schedules(const CompileOptions& options) : BackEnd(options.float16), options_(options) {}

  const Target& target() const { return options_.target; }

  void schedule(loops::Nest& nest, std::optional<loops::Var> along) override;
  void add_product(const loops::Product& product) override;
  void add_rows(const loops::Rows& rows) override;
  bool holds_rows(int64_t length, int64_t steps) const override;
  bool is_external(const loops::External& primitive) override;

 private:
  const CompileOptions& options_;
};

// Gives each point of the outer loops that do not reduce a thread. Any warp holds consecutive
// points.
void give_to_threads(const Target& target, loops::Nest& nest,
                     std::optional<int64_t> block_threads = {});
// Likewise, where the threads of a warp combine their values. Without shuffles that takes barriers,
// so a block is then one warp.
void give_to_warps(const Target& target, loops::Nest& nest);

// Starts `finish` by combining the accumulators of a warp's threads, which all get the result.
void combine_across_warp(const Target& target, loops::Nest& nest);

}  // namespace systola::gpu
