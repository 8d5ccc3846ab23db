// Holds the operator list in docs/operators.md equal to the operator table.
#include <gtest/gtest.h>

#include <cstdlib>
#include <set>

#include "compiler/onnx/operator_table.h"
#include "core/files.h"
#include "core/text.h"

namespace systola::onnx_import {
namespace {

constexpr std::string_view kHeading = "| Family | Operators |\n|---|---|\n";

std::string operator_list() {
  std::string text(kHeading);
  for (const Family& family : operator_families()) {
    std::vector<std::string> names;
    for (const Operator& op : family.operators) names.emplace_back(op.name);
    text += fmt::format("| `{}` | {} |\n", family.file, join(names));
  }
  return text;
}

TEST(OperatorTable, TheManualIsCurrent) {
  const std::string path = SYSTOLA_SOURCE_DIR "/docs/operators.md";
  const std::string page = read_file(path);
  const size_t start = page.find(kHeading);
  ASSERT_NE(start, std::string::npos);
  const std::string current =
      std::string(page).replace(start, page.find("\n\n", start) + 1 - start, operator_list());
  if (std::getenv("SYSTOLA_UPDATE_DOCS") != nullptr) write_file(path, current);
  EXPECT_EQ(read_file(path), current) << "run this test with SYSTOLA_UPDATE_DOCS=1";
}

TEST(OperatorTable, NoOperatorHasTwoRows) {
  std::set<std::string_view> names;
  for (const Family& family : operator_families()) {
    for (const Operator& op : family.operators)
      EXPECT_TRUE(names.insert(op.name).second) << op.name;
  }
}

}  // namespace
}  // namespace systola::onnx_import
