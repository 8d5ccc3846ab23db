#include "compiler/scalesim/topology.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "compiler/scalesim/columns.h"
#include "core/arithmetic.h"
#include "core/io/text_file.h"
#include "core/text.h"
#include "isa/config/scalesim_text.h"
#include "isa/spec/literals.h"
#include "isa/spec/place.h"

namespace systola::scalesim {
namespace {

using isa::excerpt;
using isa::lower_case;

// How many columns a row must have, its name included.
constexpr size_t kGemmColumns = 4;
constexpr size_t kConvColumns = 8;
constexpr int64_t kLargestSize = (int64_t{1} << 31) - 1;
constexpr size_t kMostLinesNamed = 8;

int64_t size_at(const Row& row, size_t column, std::string_view what, int least) {
  if (row[column].empty()) refuse("{} is missing from column {}", what, column + 1);
  const std::optional<double> value = isa::parse_number(row[column]);
  if (!value || *value < least || *value > kLargestSize || *value != std::floor(*value)) {
    refuse("{} must be a whole number from {} to {}, not {}", what, least, kLargestSize,
           excerpt(row[column]));
  }
  if (row[column].ends_with(".000")) {
    refuse("{} is {}, where the point may part thousands; write digits only", what,
           excerpt(row[column]));
  }
  return static_cast<int64_t>(*value);
}

// The N and M of "N:M".
std::optional<std::pair<int64_t, int64_t>> ratio_of(std::string_view cell) {
  const size_t colon = cell.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const auto kept = isa::parse_integer(isa::trimmed(cell.substr(0, colon)));
  const auto all = isa::parse_integer(isa::trimmed(cell.substr(colon + 1)));
  return kept && all ? std::optional(std::pair(*kept, *all)) : std::nullopt;
}

// The most of any aligned 4 that such a ratio may keep.
int64_t kept_of_four(std::string_view cell) {
  const auto [kept, all] = ratio_of(cell).value_or(std::pair(4, 4));
  if (kept < 1 || all < 1 || (all != 2 && all % 4 != 0)) return 4;
  return std::min<int64_t>(all == 2 ? 2 * std::min(kept, all) : kept, 4);
}

void check_sizes(const Layer& layer) {
  const auto& [name, height, width, channels, filters, depthwise, batch, kept] = layer;
  if (height.filter > height.input || width.filter > width.input) {
    refuse("the filter of {} x {} is larger than the input of {} x {}", height.filter, width.filter,
           height.input, width.input);
  }
  int64_t macs = 1;
  for (const int64_t size :
       {height.output(), width.output(), height.filter, width.filter, channels, filters, batch}) {
    macs = checked_mul(macs, size);
  }
}

// "line 3", "lines 3, 4 and 20 more"
std::string lines_text(const std::set<int>& lines) {
  std::vector<std::string> named;
  for (const int line : lines) {
    if (named.size() < kMostLinesNamed) named.push_back(std::to_string(line));
  }
  const size_t more = lines.size() - named.size();
  return fmt::format("line{} {}{}", lines.size() > 1 ? "s" : "", join(named),
                     more > 0 ? fmt::format(" and {} more", more) : "");
}

class Reader {
 public:
  explicit Reader(const std::string& file_name) : file_name_(file_name) {}

  Topology read(std::string_view text) {
    for (Row& row : split_rows(text)) sort_row(std::move(row));
    if (rows_.empty()) {
      refuse("{}: it has no layers; a row is a name and 7 numbers, or a name and M, N, K",
             file_name_);
    }
    if (rows_[0].line == 1) note(rows_[0], "this is a layer, though SCALE-Sim skips a first row");
    columns_ = within(isa::Place{file_name_, header_.line}.text(),
                      [&] { return find_columns(header_, rows_); });
    const bool gemm = columns_.is_gemm;
    if (columns_.is_reordered) {
      note(header_, "the columns are read by these headings, though SCALE-Sim goes by position");
    }
    for (const Row& row : rows_) names_.emplace(cell(row, Field::name), 0);
    Topology topology;
    for (const Row& row : rows_) {
      const std::string_view name = cell(row, Field::name);
      const std::string place =
          isa::Place{file_name_, row.line}.text() + ": layer " + excerpt(name);
      within(place, [&] {
        if (lower_case(name) == "total") refuse("it looks like a sum; delete or rename the row");
        Layer layer = gemm ? read_gemm(row) : read_convolution(row);
        layer.batch = size_or(row, Field::batch, 1);
        check_sizes(layer);
        layer.name = unique_name(row);
        topology.layers.push_back(std::move(layer));
      });
      const std::string_view ratio = note_further_cells(row);
      if (ratio.empty()) continue;
      const int64_t kept = topology.layers.back().kept = kept_of_four(ratio);
      if (kept > topology.sparse_layer.kept)
        topology.sparse_layer = {fmt::format("{} is {} sparse", place, ratio), kept};
    }
    topology.notices.push_back(fmt::format(
        "{} is SCALE-Sim's, and is read as {} independent {}{} of 8-bit tensors", file_name_,
        rows_.size(), gemm ? "GEMM" : "convolution", rows_.size() > 1 ? "s" : ""));
    for (const auto& [what, lines] : notes_) {
      topology.notices.push_back(fmt::format("{}, {}: {}", file_name_, lines_text(lines), what));
    }
    return topology;
  }

 private:
  void note(const Row& row, const std::string& what) { notes_[what].insert(row.line); }

  // Whatever might be meant as a layer goes to `rows_`, to be read or refused.
  void sort_row(Row row) {
    const bool has_sizes = std::ranges::any_of(
        std::span(row.cells).first(std::min(kConvColumns, row.cells.size())).subspan(1),
        [](const std::string& cell) { return !cell.empty(); });
    const bool has_numbers = row.count_numbers(1, kConvColumns) > 0;
    const bool is_heading = !has_numbers && row.cells.size() >= kGemmColumns && has_sizes;
    if (is_heading && rows_.empty() && !(row[0].starts_with('#') && !header_.cells.empty())) {
      if (!header_.cells.empty()) note(header_, kSkipped);
      header_ = std::move(row);
    } else if (row[0].starts_with('#') || (!has_numbers && !is_heading) ||
               row.cells == header_.cells) {
      note(row, kSkipped);
    } else {
      rows_.push_back(std::move(row));
    }
  }

  // Empty if there is no such column. A ratio is the sparsity, wherever it stands.
  std::string_view cell(const Row& row, Field field) const {
    const auto column = columns_.of.find(field);
    if (column == columns_.of.end()) return {};
    return field != Field::name && ratio_of(row[column->second]) ? "" : row[column->second];
  }

  int64_t size(const Row& row, Field field, int least = 1) const {
    return size_at(row, columns_.of.at(field), text_of(field), least);
  }

  int64_t size_or(const Row& row, Field field, int64_t otherwise) const {
    return cell(row, field).empty() ? otherwise : size(row, field);
  }

  Layer read_gemm(const Row& row) const {
    const int64_t m = size(row, Field::m);
    const int64_t n = size(row, Field::n);
    const int64_t k = size(row, Field::k);
    return {.height = {.input = m}, .width = {.input = k, .filter = k}, .filters = n};
  }

  // SCALE-Sim's input sizes hold the padding.
  void pad(Axis& axis, const Row& row, Field field) const {
    if (cell(row, field).empty()) field = Field::padding;
    const std::string word = lower_case(cell(row, field));
    if (word == "same") {
      axis.input = std::max(axis.filter,
                            (ceil_div(axis.input, axis.stride) - 1) * axis.stride + axis.filter);
    } else if (!word.empty() && word != "valid") {
      axis.input += 2 * size(row, field, 0);
    }
  }

  Layer read_convolution(const Row& row) {
    Layer layer;
    layer.height.input = size(row, Field::input_height);
    layer.width.input = size(row, Field::input_width);
    layer.height.filter = size(row, Field::filter_height);
    layer.width.filter = size(row, Field::filter_width);
    layer.channels = size(row, Field::channels);
    layer.filters = size(row, Field::filters);
    layer.height.stride = layer.width.stride = size(row, Field::stride);
    if (takes(row, Field::stride_width)) {
      layer.width.stride = size(row, Field::stride_width);
      note(row, fmt::format("column {} is the stride along the width",
                            columns_.of[Field::stride_width] + 1));
    }
    pad(layer.height, row, Field::padding);
    pad(layer.width, row, Field::padding_width);
    for (const Field field : {Field::groups, Field::dilation}) {
      if (size_or(row, field, 1) == 1) continue;
      refuse("{} in column {} is not 1, which a topology cannot express; use an ONNX model",
             text_of(field), columns_.of[field] + 1);
    }
    layer.depthwise = cell(row, Field::name).find("DP") != std::string_view::npos;
    if (layer.depthwise) note(row, "DP means depthwise, and the filters are those of each channel");
    return layer;
  }

  // Under no heading, only a number is taken for the stride.
  bool takes(const Row& row, Field field) const {
    if (cell(row, field).empty()) return false;
    return field != Field::stride_width || !header_[columns_.of.at(field)].empty() ||
           isa::parse_number(cell(row, field));
  }

  // Gives the row's N:M, unless it is dense.
  std::string_view note_further_cells(const Row& row) {
    std::set<size_t> taken;
    for (const auto& [field, column] : columns_.of) {
      if (takes(row, field)) taken.insert(column);
    }
    std::string_view sparse;
    for (size_t column = 0; column < row.cells.size(); ++column) {
      if (row[column].empty() || taken.contains(column)) continue;
      if (const auto ratio = ratio_of(row[column])) {
        if (ratio->first != ratio->second) sparse = row[column];
        continue;
      }
      if (lower_case(header_[column]).starts_with("spars") &&
          isa::parse_number(row[column]) != 0.0) {
        sparse = row[column];
        continue;
      }
      const std::string heading =
          header_[column].empty() ? "" : ", " + excerpt(header_[column]) + ",";
      note(row, fmt::format("column {}{} has no effect", column + 1, heading));
    }
    return sparse;
  }

  std::string unique_name(const Row& row) {
    std::string given(cell(row, Field::name));
    int& uses = names_[given];
    if (++uses == 1 && !given.empty()) return given;
    note(row, "a repeated or missing name is given a number");
    for (;; ++uses) {
      std::string name = fmt::format("{}_{}", given.empty() ? "layer" : given, uses);
      if (names_.emplace(name, 1).second) return name;
    }
  }

  static constexpr const char* kSkipped = "skipped as a title or a remark";

  const std::string& file_name_;
  Row header_;
  Columns columns_;
  std::vector<Row> rows_;
  std::map<std::string, int> names_;  // how often each has been met
  std::map<std::string, std::set<int>> notes_;
};

}  // namespace

bool is_topology(const std::filesystem::path& file) {
  const std::string ending = lower_case(file.extension().string());
  return ending == ".csv" || ending == ".tsv";
}

Topology parse_topology(std::string_view text, const std::string& file_name) {
  return Reader(file_name).read(within(file_name, [&] { return decode_text(std::string(text)); }));
}

}  // namespace systola::scalesim
