// The race detector against a search that compares every pair of instructions.
#include "isa/check/races.h"

#include <bitset>

#include "tests/isa/support.h"

namespace systola::isa {
namespace {

constexpr int kLongest = 256;
using Waits = std::array<int64_t, kEngineCount>;

struct Step {
  Engine engine = Engine::load;
  Waits waits{};
  std::vector<Access> accesses;
  std::bitset<kLongest> after;  // the steps that have completed when it starts
};

class Oracle {
 public:
  explicit Oracle(const Config& config) : config_(config) {}

  int size() const { return static_cast<int>(steps_.size()); }
  int64_t count(Engine engine) const { return std::ranges::count(steps_, engine, &Step::engine); }
  void add(const Step& step) { steps_.push_back(step); }

  // The earlier steps that this one races with.
  std::vector<int> races(Step& step) const {
    step.after.reset();
    Waits distance{};
    for (int i = size() - 1; i >= 0; --i) {
      const int engine = static_cast<int>(steps_[i].engine);
      const bool awaited = ++distance[engine] >= step.waits[engine] && step.waits[engine] != 0;
      if (awaited) step.after.set(i);
      if (awaited || steps_[i].engine == step.engine) step.after |= steps_[i].after;
    }
    std::vector<int> found;
    for (int i = 0; i < size(); ++i) {
      if (!step.after[i] && conflict(steps_[i], step)) found.push_back(i);
    }
    return found;
  }

  void wait_for(int earlier, Step& step) const {
    const Engine engine = steps_[earlier].engine;
    step.waits[static_cast<int>(engine)] =
        std::ranges::count(steps_.begin() + earlier, steps_.end(), engine, &Step::engine);
  }

 private:
  bool share_bank(const Access& a, const Access& b) const {
    if (a.space == Space::dram) return false;
    const int64_t size =
        a.space == Space::scratchpad ? config_.bank_bytes : config_.accumulator_bank_rows;
    for (int64_t start = 0; start < a.end; start += size) {
      if (a.begin < start + size && b.begin < start + size && start < b.end) return true;
    }
    return false;
  }

  bool conflict(const Step& earlier, const Step& later) const {
    for (const Access& a : earlier.accesses) {
      for (const Access& b : later.accesses) {
        if (a.space != b.space) continue;
        const bool overlap = std::max(a.begin, b.begin) < std::min(a.end, b.end);
        if (earlier.engine == later.engine) {
          if (overlap && a.space == Space::scratchpad && a.writes && !b.writes) return true;
        } else if ((overlap && (a.writes || b.writes)) ||
                   (a.writes == b.writes && share_bank(a, b))) {
          return true;
        }
      }
    }
    return false;
  }

  Config config_;
  std::vector<Step> steps_;
};

Access random_access(std::mt19937& random, Space space, bool writes, int64_t size) {
  const int64_t length = pick(random, 1, pick(random, 0, 9) == 0 ? size / 4 : size / 64);
  const int64_t begin = pick(random, 0, size - length);
  return {"operand", space, writes, begin, begin + length};
}

// Most races are dropped rather than mended, so that engines drift far apart.
TEST(Races, AgreeWithTheOracleOnArbitraryAccesses) {
  const Config config = edge16({"scratchpad.kib=1", "accumulator.kib=16"}).config();
  const std::array<int64_t, 3> sizes = {256, config.scratchpad_bytes, config.accumulator_rows()};
  std::mt19937 random(6);
  int found = 0;
  for (int trial = 0; trial < 40; ++trial) {
    Oracle oracle(config);
    RaceDetector detector(config);
    for (int attempt = 0; attempt < 600 && oracle.size() < kLongest; ++attempt) {
      Step step{static_cast<Engine>(pick(random, 0, trial % 2 == 0 ? 1 : 3))};
      for (int64_t n = pick(random, 1, 2); n > 0; --n) {
        const int64_t space = pick(random, 0, trial % 3);
        step.accesses.push_back(random_access(random, static_cast<Space>(space),
                                              pick(random, 0, 1) == 1, sizes[space]));
      }
      if (pick(random, 0, 2 * trial) == 0) {
        const int64_t other = pick(random, 0, kEngineCount - 1);
        step.waits[other] = pick(random, 0, oracle.count(static_cast<Engine>(other)));
      }
      const std::vector<int> races = oracle.races(step);
      int64_t index = 0;
      for (int e = 0; e < kEngineCount; ++e) index += oracle.count(static_cast<Engine>(e));
      if (races.empty()) {
        ASSERT_FALSE(detector.add(index, step.engine, step.waits, step.accesses));
        oracle.add(step);
        continue;
      }
      const auto race = RaceDetector(detector).add(index, step.engine, step.waits, step.accesses);
      ASSERT_TRUE(race);
      ASSERT_THAT(races, ::testing::Contains(race->earlier));
      ++found;
    }
  }
  EXPECT_GT(found, 1000);
}

// On a scratchpad of 8 banks of 128 bytes, with no fault but perhaps a race.
Instruction small_instruction(const Hardware& hardware, std::mt19937& random) {
  const int64_t a = pick(random, 0, 31) * 32;
  const int64_t b = (a + pick(random, 1, 7) * 128) % 1024;
  const int64_t row = pick(random, 0, hardware.config().accumulator_rows() - 1);
  const Dma dma{pick(random, 0, 200), a, pick(random, 1, std::min<int64_t>(1024 - a, 200))};
  Vector vector{.first = {.address = a, .width = 32}, .result = {b}, .channels = 8};
  vector.operands[0].source = Source::first;
  const auto named = [&](const char* name, const auto& fields) {
    return Instruction{hardware.find(name)->opcode, {}, fields};
  };
  switch (pick(random, 0, 5)) {
    case 0: return named("load", dma);
    case 1: return named("store", dma);
    case 2: return named("gather", Dma{0, a, 32, {}, b, 1});
    case 3:
      return named("matmul", Matrix{.data = {a}, .weight_address = b, .accumulator_row = row});
    case 4: return named("move", vector);
    default:
      vector.from_accumulator = true;
      vector.tile_channels = 8;
      vector.first.address = row;
      return named("move", vector);
  }
}

TEST(Races, CheckNamesTheFirstRacingInstruction) {
  const Hardware hardware = edge16({"scratchpad.kib=1", "accumulator.kib=1"});
  std::mt19937 random(7);
  int clean = 0;
  for (int trial = 0; trial < 400; ++trial) {
    Program program{
        .hardware = hardware, .layers = {{"all"}}, .dram_bytes = 1 << 20, .code_address = 1024};
    Oracle oracle(hardware.config());
    std::string expected = "accepted";
    for (int index = 0; index < 60; ++index) {
      Instruction instruction = small_instruction(hardware, random);
      Step step{hardware.spec(instruction).engine, {}, footprint(hardware, instruction)};
      std::vector<int> races = oracle.races(step);
      for (; !races.empty() && pick(random, 0, 99) != 0; races = oracle.races(step)) {
        oracle.wait_for(races[pick(random, 0, std::ssize(races) - 1)], step);
      }
      if (!races.empty() && expected == "accepted") {
        expected = fmt::format("instruction {} ({}, in layer 'all'): it races", index,
                               hardware.spec(instruction).name);
      }
      oracle.add(step);
      instruction.waits = step.waits;
      program.instructions.push_back(instruction);
      program.instruction_layers.push_back(0);
    }
    ASSERT_THAT(fault(program), ::testing::StartsWith(expected));
    clean += expected == "accepted" ? 1 : 0;
  }
  EXPECT_GT(clean, 50);
  EXPECT_LT(clean, 350);
}

}  // namespace
}  // namespace systola::isa
