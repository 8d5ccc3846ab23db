#include <chrono>

#include "isa/check/checker.h"
#include "isa/check/effort.h"
#include "isa/program/assembly.h"
#include "tests/isa/support.h"

namespace systola::isa {
namespace {

// On edge16, where a scratchpad bank has 16384 bytes and an accumulator bank 512 rows.
Program program_of(const std::string& lines) {
  return assemble(".hardware edge16\n.dram bytes=65536 code=32768\n" + lines, "t.s");
}

struct Case {
  const char* lines;
  const char* verdict;
};

void expect_verdicts(const std::vector<Case>& cases) {
  for (const Case& each : cases) {
    EXPECT_THAT(fault(program_of(each.lines)), HasSubstr(each.verdict)) << each.lines;
  }
}

TEST(Checker, KeepsEveryAccessInBounds) {
  expect_verdicts({
      {"", "accepted"},
      {"load dram_address=65535 scratchpad_address=262143", "accepted"},
      {"load dram_address=65535 run_bytes=2", "DRAM bytes 65535 to 65536) is out of bounds"},
      {"load scratchpad_address=262143 run_bytes=2", "the scratchpad has 262144 bytes"},
      {"load dram_address=8 count1=3 dram_stride1=-4", "accepted"},
      {"load dram_address=7 count1=3 dram_stride1=-4", "DRAM bytes -1"},
      {"gather index_address=64 index_limit=257 dram_stride2=256", "out of bounds"},
      {"matmul weight_address=16384 accumulator_row=1023 channels=16", "accepted"},
      {"matmul weight_address=16384 accumulator_row=1023 channels=17", "has 1024 rows"},
      {"move(x=channel@262141)", "per-channel operand"},
      {"move(x=row@4294967295)", "per-row operand"},
      {"sum(x=0) first.taps_y=65535 first.ky_step=65535", "beyond 32 bits"},
  });
}

TEST(Checker, ProvesEveryValueOfAnArgument) {
  expect_verdicts({
      {".argument n min=0 max=7\nload sets0=dram_address dram_address=65528", "accepted"},
      {".argument n min=0 max=8\nload sets0=dram_address dram_address=65528", "out of bounds"},
      {".argument n min=1 max=8\nload sets0=dram_address from0=2", "counts from 2"},
      {".argument n min=0 max=9\nstore sets0=dram_address scale0=100 dram_address=32000", "code"},
      {".argument n min=0 max=4\nstore sets0=dram_address\nload dram_address=4 "
       "scratchpad_address=65536",
       "race"},
      {".argument n min=0 max=3\nstore sets0=dram_address\nload dram_address=4 "
       "scratchpad_address=65536",
       "accepted"},
      {"load sets0=skip", "the program declares 0"},
      {".argument n min=0 max=1\nload sets0=depth", "no argument can set its depth"},
      {".argument n min=0 max=1\nload sets0=count0 sets1=count0", "two arguments"},
      {".argument n min=0 max=1\nsum(x=0) sets0=skip suspend\nsum(x=0) resume",
       "no argument may skip"},
      {".argument n min=2 max=1", "runs from 2 to 1"},
      {".argument n min=0 max=1\n.argument n min=0 max=1", "two arguments are called"},
      {"load\n.entry late\nload", "must hold all the instructions"},
      {".entry a\n.entry a", "empty or taken"},
      {".state s address=65000 bytes=537", "state 's'"},
      {"matmul4 weight_address=16384 channels=8", "no multiple of 16"},
  });
}

// A limit is bad input and no fault, or a model that passed one would be a bug of the compiler.
TEST(Checker, RefusesWhatWouldKeepASimulatorForHours) {
  const std::vector<Case> cases{
      {"load count0=16384 count1=16384", "accepted"},
      {"load count0=16384 count1=16384 count2=2",
       "(load, in layer 'program'): its loops take 536870912 steps"},
      {"load count0=65535 count1=65535 count2=65535", "the most that can be simulated"},
      {"sum(x=0) first.taps_y=65535 first.taps_x=65535", "its loops take 4294836225 steps"},
      {"matmul weight_address=16384 data.taps_y=65535 data.taps_x=65535", "its loops take"},
  };
  for (const Case& each : cases) {
    EXPECT_THAT(refusal([&] { check(program_of(each.lines)); }), HasSubstr(each.verdict));
  }
  std::string loads;
  for (int i = 0; i < 64; ++i) loads += "load count0=16384 count1=16384 run_bytes=256\n";
  EXPECT_THAT(refusal([&] { check(program_of(loads)); }), HasSubstr("passes 4398046511104 cycles"));
  EXPECT_THAT(fault(assemble(".hardware tiny8 isa.count_bits=24\n.dram bytes=65536\n"
                             "sum(x=1) channels=16777215 across_channels",
                             "t.s")),
              HasSubstr("16777215 channels, more than the on-chip memories could hold"));
}

TEST(Effort, CountsBurstsAlwaysAndOperatorsOnlyWithValues) {
  const Program program = program_of(
      "load count0=5 run_bytes=257\n"
      "matmul depth=65 channels=129 data.out_width=7\n"
      "move(x=0) channels=65\n"
      "scale_add(x=0, s=0, r=0, t=0) first.out_height=100");
  EXPECT_EQ(simulation_steps(program, Simulation::timing), 5 * 2);
  EXPECT_EQ(simulation_steps(program, Simulation::values), 5 * 2 + 2 * 3 * 7 + 2 + 3 * 100);
}

TEST(Checker, RefusesFieldsThatContradictEachOther) {
  expect_verdicts({
      {"matmul weight_address=16383", "share bank 0"},
      {"depthwise weight_address=16384 depth=2", "depth is 2"},
      {"depthwise2d weight_address=16384 data.taps_y=4", "the most are 3 by 5"},
      {"depthwise2d weight_address=16384 data.taps_y=2 data.out_width=17", "buffers hold 16"},
      {"depthwise2d weight_address=16384 data.taps_x=2 data.out_width=2 data.x_step=1",
       "as far apart as its positions"},
      {"depthwise2d weight_address=16384 depth=256", "the most is 255"},
      {"matmul weight_address=16384 data_zero_point=-1", "uint8 takes 0 to 255"},
      {"matmul weight_address=16384 weight_signed weight_zero_point=128", "int8 takes -128 to 127"},
      {"add(a=first, b=second) second.address=64 result.address=128", "not serial"},
      {"add(a=first, b=second) second.address=64 result.address=128 serial", "accepted"},
      {"add(a=first, b=second) from_accumulator result.address=128", "accepted"},
      {"move(x=first) first.width=8 result.address=7", "overlaps its first stream"},
      {"move(x=0) first.width=8 result.address=7", "accepted"},
      {"move(x=0) channels=2 first.out_width=2 result.x_stride=7", "overlaps itself"},
      {"move(x=0) channels=2 first.out_width=2 result.x_stride=8", "accepted"},
      {"sum(x=first) from_accumulator tile_channels=2 channels=3 suspend", "span tiles of 2"},
      {"move(x=0) first.taps_x=2", "one tap"},
      {"move(x=0) across_channels", "does not reduce"},
      {"move(x=0) source1=first", "operand 1 is set"},
      {"move(x=0) result.zero_point=1", "float32 takes 0 to 0"},
      {"move(x=first) has_bias result.address=64", "int32 first stream"},
      {"move(x=first) from_accumulator tile_channels=17", "16 columns"},
      {"sum(x=first) from_accumulator first.taps_y=2", "one tap"},
      {"gather index_limit=1 index_address=3 run_bytes=4", "overlaps its indices"},
  });
}

TEST(Checker, RefusesWhatADisabledModeCannotDo) {
  const std::vector<Case> cases{
      {"matmul weight_address=16385 data.address=32 data.x_origin=-16", "accepted"},
      {"matmul weight_address=16384 data.address=8", "data.address is 8, but without unaligned"},
      {"matmul weight_address=16384 data.pitch=24", "must be a multiple of 16"},
      {"depthwise weight_address=16384 data.x_origin=-3", "data.x_origin is -3"},
      {"matmul weight_address=16384 data.x_step=3", "data.x_step"},
      {"matmul weight_address=16384 data.kx_step=3", "data.kx_step"},
      {"matmul_t weight_address=16384 data_batch_stride=3", "data_batch_stride"},
      {"add(a=first, b=second) from_accumulator result.address=128", "without fused_residual"},
      {"add(a=first, b=second) from_accumulator result.address=128 serial", "accepted"}};
  for (const Case& each : cases) {
    Program program = program_of(each.lines);
    EXPECT_EQ(fault(program), "accepted");
    program.hardware = edge16({"disable=unaligned_reads,fused_residual"});
    EXPECT_THAT(fault(program), HasSubstr(each.verdict)) << each.lines;
  }
}

TEST(Checker, LetsNoIndexChangeTheTiming) {
  const auto verdict = [](const std::string& fields) {
    return fault(program_of("gather index_address=4096 index_limit=4 " + fields));
  };
  EXPECT_EQ(verdict("dram_stride2=768 dram_address=5 run_bytes=700"), "accepted");
  EXPECT_EQ(verdict("dram_stride2=32 dram_address=40 run_bytes=24"), "accepted");
  EXPECT_EQ(verdict("dram_stride2=-32 dram_address=96 run_bytes=32"), "accepted");
  for (const char* fields : {"dram_stride2=32 dram_address=40 run_bytes=25", "dram_stride2=8",
                             "dram_stride2=48", "dram_stride2=32 count0=2 dram_stride0=32"}) {
    EXPECT_THAT(verdict(fields), HasSubstr("would depend on an index")) << fields;
  }
}

TEST(Checker, PairsSuspendWithResume) {
  expect_verdicts({
      {"sum(x=1) suspend\nmove(x=0)\nsum(x=2) resume suspend\nsum_of_products(a=1, b=2) resume",
       "accepted"},
      {"sum(x=1) suspend across_channels channels=99\nsum(x=1) resume across_channels", "accepted"},
      {"sum(x=1) resume", "no reduction is suspended"},
      {"sum(x=1) suspend\nmove(x=0)", "instruction 0 (sum, in layer 'program'): it suspends"},
      {"sum(x=1) suspend\nsum(x=1)", "must resume"},
      {"sum(x=1) suspend\nmaximum(x=1) resume", "differs"},
      {"sum(x=1) suspend\nsum(x=1) resume sum_shift=1", "differs"},
      {"sum(x=1) suspend\nsum(x=1) resume channels=2", "differs"},
      {"sum(x=1) suspend\nsum(x=1) resume across_channels", "differs"},
      {"sum(x=1) suspend channels=17", "16 lanes"},
      {"sum(x=1) suspend first.out_width=2", "one output position"},
  });
}

TEST(Checker, ExplainsRaces) {
  EXPECT_EQ(fault(program_of(".layer copy\nload run_bytes=8\nload scratchpad_address=64\n"
                             "store dram_address=64 run_bytes=4")),
            "instruction 2 (store, in layer 'copy'): it races with instruction 0 (load, in layer "
            "'copy'): its source (scratchpad bytes 0 to 3) overlaps that one's destination "
            "(scratchpad bytes 0 to 7); it needs wait.load=2");
  expect_verdicts({
      {"load\nmove(x=0) result.address=64", "shares the write port of bank 0"},
      {"load\nstore dram_address=64 scratchpad_address=64", "accepted"},
      {"store\nload scratchpad_address=64", "DRAM bytes 0 to 0"},
      {"move(x=0)\nmove(x=first) result.address=64", "needs wait.vector=1"},
      {"move(x=first) result.address=64\nmove(x=0)", "accepted"},
      {"load\nmove(x=0) wait.load=1 result.address=64\nstore wait.vector=1", "accepted"},
      {"load\nmove(x=0) wait.load=2", "only 1 load instructions come before it"},
      {"load wait.load=1", "only 0 load instructions"},
  });
}

TEST(Checker, GuardsTheMemoryMap) {
  expect_verdicts({
      {"store dram_address=32895", "overwrites the code"},
      {"store dram_address=32896", "accepted"},
      {".constant w type=int8 shape=2 address=8\n.bytes 0102\nstore run_bytes=9",
       "overwrites the constant 'w'"},
      {".constant w type=int8 shape=2 address=32767\n.bytes 0102\nload", "overlaps"},
      {".constant w type=int8 shape=2 address=65535\n.bytes 0102", "out of bounds"},
      {".input x type=float32 shape=2x2 address=65520", "accepted"},
      {".input x type=float32 shape=2x2 address=65521", "the input 'x'"},
      {".input x type=float32 shape=2 address=32764\nload", "overlaps the code"},
      {".output y type=int8 shape=2 address=-1", "the output 'y'"},
      {".output y type=int8 shape=2x0 address=65536", "accepted"},
      {".output y type=int8 shape=2x2 strides=1 address=0", "2 axes but 1 strides"},
      {".output y type=int8 shape=2 strides=-1 address=8", "negative"},
      {".output y type=int8 shape=9 strides=0x7fffffffffffffff address=0", "64 bits"},
      {".output y type=int8 shape=9999999999999 strides=0 address=0", "more than DRAM"},
      {".input x type=float32 shape=1 address=0 stored=int64 factor=2", "cannot store int64"},
      {".layer a macs=-1", "MACs"},
  });
  const auto edited = [](const std::function<void(Program&)>& edit) {
    Program program = program_of("load");
    edit(program);
    return fault(program);
  };
  EXPECT_THAT(edited([](Program& p) { p.code_address = 64; }), HasSubstr("multiple of 128"));
  EXPECT_THAT(edited([](Program& p) { p.code_address = 65536; }), HasSubstr("the code"));
  EXPECT_THAT(edited([](Program& p) { p.dram_bytes = int64_t{1} << 37; }), HasSubstr("dram.mib"));
  EXPECT_THAT(edited([](Program& p) { p.instruction_layers = {}; }), HasSubstr("layers"));
  EXPECT_THAT(edited([](Program& p) { p.instruction_layers = {1}; }), HasSubstr("layer is 1"));
  EXPECT_THAT(edited([](Program& p) { p.instructions[0].opcode = 999; }), HasSubstr("no opcode"));
}

TEST(Checker, FaultsOnWildFieldsAndNeverFailsOtherwise) {
  std::mt19937 random(8);
  Program program = program_of("load");
  int faults = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    program.instructions[0] = arbitrary_instruction(program.hardware, random);
    program.instructions[0].waits = {};
    std::string verdict;
    try {
      verdict = fault(program);
    } catch (const InputError& beyond_a_limit) {
      verdict = beyond_a_limit.what();
      EXPECT_THAT(verdict, HasSubstr("the most that can be simulated"));
    }
    faults += verdict.starts_with("instruction 0 (") ? 1 : 0;
  }
  EXPECT_GT(faults, 2900);
}

// Neither engine ever waits for the other, so comparing pairs would take minutes.
TEST(Checker, StaysQuickWhenEnginesDriftApart) {
  constexpr int64_t kPairs = 50000;
  Program program = program_of("load scratchpad_address=16384\nstore");
  const std::vector<Instruction> pair = std::exchange(program.instructions, {});
  for (int64_t i = 0; i < 2 * kPairs; ++i) {
    std::get<Dma>(program.instructions.emplace_back(pair[i % 2]).fields).dram_address = i;
  }
  program.instruction_layers.resize(2 * kPairs);
  program.code_address = 1 << 20;
  program.dram_bytes = 1 << 24;
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(fault(program), "accepted");
  EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(5));

  std::get<Dma>(program.instructions.back().fields).dram_address = 1234;
  EXPECT_THAT(fault(program), HasSubstr("races with instruction 1234 "));
}

}  // namespace
}  // namespace systola::isa
