#include "core/io/files.h"
#include "isa/generate/manual.h"
#include "isa/hardware_state.h"
#include "tests/isa/support.h"

namespace systola::isa {
namespace {

Hardware load_edited(std::string_view from, std::string_view to) {
  auto isa = read_description(replaced(read_file(source_path("isa/npu.yaml")), from, to), "e.yaml");
  check_base_set(*isa);
  return make_hardware("edited", isa, read_choices("edge16", *isa));
}

TEST(Description, RefusesMistakesWithTheLine) {
  struct Edit {
    const char *from, *to, *message;
  };
  const std::vector<Edit> edits = {
      {"opcode: 0x03", "opcode: 0x01", "of 'store' collides with that of 'load'"},
      {"bytes: {bits: bits(scratchpad_bytes),", "bytes: {bits: 18,", "is too narrow"},
      {"element: {bits: 3", "element: {bits: 2", "first_type is too narrow"},
      {"opcode: {bits: 8}", "opcode: {bits: 5}", "does not fit in 5 bits"},
      {"opcode: {bits: 8}", "opcode: {bits: 64}", "from 1 to 48 bits"},
      {"count: {bits: isa.count_bits, min: 1}", "count: {bits: 8}", "that count0 cannot take"},
      {"      pitch: [", "      pich: [", "did you mean 'data.pitch'"},
      {"depth: [count", "depth: [cuont", "did you mean 'count'"},
      {"optional: true", "optinal: true", "did you mean 'optional'"},
      {"issue: 10", "issue: 4 +", "expected a number"},
      {"issue: 10", "issue: depth", "'depth' is not defined"},
      {"default: 65536", "default: queue.depth", "not defined before it is used"},
      {"{engine: store", "{engine: load", "only the store engine"},
      {"{add: 5,", "{add: 5, div: 9,", "no operator 'div'"},
      {"expr: erf(x),", "expr: erf(x), optional: true,", "mandatory vector instruction for erf"},
      {"version: 2", "version: 3", "version 3"},
  };
  for (const Edit& edit : edits) {
    EXPECT_THAT(
        refusal([&] { load_edited(edit.from, edit.to); }),
        ::testing::AllOf(::testing::ContainsRegex("^e.yaml:[0-9]+: "), HasSubstr(edit.message)));
  }
}

TEST(Description, CannotTalkTheToolsOutOfTheirBounds) {
  EXPECT_THAT(refusal([] { load_edited("scratchpad.banks * bank_bytes", "20 * bank_bytes"); }),
              HasSubstr("contradict"));
  EXPECT_THAT(refusal([] { load_edited("min(peak_bandwidth, cores * dram.bus_bytes)", "0"); }),
              HasSubstr("bandwidth"));
}

TEST(Description, RefusesInstructionsWithoutEnd) {
  const std::string anchor = "  - {name: mul_add,";
  std::string doubling = "  - {name: f0, operands: [x], expr: x * x}\n";
  std::string many;
  for (int i = 1; i <= 1024; ++i) {
    if (i < 60)
      doubling += fmt::format("  - {{name: f{0}, operands: [x], expr: f{1}(f{1}(x))}}\n", i, i - 1);
    many += fmt::format("  - {{name: f{}, operands: [x], expr: x}}\n", i);
  }
  EXPECT_THAT(refusal([&] { load_edited(anchor, doubling + anchor); }), HasSubstr("2048 terms"));
  EXPECT_THAT(refusal([&] { load_edited(anchor, many + anchor); }),
              HasSubstr("at most 1024 instructions"));
}

TEST(Description, IsTheOnlySourceOfOpcodesWidthsAndCycles) {
  EXPECT_EQ(load_edited("opcode: 0x03", "opcode: 0x07").find("store")->opcode, 7);
  EXPECT_EQ(load_edited("index_count: {bits: 31", "index_count: {bits: 5")
                .field_max(Engine::load, "index_limit"),
            31);
  const Hardware slow = load_edited("issue: 10", "issue: 3 * count2");
  Dma dma;
  dma.loops[2].count = 5;
  EXPECT_EQ(slow.timing({.opcode = slow.find("gather")->opcode, .fields = dma}).issue_cycles, 15);
}

TEST(Description, GivesEveryMemberAField) {
  const Hardware hardware = edge16();
  for (const auto& [semantics, layout] : hardware.state().parameters.layouts) {
    // These share a format: 12 members of a transfer, 2 of its indices and 3 of a peer.
    const std::map<Semantics, size_t> absent{{Semantics::load, 5},
                                             {Semantics::store, 5},
                                             {Semantics::gather, 3},
                                             {Semantics::await, 14}};
    EXPECT_EQ(layout.absent_slots.size(), absent.contains(semantics) ? absent.at(semantics) : 0)
        << layout.name;
  }
}

TEST(Manual, IsCurrent) {
  const std::string text = manual(edge16());
  if (regenerating("manual")) write_file(source_path("docs/isa.md"), text);
  EXPECT_TRUE(read_file(source_path("docs/isa.md")) == text)
      << "run: SYSTOLA_REGENERATE=manual build/bin/isa_tests";
}

TEST(Manual, ShowsAConfigurationsOwnInstructions) {
  const std::string text =
      manual(Hardware::load(source_path("tests/isa/samples/configuration_v1.yaml")));
  EXPECT_THAT(text, HasSubstr("| `softsign` | 0x80 | x | `x * recip(1 + abs(x))` |  | 42 |"));
  EXPECT_THAT(text, ::testing::Not(HasSubstr("`sigmoid`")));
}

}  // namespace
}  // namespace systola::isa
