#include "compiler/gpu/dialects/opencl_c.h"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/GetElementPtrTypeIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <unordered_map>

#include "compiler/gpu/dialects/opencl_scalars.h"
#include "core/error.h"
#include "core/text.h"

namespace systola::gpu {
namespace {

// A value has one for each lane. A pointer is an offset in bytes from an array that is known.
struct Element {
  std::string text;
  std::string array;
  const char* space = "";
};
using Elements = std::vector<Element>;

unsigned lanes_of(const llvm::Type* type) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  return vector != nullptr ? vector->getNumElements() : 1;
}

std::string name_of_table(const llvm::GlobalVariable& table) {
  return fmt::format("table{}",
                     std::distance(table.getParent()->global_begin(), table.getIterator()));
}

class KernelPrinter {
 public:
  explicit KernelPrinter(const llvm::Function& kernel)
      : kernel_(kernel), layout_(kernel.getParent()->getDataLayout()) {}

  std::string run() {
    std::vector<std::string> parameters;
    for (const llvm::Argument& argument : kernel_.args()) {
      const unsigned n = argument.getArgNo();
      parameters.push_back(fmt::format("global char* buffer{0}, ulong offset{0}", n));
      declarations_ += fmt::format("  global char* restrict p{0} = buffer{0} + offset{0};\n", n);
      values_[&argument] = {{"0", fmt::format("p{}", n), "global"}};
    }
    for (const llvm::BasicBlock& block : kernel_) labels_.emplace(&block, labels_.size());
    // Each value is then printed before its readers.
    for (const llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&kernel_)) {
      body_ += fmt::format("b{}:;\n", labels_.at(block));
      for (const llvm::Instruction& instruction : *block) print(instruction);
    }
    for (const auto& [type, names] : variables_)
      declarations_ += fmt::format("  {} {};\n", type, join(names));
    return fmt::format(
        "\nkernel __attribute__((reqd_work_group_size({}, 1, 1)))\nvoid {}({}) {{\n{}{}end:;\n}}\n",
        kernel_.getFnAttribute(kThreadsAttribute).getValueAsString().str(), kernel_.getName().str(),
        join(parameters), declarations_, body_);
  }

 private:
  void line(const std::string& text) { body_.append("  ").append(text) += ";\n"; }

  std::string variable(const std::string& type) {
    return variables_[type].emplace_back(fmt::format("v{}", count_++));
  }
  std::string assigned(const std::string& type, const std::string& value) {
    std::string name = variable(type);
    line(name + " = " + value);
    return name;
  }

  Element add_array(const char* space, llvm::Type* type) {
    const std::string name = fmt::format("a{}", count_++);
    declarations_ += fmt::format("  {} uint4 {}[{}];\n", space, name,
                                 (layout_.getTypeAllocSize(type).getFixedValue() + 15) / 16);
    return {"0", name, space};
  }

  Elements of(const llvm::Value* value) {
    if (const auto known = values_.find(value); known != values_.end()) return known->second;
    if (const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(value)) {
      return values_[value] = {global->isConstant()
                                   ? Element{"0", name_of_table(*global), "constant"}
                                   : add_array("local", global->getValueType())};
    }
    if (const auto* step = llvm::dyn_cast<llvm::GEPOperator>(value)) return address(*step);
    Elements elements;
    for (unsigned lane = 0; lane < lanes_of(value->getType()); ++lane) {
      const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
      if (constant == nullptr) {
        elements.push_back({variable(opencl_type(value->getType()))});
      } else if (value->getType()->isVectorTy()) {
        elements.push_back(of(constant->getAggregateElement(lane)).front());
      } else {
        elements.push_back({opencl_constant(*constant)});
      }
    }
    // Of instructions, only a phi is asked for before it is printed.
    SYSTOLA_ASSERT((llvm::isa<llvm::Constant, llvm::PHINode>(value)));
    return values_[value] = elements;
  }
  // A scalar stands for each lane.
  Element at(const llvm::Value* value, unsigned lane) {
    return of(value)[value->getType()->isVectorTy() ? lane : 0];
  }

  Elements address(const llvm::GEPOperator& step) {
    Elements places;
    for (unsigned lane = 0; lane < lanes_of(step.getType()); ++lane) {
      Element& place = places.emplace_back(at(step.getPointerOperand(), lane));
      for (auto index = llvm::gep_type_begin(step); index != llvm::gep_type_end(step); ++index) {
        const llvm::Value* count = index.getOperand();
        place.text += fmt::format(" + {} * (long){}",
                                  index.getSequentialElementStride(layout_).getFixedValue(),
                                  opencl_signed(count->getType(), at(count, lane).text));
      }
      if (llvm::isa<llvm::Instruction>(step)) place.text = assigned("long", place.text);
    }
    return places;
  }

  static std::string memory(const Element& place, const std::string& type, unsigned index = 0) {
    return fmt::format("(({0} {1}*)(({0} char*){2} + {3}))[{4}]", place.space, type, place.array,
                       place.text, index);
  }

  // The type of one aligned access to all its lanes, or else nothing.
  std::string wide_type(llvm::Type* type, llvm::Align alignment) const {
    const unsigned lanes = lanes_of(type);
    const bool fits = lanes > 1 && lanes <= 16 && std::has_single_bit(lanes) &&
                      alignment.value() >= layout_.getTypeStoreSize(type).getFixedValue();
    return fits ? opencl_type(type) + std::to_string(lanes) : "";
  }

  // Of one lane of a load or a store, whose address may be a vector too.
  std::string memory_at(const llvm::Value* address, const llvm::Type* type, unsigned lane) {
    return memory(at(address, lane), opencl_type(type),
                  address->getType()->isVectorTy() ? 0 : lane);
  }

  Elements print_load(const llvm::LoadInst& load) {
    const std::string wide = wide_type(load.getType(), load.getAlign());
    const llvm::Value* address = load.getPointerOperand();
    const std::string whole = wide.empty() ? "" : assigned(wide, memory(at(address, 0), wide));
    return each_lane(load, [&](unsigned lane) {
      return wide.empty() ? memory_at(address, load.getType(), lane)
                          : fmt::format("{}.s{:x}", whole, lane);
    });
  }

  void print_store(const llvm::StoreInst& store) {
    llvm::Type* type = store.getValueOperand()->getType();
    const std::string wide = wide_type(type, store.getAlign());
    std::vector<std::string> values;
    std::ranges::transform(of(store.getValueOperand()), std::back_inserter(values), &Element::text);
    if (!wide.empty()) {
      return line(fmt::format("{} = ({})({})", memory(at(store.getPointerOperand(), 0), wide), wide,
                              join(values)));
    }
    for (unsigned lane = 0; lane < values.size(); ++lane)
      line(memory_at(store.getPointerOperand(), type, lane) + " = " + values[lane]);
  }

  Elements each_lane(const llvm::Instruction& instruction,
                     const std::function<std::string(unsigned)>& value) {
    Elements elements;
    for (unsigned lane = 0; lane < lanes_of(instruction.getType()); ++lane)
      elements.push_back({assigned(opencl_type(instruction.getType()), value(lane))});
    return elements;
  }

  Elements print_operation(const llvm::Instruction& instruction, unsigned count) {
    SYSTOLA_ASSERT(!instruction.getType()->isPtrOrPtrVectorTy());
    return each_lane(instruction, [&](unsigned lane) {
      std::vector<std::string> operands;
      for (unsigned i = 0; i < count; ++i)
        operands.push_back(at(instruction.getOperand(i), lane).text);
      return opencl_operation(instruction, operands);
    });
  }

  // Releases of LLVM differ in what comes before a mask, so operands are counted from the end.
  Elements print_call(const llvm::CallInst& call) {
    const auto last = [&](unsigned back, unsigned lane) {
      return at(call.getArgOperand(call.arg_size() - back), lane).text;
    };
    switch (call.getIntrinsicID()) {
      case llvm::Intrinsic::masked_load:
      case llvm::Intrinsic::masked_gather:
        return each_lane(call, [&](unsigned lane) {
          return fmt::format("{} ? {} : {}", last(2, lane),
                             memory_at(call.getArgOperand(0), call.getType(), lane), last(1, lane));
        });
      case llvm::Intrinsic::masked_store:
      case llvm::Intrinsic::masked_scatter: {
        const llvm::Value* value = call.getArgOperand(0);
        for (unsigned lane = 0; lane < lanes_of(value->getType()); ++lane) {
          line(fmt::format("if ({}) {} = {}", last(1, lane),
                           memory_at(call.getArgOperand(1), value->getType(), lane),
                           at(value, lane).text));
        }
        return {};
      }
      case llvm::Intrinsic::vector_reduce_or: {
        std::vector<std::string> terms;
        std::ranges::transform(of(call.getArgOperand(0)), std::back_inserter(terms),
                               &Element::text);
        return {{assigned(opencl_type(call.getType()), join(terms, " | "))}};
      }
      default:
        if (call.getCalledFunction()->getName() != kBarrier)
          return print_operation(call, call.arg_size());
        line("barrier(CLK_LOCAL_MEM_FENCE)");
        return {};
    }
  }

  // All phis take their values at once, since one may read another.
  void print_edge(const llvm::BasicBlock& from, const llvm::BasicBlock& to) {
    std::vector<std::string> assignments;
    for (const llvm::PHINode& phi : to.phis()) {
      SYSTOLA_ASSERT(!phi.getType()->isPtrOrPtrVectorTy());
      const Elements values = each_lane(
          phi, [&](unsigned lane) { return at(phi.getIncomingValueForBlock(&from), lane).text; });
      for (unsigned lane = 0; lane < values.size(); ++lane)
        assignments.push_back(at(&phi, lane).text + " = " + values[lane].text);
    }
    for (const std::string& assignment : assignments) line(assignment);
    line(fmt::format("goto b{}", labels_.at(&to)));
  }

  void print_exit(const llvm::Instruction& exit) {
    const auto only_if = [&](const std::string& condition, const llvm::BasicBlock* to) {
      body_ += fmt::format("  if ({}) {{\n", condition);
      print_edge(*exit.getParent(), *to);
      body_ += "  }\n";
    };
    if (exit.getNumSuccessors() == 0) return line("goto end");
    if (const auto* choice = llvm::dyn_cast<llvm::SwitchInst>(&exit)) {
      for (const auto& one : choice->cases()) {
        only_if(at(choice->getCondition(), 0).text + " == " + at(one.getCaseValue(), 0).text,
                one.getCaseSuccessor());
      }
      return print_edge(*exit.getParent(), *choice->getDefaultDest());
    }
    const auto& branch = llvm::cast<llvm::BranchInst>(exit);
    if (branch.isConditional()) only_if(at(branch.getCondition(), 0).text, branch.getSuccessor(0));
    print_edge(*exit.getParent(), *branch.getSuccessor(branch.isConditional() ? 1 : 0));
  }

  Elements moved(const llvm::Instruction& instruction) {
    Elements elements = of(instruction.getOperand(0));
    const auto lane = [&](unsigned operand) {
      return llvm::cast<llvm::ConstantInt>(instruction.getOperand(operand))->getZExtValue();
    };
    if (llvm::isa<llvm::ExtractElementInst>(instruction)) return {elements.at(lane(1))};
    const Elements others = of(instruction.getOperand(1));
    if (llvm::isa<llvm::InsertElementInst>(instruction)) {
      elements.at(lane(2)) = others.front();
      return elements;
    }
    elements.insert(elements.end(), others.begin(), others.end());
    Elements picked;
    for (const int pick : llvm::cast<llvm::ShuffleVectorInst>(instruction).getShuffleMask())
      picked.push_back(elements.at(std::max(pick, 0)));
    return picked;
  }

  void print(const llvm::Instruction& instruction) {
    if (instruction.isTerminator()) return print_exit(instruction);
    if (const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction))
      return print_store(*store);
    Elements elements;
    if (llvm::isa<llvm::PHINode>(instruction)) {
      elements = of(&instruction);
    } else if (const auto* array = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
      elements = {add_array("private", array->getAllocatedType())};
    } else if (const auto* step = llvm::dyn_cast<llvm::GEPOperator>(&instruction)) {
      elements = address(*step);
    } else if (const auto* load = llvm::dyn_cast<llvm::LoadInst>(&instruction)) {
      elements = print_load(*load);
    } else if (const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction)) {
      elements = print_call(*call);
    } else if (llvm::isa<llvm::ExtractElementInst, llvm::InsertElementInst,
                         llvm::ShuffleVectorInst>(instruction)) {
      elements = moved(instruction);
    } else {
      elements = print_operation(instruction, instruction.getNumOperands());
    }
    values_[&instruction] = std::move(elements);
  }

  const llvm::Function& kernel_;
  const llvm::DataLayout& layout_;
  std::unordered_map<const llvm::Value*, Elements> values_;
  std::unordered_map<const llvm::BasicBlock*, size_t> labels_;
  std::map<std::string, std::vector<std::string>> variables_;  // by type
  int64_t count_ = 0;
  std::string declarations_;
  std::string body_;
};

}  // namespace

std::string to_opencl_c(const llvm::Module& module) {
  std::string text =
      "#pragma OPENCL FP_CONTRACT OFF\n"
      "#ifdef cl_khr_fp64\n#pragma OPENCL EXTENSION cl_khr_fp64 : enable\n#endif\n";
  for (const llvm::GlobalVariable& table : module.globals()) {
    if (!table.isConstant()) continue;
    std::vector<std::string> words;
    for (unsigned i = 0; i < table.getValueType()->getArrayNumElements(); ++i)
      words.push_back(opencl_constant(*table.getInitializer()->getAggregateElement(i)));
    text += fmt::format("constant uint {}[] = {{{}}};\n", name_of_table(table), join(words));
  }
  for (const llvm::Function& kernel : module) {
    if (!kernel.isDeclaration()) text += KernelPrinter(kernel).run();
  }
  return text;
}

}  // namespace systola::gpu
