// Debian has no static fmt, so this compiles in the functions that our libraries call in it.
#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace systola::cli {

[[gnu::used]] std::string (*const kFormat)(fmt::string_view, fmt::format_args) = fmt::vformat;
[[gnu::used]] void (*const kPrint)(fmt::string_view, fmt::format_args) = fmt::vprint;
[[gnu::used]] void (*const kPrintTo)(std::FILE*, fmt::string_view, fmt::format_args) = fmt::vprint;

}  // namespace systola::cli
