// A YAML file as a plain tree whose every node knows its line. Accessors refuse, with that line,
// a node of the wrong kind.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "isa/spec/place.h"

namespace systola::isa {

struct Node {
  enum class Kind : uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  Place place;      // of its key, if it has one
  std::string key;  // in the map that holds it
  std::string scalar;
  std::vector<Node> children;  // in the file's order

  const std::string& text() const;
  int64_t integer() const;
  double number() const;
  bool flag() const;
  // A null counts as an empty list or map.
  const std::vector<Node>& items() const;
  const std::vector<Node>& entries() const;

  // Null if the map has no such key.
  const Node* find(std::string_view name) const;
  const Node& at(std::string_view name) const;
  // False if absent.
  bool flag_at(std::string_view name) const;
  // Empty if absent or null.
  std::string text_at(std::string_view name) const;
  // Refuses any other key, with a suggestion.
  void allow_keys(const std::vector<std::string_view>& known) const;
  // Refuses a `version` key that is not `supported`.
  void check_version(int supported) const;
};

// Refuses broken YAML, repeated keys and more than one document.
Node parse_document(std::string_view text, const std::string& file_name);

}  // namespace systola::isa
