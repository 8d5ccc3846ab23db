// The CPU's schedules. The functions are in schedules.cpp, rows.cpp and products.cpp.
#pragma once

#include "compiler/cpu/compile.h"
#include "compiler/loops/back_end.h"

namespace systola::cpu {

class Schedules : public loops::BackEnd {
 public:
  explicit Schedules(const CompileOptions& options) : BackEnd(options.float16), options_(options) {}

  const Target& target() const { return options_.target; }
  const tuning::Guide& guide() const { return options_.guide; }
  // The lanes of a vector register, for 32-bit elements.
  int64_t width() const { return target().vector_bytes / 4; }

  void schedule(loops::Nest& nest, std::optional<loops::Var> along) override;
  void add_product(const loops::Product& product) override;
  void add_rows(const loops::Rows& rows) override;
  bool holds_rows(int64_t length, int64_t steps) const override;
  bool is_external(const loops::External& primitive) override {
    return (options_.is_external && options_.is_external(primitive)) ||
           primitive.node.is<graph::Suppress>();
  }

  // Makes the loop a register tile of so many vectors, inside all others, and gives what is left
  // of it.
  loops::Var tile_in_vectors(loops::Nest& nest, loops::Var var, int64_t vectors) const;

 private:
  const CompileOptions& options_;
};

// Too long to repeat for each vector of a large tile.
bool is_long(const graph::Map& epilogue);

// Waking the other threads costs about this much.
constexpr int64_t kLeastSharedCycles = 4000;

// Whether only a trial can tell if so much work, roughly in cycles, is worth sharing.
constexpr bool sharing_is_in_doubt(double work) {
  return work > kLeastSharedCycles / 2.0 && work < kLeastSharedCycles * 32.0;
}

// Makes tasks of the outer loops.
void make_tasks(loops::Nest& nest);
// The same, unless `work`, roughly in cycles, is too little to share.
void share_among_threads(loops::Nest& nest, int64_t work);

}  // namespace systola::cpu
