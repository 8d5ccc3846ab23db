// Seeded random programs that pass `isa::check`, for comparing one device with another. A program
// first fills both on-chip memories and finally copies them to DRAM, so DRAM alone shows its
// effect. Several cores take turns, and share the part of DRAM that they store to.
#pragma once

#include <algorithm>
#include <cstring>
#include <vector>

#include "isa/check/argument_rules.h"
#include "isa/check/checker.h"
#include "isa/footprint.h"
#include "isa/program/invocation.h"
#include "isa/program/program.h"
#include "tests/support/random_instruction.h"

namespace systola::testing {

constexpr int64_t kMostArgument = 9;

class RandomProgram {
 public:
  RandomProgram(const isa::Hardware& hardware, uint64_t seed)
      : hardware_(hardware),
        config_(hardware.config()),
        dice_(seed),
        fields_(hardware, dice_),
        histories_(config_.cores) {}

  // With arguments, half of the random instructions depend on one or two.
  isa::Program build(int64_t instructions, std::vector<isa::Argument> arguments = {}) && {
    program_.arguments = std::move(arguments);
    program_.hardware = hardware_;
    lay_out_dram();
    for (core_ = 0; core_ < config_.cores; ++core_) fill_memories();
    const int64_t body_end = std::ssize(program_.instructions) + instructions;
    while (std::ssize(program_.instructions) < body_end) add_random();
    for (core_ = 0; core_ < config_.cores; ++core_) dump_memories();
    program_.code_address = round_up(program_.dram_bytes, config_.instruction_bytes);
    program_.dram_bytes =
        program_.code_address + std::ssize(program_.instructions) * config_.instruction_bytes;
    return std::move(program_);
  }

 private:
  using Fields = decltype(isa::Instruction::fields);
  static constexpr int64_t kTableRows = RandomFields::kTableRows;
  static constexpr int64_t kIndexCount = 64;
  static constexpr int64_t kMostScale = 20;

  Region reserve(int64_t size_bytes) {
    program_.dram_bytes += size_bytes;
    return {program_.dram_bytes - size_bytes, size_bytes};
  }

  void lay_out_dram() {
    noise_ = reserve(std::max<int64_t>(config_.bank_bytes, 16 * config_.burst_bytes));
    Tensor noise(DType::u8, {noise_.size_bytes});
    for (uint8_t& byte : noise.values<uint8_t>()) {
      // Most bytes make a float of moderate size, wherever in it they fall.
      byte = dice_.one_in(4) ? dice_.between(0, 255)
                             : dice_.between(0x3c, 0x43) + 0x80 * dice_.between(0, 1);
    }
    program_.constants.push_back({"noise", noise_.address, noise});

    indices_ = reserve(4 * kIndexCount);
    Tensor indices(DType::u8, {indices_.size_bytes});
    for (int64_t i = 0; i < kIndexCount; ++i) {
      const auto index = static_cast<int32_t>(dice_.between(-kTableRows, kTableRows - 1));
      std::memcpy(indices.data() + 4 * i, &index, 4);
    }
    program_.constants.push_back({"indices", indices_.address, indices});
    work_ = reserve(32 * config_.burst_bytes);
    reserve(kMostScale * kMostArgument);
  }

  void copy(isa::Semantics semantics, Region dram, int64_t scratchpad_address) {
    const isa::InstructionSpec& spec = *hardware_.find(semantics);
    const int64_t most = hardware_.field_max(spec.engine, "run_bytes");
    for (int64_t done = 0; done < dram.size_bytes; done += most) {
      add(spec,
          isa::Dma{.dram_address = dram.address + done,
                   .scratchpad_address = scratchpad_address + done,
                   .run_bytes = std::min(most, dram.size_bytes - done)},
          false);
    }
  }

  // How many accumulator rows to fill or dump at once.
  int64_t chunk_rows() const {
    return std::min({config_.accumulator_bank_rows, config_.scratchpad_bytes / (4 * config_.cols),
                     hardware_.field_max(isa::Engine::matrix, "out_width"),
                     hardware_.field_max(isa::Engine::vector, "out_width")});
  }

  void fill_memories() {
    for (int64_t at = 0; at < config_.scratchpad_bytes; at += config_.bank_bytes) {
      const int64_t size_bytes = std::min(config_.bank_bytes, config_.scratchpad_bytes - at);
      copy(isa::Semantics::load, {noise_.address, size_bytes}, at);
    }
    for (int64_t row = 0; row < config_.accumulator_rows(); row += chunk_rows()) {
      const int64_t rows = std::min(chunk_rows(), config_.accumulator_rows() - row);
      add(*hardware_.find(isa::Semantics::matmul),
          isa::Matrix{.data = {.width = config_.bank_bytes,
                               .out_width = rows,
                               .x_step = config_.data_alignment_bytes},
                      .channels = config_.cols,
                      .weight_address = config_.bank_bytes,
                      .accumulator_row = row,
                      .data_signed = true},
          false);
    }
  }

  void dump_memories() {
    copy(isa::Semantics::store, reserve(config_.scratchpad_bytes), 0);
    const auto& specs = hardware_.instructions();
    const auto move = std::ranges::find_if(specs, [](const isa::InstructionSpec& spec) {
      return spec.semantics == isa::Semantics::vector && spec.reduction == isa::Reduction::none &&
             spec.expr.op() == ScalarOp::input;
    });
    SYSTOLA_ASSERT(move != specs.end());
    for (int64_t row = 0; row < config_.accumulator_rows(); row += chunk_rows()) {
      const int64_t rows = std::min(chunk_rows(), config_.accumulator_rows() - row);
      isa::Vector v{.first = {.address = row, .out_width = rows},
                    .first_type = DType::i32,
                    .from_accumulator = true,
                    .tile_channels = config_.cols,
                    .result = {.x_stride = 4 * config_.cols, .type = DType::i32},
                    .channels = config_.cols};
      v.operands[0].source = isa::Source::first;
      add(*move, v, false);
      copy(isa::Semantics::store, reserve(rows * 4 * config_.cols), 0);
    }
  }

  // Every engine is as likely, and runs of one opcode are common, because they overlap.
  const isa::InstructionSpec& random_spec() {
    if (dice_.one_in(3)) return hardware_.spec(program_.instructions.back());
    const auto engine = static_cast<isa::Engine>(dice_.between(0, isa::kEngineCount - 1));
    const bool reducing = engine == isa::Engine::vector && dice_.one_in(3);
    const auto& specs = hardware_.instructions();
    while (true) {
      const isa::InstructionSpec& spec = specs[dice_.between(0, std::ssize(specs) - 1)];
      if (spec.engine == engine && (spec.reduction != isa::Reduction::none) == reducing)
        return spec;
    }
  }

  void add_random() {
    core_ = config_.cores > 1 ? dice_.between(0, config_.cores - 1) : 0;
    const isa::InstructionSpec& spec = random_spec();
    if (spec.semantics == isa::Semantics::await) {
      const int64_t peer = (core_ + dice_.between(1, config_.cores - 1)) % config_.cores;
      const auto any = [&](isa::Engine engine, int64_t least) {
        const int64_t count = std::ssize(histories_[peer][static_cast<int>(engine)]);
        return dice_.between(std::max(least, count - 3), count);
      };
      add(spec,
          isa::Dma{.core = peer,
                   .loads = any(isa::Engine::load, 1),
                   .stores = any(isa::Engine::store, 0)},
          false);
    } else if (spec.engine == isa::Engine::matrix) {
      add(spec, fields_.matrix(spec));
    } else if (spec.engine != isa::Engine::vector) {
      add_transfer(spec);
    } else if (spec.reduction != isa::Reduction::none && dice_.one_in(3)) {
      add_long_reduction(spec);
    } else {
      add(spec, fields_.vector(spec));
    }
  }

  void add_transfer(const isa::InstructionSpec& spec) {
    const bool uses_work = spec.engine == isa::Engine::store || dice_.one_in(3);
    const isa::Dma dma = fields_.dma(spec, uses_work ? work_ : noise_);
    if (const int64_t count = dma.loops[2].count; dma.index_limit > 0) {
      copy(isa::Semantics::load,
           {indices_.address + 4 * dice_.between(0, kIndexCount - count), 4 * count},
           dma.index_address);
    }
    add(spec, dma);
  }

  void add_long_reduction(const isa::InstructionSpec& spec) {
    const isa::Vector link{.channels = dice_.between(1, config_.lanes),
                           .across_channels = dice_.one_in(2),
                           .sum_shift = fields_.any_shift()};
    const int64_t parts = dice_.between(2, 4);
    for (int64_t part = 0; part < parts; ++part) {
      isa::Vector v = fields_.vector(spec, &link);
      v.resume = part > 0;
      v.suspend = part + 1 < parts;
      add(spec, v);
      // The running values must survive instructions that do not reduce.
      const isa::InstructionSpec& other = random_spec();
      if (other.semantics == isa::Semantics::vector && other.reduction == isa::Reduction::none) {
        add(other, fields_.vector(other));
      }
    }
  }

  bool must_order(const isa::Access& earlier, const isa::Access& later, bool same_engine) const {
    if (earlier.space != later.space) return false;
    const auto meet = [&](int64_t unit) {
      return earlier.begin / unit <= (later.end - 1) / unit &&
             later.begin / unit <= (earlier.end - 1) / unit;
    };
    const bool in_scratchpad = later.space == isa::Space::scratchpad;
    if (same_engine) return in_scratchpad && earlier.writes && !later.writes && meet(1);
    if ((earlier.writes || later.writes) && meet(1)) return true;
    return later.space != isa::Space::dram && earlier.writes == later.writes &&
           meet(in_scratchpad ? config_.bank_bytes : config_.accumulator_bank_rows);
  }

  void add_affines(isa::Instruction& instruction) {
    while (true) {
      for (isa::Affine& affine : instruction.affines) {
        affine = {static_cast<isa::AffineField>(dice_.between(0, 10)),
                  dice_.between(0, std::ssize(program_.arguments) - 1),
                  dice_.one_in(2) ? 0 : dice_.between(0, 4),
                  dice_.one_in(2) ? 1 : dice_.between(1, kMostScale)};
        if (dice_.one_in(3)) affine = {};
      }
      try {
        std::vector<isa::Access> unused;
        return cover_arguments(program_, instruction, unused);
      } catch (const InputError&) {
        continue;
      }
    }
  }

  // Whether another core's transfers had to be awaited.
  bool await_peers(const std::vector<isa::Access>& accesses) {
    const auto conflicts = [&](const isa::Access& earlier) {
      return earlier.space == isa::Space::dram &&
             std::ranges::any_of(accesses, [&](const isa::Access& later) {
               return must_order(earlier, later, false);
             });
    };
    bool awaits = false;
    for (int64_t peer = 0; peer < config_.cores; ++peer) {
      const auto needed = [&](isa::Engine engine) {
        const auto& history = histories_[peer][static_cast<int>(engine)];
        int64_t count = peer == core_ ? 0 : std::ssize(history);
        while (count > 0 && std::ranges::none_of(history[count - 1], conflicts)) --count;
        return count;
      };
      const isa::Dma await{
          .core = peer, .loads = needed(isa::Engine::load), .stores = needed(isa::Engine::store)};
      if (await.loads + await.stores == 0) continue;
      add(*hardware_.find(isa::Semantics::await), await, false);
      awaits = true;
    }
    return awaits;
  }

  // With the waits that it needs, and now and then one that it does not.
  void add(const isa::InstructionSpec& spec, const Fields& fields, bool may_vary = true) {
    isa::Instruction instruction{
        .opcode = spec.opcode, .fields = fields, .core = static_cast<uint8_t>(core_)};
    if (may_vary && !program_.arguments.empty() && dice_.one_in(2)) add_affines(instruction);
    std::vector<isa::Access> accesses = isa::footprint(hardware_, instruction);
    cover_arguments(program_, instruction, accesses);
    const bool follows_await = await_peers(accesses) && spec.engine == isa::Engine::store;
    auto& history = histories_[core_];
    for (int e = 0; e < isa::kEngineCount; ++e) {
      const auto engine = static_cast<isa::Engine>(e);
      const auto conflicts = [&](const isa::Access& earlier) {
        return std::ranges::any_of(accesses, [&](const isa::Access& later) {
          return must_order(earlier, later, engine == spec.engine);
        });
      };
      const int64_t count = std::ssize(history[e]);
      int64_t distance = 1;
      while (distance <= count && std::ranges::none_of(history[e][count - distance], conflicts)) {
        ++distance;
      }
      if (dice_.one_in(16)) distance = dice_.between(1, distance);
      if (distance > count) continue;
      instruction.waits[e] = std::min(distance, hardware_.field_max(spec.engine, "wait"));
    }
    if (follows_await) instruction.waits[static_cast<int>(isa::Engine::load)] = 1;
    history[static_cast<int>(spec.engine)].push_back(accesses);

    if (program_.layers.empty() || dice_.one_in(10)) {
      program_.layers.push_back({.name = fmt::format("layer{}", program_.layers.size()),
                                 .kind = "random",
                                 .macs = dice_.between(0, 100)});
    }
    program_.instructions.push_back(instruction);
    program_.instruction_layers.push_back(static_cast<int32_t>(program_.layers.size()) - 1);
  }

  const isa::Hardware& hardware_;
  const isa::Config& config_;
  Dice dice_;
  RandomFields fields_;
  isa::Program program_;
  Region noise_;
  Region indices_;
  Region work_;  // stored to and loaded from
  int64_t core_ = 0;
  // By core and engine, the accesses of each instruction.
  std::vector<std::array<std::vector<std::vector<isa::Access>>, isa::kEngineCount>> histories_;
};

// About `instructions` random ones, between those that fill and dump the memories.
inline isa::Program random_program(const isa::Hardware& hardware, uint64_t seed,
                                   int64_t instructions = 200) {
  return RandomProgram(hardware, seed).build(instructions);
}

// The code in DRAM is `stored`'s, and the models follow `run`.
struct RandomRun {
  isa::Program stored;
  isa::Program run;
};

inline RandomRun random_run(const isa::Hardware& hardware, uint64_t seed) {
  Dice dice(seed);
  std::vector<isa::Argument> arguments;
  isa::Invocation invocation;
  for (const char* name : {"a", "b", "c", "d"}) {
    arguments.push_back({name, dice.between(0, 2), kMostArgument});
    invocation.arguments[name] = dice.between(arguments.back().min, kMostArgument);
  }
  const isa::Program stored = RandomProgram(hardware, seed).build(200, arguments);
  isa::check(stored);
  return {stored, specialize(stored, invocation)};
}

}  // namespace systola::testing
