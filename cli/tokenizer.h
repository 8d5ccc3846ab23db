// A prompt's text as token ids, and the text of those that follow. Hugging Face's `tokenizers` does
// the work, in a Python process: that of SYSTOLA_PYTHON, or else `python3`.
#pragma once

#include <filesystem>
#include <string>

#include "core/io/process.h"
#include "core/shape.h"

namespace systola::cli {

class Tokenizer {
 public:
  // tokenizer.json is beside `model`.
  Tokenizer(const std::filesystem::path& model, const std::string& prompt);

  Dims ids;
  Dims ends;  // the tokens that end a text
  // The text that this token completes.
  std::string follow(int64_t token);

 private:
  Coprocess python_;
};

}  // namespace systola::cli
