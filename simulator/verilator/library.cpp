#include "simulator/verilator/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>

#include "core/io/files.h"
#include "core/io/process.h"
#include "core/parallel.h"
#include "core/text.h"
#include "isa/generate/design.h"

namespace systola::sim {
namespace {

namespace fs = std::filesystem;

// All that decides what is built, but for the tools.
struct Recipe {
  std::vector<isa::SourceFile> files;
  std::vector<std::string> verilator_arguments;
  std::vector<std::string> make_arguments;
};

Recipe recipe_for(const isa::Hardware& hardware, WaveFormat waves) {
  Recipe recipe{.files = isa::design_sources(hardware)};
  for (const std::string name : {"systola_harness.sv", "harness.cc", "pins.h", "hooks.h"}) {
    recipe.files.push_back(
        {name, read_file(data_directory() / "simulator/verilator/harness" / name)});
  }
  // Lint is for the RTL's own tests: a newer Verilator's new warning must not stop a user.
  // clang-format off
  recipe.verilator_arguments = {
      "--cc", "--exe", "--top-module", "systola_harness", "--prefix", "Vnpu", "--Mdir", "objects",
      "-o", "npu.so", "--assert", "-Wno-fatal", "-Wno-lint", "-Wno-style",
      "-O3", "--x-assign", "fast", "--x-initial", "unique", "--timescale", "1ns/1ns",
      "-DSYSTOLA_CLOCK_GATES",  // an idle part then costs nothing, and every run tests its gate
      "-fno-life",  // in 5.032, that pass loses writes to arrays that come before a call
      "--output-split", "40000", "--output-split-cfuncs", "2000",
      "-CFLAGS", "-fPIC -fvisibility=hidden -w", "-LDFLAGS", "-shared"};
  // clang-format on
  std::vector<std::string>& arguments = recipe.verilator_arguments;
  if (waves != WaveFormat::none) {
    arguments.insert(arguments.end(),
                     {waves == WaveFormat::fst ? "--trace-fst" : "--trace", "--trace-structs"});
  }
  if (std::getenv(kCoverageVariable) != nullptr) arguments.emplace_back("--coverage-line");
  for (const isa::SourceFile& file : recipe.files) {
    if (!file.path.ends_with(".h")) arguments.push_back(file.path);
  }
  // Verilator's makefile refuses a CURDIR with spaces, but every path that we give is relative.
  recipe.make_arguments = {"--file=Vnpu.mk", "CURDIR=.", "OPT_FAST=-O2", "OPT_SLOW=-O0",
                           "OPT_GLOBAL=-O1 -include ../hooks.h"};
  return recipe;
}

std::string name_of(const Recipe& recipe) {
  std::string all = join(recipe.verilator_arguments, "\n") + join(recipe.make_arguments, "\n");
  for (const isa::SourceFile& file : recipe.files) {
    all += fmt::format("\n{} {}\n{}", file.path, file.text.size(), file.text);
  }
  return fmt::format("{:016x}", fingerprint(all));
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string compiler_name() {
  if (std::string chosen = environment("CXX"); !chosen.empty() && find_program(chosen)) {
    return chosen;
  }
  return !find_program("g++") && find_program("clang++") ? "clang++" : "g++";
}

// Names all that are missing. Each has a Debian package of its own name.
void require_tools() {
  std::vector<std::string> missing = {"verilator", "make", compiler_name()};
  std::erase_if(missing, [](const std::string& name) { return find_program(name).has_value(); });
  if (missing.empty()) return;
  refuse(
      "simulating the RTL needs '{}' on the PATH; the other devices work without {}\n"
      "On Debian or Ubuntu, run: sudo apt install {}",
      join(missing, "', '"), missing.size() == 1 ? "it" : "them", join(missing, " "));
}

std::string verilator_version(const fs::path& verilator) {
  const ProcessResult result = run_process({verilator, {"--version"}});
  std::string version = result.output.substr(0, result.output.find('\n'));
  const size_t name = result.output.find("Verilator ");
  if (!result.succeeded || name == version.npos) {
    refuse("{}: it does not run: {}", verilator.string(), version);
  }
  version = result.output.substr(name, result.output.find('\n', name) - name);
  if (std::strtol(version.c_str() + version.find(' '), nullptr, 10) < 5) {
    refuse("simulating the RTL needs Verilator 5 or later, and this is {}", version);
  }
  return version;
}

// Programs that we start inherit it, so that nobody takes a folder from them if we alone are
// killed.
class FileLock {
 public:
  FileLock(const fs::path& path, const std::function<void()>& before_waiting)
      : descriptor_(::open(path.c_str(), O_RDWR | O_CREAT, 0666)) {
    if (descriptor_ >= 0 && ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return;
    if (errno == EWOULDBLOCK) {
      before_waiting();
      if (::flock(descriptor_, LOCK_EX) == 0) return;
    }
    const std::string cause = std::generic_category().message(errno);
    ::close(descriptor_);
    refuse("{}: cannot lock: {}; SYSTOLA_CACHE can name another folder", path.string(), cause);
  }
  ~FileLock() {
    ::flock(descriptor_, LOCK_UN);
    ::close(descriptor_);
  }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

 private:
  int descriptor_;
};

void run_step(const ProcessRequest& request) {
  const ProcessResult result = run_process(request);
  if (result.succeeded) return;
  const fs::path log = request.directory / "failure.log";
  write_file(log, result.output);
  const size_t error = std::min(result.output.find("%Error"), result.output.find("error"));
  const size_t line = error == std::string::npos ? 0 : result.output.rfind('\n', error) + 1;
  for (const auto& [header, package] :
       {std::pair{"zlib.h", "zlib1g-dev"}, {"lz4.h", "liblz4-dev"}}) {
    if (result.output.substr(line, result.output.find('\n', line) - line).find(header) ==
        std::string::npos)
      continue;
    refuse(
        "this Verilator needs {} to write FST waves; VCD waves need nothing more\n"
        "On Debian or Ubuntu, run: sudo apt install {}",
        header, package);
  }
  refuse("{} could not build the RTL; all that it said is in {}\n{}",
         request.program.filename().string(), log.string(), result.output.substr(line, 1200));
}

// Verilator writes dozens of small files, whose time would go to their headers. This joins them,
// and gives the arguments that make its makefile compile only the joined ones.
std::vector<std::string> batch_sources(const fs::path& objects) {
  constexpr uintmax_t kBatchBytes = 1 << 20;
  struct Batches {
    const char* speed;
    std::vector<std::string> texts;
    uintmax_t last_bytes = kBatchBytes;
  };
  std::array<Batches, 2> all{{{"FAST"}, {"SLOW"}}};
  for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(objects), {})) {
    if (file.extension() != ".cpp") continue;
    const std::string name = file.filename().string();
    Batches& batches = all[name.ends_with("Slow.cpp") || name.starts_with("Vnpu__Syms") ||
                                   name.starts_with("Vnpu__ConstPool")
                               ? 1
                               : 0];
    batches.last_bytes += fs::file_size(file);
    if (batches.last_bytes > kBatchBytes) {
      batches.texts.emplace_back();
      batches.last_bytes = fs::file_size(file);
    }
    batches.texts.back() += fmt::format("#include \"{}\"\n", name);
  }
  std::vector<std::string> arguments{"VM_PARALLEL_BUILDS=1"};
  for (const Batches& batches : all) {
    std::vector<std::string> names;
    for (const std::string& text : batches.texts) {
      names.push_back(fmt::format("batch_{}_{}", batches.speed, names.size()));
      write_file(objects / (names.back() + ".cpp"), text);
    }
    arguments.push_back(fmt::format("VM_CLASSES_{}={}", batches.speed, join(names, " ")));
    arguments.push_back(fmt::format("VM_SUPPORT_{}=", batches.speed));
  }
  return arguments;
}

void build(const Recipe& recipe, const fs::path& library, const std::string& hardware_name,
           const Announce& announce) {
  require_tools();
  const fs::path verilator = find_program("verilator").value();
  const fs::path make = find_program("make").value();
  const std::string compiler = compiler_name();
  std::vector<std::string> make_arguments = recipe.make_arguments;
  // Verilator's makefile names the tools of whoever packaged it, which may not be installed.
  make_arguments.insert(
      make_arguments.end(),
      {"AR=ar", "CXX=" + compiler, "LINK=" + compiler, fmt::format("-j{}", available_cores()),
       find_program("ccache") ? "OBJCACHE=ccache" : "OBJCACHE="});

  const auto say = [&](std::string_view what) {
    if (announce) announce(fmt::format("{} the RTL of {}", what, hardware_name));
  };
  make_directory(library.parent_path());
  const FileLock lock(fs::path(library).replace_extension(".lock"),
                      [&] { say("waiting while another run builds"); });
  if (fs::exists(library)) return;
  say("building, for this run and later ones,");

  const fs::path folder = fs::path(library).replace_extension(".build");
  fs::remove_all(folder);
  for (const isa::SourceFile& file : recipe.files) {
    make_directory((folder / file.path).parent_path());
    write_file(folder / file.path, file.text);
  }
  run_step({verilator, recipe.verilator_arguments, folder});
  std::ranges::move(batch_sources(folder / "objects"), std::back_inserter(make_arguments));
  run_step({make, make_arguments, folder / "objects"});
  fs::rename(folder / "objects/npu.so", library);
  fs::remove_all(folder);
}

// A library's name is its recipe's, and then that of the Verilator that built it.
fs::path library_path(const Recipe& recipe) {
  if (!find_program("verilator")) require_tools();
  const std::string version = verilator_version(find_program("verilator").value());
  return cache_directory() / "rtl" /
         fmt::format("{}-{:016x}.so", name_of(recipe), fingerprint(version));
}

}  // namespace

WaveFormat wave_format_of(const std::optional<fs::path>& file) {
  if (!file) return WaveFormat::none;
  if (file->extension() == ".fst") return WaveFormat::fst;
  if (file->extension() == ".vcd") return WaveFormat::vcd;
  refuse("{}: a file of waves must end in .fst or .vcd", file->string());
}

const RtlFunctions& load_rtl(const isa::Hardware& hardware, WaveFormat waves,
                             const Announce& announce) {
  const Recipe recipe = recipe_for(hardware, waves);
  const fs::path library = library_path(recipe);
  if (!fs::exists(library)) build(recipe, library, hardware.name(), announce);

  void* handle = ::dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  const void* symbol = handle != nullptr ? ::dlsym(handle, kRtlFunctionsSymbol) : nullptr;
  if (symbol == nullptr) refuse("{}; delete that file to have it built again", ::dlerror());
  const auto& functions = *static_cast<const RtlFunctions*>(symbol);
  if (functions.pins_bytes != sizeof(Pins)) {
    refuse("{}: its files are from another version of Systola", data_directory().string());
  }
  return functions;
}

}  // namespace systola::sim
