// Converts between a Program and the message of program.proto.
#include <google/protobuf/unknown_field_set.h>
#include <program.pb.h>

#include <bit>

#include "isa/hardware_state.h"
#include "isa/program/encoding.h"
#include "isa/program/file/versions.h"

namespace systola::isa {
namespace {

void put_all(const auto& values, auto* field) {
  field->Add(values.begin(), values.end());
}

Dims dims_of(const auto& field) {
  return {field.begin(), field.end()};
}

void put(const TensorType& type, stored::Type* out) {
  out->set_element(std::string(name_of(type.dtype)));
  put_all(type.shape, out->mutable_shape());
}

TensorType get(const stored::Type& in) {
  return {stored_dtype(in.element()), stored_shape(dims_of(in.shape()))};
}

void put(const Binding& binding, stored::Binding* out) {
  out->set_name(binding.name);
  put(binding.type, out->mutable_type());
  out->set_stored_element(std::string(name_of(binding.stored_type)));
  out->set_address(binding.address);
  put_all(binding.strides, out->mutable_strides());
  if (binding.factor) out->set_factor_bits(std::bit_cast<uint32_t>(*binding.factor));
  out->set_zero_point(binding.zero_point);
}

Binding get(const stored::Binding& in) {
  Binding binding{in.name(), get(in.type()), stored_dtype(in.stored_element()), in.address(),
                  dims_of(in.strides())};
  if (in.has_factor_bits()) binding.factor = std::bit_cast<float>(in.factor_bits());
  binding.zero_point = in.zero_point();
  return binding;
}

// Of a program or of an entry point.
void put_ports(const auto& owner, stored::Ports* out) {
  for (const Binding& binding : owner.inputs) put(binding, out->add_inputs());
  for (const Binding& binding : owner.outputs) put(binding, out->add_outputs());
}

void get_ports(const stored::Ports& in, auto& owner) {
  for (const stored::Binding& binding : in.inputs()) owner.inputs.push_back(get(binding));
  for (const stored::Binding& binding : in.outputs()) owner.outputs.push_back(get(binding));
}

void put(const Recipe& recipe, stored::Recipe* out) {
  out->set_source(recipe.source);
  put(recipe.source_type, out->mutable_source_type());
  for (const PackingStep& step : recipe.steps) {
    stored::Step* own = out->add_steps();
    put_all(step.shape, own->mutable_shape());
    own->set_fill(step.fill);
    own->set_kept(step.kept);
    for (const auto& [from, to, to_high_nibble] : step.copies) {
      stored::Copy* copy = own->add_copies();
      put_all(from.shape, copy->mutable_shape());
      copy->set_from(from.offset);
      put_all(from.strides, copy->mutable_from_strides());
      copy->set_to(to.offset);
      put_all(to.strides, copy->mutable_to_strides());
      copy->set_to_high_nibble(to_high_nibble);
    }
  }
}

Recipe get(const stored::Recipe& in) {
  Recipe recipe{in.source(), get(in.source_type())};
  for (const stored::Step& own : in.steps()) {
    PackingStep& step = recipe.steps.emplace_back(stored_shape(dims_of(own.shape())), own.fill());
    step.kept = own.kept();
    for (const stored::Copy& copy : own.copies()) {
      const Dims shape = stored_shape(dims_of(copy.shape()));
      step.copies.push_back({{shape, dims_of(copy.from_strides()), copy.from()},
                             {shape, dims_of(copy.to_strides()), copy.to()},
                             copy.to_high_nibble()});
    }
  }
  return recipe;
}

void put_code(const Program& program, stored::Program& out) {
  for (const Layer& layer : program.layers) {
    stored::Layer* own = out.add_layers();
    own->set_name(layer.name);
    own->set_kind(layer.kind);
    put_all(layer.nodes, own->mutable_nodes());
    own->set_macs(layer.macs);
  }
  out.set_code(encode_all(program.hardware, program.instructions));
  put_all(program.instruction_layers, out.mutable_instruction_layers());
  for (const Instruction& instruction : program.instructions) {
    if (program.hardware.config().cores > 1)
      out.mutable_instruction_cores()->push_back(static_cast<char>(instruction.core));
  }
  for (const Argument& argument : program.arguments) {
    stored::Argument* own = out.add_arguments();
    own->set_name(argument.name);
    own->set_min(argument.min);
    own->set_max(argument.max);
  }
  for (const EntryPoint& entry : program.entries) {
    stored::EntryPoint* own = out.add_entries();
    own->set_name(entry.name);
    own->set_first_instruction(entry.first_instruction);
    put_ports(entry, own->mutable_ports());
  }
}

void get_code(const stored::Program& in, Program& program) {
  for (const stored::Layer& own : in.layers()) {
    program.layers.push_back(
        {own.name(), own.kind(), {own.nodes().begin(), own.nodes().end()}, own.macs()});
  }
  program.instructions = decode_all(program.hardware, in.code());
  program.instruction_layers.assign(in.instruction_layers().begin(), in.instruction_layers().end());
  if (program.instruction_layers.size() != program.instructions.size()) {
    refuse("not every instruction has a layer");
  }
  const std::string& cores = in.instruction_cores();
  if (cores.size() != (program.hardware.config().cores > 1 ? program.instructions.size() : 0)) {
    refuse("not every instruction has a core");
  }
  for (size_t i = 0; i < cores.size(); ++i) {
    const uint8_t core = program.instructions[i].core = cores[i];
    if (core >= program.hardware.config().cores) refuse("instruction {} is on core {}", i, core);
  }
  for (const stored::Argument& own : in.arguments()) {
    program.arguments.push_back({own.name(), own.min(), own.max()});
  }
  for (const stored::EntryPoint& own : in.entries()) {
    get_ports(own.ports(), program.entries.emplace_back(own.name(), own.first_instruction()));
  }
}

}  // namespace

void write_version_2(ByteWriter& out, const Program& program) {
  stored::Program message;
  const HardwareRecord record = record_of(program.hardware);
  message.set_hardware_name(record.name);
  message.set_isa(record.isa_text);
  message.set_configuration(record.configuration_text);
  message.set_dram_bytes(program.dram_bytes);
  message.set_code_address(program.code_address);
  message.set_timing_only(program.timing_only);
  put_code(program, message);
  put_ports(program, message.mutable_ports());
  for (const Segment& segment : program.constants) {
    stored::Constant* own = message.add_constants();
    own->set_name(segment.name);
    own->set_address(segment.address);
    put(segment.contents.type(), own->mutable_type());
    if (segment.recipe) put(*segment.recipe, own->mutable_recipe());
  }
  for (const auto& [name, value] : program.settings) {
    stored::Setting* own = message.add_settings();
    own->set_name(name);
    put(value.type(), own->mutable_type());
    own->mutable_contents()->assign(reinterpret_cast<const char*>(value.data()),
                                    value.size_bytes());
  }
  for (const StateRegion& region : program.state) {
    stored::State* own = message.add_state();
    own->set_name(region.name);
    own->set_address(region.address);
    own->set_size_bytes(region.size_bytes);
  }
  message.set_origin(program.origin);
  if (message.ByteSizeLong() > INT32_MAX) refuse("the code passes the 2 GiB that a file can hold");
  out.text(message.SerializeAsString());
  for (const Segment& segment : program.constants) {
    if (program.timing_only) break;
    const Tensor& tensor = segment.contents.get();
    std::copy_n(tensor.data(), tensor.size_bytes(), out.extend(tensor.size_bytes()).data());
  }
}

Program read_version_2(std::string_view contents) {
  ByteReader in(contents);
  const std::string_view bytes = in.text();
  stored::Program message;
  if (bytes.size() > INT32_MAX ||
      !message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()))) {
    refuse("the program's description is malformed");
  }
  if (!stored::Program::GetReflection()->GetUnknownFields(message).empty()) {
    refuse("the program has a part that this release does not know");
  }
  Program program{
      .hardware = restore_hardware(
          {message.hardware_name(), message.isa(), message.configuration()}, "the program"),
      .dram_bytes = message.dram_bytes(),
      .code_address = message.code_address(),
      .timing_only = message.timing_only()};
  program.origin = message.origin();
  get_code(message, program);
  get_ports(message.ports(), program);
  for (const stored::Constant& own : message.constants()) {
    const TensorType type = get(own.type());
    program.constants.push_back(
        {own.name(), own.address(),
         program.timing_only ? absent_contents(type)
                             : contents_of(type, in.take(type.size_bytes())),
         own.has_recipe() ? std::make_shared<const Recipe>(get(own.recipe())) : nullptr});
  }
  for (const stored::Setting& own : message.settings()) {
    const TensorType type = get(own.type());
    if (std::ssize(own.contents()) != type.size_bytes())
      refuse("setting '{}' is damaged", own.name());
    program.settings[own.name()] = contents_of(type, own.contents()).get();
  }
  for (const stored::State& own : message.state()) {
    program.state.push_back({own.name(), own.address(), own.size_bytes()});
  }
  if (!in.done()) refuse("the program has bytes to spare");
  return program;
}

}  // namespace systola::isa
