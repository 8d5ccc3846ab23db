#include "runtime/scalesim/topology.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

#include "core/arithmetic.h"
#include "core/text.h"
#include "core/text_file.h"
#include "isa/literals.h"
#include "isa/place.h"
#include "isa/scalesim_text.h"
#include "runtime/scalesim/rows.h"

namespace systola::runtime::scalesim {
namespace {

using isa::excerpt;
using isa::lower_case;

// How many columns a row must have, its name included.
constexpr size_t kGemmColumns = 4;
constexpr size_t kConvColumns = 8;
constexpr int64_t kLargestSize = (int64_t{1} << 31) - 1;
constexpr size_t kMostLinesNamed = 8;

int64_t size_at(const Row& row, size_t column, std::string_view what) {
  if (row[column].empty()) refuse("{} is missing from column {}", what, column + 1);
  const std::optional<double> value = isa::parse_number(row[column]);
  if (!value || *value < 1 || *value > kLargestSize || *value != std::floor(*value)) {
    refuse("{} must be a whole number from 1 to {}, not {}", what, kLargestSize,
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

void check_sizes(const Layer& layer) {
  const auto& [name, height, width, channels, filters, depthwise] = layer;
  if (height.filter > height.input || width.filter > width.input) {
    refuse("the filter of {} x {} is larger than the input of {} x {}", height.filter, width.filter,
           height.input, width.input);
  }
  int64_t macs = 1;
  for (const int64_t size :
       {height.output(), width.output(), height.filter, width.filter, channels, filters}) {
    macs = checked_mul(macs, size);
  }
}

// Whether these are SCALE-Sim's headings for a convolution, but in another order.
bool is_reordered(const Row& header) {
  // The first, the name's, may be anything else.
  constexpr auto kStems =
      std::to_array<std::string_view>({"", "ifmapheight", "ifmapwidth", "filterheight",
                                       "filterwidth", "channel", "numfilter", "stride"});
  std::vector<std::string_view> found;  // by column, and empty for any other heading
  for (size_t column = 0; column < kConvColumns; ++column) {
    std::string heading = lower_case(header[column]);
    std::erase_if(heading, [](char c) { return c < 'a' || c > 'z'; });
    const auto* stem = std::find_if(kStems.begin() + 1, kStems.end(),
                                    [&](auto start) { return heading.starts_with(start); });
    found.push_back(stem == kStems.end() ? "" : *stem);
  }
  return std::ranges::is_permutation(found, kStems) && !std::ranges::equal(found, kStems);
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
    const bool gemm = is_gemm();
    const bool reordered = is_reordered(header_);
    if (reordered) note(header_, kByPosition);
    for (const Row& row : rows_) names_.emplace(row[0], 0);
    Topology topology;
    for (const Row& row : rows_) {
      const std::string place = isa::Place{file_name_, row.line}.text() +
                                (reordered ? std::string(": ") + kByPosition : "");
      within(place + ": layer " + excerpt(row[0]), [&] {
        if (lower_case(row[0]) == "total") refuse("it looks like a sum; delete or rename the row");
        Layer layer = gemm ? read_gemm(row) : read_convolution(row);
        check_sizes(layer);
        layer.name = unique_name(row);
        topology.layers.push_back(std::move(layer));
      });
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

  // SCALE-Sim is told this by an option.
  bool is_gemm() {
    const std::array headings{lower_case(header_[1]), lower_case(header_[2]),
                              lower_case(header_[3])};
    const std::array<std::string, 3> mnk{"m", "n", "k"};
    if (std::ranges::is_permutation(headings, mnk)) {
      if (headings != mnk) note(header_, "columns go by position, so these are read as M, N, K");
      return true;
    }
    return header_[kConvColumns - 1].empty() && std::ranges::all_of(rows_, [](const Row& row) {
             return row.count_numbers(kGemmColumns, kConvColumns) == 0;
           });
  }

  Layer read_gemm(const Row& row) {
    const int64_t m = size_at(row, 1, "M");
    const int64_t n = size_at(row, 2, "N");
    const int64_t k = size_at(row, 3, "K");
    note_further_cells(row, kGemmColumns);
    return {.height = {.input = m}, .width = {.input = k, .filter = k}, .filters = n};
  }

  Layer read_convolution(const Row& row) {
    Layer layer;
    layer.height.input = size_at(row, 1, "the input height");
    layer.width.input = size_at(row, 2, "the input width");
    layer.height.filter = size_at(row, 3, "the filter height");
    layer.width.filter = size_at(row, 4, "the filter width");
    layer.channels = size_at(row, 5, "the number of channels");
    layer.filters = size_at(row, 6, "the number of filters");
    layer.height.stride = layer.width.stride = size_at(row, 7, "the stride");
    size_t column = kConvColumns;
    if (has_second_stride(row)) {
      layer.width.stride = size_at(row, column++, "the stride along the width");
      note(row, "column 9 is the stride along the width");
    }
    note_further_cells(row, column);
    layer.depthwise = row[0].find("DP") != std::string_view::npos;
    if (layer.depthwise) note(row, "DP means depthwise, and the filters are those of each channel");
    return layer;
  }

  bool has_second_stride(const Row& row) const {
    const std::string heading = lower_case(header_[kConvColumns]);
    if (heading.empty()) return row.count_numbers(kConvColumns, kConvColumns + 1) > 0;
    return heading.find("stride") != std::string::npos && !row[kConvColumns].empty();
  }

  void note_further_cells(const Row& row, size_t first) {
    for (size_t column = first; column < row.cells.size(); ++column) {
      if (row[column].empty()) continue;
      if (const auto ratio = ratio_of(row[column])) {
        if (ratio->first != ratio->second) note(row, "N:M sparsity is not modelled: all is dense");
      } else {
        const std::string heading =
            header_[column].empty() ? "" : ", " + excerpt(header_[column]) + ",";
        note(row, fmt::format("column {}{} has no effect", column + 1, heading));
      }
    }
  }

  std::string unique_name(const Row& row) {
    std::string given(row[0]);
    int& uses = names_[given];
    if (++uses == 1 && !given.empty()) return given;
    note(row, "a repeated or missing name is given a number");
    for (;; ++uses) {
      std::string name = fmt::format("{}_{}", given.empty() ? "layer" : given, uses);
      if (names_.emplace(name, 1).second) return name;
    }
  }

  static constexpr const char* kByPosition =
      "columns go by position and not by heading, as name, input height and width, filter height "
      "and width, channels, filters and stride";
  static constexpr const char* kSkipped = "skipped as a title or a remark";

  const std::string& file_name_;
  Row header_;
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

}  // namespace systola::runtime::scalesim
