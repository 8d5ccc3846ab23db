// Each answer is worked out from the PTX specification.
#include "tests/simulator/ptx/kernels.h"

namespace systola::sim::ptx {
namespace {

struct Case {
  std::string code;  // its last instruction writes the answer to %h0, %r0, %d0 or %p0
  uint64_t answer;
};

void check(const std::vector<Case>& cases) {
  for (const auto& [code, answer] : cases) {
    const std::string reg = code.substr(code.find('%', code.rfind(';') + 1), 3);
    const std::string store = reg == "%p0" ? "@%p0 st.u32 [%base], 1;"
                                           : fmt::format("st.b{} [%base], {};",
                                                         reg == "%h0"   ? 16
                                                         : reg == "%r0" ? 32
                                                                        : 64,
                                                         reg);
    const std::vector<uint32_t> words = run({code + ";" + store}).words;
    EXPECT_EQ(words[0] | uint64_t{words[1]} << 32, answer) << code;
  }
}

TEST(PtxInstructions, Integers) {
  check({{"add.s64 %d0, 0xffffffff, 1", 0x100000000},
         {"sub.s16 %h0, 1, 2", 0xffff},
         {"mul.lo.s16 %h0, -1, -1", 1},
         {"mul.hi.s32 %r0, -2, 3", 0xffffffff},
         {"mul.hi.u32 %r0, -2, 3", 2},
         {"mul.hi.u64 %d0, -1, -1", 0xfffffffffffffffe},
         {"mul.wide.s16 %r0, -2, 3", 0xfffffffa},
         {"mul.wide.u32 %d0, -1, 2", 0x1fffffffe},
         {"mad.lo.s32 %r0, 3, 4, -5", 7},
         {"div.s32 %r0, -7, 2", 0xfffffffd},
         {"rem.s32 %r0, -7, 2", 0xffffffff},
         {"div.s32 %r0, 0x80000000, -1", 0x80000000},
         {"rem.u16 %h0, -1, 7", 1},
         {"min.s16 %h0, -1, 1", 0xffff},
         {"min.u16 %h0, -1, 1", 1},
         {"abs.s64 %d0, -5", 5},
         {"neg.s32 %r0, 5", 0xfffffffb},
         {"add.s16x2 %r0, 0x1ffff, 0x10001", 0x20000},
         {"max.s16x2 %r0, 0x1ffff, 0xffff0002", 0x10002}});
}

TEST(PtxInstructions, Bits) {
  check({{"shl.b32 %r0, 1, 32", 0},
         {"shr.s32 %r0, -8, 99", 0xffffffff},
         {"add.s16 %h1, -1, -1; shr.u16 %h0, %h1, 1", 0x7fff},
         {"shr.s64 %d0, -8, 1", 0xfffffffffffffffc},
         {"shf.l.wrap.b32 %r0, 0x80000001, 2, 33", 5},
         {"shf.r.clamp.b32 %r0, 1, 2, 33", 2},
         {"bfe.s32 %r0, 0x8f00, 8, 8", 0xffffff8f},
         {"bfe.u32 %r0, 0x8f000001, 28, 8", 8},
         {"bfe.s32 %r0, 0x8f000001, 28, 8", 0xfffffff8},
         {"bfi.b32 %r0, 0x1ab, 0x11111111, 8, 8", 0x1111ab11},
         {"prmt.b32 %r0, 0x33221101, 0x87665544, 0xf741", 0xff874411},
         {"clz.b64 %r0, 1", 63},
         {"popc.b32 %r0, 0xf1", 5},
         {"mov.pred %p1, -1; not.pred %p2, %p1; xor.pred %p0, %p1, %p2", 1},
         {"mov.b16 %h1, -2; mov.b16 %h2, 1; mov.b32 %r0, {%h1, %h2}", 0x1fffe},
         {"mov.b32 %r1, 0x12345678; { .reg .b16 t; mov.b32 {t, %h1}, %r1; } mov.b16 %h0, %h1",
          0x1234},
         {"mov.b64 %d1, 0x100000002; mov.b64 {%r1, %r2}, %d1; mov.b64 %d0, {%r2, %r1}",
          0x200000001}});
}

TEST(PtxInstructions, Floats) {
  check({{"fma.rn.f32 %r0, 0f3F800001, 0f3F800001, 0fBF800002", 0x28800000},  // 2^-46: one rounding
         {"add.rn.f32 %r0, 0f7F800000, 0fFF800000", 0x7fffffff},
         {"mul.rn.f32 %r0, 0f00000002, 0f3F000000", 1},
         {"div.rn.f32 %r0, 0f3F800000, 0f40400000", 0x3eaaaaab},
         {"sqrt.rn.f64 %d0, 0d4000000000000000", 0x3ff6a09e667f3bcd},
         {"rcp.rn.f32 %r0, 0f80000000", 0xff800000},
         {"min.f32 %r0, 0f00000000, 0f80000000", 0x80000000},
         {"max.f32 %r0, 0f80000000, 0f00000000", 0},
         {"max.f32 %r0, 0fFFC00000, 0fBF800000", 0xbf800000},
         {"max.NaN.f32 %r0, 0fBF800000, 0fFFC00000", 0x7fffffff},
         {"copysign.f32 %r0, 0fBF800000, 0f40000000", 0xc0000000},
         {"mov.b16 %h1, 0x3c01; mul.rn.f16 %h0, %h1, %h1", 0x3c02},
         {"mov.b32 %r1, 0x40003c00; add.rn.f16x2 %r0, %r1, %r1", 0x44004000},
         {"setp.ne.f32 %p0, 0f7FC00000, 0f00000001", 0},
         {"setp.neu.f32 %p0, 0f7FC00000, 0f00000001", 1},
         {"setp.ge.f32 %p0, 0f80000000, 0f00000000", 1},
         {"setp.lt.u64 %p0, -1, 1", 0},
         {"setp.le.s16 %p1, -1, 1; selp.b64 %d0, -1, 2, %p1", ~uint64_t{0}}});
}

TEST(PtxInstructions, Conversions) {
  check({{"cvt.s32.s8 %r0, 0x180", 0xffffff80},
         {"cvt.u64.s32 %d0, -1", ~uint64_t{0}},
         {"cvt.s64.u16 %d0, -1", 0xffff},
         {"cvt.sat.s8.s32 %h0, -300", 0xff80},
         {"cvt.rni.s32.f32 %r0, 0f40200000", 2},
         {"cvt.rmi.s32.f32 %r0, 0fBF000000", 0xffffffff},
         {"cvt.rzi.s32.f32 %r0, 0f4F000000", 0x7fffffff},
         {"cvt.rzi.s32.f32 %r0, 0f7FC00000", 0},
         {"cvt.rzi.s64.f32 %d0, 0f7FC00000", 0x8000000000000000},
         {"cvt.rzi.u64.f32 %d0, 0f7F800000", ~uint64_t{0}},
         {"cvt.rzi.u16.f32 %h0, 0fC0000000", 0},
         {"cvt.rpi.f32.f32 %r0, 0f3F800001", 0x40000000},
         {"cvt.rn.f32.s32 %r0, 16777219", 0x4b800002},
         {"cvt.rz.f32.s32 %r0, 16777219", 0x4b800001},
         {"cvt.rn.f32.u64 %r0, 0x8000008000000001", 0x5f000001},
         {"cvt.rn.f16.f64 %h0, 0d3FF0020000000001", 0x3c01},  // just above a tie
         {"cvt.rn.f16.f32 %h0, 0f477FF000", 0x7c00},
         {"cvt.rz.f16.f32 %h0, 0f477FF000", 0x7bff},
         {"cvt.rn.f16x2.f32 %r0, 0f3F800000, 0fC77FF000", 0x3c00fc00},
         {"cvt.sat.f32.f32 %r0, 0f40000000", 0x3f800000},
         {"mov.b16 %h1, 1; cvt.f32.f16 %r0, %h1", 0x33800000}});
}

TEST(PtxInstructions, LoadsExtendInEverySpace) {
  check({{"st.global.u8 [%base+9], 0x80; ld.global.nc.s8 %d0, [%base+9]", 0xffffffffffffff80},
         {"st.shared.v2.u16 [tile+4], {1, 2}; mov.u64 %d1, tile; cvta.shared.u64 %d1, %d1;"
          "ld.u32 %r0, [%d1+4]",
          0x20001},
         {".local .align 8 .b8 own[8]; st.local.u64 [own], -2; ld.local.u32 %d0, [own]",
          0xfffffffe}});
  Sample table = {
      "ld.const.u16 %r0, [c+2]; ld.global.v2.u32 {%r1, %r2}, [g];"
      "st.v4.u32 [%base], {%r0, %r1, %r2, %r3};"};
  table.declarations = ".const .u16 c[2] = {1, 2}; .global .align 8 .b8 g[8] = {3, 1};";
  table.words.resize(4);
  EXPECT_THAT(run(table).words, testing::ElementsAre(2, 0x103, 0, 0x7ff57ff5));
}

TEST(PtxInstructions, LanesLoopApartAndJoinForAShuffle) {
  // The odd lanes' detour lies after the shuffle, so the even ones reach it first and must wait.
  const Outcome outcome = run({R"(mov.u32 %r0, 0; mov.u32 %r1, 0;
    loop: add.u32 %r0, %r0, %r1; add.u32 %r1, %r1, 1; setp.le.u32 %p0, %r1, %t; @%p0 bra loop;
    and.b32 %r2, %t, 1; setp.eq.u32 %p1, %r2, 0; @!%p1 bra odd;
    join: shfl.sync.bfly.b32 %r3, %r0, 1, 31, -1; st.u32 [%mine], %r3; ret;
    odd: add.u32 %r0, %r0, 1000; bra.uni join;)",
                               64});
  for (uint32_t t = 0; t < 64; ++t) {
    const uint32_t other = t ^ 1;
    EXPECT_EQ(outcome.words[t], other * (other + 1) / 2 + other % 2 * 1000);
  }
}

TEST(PtxInstructions, ShufflesKeepToTheirSegments) {
  const auto words = run({R"(shfl.sync.down.b32 %r0|%p0, %t, 3, 0x181f, -1; st.u32 [%mine], %r0;
    @%p0 st.u32 [%mine+128], 1; shfl.sync.idx.b32 %r0, %t, 5, 0x101f, -1; st.u32 [%mine+256], %r0;
    shfl.sync.up.b32 %r0, %t, 2, 0, -1; st.u32 [%mine+384], %r0;)",
                          32})
                         .words;
  for (uint32_t t = 0; t < 32; ++t) {
    EXPECT_EQ(words[t], t % 8 < 5 ? t + 3 : t);
    EXPECT_EQ(words[32 + t], t % 8 < 5 ? 1U : 0U);
    EXPECT_EQ(words[64 + t], t / 16 * 16 + 5);
    EXPECT_EQ(words[96 + t], t < 2 ? t : t - 2);
  }
}

TEST(PtxInstructions, AreCountedWithTheirBytesAndSectors) {
  Sample sample = {R"(ld.global.u32 %r0, [%mine]; st.shared.u32 [%slot], %r0; xor.b32 %r1, %t, 5;
    mad.wide.u32 %d0, %r1, 16, %base; st.global.u16 [%d0], 0;)",
                   40};
  sample.blocks = 3;
  const Counts counts = run(sample).counts;
  EXPECT_EQ(counts.warp_instructions, 3 * 2 * 11);
  EXPECT_EQ(counts.thread_instructions, 3 * 40 * 11);
  EXPECT_EQ(counts.global_read_bytes, 3 * 160);
  EXPECT_EQ(counts.global_write_bytes, 3 * 80);
  EXPECT_EQ(counts.shared_write_bytes, 3 * 160);
  EXPECT_EQ(counts.global_sectors, 3 * (5 + 20));
}

}  // namespace
}  // namespace systola::sim::ptx
