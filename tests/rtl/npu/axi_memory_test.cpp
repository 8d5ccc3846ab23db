// The memory must notice a master that breaks AXI, since the RTL's own manners rest on that.
#include "simulator/verilator/axi_memory.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "isa/hardware.h"

namespace systola::sim {
namespace {

class AxiMemoryTest : public ::testing::Test {
 protected:
  static AddressChannel request(uint64_t address, uint8_t beats) {
    return {address, static_cast<uint8_t>(beats - 1), 3, 1, true};
  }
  void serve() { memory_.serve(cycle_++, pins_, {}); }
  void expect_violation(const std::string& text) {
    EXPECT_THAT(
        [&] {
          while (cycle_ < 100) serve();
        },
        ::testing::ThrowsMessage<InternalError>(::testing::HasSubstr(text)));
  }

  const isa::Hardware hardware_ =
      isa::Hardware::load("tiny8", std::vector<std::string>{"dram.max_bursts=1"});
  std::vector<std::byte> contents_ = std::vector<std::byte>(8192);
  DramTiming timing_{hardware_.config()};
  AxiMemory memory_{hardware_.config(), 0, timing_, contents_, {}, nullptr};
  CorePins pins_;
  int64_t cycle_ = 0;
};

TEST_F(AxiMemoryTest, ABurstAcrossAPage) {
  pins_.data_ar = request(4088, 2);
  expect_violation("crosses 4 KiB");
}

TEST_F(AxiMemoryTest, ARequestThatIsWithdrawn) {
  pins_.fetch_ar = request(0, 4);
  pins_.data_ar = request(64, 4);
  serve();
  ASSERT_FALSE(pins_.data_ar.ready);
  pins_.fetch_ar.valid = pins_.data_ar.valid = false;
  expect_violation("LOAD changes a request");
}

TEST_F(AxiMemoryTest, ABeatThatChanges) {
  pins_.data_w.valid = true;
  serve();
  pins_.data_w.data[0] = std::byte{1};
  expect_violation("changes a beat");
}

TEST_F(AxiMemoryTest, ALastBeatThatComesEarly) {
  pins_.data_aw = request(0, 2);
  pins_.data_w.valid = pins_.data_w.last = true;
  expect_violation("wlast");
}

}  // namespace
}  // namespace systola::sim
