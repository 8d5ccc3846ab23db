#include "cli/tokenizer.h"

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/io/files.h"

namespace systola::cli {
namespace {

ProcessRequest python_request() {
  const char* chosen = std::getenv("SYSTOLA_PYTHON");
  const std::string name = chosen != nullptr ? chosen : "python3";
  const std::optional<std::filesystem::path> python = find_program(name);
  if (!python) refuse("--prompt needs Python, and there is no '{}'; or give --prompt-ids", name);
  return {*python, {(data_directory() / "text.py").string()}};
}

nlohmann::json ask(Coprocess& python, const std::string& line) {
  nlohmann::json answer = nlohmann::json::parse(python.exchange(line), nullptr, false);
  if (answer.is_discarded()) refuse("the tokenizer has stopped");
  return answer;
}

}  // namespace

Tokenizer::Tokenizer(const std::filesystem::path& model, const std::string& prompt)
    : python_(python_request()) {
  std::string request;
  try {
    request =
        nlohmann::json::array({std::filesystem::absolute(model).parent_path(), prompt}).dump();
  } catch (const nlohmann::json::type_error&) {
    refuse("the prompt, or the model's path, is not UTF-8");
  }
  const nlohmann::json answer = ask(python_, request);
  if (answer.contains("error")) refuse("{}", answer["error"].get<std::string>());
  answer.at("ids").get_to(ids);
  answer.at("ends").get_to(ends);
}

std::string Tokenizer::follow(int64_t token) {
  return ask(python_, std::to_string(token));
}

}  // namespace systola::cli
