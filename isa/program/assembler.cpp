#include <algorithm>
#include <filesystem>
#include <optional>

#include "core/text.h"
#include "isa/hardware_state.h"
#include "isa/program/assembly.h"
#include "isa/program/instruction_parser.h"
#include "isa/program/statement.h"
#include "isa/spec/literals.h"

namespace systola::isa {
namespace {

// Calls `f(head, line, number)` for each line that says something, and adds the place to a refusal.
void for_each_line(std::string_view text, const std::string& file_name, const auto& f) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  for (int number = 1; !text.empty(); ++number) {
    const size_t end = std::min(text.find('\n'), text.size());
    const std::string_view line = trimmed(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
    if (line.empty() || line.front() == '#') continue;
    try {
      f(head_of(line), line, number);
    } catch (const InputError& error) {
      refuse_at({file_name, number}, "{}", error.what());
    }
  }
}

// The words of a directive: perhaps a name, and then key=value.
class Arguments {
 public:
  Arguments(std::string_view line, bool has_name, const std::vector<std::string>& keys)
      : statement_(parse_statement(line)) {
    const std::vector<Word>& words = statement_.words;
    if (!statement_.operands.empty()) refuse("{} takes no brackets", statement_.head);
    if (has_name && (words.empty() || !words[0].key.empty())) {
      refuse("{} needs a value straight after it", statement_.head);
    }
    for (size_t i = has_name ? 1 : 0; i < words.size(); ++i) {
      const std::string& key = words[i].key;
      if (std::ranges::count(keys, key) == 0) {
        refuse("{} does not take {}{}", statement_.head,
               excerpt(key.empty() ? words[i].value : key),
               keys.empty() ? "" : "; it takes " + join(keys, "=, ") + "=");
      }
      if (key != "node" && find(key) != &words[i]) refuse("{} is given twice", key);
    }
  }

  const std::vector<Word>& words() const { return statement_.words; }
  const Word& name() const { return words().front(); }
  const Word* find(std::string_view key) const {
    const auto found = std::ranges::find(words(), key, &Word::key);
    return found == words().end() ? nullptr : &*found;
  }
  const Word& at(std::string_view key) const {
    const Word* word = find(key);
    if (word == nullptr) refuse("{} lacks {}=", statement_.head, key);
    return *word;
  }

 private:
  Statement statement_;
};

Dims parse_numbers(const Word& word, char separator) {
  Dims numbers;
  for (std::string_view rest = word.value; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find(separator));
    numbers.push_back(Word{word.key, std::string(part)}.integer());
    rest.remove_prefix(std::min(part.size() + 1, rest.size()));
  }
  return numbers;
}

DType parse_dtype(const Word& word) {
  const auto type = dtype_named(word.value);
  if (!type) refuse("{} is not an element type, such as float32 or int8", excerpt(word.value));
  return *type;
}

Dims parse_shape(const Word& word) {
  Dims shape = word.value == "scalar" ? Dims{} : parse_numbers(word, 'x');
  if (std::ranges::any_of(shape, [](int64_t size) { return size < 0; })) {
    refuse("the shape {} has a negative size", word.value);
  }
  return shape;
}

int32_t parse_int32(const Word& word) {
  const auto number = static_cast<int32_t>(word.integer());
  if (number != word.integer()) refuse("{} must fit in 32 bits", word.key);
  return number;
}

TensorType parse_type(const Arguments& arguments) {
  TensorType type{parse_dtype(arguments.at("type")), parse_shape(arguments.at("shape"))};
  type.size_bytes();  // refuses a size that overflows
  return type;
}

Binding parse_binding(std::string_view line) {
  const Arguments arguments(
      line, true, {"type", "shape", "stored", "address", "strides", "factor", "zero_point"});
  Binding binding{arguments.name().value, parse_type(arguments)};
  const Word* stored = arguments.find("stored");
  binding.stored_type = stored != nullptr ? parse_dtype(*stored) : binding.type.dtype;
  binding.address = arguments.at("address").integer();
  const Word* strides = arguments.find("strides");
  binding.strides =
      strides != nullptr ? parse_numbers(*strides, ',') : dense_strides(binding.type.shape);
  if (const Word* factor = arguments.find("factor")) binding.factor = factor->real();
  if (const Word* zero_point = arguments.find("zero_point")) {
    binding.zero_point = parse_int32(*zero_point);
  }
  return binding;
}

Layer parse_layer(std::string_view line) {
  const Arguments arguments(line, true, {"kind", "macs", "node"});
  Layer layer{arguments.name().value};
  for (const Word& word : arguments.words()) {
    if (word.key == "kind") layer.kind = word.value;
    if (word.key == "macs") layer.macs = word.integer();
    if (word.key == "node") layer.nodes.push_back(word.value);
  }
  return layer;
}

void add_to_recipe(std::shared_ptr<Recipe>& recipe, std::string_view head, std::string_view line) {
  if (head == ".recipe") {
    if (recipe) refuse("a constant has one .recipe");
    const Arguments arguments(line, true, {"type", "shape"});
    recipe = std::make_shared<Recipe>(arguments.name().value, parse_type(arguments));
  } else if (head == ".step") {
    if (!recipe) refuse(".step must follow a .recipe");
    const Arguments arguments(line, false, {"shape", "fill", "kept"});
    recipe->steps.push_back(
        {parse_shape(arguments.at("shape")), parse_int32(arguments.at("fill"))});
    if (const Word* kept = arguments.find("kept")) recipe->steps.back().kept = parse_int32(*kept);
  } else {
    if (!recipe || recipe->steps.empty()) refuse(".copy must follow a .step");
    const Arguments arguments(line, false,
                              {"shape", "from", "from_strides", "to", "to_strides", "high"});
    const auto layout = [&](const std::string& side) {
      return Layout{parse_shape(arguments.at("shape")),
                    parse_numbers(arguments.at(side + "_strides"), ','),
                    arguments.at(side).integer()};
    };
    const Word* high = arguments.find("high");
    recipe->steps.back().copies.push_back(
        {layout("from"), layout("to"), high != nullptr && high->integer() != 0});
  }
}

Hardware load_named_hardware(const Statement& statement, const std::string& file_name) {
  std::string config = statement.words[0].value;
  if (std::ranges::count(preset_names(), config) == 0) {
    config = (std::filesystem::path(file_name).parent_path() / config).string();
  }
  std::vector<std::string> settings;
  for (const Word& word : std::span(statement.words).subspan(1)) {
    settings.push_back(word.key.empty() ? word.value : word.key + "=" + word.value);
  }
  return Hardware::load(config, settings);
}

// A pass of its own, because a listing reads better with the ISA's long text after the code.
Hardware find_hardware(std::string_view text, const std::string& file_name) {
  HardwareRecord record;
  Statement directive;
  Place place{file_name};
  for_each_line(text, file_name, [&](std::string_view head, std::string_view line, int number) {
    if (head == ".version") {
      const int64_t version = Arguments(line, true, {}).name().integer();
      if (version < 1 || version > kAssemblyVersion) {
        refuse(
            "this is version {} of the assembly language, and this release reads up to version {}",
            version, kAssemblyVersion);
      }
    } else if (head == ".isa" || head == ".config") {
      (head == ".isa" ? record.isa_text : record.configuration_text) +=
          Arguments(line, true, {}).name().value + "\n";
    } else if (head == ".hardware") {
      if (place.line != 0) refuse(".hardware is given twice");
      place.line = number;
      directive = parse_statement(line);
    }
  });
  if (directive.words.empty() || !directive.words[0].key.empty()) {
    refuse_at(place, "a program must name its hardware, as in '.hardware edge16'");
  }
  try {
    if (record.isa_text.empty() && record.configuration_text.empty()) {
      return load_named_hardware(directive, file_name);
    }
    if (record.isa_text.empty() || record.configuration_text.empty() ||
        directive.words.size() > 1) {
      refuse("give either both .config and .isa, or neither and perhaps settings");
    }
    record.name = directive.words[0].value;
    return restore_hardware(record, "the program");
  } catch (const InputError& error) {
    refuse_at(place, "{}", error.what());
  }
}

class Assembler {
 public:
  explicit Assembler(Hardware hardware) : program_{std::move(hardware)} {}

  void add_line(std::string_view head, std::string_view line, int number) {
    if (head == ".bytes") {
      if (constants_.empty()) refuse(".bytes must follow a .constant");
      append_hexadecimal(line.substr(head.size()), constants_.back().bytes);
    } else if (head == ".origin") {
      append_hexadecimal(line.substr(head.size()), program_.origin);
    } else if (head.starts_with('.')) {
      add_directive(head, line, number);
    } else {
      program_.instructions.push_back(parse_instruction(program_.hardware, parse_statement(line)));
      program_.instructions.back().core = core_;
      if (program_.layers.empty()) program_.layers.push_back({"program", "assembly"});
      program_.instruction_layers.push_back(layer_);
    }
  }

  Program finish(const std::string& file_name) {
    if (!has_dram_) refuse("{}: a program must size its DRAM, as in '.dram bytes=4096'", file_name);
    // Unless it is placed, the code goes at the very end.
    const int64_t word_bytes = program_.hardware.config().instruction_bytes;
    const int64_t words_before =
        program_.dram_bytes / word_bytes - std::ssize(program_.instructions);
    program_.code_address = code_address_.value_or(std::max<int64_t>(words_before, 0) * word_bytes);

    for (Constant& constant : constants_) {
      const int64_t due = program_.timing_only ? 0 : constant.type.size_bytes();
      if (std::ssize(constant.bytes) != due) {
        refuse_at({file_name, constant.line}, "the constant {} has {} .bytes, but needs {}{}",
                  excerpt(constant.name), constant.bytes.size(), due,
                  program_.timing_only ? " in a .timing_only program" : "");
      }
      const std::string bytes = std::move(constant.bytes);
      program_.constants.push_back({constant.name, constant.address,
                                    program_.timing_only ? absent_contents(constant.type)
                                                         : contents_of(constant.type, bytes),
                                    std::move(constant.recipe)});
    }
    return std::move(program_);
  }

 private:
  struct Constant {
    std::string name;
    int64_t address = 0;
    TensorType type;
    int line = 0;
    std::string bytes;
    std::shared_ptr<Recipe> recipe;
  };

  void add_directive(std::string_view head, std::string_view line, int number) {
    static const std::vector<std::string> kDirectives = {
        ".version", ".hardware", ".config", ".isa",      ".dram",  ".timing_only", ".input",
        ".output",  ".layer",    ".in",     ".constant", ".bytes", ".state",       ".argument",
        ".entry",   ".recipe",   ".step",   ".copy",     ".core",  ".setting",     ".origin"};
    if (head == ".dram") {
      set_dram(Arguments(line, false, {"bytes", "code"}));
    } else if (head == ".timing_only") {
      program_.timing_only = Arguments(line, false, {}).words().empty();
    } else if (head == ".input" || head == ".output") {
      const auto add = [&](auto& owner) {
        (head == ".input" ? owner.inputs : owner.outputs).push_back(parse_binding(line));
      };
      program_.entries.empty() ? add(program_) : add(program_.entries.back());
    } else if (head == ".state") {
      const Arguments arguments(line, true, {"address", "bytes"});
      program_.state.push_back({arguments.name().value, arguments.at("address").integer(),
                                arguments.at("bytes").integer()});
    } else if (head == ".setting") {
      add_setting(Arguments(line, true, {"type", "shape", "bytes"}));
    } else if (head == ".argument") {
      const Arguments arguments(line, true, {"min", "max"});
      program_.arguments.push_back(
          {arguments.name().value, arguments.at("min").integer(), arguments.at("max").integer()});
    } else if (head == ".entry") {
      program_.entries.push_back(
          {Arguments(line, true, {}).name().value, std::ssize(program_.instructions)});
    } else if (head == ".recipe" || head == ".step" || head == ".copy") {
      if (constants_.empty()) refuse("{} must follow a .constant", head);
      add_to_recipe(constants_.back().recipe, head, line);
    } else if (head == ".layer") {
      layer_ = static_cast<int32_t>(program_.layers.size());
      program_.layers.push_back(parse_layer(line));
    } else if (head == ".core") {
      choose_core(Arguments(line, true, {}).name().integer());
    } else if (head == ".in") {
      return_to_layer(Arguments(line, true, {}).name().integer());
    } else if (head == ".constant") {
      const Arguments arguments(line, true, {"type", "shape", "address"});
      constants_.push_back({arguments.name().value, arguments.at("address").integer(),
                            parse_type(arguments), number});
    } else if (std::ranges::count(kDirectives, head) == 0) {
      refuse("unknown directive {}{}", excerpt(head), suggestion(head, kDirectives));
    }
  }

  void set_dram(const Arguments& arguments) {
    if (has_dram_) refuse(".dram is given twice");
    has_dram_ = true;
    program_.dram_bytes = arguments.at("bytes").integer();
    if (const Word* code = arguments.find("code")) code_address_ = code->integer();
  }

  void add_setting(const Arguments& arguments) {
    const TensorType type = parse_type(arguments);
    std::string bytes;
    append_hexadecimal(arguments.at("bytes").value, bytes);
    if (std::ssize(bytes) != type.size_bytes())
      refuse("the setting has {} bytes, but needs {}", bytes.size(), type.size_bytes());
    program_.settings[arguments.name().value] = contents_of(type, bytes).get();
  }

  void choose_core(int64_t core) {
    const int64_t cores = program_.hardware.config().cores;
    if (core < 0 || core >= cores) refuse("there is no core {}, only 0 to {}", core, cores - 1);
    core_ = static_cast<uint8_t>(core);
  }

  void return_to_layer(int64_t layer) {
    if (layer < 0 || layer >= std::ssize(program_.layers)) {
      refuse("there is no layer {} above; layers are numbered from 0", layer);
    }
    layer_ = static_cast<int32_t>(layer);
  }

  Program program_;
  std::vector<Constant> constants_;
  int32_t layer_ = 0;
  uint8_t core_ = 0;
  bool has_dram_ = false;
  std::optional<int64_t> code_address_;
};

}  // namespace

Program assemble(std::string_view text, const std::string& file_name) {
  Assembler assembler(find_hardware(text, file_name));
  for_each_line(text, file_name, [&](std::string_view head, std::string_view line, int number) {
    assembler.add_line(head, line, number);
  });
  return assembler.finish(file_name);
}

}  // namespace systola::isa
