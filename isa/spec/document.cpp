#include "isa/spec/document.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "core/io/text_file.h"
#include "core/text.h"
#include "isa/spec/literals.h"

namespace systola::isa {
namespace {

constexpr size_t kMaxDepth = 32;
constexpr std::string_view kNoBreakSpace = "this line has a no-break space; use a plain one";

std::string label(const Node& node) {
  return node.key.empty() ? "this" : excerpt(node.key);
}

std::string found(const Node& node) {
  switch (node.kind) {
    case Node::Kind::null: return "empty";
    case Node::Kind::scalar: return excerpt(node.scalar);
    case Node::Kind::list: return "a list";
    case Node::Kind::map: break;
  }
  return "a map";
}

[[noreturn]] void refuse_kind(const Node& node, std::string_view expected) {
  refuse_at(node.place, "{} must be {}, but is {}", label(node), expected, found(node));
}

class TreeBuilder : public YAML::EventHandler {
 public:
  explicit TreeBuilder(std::string file_name) : file_name_(std::move(file_name)) {}

  Node take_root() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark&) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t) override {
    add({.kind = Node::Kind::null, .place = place(mark)});
  }
  // Only a scalar may be repeated, so that a small file cannot unfold into a huge tree.
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto known = anchors_.find(anchor);
    if (known == anchors_.end()) refuse_at(place(mark), "an alias must stand for a short value");
    add({.kind = Node::Kind::scalar, .place = place(mark), .scalar = known->second});
  }
  void OnScalar(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                const std::string& value) override {
    if (anchor != YAML::NullAnchor && value.size() <= 256) anchors_[anchor] = value;
    add({.kind = Node::Kind::scalar, .place = place(mark), .scalar = value});
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                       YAML::EmitterStyle::value) override {
    open(Node::Kind::list, mark);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t,
                  YAML::EmitterStyle::value) override {
    open(Node::Kind::map, mark);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Unfinished {
    Node node;
    std::optional<Node> key;  // that waits for its value
    std::set<std::string> keys;
  };

  Place place(const YAML::Mark& mark) const { return {file_name_, mark.line + 1}; }

  void open(Node::Kind kind, const YAML::Mark& mark) {
    if (stack_.size() == kMaxDepth) refuse_at(place(mark), "lists and maps are nested too deeply");
    stack_.push_back({.node = {.kind = kind, .place = place(mark)}});
  }

  void close() {
    Node node = std::move(stack_.back().node);
    stack_.pop_back();
    add(std::move(node));
  }

  void add(Node node) {
    if (stack_.empty()) {
      root_ = std::move(node);
      return;
    }
    Unfinished& parent = stack_.back();
    if (parent.node.kind == Node::Kind::map && !parent.key) {
      if (node.kind != Node::Kind::scalar) refuse_at(node.place, "a key must be a name");
      if (node.scalar.starts_with("\u00a0")) refuse_at(node.place, "{}", kNoBreakSpace);
      if (!parent.keys.insert(node.scalar).second) {
        refuse_at(node.place, "the key {} is given twice", excerpt(node.scalar));
      }
      parent.key = std::move(node);
      return;
    }
    if (parent.key) {
      node.key = parent.key->scalar;
      node.place = parent.key->place;
      parent.key.reset();
    }
    parent.node.children.push_back(std::move(node));
  }

  std::string file_name_;
  std::vector<Unfinished> stack_;
  std::map<YAML::anchor_t, std::string> anchors_;
  Node root_;
};

// The parser's own words seldom name the cause when it is a character that nobody can see.
std::string diagnosis(std::string_view text, const YAML::Exception& error) {
  for (int line = 0; line < error.mark.line && !text.empty(); ++line) {
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  }
  const std::string_view line = text.substr(0, text.find('\n'));
  if (line.find('\t') < line.find_first_not_of(" \t")) {
    return "this line is indented with a tab; use spaces";
  }
  if (trimmed(line).empty()) return error.msg;
  return fmt::format("{} in {}", trimmed(error.msg), excerpt(trimmed(line)));
}

// Text pasted from a web page has no-break spaces, which YAML would take for letters.
void refuse_no_break_space(std::string_view text, const std::string& file_name) {
  for (const std::string_view pattern : {":\xc2\xa0", "\n\xc2\xa0"}) {
    const size_t at = text.find(pattern);
    if (at == std::string_view::npos) continue;
    const auto line = static_cast<int>(std::ranges::count(text.substr(0, at + 1), '\n')) + 1;
    refuse_at({file_name, line}, "{}", kNoBreakSpace);
  }
}

}  // namespace

const std::string& Node::text() const {
  if (kind != Kind::scalar) refuse_kind(*this, "a single value");
  return scalar;
}

int64_t Node::integer() const {
  const auto value = parse_integer(trimmed(text()));
  if (!value) refuse_kind(*this, "a whole number");
  return *value;
}

double Node::number() const {
  const auto value = parse_number(trimmed(text()));
  if (!value) refuse_kind(*this, "a number");
  return *value;
}

bool Node::flag() const {
  if (text() != "true" && text() != "false") refuse_kind(*this, "true or false");
  return scalar == "true";
}

const std::vector<Node>& Node::items() const {
  if (kind != Kind::list && kind != Kind::null) refuse_kind(*this, "a list");
  return children;
}

const std::vector<Node>& Node::entries() const {
  if (kind != Kind::map && kind != Kind::null) refuse_kind(*this, "a map of 'key: value'");
  return children;
}

const Node* Node::find(std::string_view name) const {
  for (const Node& entry : entries()) {
    if (entry.key == name) return &entry;
  }
  return nullptr;
}

const Node& Node::at(std::string_view name) const {
  const Node* entry = find(name);
  if (entry == nullptr) refuse_at(place, "{} lacks the key '{}'", label(*this), name);
  return *entry;
}

bool Node::flag_at(std::string_view name) const {
  const Node* entry = find(name);
  return entry != nullptr && entry->flag();
}

std::string Node::text_at(std::string_view name) const {
  const Node* entry = find(name);
  return entry != nullptr && entry->kind != Kind::null ? entry->text() : "";
}

void Node::allow_keys(const std::vector<std::string_view>& known) const {
  for (const Node& entry : entries()) {
    if (std::ranges::find(known, entry.key) != known.end()) continue;
    const std::vector<std::string> names(known.begin(), known.end());
    const std::string hint = suggestion(entry.key, names);
    refuse_at(entry.place, "unknown key {}{}", excerpt(entry.key),
              hint.empty() ? "; the keys here are " + join(names) : hint);
  }
}

void Node::check_version(int supported) const {
  const Node* version = find("version");
  if (version != nullptr && version->number() != supported) {
    refuse_at(version->place, "this is version {} of the format, and this release reads version {}",
              version->scalar, supported);
  }
}

Node parse_document(std::string_view text, const std::string& file_name) {
  if (std::ssize(text) > kMostSettingsBytes)
    refuse("{}: too large, at {} bytes of YAML", file_name, text.size());
  const std::string lines = within(file_name, [&] { return decode_text(std::string(text)); });
  std::istringstream stream(lines);
  Node root{.place = {file_name}};
  try {
    YAML::Parser parser(stream);
    TreeBuilder builder(file_name);
    // At a stray token yaml-cpp reports empty documents for ever.
    constexpr int kMaxDocuments = 4;
    for (int count = 1; parser.HandleNextDocument(builder); ++count) {
      Node next = builder.take_root();
      if (count > kMaxDocuments) refuse_at(next.place, "broken YAML: unexpected text");
      if (next.kind == Node::Kind::null) continue;
      if (root.kind != Node::Kind::null) {
        refuse_at(next.place, "a second YAML document starts here; is the indentation right?");
      }
      root = std::move(next);
    }
  } catch (const YAML::Exception& error) {
    refuse_no_break_space(lines, file_name);
    refuse_at({file_name, error.mark.line + 1}, "broken YAML: {}", diagnosis(lines, error));
  }
  return root;
}

}  // namespace systola::isa
