#include "isa/program/encoding.h"

#include "tests/isa/support.h"

namespace systola::isa {
namespace {

std::vector<std::byte> encoded(const Hardware& hardware, const Instruction& instruction) {
  std::vector<std::byte> word(hardware.config().instruction_bytes, std::byte{0xff});
  encode(hardware, instruction, word);
  return word;
}

TEST(Encoding, PacksFieldsUpwardsFromBitZero) {
  const Hardware hardware = edge16();
  Dma dma{.dram_address = 0x123456789, .scratchpad_address = 0x40000, .run_bytes = 5};
  dma.loops[0] = {3, -2, 7};
  const std::vector<std::pair<int, int64_t>> widths_and_values = {
      {8, 1},        {8, 1},  {8, 2},  {8, 3},   {8, 255},
      {26, 0},       {16, 1}, {26, 0}, {16, 1},  {37, 0x123456789},
      {19, 0x40000}, {19, 5}, {16, 3}, {38, -2}, {19, 7},
      {16, 1},       {57, 0}, {16, 1}};
  std::vector<std::byte> expected(128);
  int position = 0;
  for (const auto& [width, value] : widths_and_values) {
    for (int bit = 0; bit < width; ++bit, ++position) {
      expected[position / 8] |= static_cast<std::byte>((value >> bit & 1) << position % 8);
    }
  }
  EXPECT_EQ(encoded(hardware, {hardware.find("load")->opcode, {1, 2, 3, 255}, dma}), expected);
}

TEST(Encoding, DecodesWhatItEncodes) {
  std::mt19937 random(3);
  for (const Hardware& hardware :
       {Hardware::load("tiny8"), Hardware::load("server64"),
        edge16({"isa.count_bits=4", "isa.wait_bits=1", "scratchpad.kib=1", "dram.mib=1"}),
        edge16({"isa.count_bits=24", "isa.wait_bits=16", "scratchpad.kib=1048576",
                "dram.mib=1048576"})}) {
    for (int trial = 0; trial < 2000; ++trial) {
      const Instruction instruction = arbitrary_instruction(hardware, random);
      ASSERT_TRUE(decode(hardware, encoded(hardware, instruction)) == instruction);
    }
  }
}

TEST(Encoding, EveryBitOfAWordMatters) {
  std::mt19937 random(4);
  const Hardware hardware = edge16();
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<std::byte> word = encoded(hardware, arbitrary_instruction(hardware, random));
    word[pick(random, 0, 127)] ^= static_cast<std::byte>(1 << pick(random, 0, 7));
    Instruction decoded;
    if (refusal([&] { decoded = decode(hardware, word); }) != "accepted") continue;
    ASSERT_EQ(encoded(hardware, decoded), word);
  }
  EXPECT_THAT(refusal([&] { decode(hardware, std::vector<std::byte>(128)); }),
              HasSubstr("no opcode 0x00"));
}

TEST(Encoding, NeverTruncates) {
  const Hardware hardware = edge16();
  const auto problem = [&](const char* name, const auto& fields, int64_t wait = 0) {
    return refusal([&] { encoded(hardware, {hardware.find(name)->opcode, {wait}, fields}); });
  };
  EXPECT_EQ(problem("matmul", Matrix{.depth = 65535}), "accepted");
  EXPECT_THAT(problem("matmul", Matrix{.depth = 65536}), HasSubstr("depth is 65536"));
  EXPECT_THAT(problem("matmul", Matrix{.depth = 0}), HasSubstr("depth is 0"));
  EXPECT_THAT(problem("matmul", Matrix{.weight_stride = -1}), HasSubstr("weight_stride"));
  EXPECT_THAT(problem("load", Dma{}, 256), HasSubstr("wait.load is 256"));
  EXPECT_THAT(problem("load", Dma{.index_limit = 1}), HasSubstr("no field index_limit"));
  EXPECT_THAT(problem("move", Vector{.first_type = DType::i64}), HasSubstr("first_type"));
  EXPECT_THAT(problem("move", Dma{}), HasSubstr("another engine"));
}

TEST(Encoding, FieldsHoldWhatTheMemoriesNeed) {
  const Hardware hardware =
      edge16({"isa.count_bits=4", "scratchpad.kib=4", "accumulator.kib=4096"});
  for (const char* field : {"run_bytes", "scratchpad_address", "scratchpad_stride2"}) {
    EXPECT_GE(hardware.field_max(Engine::store, field), 4096) << field;
  }
  for (const Engine engine : {Engine::matrix, Engine::vector}) {
    for (const char* field : {"width", "pitch", "x_origin", "x_step", "kx_step"}) {
      EXPECT_GE(hardware.field_max(engine, field), 4096) << field;
    }
    for (const char* field : {"height", "y_origin", "y_step", "ky_step", "taps_y", "taps_x"}) {
      EXPECT_EQ(hardware.field_max(engine, field), 65535) << field;
    }
    for (const char* field : {"out_height", "out_width", "channels"}) {
      EXPECT_EQ(hardware.field_max(engine, field), 15) << field;
    }
    EXPECT_EQ(hardware.field_max(engine, "wait"), 255);
  }
  EXPECT_GE(hardware.field_max(Engine::vector, "first.address"), 65536);
  EXPECT_THAT(refusal([&] { hardware.field_max(Engine::load, "depth"); }), HasSubstr("no field"));
}

}  // namespace
}  // namespace systola::isa
