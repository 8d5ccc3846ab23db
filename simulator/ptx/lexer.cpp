#include "simulator/ptx/lexer.h"

#include <algorithm>
#include <charconv>

#include "core/error.h"

namespace systola::sim::ptx {
namespace {

bool starts_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

bool in_word(char c) {
  return starts_name(c) || (c >= '0' && c <= '9') || c == '.';
}

}  // namespace

void Lexer::skip_blanks() {
  while (!text_.empty()) {
    size_t size = 1;
    if (text_.starts_with("//")) {
      size = std::min(text_.find('\n'), text_.size());
    } else if (text_.starts_with("/*")) {
      size = text_.find("*/", 2);
      if (size == std::string_view::npos) refuse("the comment never ends");
      size += 2;
    } else if (text_[0] != ' ' && text_[0] != '\t' && text_[0] != '\n' && text_[0] != '\r') {
      return;
    }
    line_ += static_cast<int>(std::count(text_.begin(), text_.begin() + size, '\n'));
    text_.remove_prefix(size);
  }
}

std::string_view Lexer::peek() {
  if (!peeked_.empty()) return peeked_;
  skip_blanks();
  if (text_.empty()) return {};
  size_t size = 1;
  if (in_word(text_[0])) {
    while (size < text_.size() && in_word(text_[size])) ++size;
  } else if (text_[0] == '"') {
    size = text_.find_first_of("\"\n", 1);
    if (size == std::string_view::npos || text_[size] != '"') refuse("the string never ends");
    ++size;
  }
  peeked_ = text_.substr(0, size);
  text_.remove_prefix(size);
  return peeked_;
}

std::string_view Lexer::next() {
  if (peek().empty()) refuse("the text ends too soon");
  return std::exchange(peeked_, {});
}

bool Lexer::accept(std::string_view token) {
  if (peek() != token) return false;
  peeked_ = {};
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) refuse("expected '{}' but found {}", token, in_quotes(next()));
}

std::string_view Lexer::name() {
  const std::string_view token = next();
  if (!is_name(token)) refuse("expected a name but found {}", in_quotes(token));
  return token;
}

uint64_t Lexer::integer() {
  const bool negative = accept("-");
  const std::string_view token = next();
  std::string_view digits = token;
  if (digits.ends_with('U')) digits.remove_suffix(1);
  const bool hexadecimal = digits.starts_with("0x") || digits.starts_with("0X");
  const auto value = hexadecimal ? parse_digits(digits.substr(2), 16)
                                 : parse_digits(digits, digits.starts_with('0') ? 8 : 10);
  if (!value) refuse("expected an integer but found {}", in_quotes(token));
  return negative ? -*value : *value;
}

int64_t Lexer::integer_between(int64_t least, int64_t most) {
  const auto value = static_cast<int64_t>(integer());
  if (value < least || value > most) refuse("{} is not between {} and {}", value, least, most);
  return value;
}

bool is_name(std::string_view token) {
  return !token.empty() && starts_name(token[0]);
}

std::optional<uint64_t> parse_digits(std::string_view digits, int base) {
  uint64_t value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value, base);
  if (error != std::errc() || stop != end) return std::nullopt;
  return value;
}

std::string in_quotes(std::string_view token) {
  constexpr size_t kLongest = 80;
  std::string text = "'";
  for (const char c : token.substr(0, kLongest)) {
    text += c >= ' ' && c <= '~' ? std::string(1, c)
                                 : fmt::format("\\x{:02x}", static_cast<uint8_t>(c));
  }
  return text + (token.size() > kLongest ? "...'" : "'");
}

}  // namespace systola::sim::ptx
