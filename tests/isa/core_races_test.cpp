// Races between cores, against lists of bytes and the full order of the instructions.
#include <bitset>

#include "isa/program/assembly.h"
#include "isa/shared_dram.h"
#include "tests/isa/support.h"
#include "tests/support/random_instruction.h"

namespace systola::isa {
namespace {

using testing::Dice;
using Bytes = std::bitset<2048>;

std::pair<DramRegion, Bytes> random_region(Dice& dice) {
  DramRegion region{.run_bytes = dice.between(1, 5)};
  const int64_t begin = dice.between(0, 60);
  std::vector<int64_t> starts{begin};
  for (DramRegion::Steps& loop : region.loops) {
    loop = {dice.between(1, 3), dice.pick<int64_t>({0, 6, 12, 16, 24, 48, 96})};
    for (const int64_t start : std::vector(starts)) {
      for (int64_t i = 1; i < loop.count; ++i) starts.push_back(start + i * loop.stride);
    }
  }
  Bytes bytes;
  for (const int64_t start : starts) {
    for (int64_t i = 0; i < region.run_bytes; ++i) bytes.set(start + i);
  }
  region.bounds = {"dram", Space::dram, true, begin, std::ranges::max(starts) + region.run_bytes};
  return {region, bytes};
}

TEST(DramRegions, ThoseThatShareAByteMayMeet) {
  Dice dice(1);
  int told_apart = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    const auto [a, a_bytes] = random_region(dice);
    const auto [b, b_bytes] = random_region(dice);
    ASSERT_TRUE(a.may_meet(b) || (a_bytes & b_bytes).none()) << trial;
    told_apart += a.bounds.overlaps(b.bounds) && !a.may_meet(b) ? 1 : 0;
  }
  EXPECT_GT(told_apart, 200);
}

TEST(DramRegions, AHistoryFindsTheLatestThatMayMeet) {
  Dice dice(2);
  DramHistory history;
  std::vector<DramRegion> all;
  for (int64_t i = 0; i < 5000; ++i) {
    const int64_t begin = dice.one_in(50) ? dice.between(0, 10 * i) : 10 * i;
    const DramRegion region{{"dram", Space::dram, true, begin, begin + 7}, 7, {}};
    const int64_t completed = dice.between(0, i / 2);
    int64_t latest = i - 1;
    while (latest >= completed && !all[latest].may_meet(region)) --latest;
    const DramHistory::Use* found = history.latest(region, completed);
    ASSERT_EQ(found != nullptr ? found->index : completed - 1, latest);
    history.add({region, i + 1, i});
    all.push_back(region);
  }
}

// Each instruction follows all before it on its core, so only the order between cores is in
// question.
class SerialCores {
 public:
  // Whether it races.
  bool add(int core, const std::string& name, const std::string& fields, const Bytes& bytes = {},
           const Bytes& awaited = {}) {
    Bytes before = seen_[core] | awaited;
    text_ += fmt::format(".core {}\n{} {}{}{}\n", core, name, fields,
                         done_[core][0].size() > 1 ? " wait.load=1" : "",
                         done_[core][1].size() > 1 ? " wait.store=1" : "");
    const bool writes = name == "store";
    bool races = false;
    for (size_t i = 0; i < steps_.size(); ++i)
      races |= !before[i] && (writes || steps_[i].first) && (steps_[i].second & bytes).any();
    done_[core][writes ? 1 : 0].push_back(seen_[core] = before.set(steps_.size()));
    steps_.emplace_back(writes, bytes);
    return races;
  }

  bool add_random(Dice& dice) {
    const int core = static_cast<int>(dice.between(0, 2));
    const int64_t peer = (core + dice.between(1, 2)) % 3;
    const auto& [loaded, stored] = done_[peer];
    const int64_t loads = dice.between(0, std::ssize(loaded) - 1);
    const int64_t stores = std::ssize(stored) - dice.between(1, stored.size() > 1 ? 2 : 1);
    if (loads + stores > 0 && dice.one_in(2)) {
      return add(core, "await", fmt::format("core={} loads={} stores={}", peer, loads, stores), {},
                 loaded[loads] | stored[stores]);
    }
    const int64_t address = dice.between(0, 60);
    return add(core, dice.one_in(2) ? "load" : "store",
               fmt::format("dram_address={} run_bytes=4", address), Bytes(0xf) << address);
  }

  std::string verdict() const { return fault(assemble(text_, "cores.s")); }
  const std::string& text() const { return text_; }

 private:
  std::string text_ = ".hardware tiny8 cores=3\n.dram bytes=16384 code=128\n";
  std::vector<std::pair<bool, Bytes>> steps_;
  // As sets of steps: what each core has seen complete, and what so many of its loads or stores
  // had.
  std::array<Bytes, 3> seen_;
  std::vector<std::array<std::vector<Bytes>, 2>> done_{
      3, {std::vector<Bytes>(1), std::vector<Bytes>(1)}};
};

TEST(CoreRaces, AreJustThoseThatNoChainOfAwaitsOrders) {
  Dice dice(3);
  for (int trial = 0; trial < 8; ++trial) {
    SerialCores cores;
    int races = 0;
    for (int step = 0; step < 80; ++step) {
      SerialCores longer = cores;
      if (longer.add_random(dice)) {
        ASSERT_THAT(longer.verdict(), HasSubstr("it must follow 'await core=")) << longer.text();
        ++races;
      } else {
        cores = longer;
      }
    }
    ASSERT_EQ(cores.verdict(), "accepted") << cores.text();
    EXPECT_GT(races, 0);
  }
}

TEST(CoreRaces, AnAwaitThatCouldNeverEndIsRefused) {
  const auto verdict = [](const std::string& await) {
    return fault(assemble(
        ".hardware tiny8 cores=2\n.dram bytes=16384 code=128\nload run_bytes=4\n.core 1\n" + await,
        "cores.s"));
  };
  EXPECT_EQ(verdict("await core=0 loads=1"), "accepted");
  EXPECT_THAT(verdict("await core=0 loads=2"), HasSubstr("only 1 come before it"));
  EXPECT_THAT(verdict("await core=1 loads=1"), HasSubstr("its own core"));
}

}  // namespace
}  // namespace systola::isa
