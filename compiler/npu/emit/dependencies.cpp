#include "compiler/npu/emit/dependencies.h"

#include <algorithm>
#include <map>

#include "isa/shared_dram.h"

namespace systola::npu {
namespace {

using isa::Access;
using isa::Space;

// The latest instruction of each queue to have read and to have written, as a count.
struct Users {
  Needs readers{};
  Needs writers{};

  Needs& of(const Access& access) { return access.writes ? writers : readers; }
  bool operator==(const Users&) const = default;
};

void raise_to(Needs& needs, const Needs& other) {
  for (size_t e = 0; e < needs.size(); ++e) needs[e] = std::max(needs[e], other[e]);
}

// The users of every address of a memory. An entry reaches to the next one.
class History {
 public:
  template <class F>
  void visit(const Access& access, F f) {
    const auto end = split(access.end);
    auto entry = split(access.begin);
    f(entry->second);
    // Entries that come to agree are joined, or overlapping reads would take quadratic time.
    for (auto next = std::next(entry); next != end; next = std::next(entry)) {
      f(next->second);
      if (next->second == entry->second) {
        entries_.erase(next);
      } else {
        entry = next;
      }
    }
  }

  // Whoever follows a write also follows all that the write followed, so that can be forgotten.
  void overwrite(const Access& access, const Users& users) {
    const auto end = split(access.end);
    const auto first = split(access.begin);
    first->second = users;
    entries_.erase(std::next(first), end);
  }

 private:
  std::map<int64_t, Users>::iterator split(int64_t address) {
    const auto next = entries_.upper_bound(address);
    const auto holder = std::prev(next);
    return holder->first == address ? holder : entries_.emplace_hint(next, address, holder->second);
  }

  std::map<int64_t, Users> entries_{{INT64_MIN, {}}};
};

class Tracker {
 public:
  explicit Tracker(const isa::Config& config)
      : config_(config),
        scratchpad_ports_(config.scratchpad_banks),
        accumulator_ports_(config.accumulator_banks) {}

  Needs add(int own, const std::vector<Access>& accesses) {
    Needs needs{};
    int32_t own_need = 0;
    Users loaded;
    for (const Access& access : accesses) {
      history(access).visit(access, [&](const Users& users) {
        raise_to(needs, users.writers);
        if (access.space == Space::dram && !access.writes) {
          raise_to(loaded.writers, users.writers);
          raise_to(loaded.readers, users.readers);
        }
        if (access.writes) raise_to(needs, users.readers);
        // An engine orders all of its own work but this.
        if (!access.writes && access.space == Space::scratchpad) {
          own_need = std::max(own_need, users.writers[own]);
        }
      });
      for (Users& bank : banks(access)) {
        Needs others = bank.of(access);
        others[(own + isa::kEngineCount) % kQueueCount] = 0;
        raise_to(needs, others);
      }
    }
    needs[own] = own_need;

    const int32_t number = ++counts_[own];
    for (const Access& access : accesses) {
      // What a load has read becomes one entry, or a transposition would take quadratic time.
      if (access.writes || access.space == Space::dram) {
        Users only = access.writes ? Users{} : loaded;
        only.of(access)[own] = number;
        history(access).overwrite(access, only);
      } else {
        history(access).visit(access, [&](Users& users) { users.readers[own] = number; });
      }
      for (Users& bank : banks(access)) bank.of(access)[own] = number;
    }
    return needs;
  }

 private:
  History& history(const Access& access) { return histories_[static_cast<size_t>(access.space)]; }

  std::span<Users> banks(const Access& access) {
    if (access.space == Space::dram) return {};
    std::vector<Users>& all =
        access.space == Space::scratchpad ? scratchpad_ports_ : accumulator_ports_;
    const auto [first, last] = banks_of(config_, access);
    SYSTOLA_ASSERT(access.begin >= 0 && last < std::ssize(all));
    return std::span(all).subspan(first, last - first + 1);
  }

  const isa::Config& config_;
  std::array<History, isa::kSpaceCount> histories_;
  std::vector<Users> scratchpad_ports_;
  std::vector<Users> accumulator_ports_;
  Needs counts_{};
};

// Cores meet only in DRAM.
auto find_peer_needs(const isa::Program& program, std::span<const uint8_t> queues) {
  struct Queue {
    int32_t count = 0;
    isa::DramHistory history;
    // By core: what its instructions so far have needed, which the later ones then have too.
    std::array<Needs, isa::kMostCores> needed{};
  };
  std::vector<std::array<Queue, kQueueCount>> cores(program.hardware.config().cores);
  const isa::DramRegions regions(program);
  decltype(Dependencies::peers) needs;
  for (size_t i = 0; i < queues.size(); ++i) {
    const int core = program.instructions[i].core;
    Queue& own = cores[core][queues[i]];
    ++own.count;
    const std::optional<isa::DramRegion> region = regions.of(program.instructions[i]);
    if (!region) continue;
    for (int peer = 0; peer < std::ssize(cores); ++peer) {
      for (int q = 0; q < kQueueCount && peer != core; ++q) {
        if (!region->bounds.writes && engine_of(q) != static_cast<int>(isa::Engine::store))
          continue;
        int32_t& needed = own.needed[peer][q];
        if (const auto* use = cores[peer][q].history.latest(*region, needed))
          needs[i].push_back({peer, q, needed = static_cast<int32_t>(use->count)});
      }
    }
    own.history.add({*region, own.count});
  }
  return needs;
}

}  // namespace

Dependencies find_dependencies(const isa::Program& program, std::span<const uint8_t> queues) {
  const isa::Config& config = program.hardware.config();
  std::vector<Tracker> trackers(config.cores, Tracker(config));
  Dependencies all;
  if (config.cores > 1) all.peers = find_peer_needs(program, queues);
  std::vector<Needs>& needs = all.own;
  needs.reserve(queues.size());
  std::vector<Access> accesses;
  for (const isa::Instruction& instruction : program.instructions) {
    isa::footprint(program.hardware, instruction, accesses);
    for (const isa::Affine& affine : instruction.affines) {
      if (affine.sets != isa::AffineField::dram_address) continue;
      std::ranges::find(accesses, Space::dram, &Access::space)->end +=
          program.arguments[affine.argument].max * affine.scale;
    }
    needs.push_back(trackers[instruction.core].add(queues[needs.size()], accesses));
  }
  return all;
}

}  // namespace systola::npu
