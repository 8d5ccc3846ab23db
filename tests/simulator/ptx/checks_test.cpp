// Each check fires, and passes a legal twin of the same kernel.
#include <random>

#include "tests/simulator/ptx/kernels.h"
#include "tests/support/seeds.h"

namespace systola::sim::ptx {
namespace {

// The '#' in the body stands for `wrong` and then for `right`.
template <class Error = ProgramFault>
void twins(Sample sample, const std::string& wrong, const std::string& right,
           const std::string& message) {
  Sample legal = sample;
  legal.body.replace(legal.body.find('#'), 1, right);
  EXPECT_NO_THROW(run(legal)) << legal.body;
  sample.body.replace(sample.body.find('#'), 1, wrong);
  expect_error<Error>(sample, message);
}

constexpr const char* kBarrier = "bar.sync 0;";

TEST(PtxChecks, Bounds) {
  twins({"ld.global.u32 %r0, [%mine+#];", 64}, "3844", "3840",
        "kernel k, PTX line 7, block 0, thread 63: out of bounds: a global load of 4 bytes at byte "
        "4096 of allocation 0");
  twins({"st.u8 [%base+#], 1;"}, "-1", "0", "at byte -1 of allocation 0");
  twins({"ld.global.u8 %r0, [#];"}, "%d0", "%base", "out of bounds");
  twins({"st.shared.u32 [%slot+#], 1;", 256}, "4", "0",
        "thread 255: out of bounds: a shared store");
  twins({".local .b32 own[2]; st.local.u32 [own+#], 1;", 2}, "8", "4", "out of bounds: a local");
  twins({.body = "ld.const.u8 %r0, [c+#];", .declarations = ".const .b8 c[3];"}, "3", "2",
        "out of bounds: a const");
  twins({.body = "cvta.const.u64 %d0, c; #", .declarations = ".const .b8 c[3];"}, "st.u8 [%d0], 1;",
        "ld.u8 %r0, [%d0];", "read-only");
  twins<InputError>({"ld.param.u64 %d0, [words+#];"}, "8", "0", "out of bounds");
}

TEST(PtxChecks, Alignment) {
  twins({"ld.global.v4.f32 {%r0, %r1, %r2, %r3}, [%base+#];"}, "8", "16", "misaligned: a global");
  twins({"st.shared.v2.u32 [#], {1, 2};"}, "tile+4", "tile+8", "misaligned: a shared");
  twins({"ld.# %d0, [%mine];", 2}, "u64", "u32", "thread 1: misaligned");
  twins({".local .align # .b8 own[8]; st.local.u64 [own], 1;"}, "4", "8", "misaligned: a local");
}

TEST(PtxChecks, UnwrittenSharedMemory) {
  twins({"st.shared.# [tile], 1; bar.sync 0; ld.shared.u32 %r0, [tile];"}, "u16", "u32",
        "unwritten shared memory, byte 2 of tile");
  twins({.body = "mov.u32 %r0, %ctaid.x; setp.lt.u32 %p0, %r0, #; @%p0 st.shared.u8 [tile], 1;"
                 "ld.shared.u8 %r0, [tile];",
         .blocks = 2},
        "1", "2", "block 1, thread 0: it reads unwritten");
}

TEST(PtxChecks, Races) {
  twins({"mov.u32 %r0, tile; add.u32 %r0, %r0, #; st.shared.u8 [%r0], 1;", 4}, "0", "%t",
        "thread 1: a race in shared memory: it writes byte 0 of tile, which thread 0 wrote");
  for (const int distance : {1, 32}) {  // within a warp, and between warps
    const std::string other = fmt::format(
        "xor.b32 %r1, %t, {}; mov.u32 %r2, tile; mad.lo.u32 %r2, %r1, 4, %r2;"
        "st.shared.u32 [%slot], 1;",
        distance);
    twins({other + "bar.sync 0; bar.sync 0; st.shared.u32 [%slot], 1; # ld.shared.u8 %r0, [%r2+3];",
           64},
          "", kBarrier, "a race");
    twins({other + "bar.sync 0; ld.shared.u8 %r0, [%r2+3]; # st.shared.u32 [%slot], 2;", 64}, "",
          kBarrier, "a race");
    twins({other + "# st.shared.u8 [%r2+3], 2;", 64}, "", kBarrier, "a race");
  }
  twins({"st.shared.u32 [%slot], 1; bar.sync 0; ld.shared.u32 %r0, [tile+4]; #"
         "st.shared.u32 [%slot], 2; ld.shared.u32 %r0, [%slot];",
         2},
        "", kBarrier, "byte 4 of tile, which other threads read");
}

TEST(PtxChecks, DivergentBarriers) {
  twins({"setp.ge.u32 %p0, %t, #; @%p0 ret; bar.sync 0;", 64}, "32", "64",
        "a divergent barrier: thread 32 has exited");
  twins({"setp.ge.u32 %p0, %t, #; @%p0 bra other; bar.sync 0; ret;\nother: bar.sync 0;", 64}, "5",
        "0", "a divergent barrier");
}

TEST(PtxChecks, DivergentShufflesAndMma) {
  twins({"setp.lt.u32 %p0, %t, 16; @%p0 shfl.sync.bfly.b32 %r0, %t, 1, 31, #;", 32}, "-1", "0xffff",
        "a divergent shfl: thread 16 has exited");
  twins({"shfl.sync.idx.b32 %r0, %t, 0, 31, #;", 2}, "1", "3", "thread 1: its shfl's mask");
  twins({"setp.lt.u32 %p0, %t, #; @%p0 mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32"
         " {%r0, %r1}, {%t}, {%t}, {%t, %t};",
         32},
        "31", "32", "a divergent mma: thread 31 has exited");
}

TEST(PtxChecks, EndlessLoops) {
  twins({"again: add.u32 %t, %t, #; setp.lt.u32 %p0, %t, 999; @%p0 bra again;", 32}, "0", "1",
        "seems to hang");
}

TEST(PtxRefusals, NameTheLine) {
  for (const char* opcode : {"add.f32", "add.rz.f32", "add.rn.ftz.f32", "div.approx.f32",
                             "add.sat.s32", "atom.add.u32", "add.s32.s32", "cvt.f32.s32"}) {
    expect_error<InputError>(
        {fmt::format("{} %r0, %r1, %r2;", opcode)},
        fmt::format("line 7: the simulator does not have the instruction '{}'", opcode));
  }
  twins<InputError>({"mov.u32 #, 1;"}, "%r16", "%r15", "'%r16' is not declared");
  twins<InputError>({"mov.u32 #, 1;"}, "%d0", "%r0", "a 64-bit register");
  twins<InputError>({"bra #; here:"}, "there", "here", "the label 'there' of line 7");
  expect_error<InputError>({.body = "max.NaN.f32 %r0, %r0, %r0;", .sm = 75}, "needs sm_80");
  expect_error<InputError>({.body = "add.s16x2 %r0, %r0, %r0;", .sm = 86}, "needs sm_90");
}

TEST(PtxRefusals, KeepTheHardwaresLimits) {
  twins<InputError>({".shared .b8 more[#]; st.shared.u8 [more], 1;"}, "48129", "48128",
                    "49153 bytes of shared memory");
  expect_error<InputError>({"", 257}, "1 to 256 threads");
  expect_error<InputError>({.blocks = 0}, "a grid has 1 to");
  Machine machine(".version 7.0 .target sm_75 .address_size 64 .entry k() .reqntid 64 {}");
  const uint64_t address = machine.allocate(8);
  EXPECT_NO_THROW(machine.launch("k", 1, 64, {}));
  EXPECT_THROW(machine.launch("k", 1, 32, {}), InputError);
  EXPECT_THROW(machine.launch("k", int64_t{1} << 31, 64, {}), InputError);
  EXPECT_THROW(machine.launch("k", 1, 64, {&address, 1}), InputError);
  EXPECT_THROW(machine.launch("other", 1, 64, {}), InputError);
  EXPECT_THROW(machine.memory(address + 1, 8), InputError);
}

TEST(PtxRefusals, DamagedTextIsRefusedOrFaultsOrRuns) {
  Sample sample = {R"(.local .align 8 .b8 own[16]; ld.global.v2.u16 {%h0, %h1}, [%mine+8];
    mov.b32 %r0, {%h0, %h1}; st.shared.u32 [%slot], %r0; bar.sync 0; ld.shared.u32 %r1, [tile+12];
    again: cvt.rn.f32.s32 %r2, %r1; fma.rn.f32 %r3, %r2, 0f3F800000, %r2; add.s32 %r1, %r1, 1;
    setp.lt.u32 %p0, %r1, %t; @%p0 bra again; shfl.sync.down.b32 %r4|%p1, %r3, 1, 31, -1;
    mma.sync.aligned.m8n8k16.row.col.s32.s8.u8.s32 {%r5, %r6}, {%r4}, {%r0}, {%r1, %r2};
    ld.const.s8 %d0, [c+1]; div.s64 %d1, %base, %d0; st.local.u64 [own+8], %d1;)",
                   64};
  sample.declarations = ".const .align 2 .b8 c[4] = {1, 255};";
  const std::string whole = sample.text();
  run(sample);
  int ran = 0, refused = 0, faulted = 0;
  for (uint64_t seed = 0; seed < test::seed_count(5000); ++seed) {
    std::mt19937 random(seed);
    std::string text = whole;
    const auto anywhere = [&] { return random() % whole.size(); };
    const size_t place = anywhere();
    switch (seed % 5) {
      case 0: text[place] = static_cast<char>(random()); break;
      case 1: text.erase(place, 1 + random() % 20); break;
      case 2: text.insert(place, whole.substr(anywhere()).substr(0, random() % 30)); break;
      case 3: text.resize(place); break;
      default:
        text.insert(std::min(text.find_first_of("0123456789", place), text.size()),
                    std::to_string(random() >> seed % 32));
    }
    try {
      run_text(text, sample);
      ++ran;
    } catch (const InputError&) {
      ++refused;
    } catch (const ProgramFault&) {
      ++faulted;
    }
  }
  EXPECT_GT(std::min({ran, refused, faulted}), 0);
}

}  // namespace
}  // namespace systola::sim::ptx
