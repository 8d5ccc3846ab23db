#include "runtime/gpu/program_file.h"

#include <limits>
#include <map>

#include "core/io/envelope.h"
#include "runtime/formats/plan_bytes.h"

namespace systola::runtime {
namespace {

constexpr Envelope kEnvelope{
    "\x89"
    "GPU\r\n\x1a\n",
    1};

constexpr int64_t kMostBlocks = std::numeric_limits<int32_t>::max();

using ParameterCounts = std::map<std::string_view, size_t>;

// Drops all up to the end of `word`, if it is there.
bool skip_past(std::string_view& text, std::string_view word) {
  const size_t at = text.find(word);
  if (at != text.npos) text.remove_prefix(at + word.size());
  return at != text.npos;
}

ParameterCounts entries_of(std::string_view ptx) {
  ParameterCounts entries;
  while (skip_past(ptx, ".entry ")) {
    size_t& count = entries[ptx.substr(0, ptx.find_first_of("( \n"))];
    for (auto list = ptx.substr(0, ptx.find(')')); skip_past(list, ".param ");) ++count;
  }
  return entries;
}

// The driver reads as many parameters as an entry declares, however few it is given.
void check_launch(const loops::Launch& launch, int threads, const gpu::Target& target,
                  const ParameterCounts& entries) {
  if (launch.external ? threads != 0 : threads < 1 || threads > target.most_threads) {
    refuse("it has {} threads in a block", threads);
  }
  if (launch.external) return;
  if (launch.tasks > kMostBlocks) refuse("it has {} blocks", launch.tasks);
  // OpenCL's driver checks a kernel's arguments itself.
  if (target.dialect != gpu::Dialect::ptx) return;
  const auto entry = entries.find(launch.symbol);
  if (entry == entries.end()) refuse("the PTX has no entry '{}'", launch.symbol);
  if (entry->second != launch.arguments.size() + 1) {
    refuse("it has {} arguments and a status, and '{}' takes {} parameters",
           launch.arguments.size(), launch.symbol, entry->second);
  }
}

void check_code(const gpu::Program& code) {
  if (code.target.dialect != gpu::Dialect::amdgcn && code.module.find('\0') != std::string::npos)
    refuse("its code is not text");
  if (code.threads.size() != code.plan.launches.size()) {
    refuse("the program has {} launches, and block sizes for {}", code.plan.launches.size(),
           code.threads.size());
  }
  const ParameterCounts entries = entries_of(code.module);
  for (size_t i = 0; i < code.threads.size(); ++i) {
    within(fmt::format("launch {}", i),
           [&] { check_launch(code.plan.launches[i], code.threads[i], code.target, entries); });
  }
}

void write_target(ByteWriter& out, const gpu::Target& target) {
  out.put<int32_t>(target.arch);
  if (target.arch == 0) out.text(target.name());
}

}  // namespace

bool is_opencl_program_file(const std::filesystem::path& path) {
  ByteWriter start;
  write_target(start, gpu::kOpenCl);
  return kEnvelope.starts(path, start.bytes());
}

bool is_gpu_program_file(const std::filesystem::path& path) {
  return kEnvelope.starts(path);
}

bool is_gpu_program(std::string_view bytes) {
  return bytes.starts_with(kEnvelope.magic);
}

std::string gpu_program_bytes(const GpuProgram& program) {
  ByteWriter out = kEnvelope.start();
  write_target(out, program.code.target);
  write_arithmetic(out, program.arithmetic);
  out.text(program.code.module);
  out.count(program.code.threads.size());
  for (const int32_t threads : program.code.threads) out.put(threads);
  write_plan(out, program.code.plan);
  return Envelope::finish(out);
}

GpuProgram parse_gpu_program(std::string_view bytes) {
  ByteReader in(kEnvelope.contents(bytes));
  GpuProgram program;
  gpu::Program& code = program.code;
  const auto arch = in.get<int32_t>();
  code.target = gpu::target_named(arch == 0 ? std::string(in.text()) : fmt::format("sm_{}", arch));
  program.arithmetic = read_arithmetic(in);
  code.module = in.text();
  for (size_t left = in.count(); left > 0; --left) code.threads.push_back(in.get<int32_t>());
  code.plan = read_plan(in);
  if (!in.done()) refuse("the program has bytes to spare");
  check_arithmetic(program.arithmetic, code.plan);
  check_code(code);
  return program;
}

GpuProgram load_gpu_program(const std::filesystem::path& path) {
  const std::string file = kEnvelope.read(path);
  return within(path.string(), [&] { return parse_gpu_program(file); });
}

std::string target_text(const gpu::Program& program) {
  const gpu::Target& target = program.target;
  if (target.dialect == gpu::Dialect::opencl) return "OpenCL C";
  return (target.dialect == gpu::Dialect::ptx ? "PTX for " : "a code object for ") + target.name();
}

}  // namespace systola::runtime
