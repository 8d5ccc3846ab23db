#include "simulator/profile.h"

#include <gmock/gmock.h>

#include <numeric>

#include "simulator/sram_traffic.h"
#include "simulator/systemc/systemc_model.h"
#include "tests/simulator/programs.h"
#include "tests/support/random_program.h"

namespace systola::sim {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;

constexpr int64_t kBankBytes = 4096;

// "busy 5, fetch 10"
std::string cycles_text(const LayerProfile& layer, isa::Engine engine) {
  const EngineProfile& figures = layer.engines[static_cast<size_t>(engine)];
  std::string text = fmt::format("busy {}", figures.busy_cycles);
  for (int s = 0; s < kStallCount; ++s) {
    if (figures.stall_cycles[s] == 0) continue;
    text += fmt::format(", {} {}", name_of(static_cast<Stall>(s)), figures.stall_cycles[s]);
  }
  return text;
}

TEST(Profile, AGapGoesToTheCauseThatWasMetLast) {
  ProgramWriter writer(isa::Hardware::load("tiny8"));
  writer.add("load", isa::Dma{.run_bytes = 16});
  writer.add("load", isa::Dma{.scratchpad_address = 16, .run_bytes = 16});
  writer.add("move", float_row(0, kBankBytes, 4), {2, 0, 0, 0});
  writer.begin_layer("second", 77);
  writer.add("neg", float_row(16, kBankBytes, 4), {1, 0, 0, 0});
  writer.add("store", isa::Dma{.dram_address = 64, .scratchpad_address = kBankBytes}, {0, 0, 1, 0});
  writer.begin_layer("empty");
  const Timeline timeline{.instructions = {{10, 10, 12, 30, 16},
                                           {11, 12, 14, 35, 16},
                                           {12, 30, 34, 40, 0},
                                           {13, 40, 44, 50, 0},
                                           {60, 60, 62, 80, 8}},
                          .cycles = 80,
                          .fetch_bytes_each = 100};
  const Profile figures = profile(writer.checked(), timeline);

  EXPECT_EQ(cycles_text(figures.total, isa::Engine::load), "busy 25, fetch 10, idle 45");
  EXPECT_EQ(cycles_text(figures.total, isa::Engine::matrix), "busy 0, idle 80");
  EXPECT_EQ(cycles_text(figures.total, isa::Engine::vector), "busy 8, load 30, drain 12, idle 30");
  EXPECT_EQ(cycles_text(figures.total, isa::Engine::store), "busy 20, fetch 60");
  EXPECT_EQ(cycles_text(figures.layers[0], isa::Engine::vector), "busy 4, load 30, drain 6");
  EXPECT_EQ(cycles_text(figures.layers[1], isa::Engine::store), "busy 20, fetch 20");
  EXPECT_THAT(figures.layers, ElementsAre(FieldsAre(40, 0, 3, 332, 0, ::testing::_),
                                          FieldsAre(40, 77, 2, 200, 8, ::testing::_),
                                          FieldsAre(0, 0, 0, 0, 0, ::testing::_)));
}

TEST(Profile, LayersThatTakeTurnsGetTheCyclesInWhichTheArrayIsTheirs) {
  ProgramWriter writer(isa::Hardware::load("tiny8"));
  const isa::Matrix product{.weight_address = kBankBytes};
  for (int i = 0; i < 3; ++i) writer.add("matmul", product);
  writer.begin_layer("second");
  writer.add("move", float_row(2 * kBankBytes, 3 * kBankBytes, 4));
  writer.begin_layer("third");
  isa::Program program = writer.checked();
  program.instruction_layers = {0, 2, 0, 1};
  const Timeline timeline{
      .instructions = {{5, 5, 15, 25}, {6, 15, 45, 55}, {7, 50, 60, 70}, {8, 10, 48, 58}},
      .cycles = 70};
  EXPECT_THAT(profile(program, timeline).stretches,
              ElementsAre(FieldsAre(0, 15, 0), FieldsAre(15, 45, 2), FieldsAre(45, 50, 1),
                          FieldsAre(50, 70, 0)));
}

TEST(Profile, RandomProgramsAddUp) {
  for (const Design& design : designs()) {
    SCOPED_TRACE(design.name);
    const isa::Program program = testing::random_program(design.load(), 5);
    const Timeline timeline = run_systemc(program, nullptr);
    const Profile figures = profile(program, timeline);
    EXPECT_EQ(figures.total.cycles, timeline.cycles);
    EXPECT_EQ(figures.total.instructions, std::ssize(program.instructions));

    const auto expect_layers_add_up = [&](auto figure) {
      int64_t sum = 0;
      for (const LayerProfile& layer : figures.layers) sum += std::invoke(figure, layer);
      EXPECT_EQ(sum, std::invoke(figure, figures.total));
    };
    for (const auto figure : {&LayerProfile::cycles, &LayerProfile::macs,
                              &LayerProfile::dram_read_bytes, &LayerProfile::dram_write_bytes}) {
      expect_layers_add_up(figure);
    }
    for (int e = 0; e < isa::kEngineCount; ++e) {
      expect_layers_add_up([&](const LayerProfile& l) { return l.engines[e].busy_cycles; });
      expect_layers_add_up([&](const LayerProfile& l) { return l.engines[e].sram_read_bytes; });
      for (int s = 0; s < kStallCount; ++s) {
        expect_layers_add_up([&](const LayerProfile& l) { return l.engines[e].stall_cycles[s]; });
      }
      for (const LayerProfile& layer : figures.layers) {
        const auto& stalls = layer.engines[e].stall_cycles;
        EXPECT_EQ(std::accumulate(stalls.begin(), stalls.end(), layer.engines[e].busy_cycles),
                  layer.cycles);
      }
    }
  }
}

TEST(SramTraffic, CountsEveryPass) {
  const isa::Hardware hardware = isa::Hardware::load("tiny8");
  const auto traffic = [&](std::string_view name, const auto& fields) {
    return sram_traffic(hardware, {.opcode = hardware.find(name)->opcode, .fields = fields});
  };
  isa::Dma dma{.run_bytes = 10};
  dma.loops[2].count = 3;
  EXPECT_THAT(traffic("store", dma), FieldsAre(30, 0, 0));
  EXPECT_THAT(traffic("gather", dma), FieldsAre(12, 30, 0));

  // Two tiles of channels and three of depth, over 5 accumulator rows of 32 bytes.
  const isa::Matrix product{.data = {.out_width = 5}, .depth = 20, .channels = 9};
  EXPECT_THAT(traffic("matmul", product),
              FieldsAre(2 * 100 + 180 + 2 * 2 * 160, 2 * 3 * 160, 2 * 5 * 160));

  isa::Vector scale = float_row(0, kBankBytes, 6);
  scale.first.out_width = 10;
  scale.operands[1].source = isa::Source::channel;
  scale.result.type = DType::i8;
  EXPECT_THAT(traffic("mul", scale), FieldsAre(240 + 24, 60, 0));
}

}  // namespace
}  // namespace systola::sim
