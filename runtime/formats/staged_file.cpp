#include "runtime/formats/staged_file.h"

#include <algorithm>

#include "compiler/graph/printer.h"
#include "compiler/partition/partition.h"
#include "core/io/files.h"
#include "isa/program/assembly.h"
#include "isa/program/program_file.h"
#include "isa/program/statement.h"
#include "isa/spec/literals.h"
#include "runtime/cpu/program_file.h"
#include "runtime/formats/graph_bytes.h"
#include "runtime/gpu/program_file.h"

namespace systola::runtime {
namespace {

constexpr std::string_view kNpuTag = "NPUS";
constexpr std::string_view kHostTag = "HOST";
constexpr size_t kBytesPerLine = 64;

// What `whole` has that its stages do not.
isa::Program outline(const isa::Program& whole) {
  return {.hardware = whole.hardware,
          .inputs = whole.inputs,
          .outputs = whole.outputs,
          .timing_only = whole.timing_only,
          .settings = whole.settings,
          .origin = whole.origin};
}

void finish(StagedProgram& program) {
  const isa::Program& whole = program.whole;
  if (!whole.layers.empty() || !whole.constants.empty()) {
    refuse("instructions and constants belong in a stage of the NPU");
  }
  if (std::ranges::none_of(program.stages, &Stage::on_host)) refuse("no stage is on the host");
  join_stages(program.whole, program.stages);
}

std::string host_bytes(const Stage& stage, bool with_constants) {
  ByteWriter out;
  out.put(stage.model_operations);
  write_graph(out, stage.graph, with_constants);
  if (stage.jump) write_jump(out, *stage.jump);
  return std::move(out.bytes());
}

Stage parse_host(std::string_view bytes, bool with_constants) {
  ByteReader in(bytes);
  Stage stage{.on_host = true, .model_operations = in.get<int64_t>()};
  stage.graph = read_graph(in, with_constants);
  if (!in.done()) stage.jump = read_jump(in);
  if (!in.done()) refuse("a host stage has bytes to spare");
  if (stage.model_operations < partition::work_of(stage.graph).operations()) {
    refuse("a host stage has more work than the whole model");
  }
  return stage;
}

StagedProgram parse_stages(std::string_view sections) {
  ByteReader in(sections);
  in.take(isa::kStagedTag.size());
  StagedProgram program{isa::parse_program(in.text(), "its outline")};
  while (!in.done()) {
    const std::string place = fmt::format("stage {}", program.stages.size());
    const std::string_view tag = in.take(kNpuTag.size());
    if (tag == kNpuTag) {
      program.stages.push_back({.program = isa::parse_program(in.text(), place)});
    } else if (tag == kHostTag) {
      program.stages.push_back(
          within(place, [&] { return parse_host(in.text(), !program.whole.timing_only); }));
    } else {
      refuse("the program has a section {} that this release does not know", isa::excerpt(tag));
    }
  }
  finish(program);
  return program;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::string host_listing(const Stage& stage, bool with_constants) {
  std::string text;
  const std::string graph = graph::to_text(stage.graph);
  for (std::string_view rest = graph; !rest.empty();)
    text += fmt::format("# {}\n", take_line(rest));
  if (const auto& jump = stage.jump) {
    text +=
        fmt::format("# may jump to stage {}, by {}\n", jump->target, isa::excerpt(jump->condition));
  }
  const std::string bytes = host_bytes(stage, with_constants);
  for (size_t at = 0; at < bytes.size(); at += kBytesPerLine) {
    text += ".bytes ";
    for (const char byte : std::string_view(bytes).substr(at, kBytesPerLine)) {
      text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    }
    text += '\n';
  }
  return text;
}

// The text between two `.stage` lines.
struct Passage {
  bool on_host = false;
  size_t lines_before = 0;
  std::string_view text;
};

std::vector<Passage> split_at_stages(std::string_view text, const std::string& file_name) {
  std::vector<Passage> passages{{.text = text}};
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t left = text.size();
    const std::string_view line = isa::trimmed(take_line(text));
    if (!line.starts_with(".stage") || isa::head_of(line) != ".stage") continue;
    const std::string_view side = isa::trimmed(line.substr(0, line.find('#')).substr(6));
    if (side != "npu" && side != "host") {
      refuse("{}:{}: .stage needs 'npu' or 'host' after it", file_name, number);
    }
    passages.back().text.remove_suffix(left);
    passages.push_back({side == "host", number, text});
  }
  return passages;
}

Stage assemble_host(const Passage& passage, bool with_constants, const std::string& file_name) {
  std::string bytes;
  size_t number = passage.lines_before;
  for (std::string_view rest = passage.text; !rest.empty();) {
    const std::string_view line = isa::trimmed(take_line(rest));
    ++number;
    if (line.empty() || line.front() == '#') continue;
    within(fmt::format("{}:{}", file_name, number), [&] {
      const std::string_view head = isa::head_of(line);
      if (head != ".bytes") refuse("a host stage has only .bytes");
      isa::append_hexadecimal(line.substr(head.size()), bytes);
    });
  }
  return within(fmt::format("{}:{}", file_name, passage.lines_before),
                [&] { return parse_host(bytes, with_constants); });
}

}  // namespace

std::string staged_bytes(const isa::Program& whole, const std::vector<Stage>& stages) {
  if (stages.empty()) return isa::program_bytes(whole);
  ByteWriter out;
  out.append(isa::kStagedTag);
  out.text(isa::program_bytes(outline(whole)));
  for (const Stage& stage : stages) {
    out.append(stage.on_host ? kHostTag : kNpuTag);
    out.text(stage.on_host ? host_bytes(stage, !whole.timing_only)
                           : isa::program_bytes(stage.program.value()));
  }
  return isa::file_of(out.bytes());
}

void refuse_kernel_program(const std::filesystem::path& path) {
  if (is_cpu_program_file(path) || is_gpu_program_file(path)) {
    refuse("{}: it is a program for the {}, and this needs one for the NPU", path.string(),
           is_cpu_program_file(path) ? "CPU" : "GPU");
  }
}

StagedProgram load_staged(const std::filesystem::path& path) {
  refuse_kernel_program(path);
  if (!isa::is_staged_file(path)) return {isa::load_program(path)};
  return parse_staged(read_file(path), path.string());
}

StagedProgram parse_staged(std::string_view bytes, const std::string& file_name) {
  const std::string_view sections = within(file_name, [&] { return isa::sections_of(bytes); });
  if (!sections.starts_with(isa::kStagedTag)) return {isa::parse_program(bytes, file_name)};
  return within(file_name, [&] { return parse_stages(sections); });
}

std::string disassemble_staged(const isa::Program& whole, const std::vector<Stage>& stages,
                               bool with_contents) {
  if (stages.empty()) return isa::disassemble(whole, with_contents);
  std::string text = isa::disassemble(outline(whole), with_contents);
  for (size_t s = 0; s < stages.size(); ++s) {
    const Stage& stage = stages[s];
    text += fmt::format("\n.stage {}  # stage {}\n", stage.on_host ? "host" : "npu", s);
    text += stage.on_host ? host_listing(stage, with_contents && !whole.timing_only)
                          : isa::disassemble(stage.program.value(), with_contents);
  }
  return text;
}

StagedProgram assemble_staged(std::string_view text, const std::string& file_name) {
  const std::vector<Passage> passages = split_at_stages(text, file_name);
  StagedProgram program{isa::assemble(passages.front().text, file_name)};
  if (passages.size() == 1) return program;
  for (const Passage& passage : std::span(passages).subspan(1)) {
    if (passage.on_host) {
      program.stages.push_back(assemble_host(passage, !program.whole.timing_only, file_name));
      continue;
    }
    // Empty lines keep the numbers in messages right.
    const std::string own = std::string(passage.lines_before, '\n').append(passage.text);
    program.stages.push_back({.program = isa::assemble(own, file_name)});
  }
  within(file_name, [&] { finish(program); });
  return program;
}

}  // namespace systola::runtime
