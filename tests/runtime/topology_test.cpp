#include "compiler/scalesim/topology.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "core/error.h"
#include "core/text.h"

namespace systola::scalesim {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

const std::string kHeader = "Layer,H,W,R,S,Channels,Filters,Stride,\n";

// The layers as text, or the refusal.
std::string read(const std::string& text) {
  std::string result;
  try {
    for (const auto& [name, h, w, channels, filters, depthwise, batch, kept] :
         parse_topology(text, "t.csv").layers) {
      result += fmt::format("{} {}x{} {}x{} {} {} {}x{}{}{};", name, h.input, w.input, h.filter,
                            w.filter, channels, filters, h.stride, w.stride, depthwise ? " dw" : "",
                            batch > 1 ? fmt::format(" by {}", batch) : "");
    }
  } catch (const InputError& error) {
    return error.what();
  }
  return result;
}

std::string notices(const std::string& text) {
  return join(parse_topology(text, "t.csv").notices, "\n");
}

TEST(Topology, QuirksGiveTheCleanFilesLayers) {
  const std::string a = "a,9,8,3,2,4,5,2";
  const std::string b = "b,7,7,1,1,5,6,1";
  for (const std::string& text : std::vector<std::string>{
           kHeader + a + ",\n" + b + ",\n", a + "\n" + b,
           "\ufeff" + kHeader + a + ",\r\n" + b + ", \r\n\r\n", kHeader + a + "\r" + b + "\r",
           "My network\n\n" + kHeader + ",,,,,,,,\nStem,\n" + a + "\n" + kHeader + b,
           kHeader + "\ta,\t9,\t8,\u00a03,2 ,4,5,2,\n" + b,
           "L\t H\t W\t R\t S\t C\t F\t s\t \na\t9\t8\t3\t2\t4\t5\t2\t\nb\t7\t7\t1\t1\t5\t6\t1",
           "L;H;W;R;S;C;F;s\n;;;;\na;9;8;3;2;4;5;2\nb;7;7;1;1;5;6;1",
           kHeader + "\"a\",\"9\",8.0,3,2,4,5,2\n" + b,
           "# x, y, z, w\n" + kHeader + a + ",#dw, 3\n#c,1,1,1,1,1,1,1\n" + b + " # last",
           kHeader + a + ",,,4,4,16\n" + b + ",1:1,\n,,,,,,,,,,99",
           "L,H,W,R,S,# channels,# filters,s,batch\n" + a + ",1\n" + b + ",1",
           "Layer,IFMAP Width,IFMAP Width,FH,FW,Depth,Maps,Step\n" + a + "\n" + b}) {
    EXPECT_EQ(read(text), "a 9x8 3x2 4 5 2x2;b 7x7 1x1 5 6 1x1;") << text;
  }
}

TEST(Topology, KnowsGemmByItsHeaderOrItsRows) {
  for (const char* text : {"Layer,M,N,K,\n1,2,3,4,", "Layer, m, n, k, MACs\n1,2,3,4,24",
                           "Name,Rows,Columns,Depth\n1,2,3,4,2:4", "1,2,3,4"}) {
    EXPECT_EQ(read(text), "1 2x4 1x4 1 3 1x1;") << text;
  }
  EXPECT_EQ(read("Layer,M,K,N\na,2,4,3"), "a 2x4 1x4 1 3 1x1;");
  EXPECT_EQ(read("Layer,Batch,N,M,K\na,5,3,2,4"), "a 2x4 1x4 1 3 1x1 by 5;");
}

TEST(Topology, ColumnsInAnyOrderGoByTheirHeadings) {
  const std::vector<std::vector<std::string>> spellings{
      {"Layer name", "IFMAP Height", "IFMAP Width", "Filter Height", "Filter Width", "Channels",
       "Num Filter", "Strides"},
      {"Layer", "H", "W", "R", "S", "C", "K", "Stride"},
      {"name", "in_h", "in_w", "kernel_h", "kernel_w", "in_channels", "out_channels", "stride"},
      {"Name", "IH", "IW", "KH", "KW", "Cin", "M", "U"}};
  const std::vector<std::string> cells{"a", "9", "8", "3", "2", "4", "5", "2"};
  std::mt19937 random(1);
  std::vector<size_t> order{0, 1, 2, 3, 4, 5, 6, 7};
  for (int trial = 0; trial < 200; ++trial) {
    std::ranges::shuffle(order, random);
    std::string header;
    std::string row;
    for (const size_t c : order) {
      header += spellings[trial % spellings.size()][c] + ",";
      row += cells[c] + ",";
    }
    EXPECT_EQ(read(header + "\n" + row), "a 9x8 3x2 4 5 2x2;") << header;
  }
  EXPECT_THAT(notices("Layer,M,K,N\na,2,4,3"), HasSubstr("line 1: the columns are read by these"));
}

TEST(Topology, CountsBatchesAndPadding) {
  const std::string start = "L,H,W,R,S,C,K,Stride,";
  EXPECT_EQ(read(start + "Batch Size\na,9,8,3,3,4,5,2,6"), "a 9x8 3x3 4 5 2x2 by 6;");
  EXPECT_EQ(read(start + "N,Padding\na,9,8,3,3,4,5,2,6,1"), "a 11x10 3x3 4 5 2x2 by 6;");
  EXPECT_EQ(read(start + "pad_h,pad_w\na,9,8,3,3,4,5,2,0,2"), "a 9x12 3x3 4 5 2x2;");
  EXPECT_EQ(read(start + "Pad\na,9,8,3,3,4,5,2,SAME"), "a 11x9 3x3 4 5 2x2;");
}

TEST(Topology, RefusesUnclearHeadingsByTheirColumn) {
  for (const auto& [header, cause] : std::vector<std::pair<std::string, std::string>>{
           {"L,H,W,R,S,C,K,Stride,P", "column 9, 'P', may be the padding or an output's size"},
           {"L,H,W,C,R,S,K,s", "column 6, 'S', may be the filter width or the stride"},
           {"L,H,W,C,R,S,Maps,Stride", "none is the number of filters; column 7, 'Maps', has no"},
           {"L,H,W,R,S,C,K,Stride,Channels",
            "column 9, 'Channels', is the number of channels again"},
           {"L,H,W,R,S,C,K,Stride,Groups", "the number of groups in column 9 is not 1"}}) {
    EXPECT_THAT(read(header + "\na,9,8,3,2,4,5,2,2"), HasSubstr(cause));
  }
}

TEST(Topology, ReadsDepthwiseLayersAndASecondStride) {
  EXPECT_EQ(read(kHeader + "c_DP,9,8,3,2,4,1,2,3,\ndp,2,2,1,1,1,1,1,"),
            "c_DP 9x8 3x2 4 1 2x3 dw;dp 2x2 1x1 1 1 1x1;");
  EXPECT_EQ(read("L,H,W,R,S,C,F,Stride height,Stride width\nc,9,8,3,2,4,1,2,3"),
            "c 9x8 3x2 4 1 2x3;");
}

TEST(Topology, MakesNamesUnique) {
  EXPECT_EQ(read("L,M,N,K\na,1,1,1\na,1,1,1\na_2,1,1,1\n,1,1,1\n\"x,\"\"y\",1,1,1"),
            "a 1x1 1x1 1 1 1x1;a_3 1x1 1x1 1 1 1x1;a_2 1x1 1x1 1 1 1x1;layer_1 1x1 1x1 1 1 1x1;"
            "x,\"y 1x1 1x1 1 1 1x1;");
}

TEST(Topology, NamesWhatHasNoEffect) {
  EXPECT_THAT(notices("L,H,W,R,S,C,F,s,MACs\nTitle\na,4,4,1,1,1,1,1,8\nb,4,4,1,1,1,1,1,2:4"),
              AllOf(HasSubstr("2 independent convolutions"), HasSubstr("line 2: skipped"),
                    HasSubstr("line 3: column 9, 'MACs', has no effect")));
  EXPECT_EQ(parse_topology(kHeader + "a,4,4,1,1,1,1,1,4:4\nb,4,4,1,1,1,1,1,2:4", "t.csv")
                .sparse_layer.text,
            "t.csv:3: layer 'b' is 2:4 sparse");
}

TEST(Topology, RefusesWithTheLineAndTheCause) {
  for (const auto& [row, cause] : std::vector<std::pair<std::string, std::string>>{
           {"a,1,B,1,1,H,H,1",
            "the input width must be a whole number from 1 to 2147483647, not 'B'"},
           {"a,9,9,3,3,4,1.000,1", "the number of filters is '1.000', where the point may"},
           {"a,9,9,3,3,4,5,0", "the stride must be"},
           {"a,9,9,3,3,-4,5,1", "the number of channels must be"},
           {"a,9.5,9,3,3,4,5,1", "the input height must be"},
           {"a,9,9,3,,4,5,1", "the filter width is missing from column 5"},
           {"a,9,9,3", "the filter width is missing"},
           {"a,2,9,3,3,4,5,1", "the filter of 3 x 3 is larger than the input of 2 x 9"},
           {"a,2e9,2e9,1,1,2e9,2e9,1", "4000000000000000000 x 2000000000 does not fit"}}) {
    EXPECT_THAT(read(kHeader + "\r\n" + row), HasSubstr("t.csv:3: layer 'a': " + cause));
  }
  EXPECT_THAT(read("L,M,N,K\na,1,1,1\nb,B,H,D"), HasSubstr("t.csv:3: layer 'b': M must be"));
  EXPECT_THAT(read("L,M,N,K\na,1,1,1\nTotal,1,1,1"), HasSubstr("'Total': it looks like a sum"));
  EXPECT_THAT(read(kHeader), HasSubstr("t.csv: it has no layers"));
  EXPECT_THAT(read(""), HasSubstr("t.csv: it has no layers"));
  EXPECT_THAT(read({"L\0,\0", 4}), HasSubstr("not UTF-8"));
}

TEST(Topology, DamagedTextIsReadOrRefusedByName) {
  std::mt19937 random(1);
  constexpr std::string_view kMarks = ",;\t\n\"#:09-x ";
  for (int i = 0; i < 2000; ++i) {
    std::string text = kHeader + "a,9,8,3,2,4,5,2,\nbDP,7,7,1,1,5,6,1,2:4\n";
    for (int edit = 0; edit < 3; ++edit) {
      text[random() % text.size()] = kMarks[random() % kMarks.size()];
    }
    const std::string result = read(text);
    EXPECT_TRUE(result.starts_with("t.csv:") || result.ends_with(';')) << text;
  }
}

}  // namespace
}  // namespace systola::scalesim
