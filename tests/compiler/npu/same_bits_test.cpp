// The central property: whatever the hardware, the reference and both simulators agree on every
// bit, and a compile without values gives the same cycles.
#include <gtest/gtest.h>

#include <cstdlib>

#include "compiler/graph/printer.h"
#include "compiler/graph/verifier.h"
#include "compiler/quantize/plan/constants.h"
#include "compiler/quantize/sparsity.h"
#include "core/text.h"
#include "tests/compiler/npu/random_layers.h"
#include "tests/compiler/npu/run_npu.h"

namespace systola::testing {
namespace {

// Leaves at most so many of each four weights along the depth, in every product that can have them.
void prune(graph::Graph& graph, int kept, std::mt19937& random) {
  for (const graph::Node& node : graph.nodes) {
    if (node.product() == nullptr || !quantize::Constants(graph).has(node.inputs[1])) continue;
    const LazyTensor source = quantize::Constants(graph).value(node.inputs[1]);
    const Tensor& weights = source.get();
    const int64_t channels = weights.shape().back();
    if (!is_byte(weights.dtype()) || weights.shape().end()[-2] % 4 != 0) continue;
    Tensor pruned(weights.dtype(), weights.shape());
    std::fill_n(pruned.data(), pruned.count(),
                static_cast<std::byte>(node.product()->weight_zero_point));
    for (int64_t group = 0; group < weights.count(); group += 4 * channels) {
      for (int64_t i = 0; i < kept * channels; ++i) {
        const int64_t at = group + static_cast<int64_t>(random() % 4) * channels + i % channels;
        pruned.data()[at] = weights.data()[at];
      }
    }
    graph.nodes[node.inputs[1]] = {graph::Constant{pruned}, {}, pruned.type()};
  }
  quantize::mark_sparse_products(graph, false);
}

// Adds cores, a DRAM device, and another dataflow or sparsity.
void vary_system(std::vector<std::string>& settings, graph::Graph& graph, std::mt19937& random) {
  if (random() % 3 != 0)
    settings.push_back(fmt::format("cores={}", 2 + random() % (random() % 4 == 0 ? 15 : 3)));
  if (random() % 3 == 0) {
    std::erase_if(settings,
                  [](const std::string& setting) { return setting.starts_with("dram."); });
    settings.emplace_back(random() % 2 == 0 ? "dram.device=hbm2" : "dram.device=lpddr4-2400");
  }
  const auto kind = random() % 5;
  if (kind < 2) {
    std::erase(settings, "disable=shadow_weights");
    settings.emplace_back(kind == 0 ? "array.dataflow=output" : "array.dataflow=input");
  } else if (kind < 4) {
    const int kept =
        kind == 2 && isa::Hardware::load("edge16", settings).config().rows % 2 == 0 ? 2 : 1;
    settings.push_back(fmt::format("array.sparsity={}:4", kept));
    settings.emplace_back("scratchpad.kib=64");
    prune(graph, kept, random);
  }
}

// False if the configuration is too small for the graph.
bool check_seed(uint32_t seed, bool varies_system) {
  std::mt19937 random(seed);
  graph::Graph graph = random_layers(random);
  // The back end must not rely on the passes for being right.
  if (seed % 4 != 0) graph = passes::optimize(graph);
  std::vector<Tensor> inputs;
  for (const graph::Port& port : graph.inputs)
    inputs.push_back(random_floats(random, graph[port.node].type.shape));
  const bool widens = seed % 3 == 0;
  const test::PickFormat any = [&](const auto& ladder) { return ladder[random() % ladder.size()]; };
  graph::Graph quantized = calibrated(graph, inputs, widens ? any : nullptr);
  std::vector<std::string> settings = random_settings(random);
  if (varies_system) vary_system(settings, quantized, random);
  graph::verify(quantized);
  const std::vector<Tensor> expected = runtime::open_reference(quantized)->run(inputs, {}).outputs;

  SCOPED_TRACE(join(settings, " ") + "\n" + graph::to_text(quantized));
  const isa::Hardware hardware = isa::Hardware::load("edge16", settings);
  const npu::CompileOptions options{.fusion = seed % 7 != 0};
  isa::Program program;
  try {
    program = npu::compile(quantized, hardware, options);
  } catch (const InputError& error) {
    EXPECT_NE(std::string(error.what()).find("scratchpad.kib"), std::string::npos) << error.what();
    return false;
  }
  const runtime::Inference timed = simulate(program, inputs);
  EXPECT_TRUE(timed.outputs == expected);
  EXPECT_TRUE(simulate(program, inputs, runtime::DeviceKind::functional).outputs == expected);
  if (widens || hardware.config().sparse_factor > 1) return true;
  EXPECT_EQ(cycles(npu::compile(quantize::quantize(graph, {}), hardware, options)),
            timed.timeline->cycles);
  return true;
}

// SYSTOLA_SEEDS asks for a longer run.
void check_seeds(int usual, bool varies_system) {
  const char* asked = std::getenv("SYSTOLA_SEEDS");
  const int seeds = asked != nullptr ? std::stoi(asked) : usual;
  int refused = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    EXPECT_NO_THROW(refused += check_seed(seed, varies_system) ? 0 : 1);
  }
  EXPECT_LE(refused, seeds / 50);
}

TEST(SameBits, RandomLayersOnRandomConfigurations) {
  check_seeds(400, false);
}

TEST(SameBits, RandomLayersOnRandomSystems) {
  check_seeds(300, true);
}

}  // namespace
}  // namespace systola::testing
