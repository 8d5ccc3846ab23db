#include "simulator/cost/logic.h"

#include <algorithm>
#include <bit>

#include "isa/hardware_state.h"
#include "isa/semantics/nibbles.h"

namespace systola::sim {
namespace {

using isa::Semantics;

constexpr double kWordBits = 32;

Logic operator+(const Logic& a, const Logic& b) {
  return {a.register_bits + b.register_bits, a.gates + b.gates, a.resting_bits + b.resting_bits};
}

Logic& operator+=(Logic& a, const Logic& b) {
  return a = a + b;
}

template <class Count>
Logic operator*(Count count, const Logic& each) {
  const auto times = static_cast<double>(count);
  return {times * each.register_bits, times * each.gates, times * each.resting_bits};
}

// One bit of each.
constexpr Logic kRegister{.register_bits = 1};
constexpr Logic kAdder{.gates = 13};
constexpr Logic kGathered{.gates = 1.3};  // an input of an AND-OR tree
constexpr Logic multiplexer(int64_t inputs) {
  return {.gates = 2.5 * static_cast<double>(std::max<int64_t>(inputs - 1, 0))};
}
Logic fifo(int64_t depth) {
  return depth * Logic{.register_bits = 1, .resting_bits = 1} + multiplexer(depth);
}

int64_t ceil_log2(int64_t count) {
  return std::bit_width(static_cast<uint64_t>(count - 1));
}

// 1 + 2 + ... + n
int64_t triangle(int64_t n) {
  return n * (n + 1) / 2;
}

// Of an instruction's fields, without its header.
int64_t field_bits(const isa::Hardware& hardware, Semantics semantics) {
  int64_t bits = 0;
  const std::vector<isa::Field>& fields = hardware.state().parameters.layouts.at(semantics).fields;
  const auto body = std::ranges::find_if(fields, [](const isa::Field& field) {
    return field.type != "opcode" && field.type != "wait" && field.type != "affine_field" &&
           !field.type.starts_with("argument");
  });
  for (const isa::Field& field : fields) {
    if (field.offset_bits >= body->offset_bits) bits += field.width_bits;
  }
  return bits;
}

// A scratchpad address with the span of bytes that take part.
int64_t access_bits(const isa::Config& config) {
  return 1 + ceil_log2(config.scratchpad_bytes + 1) + 2 * ceil_log2(config.line_bytes + 1);
}

// Transposed weights enter along the rows.
int64_t weight_port_bytes(const isa::Hardware& hardware) {
  const isa::Config& config = hardware.config();
  return hardware.find(Semantics::matmul_t) != nullptr ? std::max(config.rows, config.cols)
                                                       : config.cols;
}

// The parts of a lane around its expression.
constexpr Logic kInputConverter{130, 1600};
constexpr Logic kRunningSum{484, 5360};
constexpr Logic kTermsAndResult{890, 5400};  // with its share of the trees

// What a unit has before any operator.
Logic unit_logic(std::string_view kind) {
  if (kind == "adder") return {246, 2890};
  if (kind == "multiplier") return {221, 8560};
  if (kind == "table") return {780, 7100};
  SYSTOLA_ASSERT(kind == "alu");
  return {99, 0};
}

// What an operator adds to its unit: the unit's whole, shared out by the widths of its arithmetic.
Logic operator_logic(ScalarOp op) {
  constexpr Logic kCurve{.gates = 1500};  // a ROM of 128 segments, as gates
  using enum ScalarOp;
  switch (op) {
    case add:
    case sub:
    case mul: return {};
    case recip: return kCurve;
    case sqrt:
    case rsqrt: return 2 * kCurve;
    case exp: return kCurve + Logic{150, 5000};
    case log: return kCurve + Logic{70, 2000};
    case erf:
    case tanh: return kCurve + Logic{120, 5250};
    case min:
    case max: return {.gates = 300};
    case floor:
    case ceil:
    case round: return {.gates = 290};
    case select: return {.gates = 150};
    case neg:
    case abs: return {.gates = 40};
    default: return {.gates = 80};  // a comparison
  }
}

Logic expression_logic(const isa::LanePlan& plan) {
  Logic logic = kWordBits * multiplexer(std::ssize(plan.result));
  for (const isa::LaneUnit& unit : plan.units) {
    logic += unit_logic(unit.kind.name);
    for (const ScalarOp op : unit.ops) logic += operator_logic(op);
    for (const isa::TapChoices& choices : unit.inputs) {
      logic += (std::max<int64_t>(std::ssize(choices), 1) - 1) * (kWordBits * kGathered);
    }
  }
  for (const auto& [value, taps] : plan.delay_lines) {
    logic += *taps.rbegin() * (kWordBits * kRegister);
  }
  return logic;
}

// Fetch, dispatch, the engines' queues and the host's registers.
Logic front_end_logic(const isa::Hardware& hardware) {
  constexpr Logic kRegistersAndDispatch{860, 8500};
  // A place in a queue counts down, for each engine, the completions that it needs.
  constexpr Logic kNeeds{31, 300, 31};
  const isa::Config& config = hardware.config();

  int64_t widest_bits = 0;
  for (const auto& [semantics, layout] : hardware.state().parameters.layouts) {
    widest_bits = std::max<int64_t>(widest_bits, layout.width_bits);
  }
  const int64_t arriving_bits =
      std::max<int64_t>(8 * (config.instruction_bytes - config.bus_bytes), 0);
  Logic logic =
      kRegistersAndDispatch + widest_bits * fifo(config.fetch_depth) + arriving_bits * kRegister;
  // Four registers, two serial multipliers, and the choice of the fields that they set.
  if (hardware.has_arguments()) logic += Logic{420, 9000, 420};
  // Its counts of completions, an `await`'s, those that it has picked, and where its code starts.
  if (config.cores > 1) logic += Logic{290, 4000, 230} + 48 * multiplexer(config.cores);
  for (const Semantics widest :
       {Semantics::gather, Semantics::matmul, Semantics::vector, Semantics::store}) {
    logic += field_bits(hardware, widest) * fifo(config.queue_depth) + config.queue_depth * kNeeds;
  }
  return logic;
}

// The sequencers, the DMA engines and the array's feeds.
Logic engines_logic(const isa::Hardware& hardware) {
  // Each bit of a field is held, and is counted or added to, in whatever walks its instruction.
  constexpr Logic kWalkedBit{2.7, 16};
  constexpr Logic kVectorStages{.register_bits = 2500};
  constexpr int64_t kStoredBeats = 6;
  const isa::Config& config = hardware.config();
  const int64_t transfer_bits = field_bits(hardware, Semantics::store);

  // LOAD and STORE each walk an instruction twice.
  const int64_t walked_bits = 4 * transfer_bits + field_bits(hardware, Semantics::matmul) +
                              field_bits(hardware, Semantics::vector);
  // The side that walks the beats keeps only the low bits of DRAM's addresses.
  const Logic dma = 1.5 * (transfer_bits * fifo(config.dma_depth)) +
                    9 * config.bus_bytes * (fifo(kStoredBeats) + kRegister);
  // The positions' loops can go back to a block's first.
  const Logic rewinding =
      config.dataflow == isa::Dataflow::weight ? Logic{} : 102 * (kRegister + 2 * multiplexer(2));
  const int64_t fed_operands = config.sparse_factor * config.rows + weight_port_bytes(hardware);
  const int64_t row_delay_bits =
      (config.rows + config.cols + 4) * (ceil_log2(config.accumulator_rows() + 1) + 3);
  return walked_bits * kWalkedBit + kVectorStages + dma + rewinding +
         fed_operands * (kArrayOperandBits * (kRegister + kAdder)) + row_delay_bits * kRegister;
}

// The banks' bypasses, and what joins the engines to the banks.
Logic scratchpad_logic(const isa::Config& config) {
  constexpr Logic kBank{28, 470, 28};
  constexpr Logic kBankByte{20, 136, 20};
  // For one port at one bank: decoding it, and choosing its address.
  constexpr Logic kAddressing{3, 60};
  const int64_t banks = config.scratchpad_banks;
  const int64_t line = config.line_bytes;
  const int64_t weights = config.sparse_factor > 1 ? config.sparse_line_bytes() : config.cols;
  const int64_t narrow = int64_t{1} << ceil_log2(std::max(
                             {config.sparse_factor * config.rows, weights, config.bus_bytes}));

  Logic logic = banks * (kBank + line * (kBankByte + 10 * multiplexer(2)));
  // Its shifter has a stage for each bit of an address within its width.
  const auto add_port = [&](int64_t bytes, int64_t alignment = 1) {
    logic += 8 * bytes * (kRegister + ceil_log2(bytes / alignment) * multiplexer(2)) +
             banks * kAddressing;
  };
  const auto add_reader = [&](int64_t bytes, int64_t alignment = 1) {
    add_port(bytes, alignment);
    logic += 8 * bytes * banks * kGathered;
  };
  add_reader(narrow, config.data_alignment_bytes);
  for (const int64_t bytes : {narrow, narrow, narrow, line}) add_reader(bytes);
  if (config.fused_residual) add_reader(line);
  add_port(narrow);
  add_port(line);
  return logic;
}

// Its adders, and the registers through which VECTOR takes its streams.
Logic accumulator_logic(const isa::Config& config) {
  const Logic sum_bit =
      3 * kRegister + kAdder + multiplexer(4) + 2 * config.accumulator_banks * kGathered;
  // VECTOR takes its lanes' words from any column of a row.
  const int64_t aligned_words = config.lanes * ceil_log2(config.cols) + config.cols;
  const int64_t streams = config.fused_residual ? 2 : 1;
  return kWordBits * (config.cols * sum_bit + aligned_words * multiplexer(2) +
                      streams * config.lanes * kRegister);
}

// What turns 4-bit codes into weights, and brings those of the lower rows to them.
Logic nibble_logic(const isa::Hardware& hardware) {
  if (hardware.find(Semantics::matmul4) == nullptr) return {};
  constexpr Logic kExpander{26, 950};
  const isa::Config& config = hardware.config();
  const isa::NibbleLines lines(config);
  const Logic operand = kArrayOperandBits * kRegister;
  const Logic column = 2 * (kExpander + kArrayOperandBits * multiplexer(2) +
                            16 * multiplexer(lines.word_lines / 2)) +
                       8 * lines.word_lines * kRegister + lines.half * operand;
  return config.cols * column + (config.shadow_weights ? triangle(config.cols - 1) : 0) * operand;
}

// The line buffers of `depthwise2d`, and what brings their pixels to the cells.
Logic line_logic(const isa::Hardware& hardware) {
  if (hardware.find(Semantics::depthwise2d) == nullptr) return {};
  const isa::Config& config = hardware.config();
  const int64_t columns = std::min(config.rows, config.cols);
  const int64_t taps = config.depthwise_taps_y * config.depthwise_taps_x;
  const int64_t pixels = config.depthwise_width + config.depthwise_taps_x - 1;
  const Logic line =
      fifo(pixels) + config.depthwise_taps_x * Logic{.register_bits = 1, .resting_bits = 1};
  const Logic column = (config.depthwise_taps_y - 1) * line + taps * multiplexer(2);
  return columns * kArrayOperandBits * column +
         (columns + taps) * (4 + ceil_log2(pixels + 1)) * kRegister;
}

// The data of `matmul_sparse` on its way across the array, and each cell's pick from it.
Logic sparse_logic(const isa::Config& config) {
  if (config.sparse_factor == 1) return {};
  constexpr Logic kResting{.register_bits = 1, .resting_bits = 1};
  const int64_t kept = isa::kSparseGroup / config.sparse_factor;
  const int64_t groups = config.rows / kept;
  const int64_t stages = kept * triangle(groups - 1) + groups * (config.cols + kept - 2);
  const Logic cell = 2 * (kResting + multiplexer(2)) + kArrayOperandBits * multiplexer(5);
  return stages * isa::kSparseGroup * (kArrayOperandBits * kResting) +
         config.rows * config.cols * cell +
         (2 * triangle(config.cols - 1) + config.rows + config.cols) * kResting;
}

constexpr Logic kMultiplier{.gates = 1410};
// A bit that can be put on a result bus, and one of a serialiser, with the buffers that select
// them.
constexpr Logic kOffered{.gates = 9};
constexpr Logic kSerialised{.register_bits = 1, .gates = 9};

// Each takes a line of operands at once, and gives one a cycle.
Logic serialisers(int64_t count, int64_t length) {
  return count * (length - 1) * (kArrayOperandBits * kSerialised);
}

// The registers of a `systola_result_bus`.
Logic result_bus(int64_t bits, int64_t count) {
  constexpr int64_t kGroupSize = 8;
  return bits * (ceil_div(count, kGroupSize) + 1) * kRegister;
}

Logic output_array_logic(const isa::Config& config, bool transposes) {
  const Logic operand = kArrayOperandBits * kRegister;
  const Logic cell =
      kMultiplier + 2 * operand + kWordBits * (kRegister + kAdder + kGathered + kOffered);
  Logic edges = serialisers(config.rows, config.rows) + triangle(config.cols - 1) * operand +
                triangle(config.cols - 1) * (kWordBits * kRegister) +
                config.cols * result_bus(kWordBits, config.rows) +
                (4 * config.rows + 3 * config.cols) * kRegister;
  if (transposes) edges += serialisers(config.cols, config.rows);
  return config.rows * config.cols * cell + edges;
}

Logic input_array_logic(const isa::Config& config, bool transposes) {
  const int64_t sum_bits = 18 + ceil_log2(config.rows);
  const Logic operand = kArrayOperandBits * kRegister;
  const Logic cell = kMultiplier + 2 * operand + sum_bits * (kRegister + kAdder);
  const Logic edges =
      serialisers(config.rows, config.cols) +
      (transposes ? 2 : 1) * triangle(config.rows - 1) * operand +
      config.cols * sum_bits * ((config.cols - 1) * kRegister + config.cols * kOffered) +
      result_bus(config.cols * sum_bits, config.cols) + 3 * (config.rows + config.cols) * kRegister;
  return config.rows * config.cols * cell + edges;
}

}  // namespace

Logic array_logic(const isa::Hardware& hardware) {
  const isa::Config& config = hardware.config();
  const bool transposes = hardware.find(Semantics::matmul_t) != nullptr;
  if (config.dataflow == isa::Dataflow::output) return output_array_logic(config, transposes);
  if (config.dataflow == isa::Dataflow::input) return input_array_logic(config, transposes);
  const int64_t sum_bits = 18 + ceil_log2(config.rows);
  const Logic operand = kArrayOperandBits * kRegister;

  Logic cell = kMultiplier + 2 * operand + sum_bits * (kRegister + kAdder);
  if (transposes) cell += kArrayOperandBits * multiplexer(2);
  Logic skew = triangle(config.rows - 1) * operand + triangle(config.cols) * sum_bits * kRegister;
  if (config.shadow_weights) skew += triangle(weight_port_bytes(hardware) - 1) * operand;
  // The tokens that load the weights.
  const int64_t tokens = config.shadow_weights ? config.rows + config.cols : config.rows;
  skew += (transposes ? 2 : 1) * tokens * kRegister;
  return config.rows * config.cols * cell + skew + nibble_logic(hardware) + line_logic(hardware) +
         sparse_logic(config);
}

Logic lanes_logic(const isa::Hardware& hardware) {
  const isa::Config& config = hardware.config();
  const isa::LanePlan plan = isa::plan_lane(hardware);

  const int64_t streams = config.fused_residual ? 2 : 1;
  const Logic operands = plan.operands * (kWordBits * (kRegister + multiplexer(streams + 1)));
  const Logic lane = streams * kInputConverter + operands + kRunningSum + kTermsAndResult;
  const Logic expressions = config.table_lanes * expression_logic(plan) +
                            (config.lanes - config.table_lanes) *
                                expression_logic(isa::plan_lane(hardware, isa::LaneKind::plain));

  // Each step's ticket waits for as long as the longest expression takes.
  int64_t longest_cycles = 0;
  for (const isa::LaneRoute& route : plan.routes) {
    longest_cycles = std::max(longest_cycles, route.cycles);
  }
  const int64_t destination_bits = access_bits(config) + 13;
  const Logic tickets = (longest_cycles + 4) * ((10 + destination_bits) * (kRegister + kGathered)) +
                        20 * destination_bits * kRegister;
  return config.lanes * lane + expressions + tickets;
}

double route_register_bits(const isa::LanePlan& plan, const isa::LaneRoute& route) {
  Logic path = kInputConverter + plan.operands * (kWordBits * kRegister) + kTermsAndResult;
  if (route.spec->reduction != isa::Reduction::none) path += kRunningSum;
  for (const auto& [unit, setting] : route.settings) path += unit_logic(plan.units[unit].kind.name);
  for (const isa::Tap& value : route.delayed) {
    path += *plan.delay_lines.at(value).rbegin() * (kWordBits * kRegister);
  }
  return path.register_bits;
}

Logic control_logic(const isa::Hardware& hardware) {
  return front_end_logic(hardware) + engines_logic(hardware) + scratchpad_logic(hardware.config()) +
         accumulator_logic(hardware.config());
}

Logic all_logic(const isa::Hardware& hardware) {
  return hardware.config().cores *
         (array_logic(hardware) + lanes_logic(hardware) + control_logic(hardware));
}

}  // namespace systola::sim
