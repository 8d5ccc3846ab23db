// The statements of the loop IR as LLVM IR. A back end derives from it to give the function its
// signature, memory and parallel loops.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include <functional>
#include <map>

#include "compiler/loops/ir.h"
#include "compiler/loops/llvm/scalar.h"

namespace systola::loops {

class Emitter {
 public:
  virtual ~Emitter() = default;

  void operator()(const Assign& assign);
  void operator()(const MultiplyAdd& step);
  void operator()(const TileStep& step);
  void operator()(const Let& let);
  void operator()(const Prefetch& prefetch);
  void operator()(const Fail& fail) {
    emit_fail(builder_.CreateSExt(value_of(fail.value), builder_.getInt64Ty()));
  }
  void operator()(const Collective& collective) { emit_collective(collective); }
  void operator()(const Loop& loop);
  void operator()(const If& branch);

 protected:
  Emitter(llvm::Module& module, const Function& function, const ScalarTarget& target);

  // Where a buffer starts. It is asked at the function's entry, of all but registers.
  virtual llvm::Value* buffer_address(BufferId id) = 0;
  // What is known of that address.
  virtual int64_t base_alignment_bytes(const Buffer& buffer) const {
    return size_bytes(buffer.dtype);
  }
  // Or a thread loop.
  virtual void emit_parallel(const Loop& loop) = 0;
  virtual void emit_collective(const Collective& /*collective*/) { SYSTOLA_ASSERT(false); }
  // Leaves the builder in an open block.
  virtual void emit_fail(llvm::Value* value) = 0;

  // Starts `function` with the whole body, and leaves its last block open.
  void emit_body(llvm::Function* function);
  void emit(const Block& block);
  void emit_counted(const Loop& loop, llvm::Value* first, llvm::Value* end);
  void emit_branch(llvm::Value* condition, const std::function<void()>& then,
                   const std::function<void()>& otherwise = {});
  void bind(Var var, llvm::Value* value);
  llvm::BasicBlock* add_block(const char* name);

  // In a vector loop, a vector if the index depends on the lane.
  llvm::Value* value_of(const Index& index);
  llvm::Value* address_of(const Access& at);
  // As wide as the vector loop that it is in.
  llvm::Value* load(const Read& read);
  void store(const Access& at, llvm::Value* value);
  DType dtype_of(const Access& at) const { return function_.buffers[at.buffer].dtype; }

  llvm::Module& module_;
  const Function& function_;
  ScalarTarget target_;
  llvm::IRBuilder<> builder_;
  llvm::IntegerType* index_type_ = builder_.getInt64Ty();

 private:
  struct Binding {
    llvm::Value* value = nullptr;
    int depth = 0;
  };

  // With the unrolled loops' variables filled in.
  Index fold(const Index& index) const;
  Access at_lane(const Access& at, int64_t lane) const;
  bool varies(const Index& index) const { return lane_ && fold(index).uses(*lane_); }
  int depth_of(const Index::Term& term) const;
  std::vector<Index::Term> outermost_first(const Index& index) const;
  llvm::Value* value_of(const Index::Term& term);
  llvm::Value* widen(llvm::Value* value);
  // Of the conditions that vary by lane, or of the others. Null if there is none.
  llvm::Value* test(const Conditions& conditions, bool varying);
  llvm::Value* both(llvm::Value* a, llvm::Value* b);
  // Whether a condition holds in any active lane.
  llvm::Value* in_any_lane(llvm::Value* condition);
  llvm::Align alignment_of(const Access& at) const;
  llvm::Value* load_scalar(const Access& at);
  llvm::Value* load_lanes(const Access& at, llvm::Value* mask, llvm::Value* fill);
  llvm::Value* load_shuffled(const Access& at);
  llvm::Value* load_groups(const Access& at, int group, DType type);
  llvm::Value* multiply_pairs(llvm::Value* a, llvm::Value* b);
  llvm::Value* add_dots(const MultiplyAdd& step, llvm::Value* sum);
  void open_tiles(const TileStep& step);
  llvm::Value* add_halves(const MultiplyAdd& step, llvm::Value* sum);

  std::vector<llvm::Value*> buffers_;
  llvm::Value* stopped_ = nullptr;  // the address of a flag, which a value that stops the run sets
  std::map<Var, Binding> bindings_;
  std::map<Var, int64_t> constants_;
  int depth_ = 0;
  std::optional<Var> lane_;
  int width_ = 1;
  llvm::Value* mask_ = nullptr;  // the lanes that are active; null for all
};

}  // namespace systola::loops
