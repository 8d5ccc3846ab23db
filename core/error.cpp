#include "core/error.h"

namespace systola {

void fail_assertion(const char* condition, const char* file, int line) {
  const std::string_view path = file;
  throw InternalError(
      fmt::format("{}:{}: expected {}", path.substr(path.rfind('/') + 1), line, condition));
}

}  // namespace systola
