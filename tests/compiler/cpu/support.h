// Made-up processors, and a run of a CPU program in which any stray access faults.
#pragma once

#include <deque>

#include "compiler/cpu/schedules.h"
#include "compiler/loops/lower/lower_graph.h"
#include "runtime/cpu/jit.h"
#include "tests/support/fenced_memory.h"
#include "tests/support/graph_case.h"

namespace systola::cpu {

using test::Fence;
using test::FencedMemory;
using test::GraphCase;

inline Target resized(int vector_bytes, int registers, int64_t l2_bytes) {
  Target target = find_target();
  // LLVM splits other vectors that are too wide, but not this instruction's.
  if (vector_bytes > target.vector_bytes || vector_bytes < 16)
    target.multiplies_pairs = target.dots_unsigned = target.dots_signed = false;
  target.has_tiles = false;
  target.vector_bytes = vector_bytes;
  target.registers = registers;
  target.l2_bytes = l2_bytes;
  return target;
}

// Small caches make small products take blocks.
inline CompileOptions options_for(uint64_t seed) {
  static const std::array targets{find_target(),
                                  find_target(find_target().triple),
                                  resized(32, 16, 4 << 10),
                                  resized(64, 32, 16 << 10),
                                  resized(4, 32, 2 << 10),
                                  resized(16, 32, 64 << 10)};
  return {.target = targets[seed % targets.size()], .float16 = seed % 5 == 4};
}

// Runs one launch on fenced copies of its buffers, each as large as its function declares, or as
// its home if that is less, as an empty tensor's is. The tasks run last to first.
inline void launch_fenced(Kernel kernel, const loops::Function& function,
                          const std::vector<std::span<std::byte>>& homes, Fence fence) {
  std::deque<FencedMemory> copies;
  std::vector<void*> arguments;
  std::vector<std::vector<std::byte>> before;
  for (const loops::Buffer& buffer : function.buffers) {
    if (buffer.space != loops::Space::argument) continue;
    const std::span<std::byte> home = homes[arguments.size()];
    const int64_t size = std::min(buffer.count * size_bytes(buffer.dtype), std::ssize(home));
    const auto& bytes = before.emplace_back(home.begin(), home.begin() + size);
    arguments.push_back(copies.emplace_back(std::ssize(bytes), fence).data());
    std::ranges::copy(bytes, copies.back().data());
  }
  const FencedMemory scratch(loops::lay_out_scratch(function).size_bytes, fence);
  for (int64_t task = function.tasks(); task > 0; --task)
    ASSERT_EQ(kernel(arguments.data(), task - 1, task, scratch.data()), 0);
  for (size_t i = 0; i < copies.size(); ++i) {
    if (!std::equal(before[i].begin(), before[i].end(), copies[i].data()))
      std::copy_n(copies[i].data(), before[i].size(), homes[i].begin());
  }
}

// All memory starts as NaNs, so that a result cannot rest on what nothing wrote.
inline std::vector<Tensor> run_fenced(const GraphCase& c, const CompileOptions& options,
                                      const Program& program, Fence fence) {
  Schedules schedules(options);
  const std::vector<loops::Function> functions = loops::lower_graph(c.graph, schedules).functions;
  const loops::Plan& plan = program.plan;
  // With room for the one element that a function declares of an empty tensor.
  const auto memory = [](int64_t size_bytes, const Tensor& content = {}) {
    std::vector<std::byte> bytes(size_bytes + 8, std::byte{0xff});
    std::copy_n(content.data(), content.size_bytes(), bytes.begin());
    return bytes;
  };
  std::map<loops::Region, std::vector<std::vector<std::byte>>> regions;
  regions[loops::Region::arena] = {memory(plan.arena_bytes)};
  regions[loops::Region::weights] = {memory(plan.weights.size_bytes(), plan.weights)};
  for (const Tensor& input : c.inputs)
    regions[loops::Region::input].push_back(memory(input.size_bytes(), input));
  for (const loops::PlanPort& port : plan.outputs)
    regions[loops::Region::output].push_back(memory(port.type.size_bytes()));

  const runtime::Jit jit(program.objects);
  for (const loops::Launch& launch : plan.launches) {
    std::vector<std::span<std::byte>> homes;
    for (const loops::Address& at : launch.arguments)
      homes.push_back(std::span(regions[at.region][at.port]).subspan(at.offset_bytes));
    launch_fenced(jit.find(launch.symbol),
                  *std::ranges::find(functions, launch.symbol, &loops::Function::name), homes,
                  fence);
  }
  std::vector<Tensor> outputs;
  for (const loops::PlanPort& port : plan.outputs) {
    const std::vector<std::byte>& bytes = regions[loops::Region::output][outputs.size()];
    Tensor& output = outputs.emplace_back(port.type.dtype, port.type.shape);
    std::copy_n(bytes.begin(), output.size_bytes(), output.data());
  }
  return outputs;
}

}  // namespace systola::cpu
