#include <gmock/gmock.h>

#include "simulator/memory/bursts.h"
#include "simulator/memory/dram_timing.h"
#include "simulator/memory/zeroed_buffer.h"

namespace systola::sim {
namespace {

using ::testing::ElementsAre;

isa::Config memory(int64_t bytes_per_cycle, int64_t latency_cycles, int64_t max_bursts = 8) {
  return {.bus_bytes = 16,
          .burst_bytes = 64,
          .dram_bytes_per_cycle = bytes_per_cycle,
          .dram_latency_cycles = latency_cycles,
          .dram_max_bursts = max_bursts};
}

std::vector<int64_t> beat_cycles(DramTiming& timing, const BurstRequest& request) {
  const BurstGrant grant = timing.request(request);
  std::vector<int64_t> cycles;
  for (int64_t beat = 0; beat < request.beats; ++beat) {
    cycles.push_back(timing.beat_cycle(grant, beat));
  }
  EXPECT_EQ(grant.last_beat, cycles.back());
  return cycles;
}

TEST(DramTiming, BeatsFollowTheLatencyAndEarlierBursts) {
  DramTiming timing(memory(16, 10));
  EXPECT_THAT(beat_cycles(timing, {.presented = 0, .beats = 3}), ElementsAre(10, 11, 12));
  EXPECT_THAT(beat_cycles(timing, {.presented = 1, .beats = 2}), ElementsAre(13, 14));
  EXPECT_THAT(beat_cycles(timing, {.presented = 20, .beats = 1}), ElementsAre(30));
}

TEST(DramTiming, FractionsCarryOverUntilTheChannelIdles) {
  DramTiming timing(memory(6, 10));  // a beat takes 2 2/3 cycles
  EXPECT_THAT(beat_cycles(timing, {.presented = 0, .beats = 2}), ElementsAre(12, 15));
  EXPECT_THAT(beat_cycles(timing, {.presented = 5, .beats = 2}), ElementsAre(17, 20));
  EXPECT_THAT(beat_cycles(timing, {.presented = 11, .beats = 1}), ElementsAre(23));
}

TEST(DramTiming, TheBusLimitsAFastMemory) {
  DramTiming timing(memory(100, 10));
  EXPECT_THAT(beat_cycles(timing, {.presented = 0, .beats = 3}), ElementsAre(10, 11, 12));
}

TEST(DramTiming, ARequestWaitsForAPlace) {
  DramTiming timing(memory(16, 10, 2));
  EXPECT_EQ(timing.request({.presented = 0, .beats = 4}).accepted, 0);
  EXPECT_EQ(timing.request({.presented = 0, .beats = 4}).accepted, 0);
  const BurstGrant third = timing.request({.presented = 1, .beats = 1});
  EXPECT_EQ(third.accepted, 14);
  EXPECT_EQ(third.last_beat, 24);
}

TEST(DramTiming, AWriteTakesFourCyclesAtLeastAndIsAnsweredInTheNext) {
  DramTiming timing(memory(16, 1));
  const BurstGrant grant = timing.request({.presented = 0, .beats = 2, .master = Master::store});
  EXPECT_EQ(grant.last_beat, 5);
  EXPECT_EQ(grant.answered, 6);
}

TEST(Bursts, RunsAreCutAtBurstBoundaries) {
  isa::Dma dma{.dram_address = 250, .scratchpad_address = 3, .run_bytes = 80};
  dma.loops[0] = {.count = 2, .dram_stride = -122, .scratchpad_stride = 100};
  dma.loops[2] = {.count = 9, .dram_stride = 640, .scratchpad_stride = 1000};
  std::vector<Burst> bursts;
  for (BurstSplitter splitter(memory(16, 1), dma, 1, 2); !splitter.done();) {
    bursts.push_back(splitter.next());
  }
  EXPECT_THAT(bursts,
              ElementsAre(Burst{1530, 1003, 6}, Burst{1536, 1009, 64}, Burst{1600, 1073, 10},
                          Burst{1408, 1103, 64}, Burst{1472, 1167, 16}));
}

TEST(Bursts, ABurstCarriesEveryBeatThatItTouches) {
  EXPECT_EQ(beats_touched(16, 16, 16), 1);
  EXPECT_EQ(beats_touched(15, 2, 16), 2);
  EXPECT_EQ(beats_touched(1, 32, 16), 3);
}

TEST(ZeroedBuffer, HoldsMoreThanIsTouchedAndRefusesTheImpossible) {
  const ZeroedBuffer large(int64_t{1} << 32, "DRAM");
  EXPECT_EQ(large.data()[large.size() - 1], std::byte{0});
  EXPECT_THROW(ZeroedBuffer(int64_t{1} << 62, "DRAM"), InputError);
}

}  // namespace
}  // namespace systola::sim
