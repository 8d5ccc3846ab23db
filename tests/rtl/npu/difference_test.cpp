#include "explore/difference.h"

#include <gmock/gmock.h>

#include "simulator/functional/functional.h"
#include "simulator/systemc/systemc_model.h"
#include "tests/simulator/programs.h"
#include "tests/support/random_program.h"

namespace systola::sim {
namespace {

TEST(WriteLog, DependsOnFinalBytesAndTheirAddressesAlone) {
  const isa::Program program = testing::random_program(isa::Hardware::load("tiny8"), 1, 0);
  const auto digest = [&](const std::vector<std::pair<int64_t, std::string>>& writes) {
    WriteLog log(program);
    for (const auto& [address, text] : writes)
      log.record(0, address, std::as_bytes(std::span(text)));
    return std::move(log).finish().digests[0];
  };
  const uint64_t whole = digest({{62, "abcd"}});
  EXPECT_EQ(whole, digest({{65, "d"}, {62, "axc"}, {63, "b"}}));
  EXPECT_NE(whole, digest({{63, "abcd"}}));
  EXPECT_NE(whole, digest({{62, "abdc"}}));
  EXPECT_NE(whole, digest({{62, "abcd"}, {66, std::string(1, '\0')}}));
}

TEST(WriteLog, IsTheSameFromBothModels) {
  const isa::Program program = testing::random_program(isa::Hardware::load("tiny8"), 2);
  WriteLog functional(program);
  WriteLog systemc(program);
  Dram first(program);
  Dram second(program);
  run_functional(program, first, {}, &functional);
  run_systemc(program, &second, {}, &systemc);
  const std::vector<uint64_t> digests = std::move(functional).finish().digests;
  EXPECT_LT(std::ranges::count(digests, 0), std::ssize(digests) / 4);
  EXPECT_EQ(digests, std::move(systemc).finish().digests);
}

TEST(TimeDifference, NamesTheEarliestInTime) {
  ProgramWriter writer(isa::Hardware::load("tiny8"));
  writer.add("load", isa::Dma{.run_bytes = 4096});
  writer.add("store", isa::Dma{.dram_address = 8192, .scratchpad_address = 8192});
  const isa::Program program = writer.checked();
  const Timeline timeline = run_systemc(program, nullptr);
  const auto difference = [&](const Timeline& other) {
    return explore::time_difference(program, {"a", "b"}, timeline, other).value_or("none");
  };
  Timeline other = timeline;
  EXPECT_EQ(difference(other), "none");
  ++other.instructions[0].end;
  EXPECT_THAT(difference(other), ::testing::HasSubstr("instruction 0 (load)"));
  ++other.instructions[1].start;
  EXPECT_THAT(difference(other), ::testing::HasSubstr("instruction 1 (store)"));
}

}  // namespace
}  // namespace systola::sim
