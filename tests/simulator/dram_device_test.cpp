// DRAM devices, against their timing constraints taken pair by pair, and against DRAMsim3's
// figures.
#include <gmock/gmock.h>

#include <map>

#include "bench/dram_patterns.h"
#include "isa/hardware.h"
#include "simulator/memory/dram_timing.h"
#include "tests/support/random_instruction.h"

namespace systola::sim {
namespace {

isa::Config with_device(const std::string& name, std::vector<std::string> settings = {}) {
  settings.push_back("dram.device=" + name);
  return isa::Hardware::load("edge16", settings).config();
}

struct Logged {
  DramChannel::Command command;
  int64_t row = 0;
  bool activates = false;
};

// The clocks that the data sheet asks for between two commands.
int64_t least_gap(const isa::DramDevice& d, const Logged& first, const Logged& second) {
  const bool same_bank = first.command.bank == second.command.bank;
  const bool same_group = first.command.bank % d.bank_groups == second.command.bank % d.bank_groups;
  if (first.activates && second.activates)
    return same_bank ? d.ras + d.rp : same_group ? d.rrd_l : d.rrd_s;
  if (first.activates) return same_bank ? d.rcd : 0;
  if (second.activates) {
    return !same_bank ? 0 : d.rp + (first.command.writes ? d.cwl + d.burst + d.wr : d.rtp);
  }
  if (first.command.writes == second.command.writes)
    return std::max(d.burst, same_group ? d.ccd_l : d.ccd_s);
  if (second.command.writes) return d.cl + d.burst + d.rtrs - d.cwl;
  return d.cwl + d.burst + (same_group ? d.wtr_l : d.wtr_s);
}

void expect_legal(const isa::DramDevice& d, const DramChannel::Log& log) {
  std::vector<Logged> all;
  for (size_t i = 0; i < log.activations.size(); ++i)
    all.push_back({log.activations[i], log.activated_rows[i], true});
  for (size_t i = 0; i < log.accesses.size(); ++i)
    all.push_back({log.accesses[i], log.accessed_rows[i]});
  std::ranges::stable_sort(all, {}, [](const Logged& one) { return one.command.clock; });

  std::map<int32_t, Logged> open;
  std::vector<int64_t> activations;
  for (size_t i = 0; i < all.size(); ++i) {
    const auto& [clock, bank, writes] = all[i].command;
    for (size_t j = i - std::min<size_t>(i, 200); j < i; ++j)
      ASSERT_GE(clock - all[j].command.clock, least_gap(d, all[j], all[i])) << j << " and " << i;
    ASSERT_TRUE(clock < d.refi || clock % d.refi >= d.rp + d.rfc) << "within a refresh: " << clock;
    if (all[i].activates) {
      open[bank] = all[i];
      activations.push_back(clock);
      ASSERT_TRUE(activations.size() < 5 || clock - activations.end()[-5] >= d.faw) << clock;
      continue;
    }
    ASSERT_EQ(open.at(bank).row, all[i].row) << clock;
    ASSERT_EQ(open.at(bank).command.clock / d.refi, clock / d.refi) << "a refresh closed it";
  }
}

TEST(DramDevice, RandomTrafficKeepsEveryConstraint) {
  for (const std::string& name : isa::dram_device_names()) {
    const isa::DramDevice device = *with_device(name).dram_device;
    for (uint64_t seed = 0; seed < 6; ++seed) {
      SCOPED_TRACE(fmt::format("{}, seed {}", name, seed));
      testing::Dice dice(seed);
      DramChannel::Log log;
      DramChannel channel(device, &log);
      int64_t address = 0;
      for (int64_t i = 0, clock = 0; i < 4000; ++i, clock += dice.between(0, 4 << seed)) {
        address =
            dice.one_in(1 + static_cast<int64_t>(seed)) ? dice.between(0, 1 << 20) : address + 64;
        if (dice.one_in(3)) {
          ASSERT_GE(channel.write(address, clock), clock);
        } else {
          ASSERT_GT(channel.read(address, clock), clock);
        }
      }
      const DramCounts counts = channel.finish();
      EXPECT_EQ(counts.activations, std::ssize(log.activations));
      EXPECT_GT(counts.accesses, 3900);
      expect_legal(device, log);
    }
  }
}

TEST(DramDevice, HasTheBandwidthOfDramSim3) {
  const std::map<std::string, std::array<double, 4>> references{
      {"lpddr4-2400", {9.16, 1.56, 9.02, 8.84}},
      {"ddr4-3200", {24.33, 2.63, 11.41, 22.57}},
      {"hbm2", {29.52, 1.24, 7.86, 26.13}}};
  for (const auto& [name, figures] : references) {
    const isa::DramDevice device = *with_device(name).dram_device;
    size_t i = 0;
    for (const std::string_view pattern : {"seq", "stride64k", "random", "mix21"}) {
      EXPECT_NEAR(bench::bandwidth_of(device, pattern, 32) / figures.at(i++), 1,
                  pattern == "mix21" ? 0.15 : 0.05)
          << name << " " << pattern;
    }
  }
}

// The cycle of the last beat of 1000 bursts that lie this far apart.
int64_t cycles_of_bursts(const isa::Config& config, int64_t stride, bool is_indexed = false) {
  DramTiming timing(config);
  BurstGrant grant;
  for (int64_t i = 0; i < 1000; ++i) {
    grant = timing.request({.presented = grant.accepted,
                            .beats = 256 / config.bus_bytes,
                            .address = i * stride,
                            .is_indexed = is_indexed});
  }
  return grant.last_beat;
}

TEST(DramDevice, ChannelsShareAStream) {
  const auto cycles = [](const std::string& channels) {
    return static_cast<double>(cycles_of_bursts(with_device("lpddr4-2400", {channels}), 256));
  };
  EXPECT_NEAR(cycles("dram.channels=1") / cycles("dram.channels=3"), 3, 0.15);
}

TEST(DramDevice, AnIndexDecidesNoCycle) {
  const isa::Config config = with_device("hbm2");
  EXPECT_LT(cycles_of_bursts(config, 256), cycles_of_bursts(config, 1 << 16));
  EXPECT_EQ(cycles_of_bursts(config, 256, true), cycles_of_bursts(config, 1 << 16, true));
}

}  // namespace
}  // namespace systola::sim
