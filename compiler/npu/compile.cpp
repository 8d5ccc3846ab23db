#include "compiler/npu/compile.h"

#include <algorithm>

#include "compiler/npu/emit_kernels.h"
#include "compiler/npu/lower.h"
#include "compiler/npu/schedule.h"
#include "core/arithmetic.h"
#include "core/text.h"
#include "isa/checker.h"

namespace systola::npu {
namespace {

std::string emit_kernel(Emitter& emitter, MatrixTiler& tiler, const Kernel& kernel) {
  if (const auto* matrix = std::get_if<MatrixKernel>(&kernel.work)) {
    return emit_matrix(emitter, tiler, *matrix, kernel.layer.name);
  }
  if (const auto* vector = std::get_if<VectorKernel>(&kernel.work)) {
    return emit_vector(emitter, *vector);
  }
  if (const auto* gather = std::get_if<GatherKernel>(&kernel.work))
    return emit_gather(emitter, *gather);
  return emit_copy(emitter, std::get<CopyKernel>(kernel.work));
}

std::vector<isa::Binding> bindings(const std::vector<PortPlace>& ports, DramMap& dram) {
  std::vector<isa::Binding> all;
  for (const PortPlace& port : ports) {
    all.push_back(port.binding);
    all.back().address += dram.address(port.buffer);
  }
  return all;
}

void place_code(isa::Program& program, int64_t data_end) {
  const isa::Config& config = program.hardware.config();
  program.code_address = round_up(data_end, config.instruction_bytes);
  program.dram_bytes =
      program.code_address + std::ssize(program.instructions) * config.instruction_bytes;
  if (program.dram_bytes > config.dram_bytes) {
    refuse("the program needs {} MiB of DRAM, and dram.mib is {}",
           with_commas(ceil_div(program.dram_bytes, 1 << 20)),
           with_commas(config.dram_bytes >> 20));
  }
}

void check_tile_choices(const KernelList& list, const CompileOptions& options) {
  std::vector<std::string> products;
  for (const Kernel& kernel : list.kernels) {
    if (std::holds_alternative<MatrixKernel>(kernel.work)) products.push_back(kernel.layer.name);
  }
  for (const auto& [name, choice] : options.tiles) {
    if (std::ranges::count(products, name) == 0) {
      refuse("a tile is chosen for '{}', but no convolution or matrix product has that name{}",
             name, suggestion(name, products));
    }
  }
}

isa::Program compile_kernels(KernelList list, const isa::Hardware& hardware,
                             const CompileOptions& options) {
  const Target target(hardware);
  Emitter emitter(target, std::move(list.buffers));
  check_tile_choices(list, options);
  MatrixTiler tiler(target, options.tiles);
  isa::Program program{.hardware = hardware};
  std::string tilings;
  for (const Kernel& kernel : list.kernels) {
    const auto number = static_cast<int32_t>(program.layers.size());
    const std::string tiling =
        within(fmt::format("layer '{}' does not fit {}", kernel.layer.name, hardware.name()),
               [&] { return emit_kernel(emitter, tiler, kernel); });
    tilings += fmt::format("{}: {} [{}]\n    {}\n", number, kernel.layer.kind,
                           join(kernel.layer.nodes), tiling);
    program.instruction_layers.resize(emitter.instructions.size(), number);
    program.layers.push_back(kernel.layer);
    if (options.progress) options.progress("compiling", number + 1, std::ssize(list.kernels));
  }
  program.instructions = std::move(emitter.instructions);
  program.inputs = bindings(list.inputs, emitter.dram);
  program.outputs = bindings(list.outputs, emitter.dram);
  program.constants = emitter.dram.segments();
  place_code(program, emitter.dram.end());
  if (options.observer) {
    options.observer("kernels", tilings);
    options.observer("memory", emitter.dram.text());
  }
  schedule(target, program);
  try {
    isa::check(program);
  } catch (const ProgramFault& fault) {
    throw InternalError(std::string("the compiler emitted a faulty program: ") + fault.what());
  }
  return program;
}

}  // namespace

isa::Program compile(const graph::Graph& graph, const isa::Hardware& hardware,
                     const CompileOptions& options) {
  const isa::Config& config = hardware.config();
  LowerOptions lowering{options.fusion, config.scratchpad_bytes / 16, config.burst_bytes};
  while (true) {
    try {
      return compile_kernels(lower(graph, lowering), hardware, options);
    } catch (const RowTooLong& row) {
      lowering.longest_fused_row = row.channels - 1;
    }
  }
}

}  // namespace systola::npu
