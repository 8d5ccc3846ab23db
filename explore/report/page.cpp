#include "explore/report/page.h"

#include <regex>
#include <sstream>

#include "core/error.h"
#include "core/io/files.h"

namespace systola::explore {
namespace {

std::string read_asset(std::string_view name) {
  return read_file(data_directory() / "explore/report/assets" / name);
}

// What stands between `before` and `after`, if the line is no more than those three.
std::string_view between(std::string_view line, std::string_view before, std::string_view after) {
  if (!line.starts_with(before) || !line.ends_with(after)) return {};
  return line.substr(before.size(), line.size() - before.size() - after.size());
}

// In JSON a '<' can only be within a string. Without one, nothing can end the element or open a
// comment.
std::string as_element_text(std::string_view json) {
  std::string text;
  text.reserve(json.size());
  for (const char c : json) {
    if (c == '<') {
      text += "\\u003c";
    } else {
      text += c;
    }
  }
  return text;
}

}  // namespace

std::string assemble_page(std::string_view page, std::string_view json) {
  const std::string kind(page.substr(0, page.find('.')));
  std::istringstream lines(
      std::regex_replace(read_asset("opening.html"), std::regex("@KIND@"), kind) +
      read_asset(page));
  std::string html;
  for (std::string line; std::getline(lines, line);) {
    if (const auto style = between(line, R"(<link rel="stylesheet" href=")", R"(">)");
        !style.empty()) {
      html += fmt::format("<style>\n{}</style>\n", read_asset(style));
    } else if (const auto script = between(line, R"(<script src=")", R"("></script>)");
               !script.empty()) {
      html += fmt::format("<script>\n{}</script>\n", read_asset(script));
    } else if (line == R"(<script id="data" type="application/json"></script>)") {
      html += line.insert(line.rfind('<'), as_element_text(json)) + "\n";
    } else {
      html += line + "\n";
    }
  }
  return html;
}

}  // namespace systola::explore
