#include "runtime/inputs/token_rows.h"

#include <sstream>

#include "isa/spec/literals.h"
#include "runtime/inputs/input_files.h"

namespace systola::runtime {
namespace {

std::vector<Dims> rows_in(const Tensor& ids) {
  if (ids.rank() > 2)
    refuse("it is {}, but must be a row of token ids or several", ids.type().text());
  if (ids.cast(DType::i64).cast(ids.dtype()) != ids) refuse("token ids must be whole numbers");
  const Dims all = ids.integers();
  const int64_t length = ids.rank() == 2 ? ids.shape()[1] : ids.count();
  std::vector<Dims> rows;
  for (auto first = all.begin(); first != all.end(); first += length) {
    rows.emplace_back(first, first + length);
  }
  return rows;
}

// A spreadsheet pads a short row with empty cells, but one before an id is a lost token.
bool has_gap(std::string line) {
  std::erase_if(line, [](char c) { return c == ' ' || c == '\t' || c == '"'; });
  std::ranges::replace(line, ';', ',');
  line.erase(line.find_last_not_of(",\r") + 1);
  return line.starts_with(',') || line.find(",,") != std::string::npos;
}

std::vector<Dims> rows_in(const std::string& text) {
  std::istringstream lines(text);
  std::vector<Dims> rows;
  int number = 1;
  for (std::string line; std::getline(lines, line); ++number) {
    if (has_gap(line)) refuse("line {}: a cell is empty", number);
    std::ranges::replace_if(
        line, [](char c) { return std::string_view(",;[]\"").find(c) != std::string_view::npos; },
        ' ');
    std::istringstream words(line);
    Dims row;
    for (std::string word; words >> word;) {
      const std::optional<int64_t> id = isa::parse_integer(word);
      if (!id) refuse("line {}: {} is no token id", number, isa::excerpt(word));
      row.push_back(*id);
    }
    if (!row.empty()) rows.push_back(std::move(row));
  }
  return rows;
}

}  // namespace

std::vector<Dims> read_token_rows(const std::filesystem::path& file) {
  const std::variant<Tensor, std::string> contents = read_tensor_or_text(file);
  return within(file.string(), [&] {
    std::vector<Dims> rows = std::visit([](const auto& given) { return rows_in(given); }, contents);
    if (rows.empty()) refuse("it holds no token ids");
    if (std::ranges::any_of(rows, [](const Dims& row) { return row.size() > 1; })) return rows;
    Dims column;
    for (const Dims& row : rows) column.push_back(row.front());
    return std::vector<Dims>{column};
  });
}

}  // namespace systola::runtime
