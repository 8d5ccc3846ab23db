// Runs during the build. It turns the fields and semantics of npu.yaml into C++, and accesses.yaml
// into a string.
#include <fmt/core.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>
#include <sstream>
#include <vector>

namespace {

namespace fs = std::filesystem;

std::string camel_case(const std::string& name) {
  std::string text;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '_') continue;
    text += i == 0 || name[i - 1] == '_' ? static_cast<char>(std::toupper(name[i])) : name[i];
  }
  return text;
}

// The struct that holds the fields of all of an engine's instructions.
std::string format_of(const YAML::Node& semantics) {
  const std::string& engine = semantics["engine"].Scalar();
  return engine == "load" || engine == "store" ? "dma" : engine;
}

struct MemberType {
  const char* cpp;
  const char* initial;
  const char* domain;
};

// A field that only some of an engine's instructions have is 0 in the others.
MemberType member_type(const YAML::Node& isa, const std::string& name, bool is_extension) {
  if (name == "flag") return {"bool", "false", "flag"};
  if (name == "element") return {"DType", "DType::f32", "dtype"};
  if (name == "source") return {"Source", "Source::immediate", "source"};
  if (name == "affine_field") return {"AffineField", "AffineField::none", "affine_field"};
  const YAML::Node type = isa["types"][name];
  if (type["signed"].as<bool>(false)) return {"int64_t", "0", "integer"};
  if (type["min"].as<int>(0) == 0) return {"int64_t", "0", "natural"};
  return {"int64_t", is_extension ? "0" : "1", "positive"};
}

struct Headers {
  std::string fields;
  std::string walkers;

  void add_struct(const YAML::Node& isa, const std::string& name,
                  const std::vector<YAML::Node>& lists) {
    fields += fmt::format("struct {} {{\n", camel_case(name));
    walkers += fmt::format(
        "void walk_{}(auto& all, auto& f, std::string_view group = {{}}, int copy = -1) {{\n",
        name);
    for (const YAML::Node& list : lists) {
      for (const auto& field : list["fields"]) {
        add_member(isa, field.first.Scalar(), field.second, list["extends"].IsDefined());
      }
    }
    fields += fmt::format("  bool operator==(const {}&) const = default;\n}};\n", camel_case(name));
    walkers += "}\n";
  }

  void add_member(const YAML::Node& isa, const std::string& name, const YAML::Node& field,
                  bool is_extension) {
    if (field.IsSequence()) {
      const MemberType type = member_type(isa, field[0].Scalar(), is_extension);
      fields +=
          fmt::format("  {} {} = {};  // {}\n", type.cpp, name, type.initial, field[1].Scalar());
      walkers +=
          fmt::format("  f({{\"{0}\", group, copy}}, all.{0}, Domain::{1});\n", name, type.domain);
      return;
    }
    const std::string group = field["group"].Scalar();
    if (const int copies = field["repeat"].as<int>(0); copies > 0) {
      fields += fmt::format("  std::array<{}, {}> {};\n", camel_case(group), copies, name);
      walkers += fmt::format("  for (int i = 0; i < {}; ++i) walk_{}(all.{}[i], f, {{}}, i);\n",
                             copies, group, name);
    } else {
      fields += fmt::format("  {} {};\n", camel_case(group), name);
      walkers += fmt::format("  walk_{0}(all.{1}, f, \"{1}\");\n", group, name);
    }
  }
};

void write_headers(const fs::path& from, const fs::path& to) {
  const YAML::Node isa = YAML::LoadFile(from / "npu.yaml");
  Headers headers;
  for (const auto& group : isa["groups"]) {
    const std::string name = group.first.Scalar();
    if (name != "waits") headers.add_struct(isa, name, {group.second});
  }
  std::map<std::string, std::vector<YAML::Node>> layouts;
  std::string names;
  std::string declarations;
  std::string rows;
  for (const auto& semantics : isa["semantics"]) {
    const std::string name = semantics.first.Scalar();
    const std::string format = format_of(semantics.second);
    const YAML::Node layout = isa["layouts"][semantics.second["layout"].Scalar()];
    if (std::ranges::count(layouts[format], layout) == 0) layouts[format].push_back(layout);
    names += name + ", ";
    const std::string code = fmt::format(".{} = &k{}", format, camel_case(name));
    if (format != "vector") {
      declarations +=
          fmt::format("extern const {}Semantics k{};\n", camel_case(format), camel_case(name));
    }
    rows += fmt::format(
        "    {{.name = \"{0}\", .semantics = Semantics::{0}, .engine = Engine::{1}, "
        ".format = Format::{2}, {3}}},\n",
        name, semantics.second["engine"].Scalar(), format, format != "vector" ? code : "");
  }
  for (const auto& [format, lists] : layouts) headers.add_struct(isa, format, lists);

  std::ostringstream accesses;
  accesses << std::ifstream(from / "accesses.yaml").rdbuf();
  const auto write = [&](const char* name, const std::string& text) {
    std::ofstream(to / name) << "// Generated from the YAML files of isa/.\n" << text;
  };
  fs::create_directories(to);
  write("fields.inc",
        fmt::format("enum class Semantics : uint8_t {{ {}}};\n{}", names, headers.fields));
  write("walkers.inc", headers.walkers);
  write(
      "semantics.inc",
      fmt::format("{}inline constexpr auto kSemantics = std::to_array<KnownSemantics>({{\n{}}});\n",
                  declarations, rows));
  write("accesses.inc", fmt::format("R\"yaml({})yaml\"\n", accesses.str()));
}

}  // namespace

// usage: write_headers ISA_FOLDER OUTPUT_FOLDER
int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  write_headers(argv[1], argv[2]);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "isa/npu.yaml: %s\n", error.what());
  return 1;
}
