// Cuts PTX text into tokens: words (names, directives, opcodes, numbers), strings and single marks.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace systola::sim::ptx {

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  // Empty at the end of the text.
  std::string_view peek();
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  std::string_view name();
  // With an optional minus sign, in two's complement.
  uint64_t integer();
  int64_t integer_between(int64_t least, int64_t most);

  // Of the last token that was looked at.
  int line() const { return line_; }

 private:
  void skip_blanks();

  std::string_view text_;
  std::string_view peeked_;
  int line_ = 1;
};

bool is_name(std::string_view token);
std::optional<uint64_t> parse_digits(std::string_view digits, int base);
// For a message: quoted, short and printable, whatever the file holds.
std::string in_quotes(std::string_view token);

}  // namespace systola::sim::ptx
