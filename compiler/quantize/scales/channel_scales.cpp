#include "compiler/quantize/scales/channel_scales.h"

#include <algorithm>
#include <cmath>

#include "compiler/quantize/plan/patterns.h"
#include "compiler/quantize/scales/channel_classes.h"
#include "compiler/quantize/weights.h"

namespace systola::quantize {
namespace {

using namespace graph;
using Values = std::vector<double>;  // by class

// Calibration sees far less of one channel than of a tensor.
constexpr double kChannelHeadroom = 2;
// 16 bits can spare one for values that calibration did not see.
constexpr float kWideHeadroom = 2;
// A channel that matters n times less than the most important one gets a step √n times finer, in
// terms of its effect, but only down to this n. It may be louder on another sample, and its weights
// lose what it gains.
constexpr double kQuietest = 256;
// So that no step leaves the range of float32.
constexpr double kSmallestFactor = 0x1p-40;
// With fewer, a weight says little of how its channel compares with the others.
constexpr int64_t kFewestMixed = 5;

double quantile(Values values, double share) {
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

Bounds times(const Bounds& bounds, double factor) {
  constexpr double kMost = std::numeric_limits<float>::max();
  return {static_cast<float>(std::max(bounds.low * factor, -kMost)),
          static_cast<float>(std::min(bounds.high * factor, kMost))};
}

class Equalizer {
 public:
  Equalizer(const Structure& structure, const Coding& coding, const ChannelClasses& classes,
            const Calibrated& calibrated)
      : s_(structure),
        graph_(s_.graph),
        coding_(coding),
        classes_(classes),
        seen_(classes.count),
        whole_(classes.count),
        shares_(classes.count) {
    for (const Read& read : coding.reads) {
      const NodeId tensor = read.tensor(graph_);
      Range range;
      if (s_.constants.has(tensor)) {
        range = Statistics(s_.constants.value(tensor).get()).range();
      } else if (calibrated.ranges.contains(read)) {
        range = calibrated.ranges.at(read);
      }
      include(classes.of.at(tensor), range);
    }
  }

  // What each class is divided by, and the bounds of all afterwards.
  std::pair<Values, Bounds> run() const {
    Values reach = limits();
    if (classes_.count > 1) narrow(reach);
    const double largest = std::ranges::max(reach);
    Values factors(classes_.count, 1);
    Bounds bounds;
    for (int k = 0; k < classes_.count && largest > 0; ++k) {
      if (reach[k] == 0) continue;
      factors[k] = std::max(reach[k] / largest, kSmallestFactor);
      bounds.include(times(seen_[k], 1 / factors[k]));
      if (!coding_.format.at_run_time)
        bounds.include(times(whole_[k], largest / whole_[k].magnitude()));
    }
    return {factors, bounds};
  }

 private:
  void include(const std::vector<int>& classes, const Range& range) {
    const Bounds whole = coding_.format == kByTensor ? range.to_encode() : Bounds(range);
    const bool known = range.channels.size() == classes.size();
    for (size_t c = 0; c < classes.size(); ++c) {
      const Bounds& own = known ? range.channels[c] : whole;
      const int k = classes[c];
      seen_[k].include(Bounds{std::max(own.low, whole.low), std::min(own.high, whole.high)});
      whole_[k].include(whole);
      shares_[k] = std::max<double>(shares_[k], known ? range.shares[c] : 1);
    }
  }

  // What each class would have to hold if only whole tensors had scales of their own: the parts of
  // a Concat, and the slices that are read.
  Values limits() const {
    Values parts(classes_.count);
    for (const NodeId source : classes_.sources) {
      double most = 0;
      for (const int k : classes_.of.at(source))
        most = std::max<double>(most, seen_[k].magnitude());
      for (const int k : classes_.of.at(source)) parts[k] = std::max(parts[k], most);
    }
    for (int k = 0; k < classes_.count; ++k) {
      const double whole = whole_[k].magnitude();
      parts[k] = parts[k] > 0 ? std::min(parts[k], whole) : whole;
    }
    return parts;
  }

  Values sizes() const {
    if (coding_.format.at_run_time) return shares_;
    Values all;
    for (const Bounds& bounds : seen_) all.push_back(bounds.magnitude());
    return all;
  }

  // How much an error in each class matters to the readers. Empty if no weights tell.
  Values importance(const Values& sizes) const {
    Values squares(classes_.count);
    bool is_told = false;
    for (const Read& read : coding_.reads) {
      const std::vector<int>& classes = classes_.of.at(read.tensor(graph_));
      std::vector<float> own;
      double total = 0;
      for (const int k : classes) {
        own.push_back(static_cast<float>(sizes[k]));
        total += sizes[k] * sizes[k];
      }
      if (total == 0) continue;
      Values effects(classes.size(), 1 / total);
      if (undoes_factors(s_, read) && classes.size() > 1) {
        const Node& reader = graph_[read.reader];
        const Tensor& weights = s_.constants.value(reader.inputs[1]).get();
        if (groups_of(reader) == 1 || weights.shape().end()[-2] >= kFewestMixed) {
          effects = squared_effects(weights, groups_of(reader), own);
          is_told = true;
        }
      }
      for (size_t c = 0; c < classes.size(); ++c) squares[classes[c]] += effects[c];
    }
    for (double& square : squares) square = std::sqrt(square);
    return is_told ? squares : Values{};
  }

  // How loud each class can be, by the weights that produce it. Empty unless they alone do.
  Values gains() const {
    Values all(classes_.count);
    for (const NodeId source : classes_.sources) {
      const NodeId anchor = s_.pairs.anchor_of[source].value_or(source);
      const auto is_fixed = [&](NodeId id) { return id == anchor || s_.constants.has(id); };
      const std::vector<int>& classes = classes_.of.at(source);
      if (!s_.is_weights({anchor, 1}) || classes.size() == 1 ||
          (anchor != source && !std::ranges::all_of(graph_[source].inputs, is_fixed))) {
        return {};
      }
      const Values norms = column_norms(s_.constants.value(graph_[anchor].inputs[1]).get());
      for (size_t c = 0; c < norms.size(); ++c) {
        all[classes[c]] = std::max(all[classes[c]], norms[c]);
      }
    }
    return all;
  }

  // Data and weights share the loss.
  Values balanced(const Values& sizes, const Values& weights) const {
    Values effects;
    for (int k = 0; k < classes_.count; ++k) effects.push_back(sizes[k] * weights[k]);
    const double most = std::ranges::max(effects);
    if (!std::isnormal(most)) return {};
    const double least = std::max(quantile(effects, 0.75), most / kQuietest);
    for (int k = 0; k < classes_.count; ++k) {
      effects[k] = kChannelHeadroom * std::sqrt(std::max(effects[k], least) * most) / weights[k];
    }
    return effects;
  }

  // A channel that was quiet gets the room of one that its weights would make as loud.
  Values expected(const Values& sizes) const {
    Values room = gains();
    Values ratios;
    for (size_t k = 0; k < room.size(); ++k) {
      if (std::isnormal(room[k])) ratios.push_back(sizes[k] / room[k]);
    }
    const double ratio = ratios.empty() ? 0 : quantile(ratios, 0.9);
    if (ratio == 0) return {};
    for (size_t k = 0; k < room.size(); ++k) {
      room[k] = kChannelHeadroom * std::max(sizes[k], ratio * room[k]);
    }
    return room;
  }

  void narrow(Values& reach) const {
    const Values own = sizes();
    const Values weights = importance(own);
    const bool by_row = coding_.format.at_run_time;
    const Values wanted = !weights.empty() ? balanced(own, weights)
                          : by_row         ? Values{}
                                           : expected(own);
    for (size_t k = 0; k < wanted.size(); ++k) {
      if (reach[k] == 0 || !(wanted[k] > 0)) continue;
      // Rows have no range to fill, so only the ratios count.
      reach[k] = by_row ? std::min(wanted[k], kQuietest) : std::min(wanted[k], reach[k]);
    }
    if (by_row && wanted.empty()) reach.assign(reach.size(), std::ranges::max(reach));
  }

  const Structure& s_;
  const Graph& graph_;
  const Coding& coding_;
  const ChannelClasses& classes_;
  std::vector<Bounds> seen_;
  std::vector<Bounds> whole_;  // of the tensors through which the class is read
  Values shares_;
};

}  // namespace

std::map<NodeId, Encoding> choose_encodings(const Structure& structure, const StoragePlan& plan,
                                            int number, const Calibrated* calibrated) {
  const Coding& coding = plan.codings[number];
  std::map<NodeId, Encoding> encodings;
  if (const std::optional<Encoding>& own = structure.own[coding.members[0]]) {
    for (const NodeId id : coding.members) encodings[id] = *own;
    return encodings;
  }
  if (coding.format.at_run_time && structure.drifting[coding.members[0]]) {
    for (const NodeId id : coding.members) encodings[id] = Encoding::centred({}, number);
    return encodings;
  }
  const ChannelClasses classes = find_channel_classes(structure, coding);
  Values factors(classes.count, 1);
  Bounds bounds;
  if (std::ranges::all_of(classes.sources,
                          [&](NodeId id) { return is_softmax_weight(structure.graph, id); })) {
    bounds.high = 1;
  } else if (calibrated != nullptr) {
    std::tie(factors, bounds) = Equalizer(structure, coding, classes, *calibrated).run();
    if (coding.format.bits > 8) bounds = times(bounds, kWideHeadroom);
  }
  const Encoding common = coding.format == kByTensor ? Encoding::covering(bounds, number)
                                                     : Encoding::centred(bounds, number);
  for (const auto& [id, own] : classes.of) {
    Encoding& encoding = encodings[id] = common;
    if (std::ranges::count(own, own[0]) == std::ssize(own)) {
      encoding.scale *= static_cast<float>(factors[own[0]]);
    } else {
      for (const int k : own) encoding.factors.push_back(static_cast<float>(factors[k]));
    }
  }
  return encodings;
}

}  // namespace systola::quantize
