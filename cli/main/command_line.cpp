#include "cli/main/command_line.h"

#include "cli/main/option_values.h"
#include "cli/overwriting.h"
#include "core/parallel.h"
#include "core/text.h"
#include "runtime/generate/decoder.h"

namespace systola::cli {
namespace {

using runtime::kMostTokens;

template <class T>
CLI::Option* add_value(CLI::App& command, const std::string& name, T& value,
                       const std::string& type, const std::string& help) {
  return command
      .add_option_function<std::string>(
          name,
          [&value, name](const std::string& text) {
            if (text.empty()) refuse("{} is given an empty value", name);
            value = text;
          },
          help)
      ->type_name(type);
}

void add_list(CLI::App& command, const std::string& name, const std::string& type,
              const std::string& help, const std::function<void(const std::string&)>& take) {
  command
      .add_option_function<std::vector<std::string>>(
          name,
          [take, name](const std::vector<std::string>& all) {
            if (std::ranges::count(all, "") > 0) refuse("{} is given an empty value", name);
            std::ranges::for_each(all, take);
          },
          help)
      ->type_name(type)
      ->allow_extra_args(false);
}

template <class T>
void add_choice(CLI::App& command, const std::string& name, T& value,
                const std::map<std::string, std::type_identity_t<T>>& choices,
                const std::string& help) {
  std::vector<std::string> words;
  for (const auto& choice : choices) words.push_back(choice.first);
  command
      .add_option_function<std::string>(
          name, [&value, choices](const std::string& text) { value = choices.at(text); }, help)
      ->type_name(join(words, "|"))
      ->check(CLI::IsMember(choices).description(""));
}

void add_numbers(CLI::App& command, const std::string& name, std::vector<double>& numbers,
                 const std::string& help) {
  const auto parse = [&numbers, name](const std::string& text) {
    numbers = parse_numbers(text, name);
  };
  command.add_option_function<std::string>(name, parse, help)->type_name("A[,B,C]");
}

void add_image_options(CLI::App& command, ImageOptions& image) {
  add_choice(
      command, "--image-resize", image.resize,
      {{"stretch", ImageResize::stretch}, {"crop", ImageResize::crop}, {"none", ImageResize::none}},
      "How an image gets its input's size; by default stretch");
  add_choice(command, "--image-color", image.color,
             {{"rgb", ImageColor::rgb}, {"bgr", ImageColor::bgr}, {"grey", ImageColor::grey}},
             "The order of an image's channels; by default grey for one channel, and rgb for more");
  add_choice(command, "--image-layout", image.layout,
             {{"nchw", ImageLayout::nchw}, {"nhwc", ImageLayout::nhwc}},
             "The order of an image input's axes; by default from its shape");
  add_numbers(command, "--image-mean", image.mean,
              "Subtracted from pixels of 0 to 255; by default 0");
  add_numbers(command, "--image-scale", image.scale,
              "Multiplies pixels after the mean; by default 1");
}

void add_input_option(CLI::App& command, runtime::GivenOptions& options) {
  add_list(command, "--input", "[NAME=]FILE",
           ".npy, .npz, .pb, PNG or JPEG; an extra first axis is a set of samples",
           [&](const std::string& text) { options.inputs.files.push_back(text); });
  add_image_options(command, options.inputs.image);
}

void add_size_options(CLI::App& command, runtime::GivenOptions& options) {
  add_list(command, "--shape", "NAME=1x3x224x224", "An input's shape",
           [&](const std::string& text) {
             const auto [name, sizes] = parse_sizes(text, "--shape", "image=1x3x224x224");
             options.import.shapes[name] = sizes;
           });
  add_list(command, "--dim", "NAME=N", "The size of a named dimension",
           [&](const std::string& text) {
             const auto [name, sizes] = parse_sizes(text, "--dim", "batch=4");
             options.import.dims[name] = sizes.front();
           });
}

void add_shape_options(CLI::App& command, runtime::GivenOptions& options) {
  add_input_option(command, options);
  add_size_options(command, options);
}

void add_technology_option(CLI::App& command, runtime::GivenOptions& options) {
  add_value(command, "--technology", options.run.technology, "NAME|FILE",
            "For energy and area: 45nm (the default), 7nm, or a file");
}

void add_hardware_options(CLI::App& command, runtime::GivenOptions& options) {
  add_value(command, "--config", options.hardware.config, "NAME|FILE",
            "fpga4, tiny8, edge16 (the default), mid32, server64, or a file");
  add_list(command, "--set", "KEY=VALUE", "Change one key of the configuration",
           [&](const std::string& text) { options.hardware.settings.push_back(text); });
}

void add_count(CLI::App& command, const std::string& name, std::optional<int>& value, int most,
               const std::string& help) {
  command.add_option_function<int>(
             name, [&value](int count) { value = count; }, help)
      ->type_name("N")
      ->check(CLI::Range(1, most).description(""));
}

void add_cpu_options(CLI::App& command, runtime::GivenOptions& options) {
  add_value(command, "--triple", options.triple, "TRIPLE",
            "The CPU's architecture, such as aarch64-linux-gnu");
  add_value(command, "--cpu", options.cpu, "NAME",
            "The processor, such as x86-64-v3; by default this one");
}

CLI::Option* add_calibration_options(CLI::App& command, runtime::GivenOptions& options) {
  CLI::Option* samples = add_value(command, "--calibrate", options.quantization.calibrate, "PATH",
                                   "Samples for quantisation: tensors, an image, or a folder");
  add_choice(command, "--precision", options.quantization.precision,
             {{"auto", runtime::PrecisionMode::automatic}, {"int8", runtime::PrecisionMode::int8}},
             "auto, the default, widens products until --max-error holds");
  command
      .add_option_function<double>(
          "--max-error", [&](double bound) { options.quantization.max_error = bound; },
          "The outputs' largest relative error on the calibration samples; by default 0.03")
      ->type_name("X");
  return samples;
}

void add_compiler_options(CLI::App& command, runtime::GivenOptions& options) {
  add_hardware_options(command, options);
  add_shape_options(command, options);
  add_calibration_options(command, options);
  command.add_flag("--random-weights", options.import.random_weights,
                   "Seeded weights, if their file is absent");
  add_choice(command, "--weights", options.import.int4_weights, {{"int4", true}},
             "Round a float model's matrices to 4 bits, in groups of 32");
  command.add_flag("--timing-only", options.run.timing_only,
                   "Count cycles without computing values; assumes 8 bits without --calibrate");
  command.add_flag("--no-host", options.quantization.no_host,
                   "Refuse rather than place an operator on the host");
  command.add_flag("--no-fusion", options.no_fusion,
                   "Run each operator by itself, without fusing it into its neighbours");
  command.add_flag("--assume-sparse", options.assume_sparse,
                   "Time all weights as if they had the sparse pattern");
  add_list(command, "--tile", "LAYER=YxXxC[xDEPTH]",
           "A layer's tile: output rows, columns and channels, and input depth",
           [&](const std::string& text) {
             const auto [name, sizes] = parse_sizes(text, "--tile", "conv1=8x14x32");
             options.tiles[name] = runtime::tile_choice(name, sizes);
           });
  add_value(command, "--tuning", options.tuning, "FILE",
            "Use the schedules that systola tune found");
  add_list(command, "--fetch", "TENSOR",
           "Make this tensor an output, and compute only what the outputs need",
           [&](const std::string& text) { options.import.fetch.push_back(text); });
  add_list(command, "--state", "INPUT=OUTPUT",
           "Feed this input from that output of the sample before", [&](const std::string& text) {
             const size_t sign = text.find('=');
             if (sign == text.npos)
               refuse("--state takes INPUT=OUTPUT, as in state=stateN, not '{}'", text);
             options.import.states[text.substr(0, sign)] = text.substr(sign + 1);
           });
  command.add_flag("--quantized", options.quantized,
                   "On the reference, the CPU or the GPU, run the NPU's quantised graph");
  command.add_flag(
      "--float16", options.float16,
      "On the CPU or the GPU, store weights as float16; tensor cores also round activations");
  add_value(command, "--gpu-arch", options.gpu_arch, "NAME",
            "sm_NN, gfx90a, gfx1100 or opencl; by default this GPU with --on gpu, or else sm_75");
  add_cpu_options(command, options);
  add_value(command, "--emit", options.emit, "DIR", "Write every stage of the compiler");
}

void add_device_options(CLI::App& command, Arguments& arguments) {
  runtime::GivenOptions& options = arguments.options;
  add_compiler_options(command, options);
  add_count(command, "--threads", options.threads, kMostThreads,
            "The CPU's threads; by default one for each core");
  add_value(command, "--waves", options.run.waves, "FILE",
            "On the RTL, write a .fst or .vcd waveform");
  add_value(command, "--json", arguments.json, "FILE", "Write the results as JSON");
}

void add_invocation_options(CLI::App& command, runtime::GivenOptions& options) {
  isa::Invocation& invocation = options.run.invocation;
  add_value(command, "--entry", invocation.entry, "NAME",
            "The entry point to run, if the program has several");
  add_list(command, "--argument", "NAME=N", "Set an argument of the program, such as a length",
           [&](const std::string& text) {
             const auto [name, values] = parse_sizes(text, "--argument", "length=100");
             invocation.arguments[name] = values.front();
           });
}

void add_compare_options(CLI::App& command, Arguments& arguments) {
  add_list(command, "--on", "A,B,...",
           "Two or more of reference, functional, systemc, rtl, cpu, gpu, ptx-sim and opencl",
           [&](const std::string& names) {
             for (const std::string& name : CLI::detail::split(names, ',')) {
               arguments.devices.push_back(runtime::device_named(name));
             }
           });
  add_device_options(command, arguments);
  add_invocation_options(command, arguments.options);
}

void add_export_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("export-rtl", "Write the NPU's RTL, driver and testbench to a folder");
  add_value(command, "-o,--output", arguments.output, "DIR", "The folder to write")->required();
  add_hardware_options(command, arguments.options);
  add_value(command, "--program", arguments.program, "PROGRAM",
            "Add its memory image, expected outputs and a testbench");
  add_input_option(command, arguments.options);
  add_invocation_options(command, arguments.options);
  command.callback([&arguments] { export_rtl(arguments); });
}

void add_synthesize_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command = *app.add_subcommand(
      "synthesize",
      "Find the RTL's clock, area and power on a cell library, or route it for an FPGA");
  SynthesizeArguments& own = arguments.synthesize;
  add_hardware_options(command, arguments.options);
  add_value(command, "--liberty", own.liberty, "FILE", "The cell library");
  add_choice(command, "--fpga", own.fpga, {{"ecp5-85f", true}}, "Place and route for this instead");
  add_value(command, "--program", arguments.program, "PROGRAM", "Run it on the netlist, for power");
  add_input_option(command, arguments.options);
  add_value(command, "--module", own.module, "NAME", "Only this module, such as systola_load")
      ->excludes("--program");
  add_value(command, "--technology", arguments.options.run.technology, "NAME|FILE",
            "For the SRAM, and all else that is not measured; by default 45nm");
  command
      .add_option("--sram-access-ns", own.sram_access_ns,
                  "The SRAM's access time; by default the technology's")
      ->type_name("NS");
  add_count(command, "-j,--jobs", own.jobs, kMostThreads,
            "Blocks to map at once; by default one for each core");
  add_value(command, "-o,--output", arguments.output, "FILE", "Write a table for --technology")
      ->excludes("--module");
  add_value(command, "--json", arguments.json, "FILE", "Write the results as JSON");
  command.get_option("--fpga")->excludes("--liberty", "--program", "--input", "--module",
                                         "--technology", "--sram-access-ns", "--jobs", "--output");
  command.callback([&arguments] {
    refuse_overwriting(arguments, false);
    synthesize(arguments);
  });
}

void add_isa_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("isa", "Write a configuration's ISA manual and C header to a folder");
  add_value(command, "-o,--output", arguments.output, "DIR", "The folder to write")->required();
  add_hardware_options(command, arguments.options);
  command.callback([&arguments] { export_isa(arguments); });
}

void add_context_option(CLI::App& command, Arguments& arguments, const std::string& help) {
  add_count(command, "--context", arguments.context, kMostTokens, help);
}

// Those that `run` and `generate` share.
void add_running_options(CLI::App& command, Arguments& arguments) {
  command
      .add_option_function<std::string>(
          "--on", [&](const std::string& name) { arguments.device = runtime::device_named(name); },
          "reference, functional, systemc (the default), rtl, cpu, gpu, ptx-sim or opencl")
      ->type_name("DEVICE");
  add_device_options(command, arguments);
  add_technology_option(command, arguments.options);
  add_value(command, "--trace", arguments.trace, "FILE", "Write a Chrome trace, for Perfetto");
  add_value(command, "--report", arguments.report, "FILE", "Write a report, as one HTML page");
}

void add_generate_options(CLI::App& command, Arguments& arguments) {
  GenerateArguments& own = arguments.generate;
  add_value(command, "--prompt", own.prompt, "TEXT",
            "The prompt as text; needs tokenizer.json beside the model");
  add_value(command, "--prompt-ids", own.prompt_ids, "FILE", "Token ids, as .npy or as text");
  add_count(command, "--prompt-length", own.prompt_length, kMostTokens,
            "The prompt's number of tokens, with --timing-only");
  add_count(command, "--tokens", own.tokens, kMostTokens, "The most to generate; by default 32");
  add_value(command, "--score", own.score, "FILE", "Give the perplexity of these rows of ids");
  add_context_option(command, arguments,
                     "The most tokens in the cache; by default what the command needs");
  command
      .add_option("--temperature", own.sampling.temperature,
                  "Sample tokens at this temperature; by default take the likeliest")
      ->type_name("T");
  command.add_option("--top-k", own.sampling.top_k, "Sample from only the K likeliest tokens")
      ->type_name("K");
  command.add_option("--seed", own.sampling.seed, "The seed for sampling; by default 0")
      ->type_name("N");
  add_running_options(command, arguments);
  for (const char* idle : {"--image-resize", "--image-color", "--image-layout", "--image-mean",
                           "--image-scale", "--fetch", "--state", "--tuning", "--triple"}) {
    command.remove_option(command.get_option(idle));
  }
  command.get_option("--input")->description("For an encoder-decoder, the encoder's output");
  command.get_option("--calibrate")->description("Rows of token ids for quantisation");
}

void add_run_options(CLI::App& command, Arguments& arguments) {
  runtime::GivenOptions& options = arguments.options;
  add_running_options(command, arguments);
  add_invocation_options(command, options);
  command.add_flag("--summaries", options.summaries,
                   "Show each tensor's range, and its error against float");
  add_value(command, "--labels", arguments.labels, "FILE",
            "Classes of the samples, for top-1 accuracy");
  add_value(command, "--output-dir", arguments.output_dir, "DIR",
            "Write output_0.npy, output_1.npy, ...");
  add_count(command, "--repeat", arguments.repeats, 1'000'000, "Timed runs, after a warm-up");
}

void add_train_options(CLI::App& command, Arguments& arguments) {
  runtime::TrainOptions& own = arguments.train;
  add_value(command, "--labels", arguments.labels, "FILE", "Each example's class, or its values");
  add_value(command, "-o,--output", arguments.output, "FILE", "The ONNX file to write");
  command.add_option("--epochs", own.epochs, "Passes over the examples; by default 1")
      ->type_name("N");
  add_list(command, "--trainable", "NAME",
           "A tensor, a node, a pattern with *, or all; by default the last layer's weights",
           [&](const std::string& name) { own.step.trainable.push_back(name); });
  add_choice(command, "--loss", own.step.loss,
             {{"cross-entropy", systola::train::Loss::cross_entropy},
              {"mse", systola::train::Loss::squared_error}},
             "The loss to minimise; by default from the labels' type");
  add_choice(command, "--optimizer", own.step.optimizer,
             {{"adam", systola::train::Optimizer::adam}, {"sgd", systola::train::Optimizer::sgd}},
             "adam is the default; sgd has momentum");
  command
      .add_option("--learning-rate", own.learning_rate,
                  "The first learning rate; by default short trials choose it")
      ->type_name("X");
  command.add_flag("--constant-rate", own.keeps_rate, "Do not let the rate fall to zero");
  command
      .add_option("--batch-size", own.step.batch,
                  "Examples in a step, if the first axis is open; by default 16")
      ->type_name("N");
  command
      .add_option("--clip", own.step.most_norm,
                  "The gradients' largest norm; by default 1 with sgd")
      ->type_name("X");
  command.add_option("--seed", own.seed, "The seed for shuffling; by default 0")->type_name("N");
  add_running_options(command, arguments);
  for (const char* idle :
       {"--image-resize", "--image-color", "--image-layout", "--image-mean", "--image-scale",
        "--state", "--calibrate", "--weights", "--random-weights", "--assume-sparse", "--triple"}) {
    command.remove_option(command.get_option(idle));
  }
  command.get_option("--on")->description(
      "Any device; by default cpu, or systemc with --config, --set or --timing-only");
  command.get_option("--input")->description("The examples, along the first axis of .npy or .npz");
  command.get_option("--fetch")->description(
      "The tensor that the loss is taken of; by default the first output");
  command.get_option("--timing-only")->description("A step's cycles; needs no weights or data");
}

void add_average_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("average", "Write the mean of models that differ only in their weights");
  command.add_option("MODEL", arguments.average.models, "ONNX models")->type_name("")->required();
  add_value(command, "-o,--output", arguments.output, "FILE", "The file to write")->required();
  add_numbers(command, "--counts", arguments.average.counts,
              "Each model's share, such as its number of examples");
  command.callback([&arguments] {
    refuse_overwriting(arguments, false);
    average(arguments);
  });
}

void add_update_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("update", "Put new weights into a program, and keep its schedule");
  add_value(command, "PROGRAM", arguments.file, "", "A program for the NPU, the CPU or the GPU")
      ->required();
  add_value(command, "--weights", arguments.weights, "MODEL", "The same model with other weights")
      ->required();
  add_value(command, "--calibrate", arguments.options.quantization.calibrate, "PATH",
            "Samples for new scales; without them the ranges are estimated");
  add_value(command, "-o,--output", arguments.output, "FILE",
            "The file to write; it may be PROGRAM")
      ->required();
  add_input_option(command, arguments.options);
  command.get_option("--input")->description(
      "To calibrate an encoder-decoder, the encoder's output");
  command.callback([&arguments] {
    std::error_code ignored;
    if (!std::filesystem::equivalent(arguments.output, arguments.file, ignored))
      refuse_overwriting(arguments, false);
    update(arguments);
  });
}

void add_sweep_options(CLI::App& command, Arguments& arguments) {
  SweepArguments& sweep = arguments.sweep;
  add_value(command, "-o,--output", arguments.output, "DIR", "The folder to write, or to resume")
      ->required();
  add_count(command, "-j,--jobs", sweep.jobs, kMostThreads,
            "Worker processes; by default one for each core");
  add_value(command, "--shard", sweep.shard, "I/N",
            "Run one of N parts; I counts from 1 to N, or from 0 to N-1");
  add_list(command, "--merge", "DIR", "First take the results in another sweep's folder",
           [&](const std::string& folder) { sweep.merge.emplace_back(folder); });
  add_choice(command, "--verify", sweep.verify, {{"rtl", true}},
             "Run the finalists on the RTL too, and compare cycles");
  add_count(command, "--finalists", sweep.finalists, 1000,
            "How many points of the front to verify; by default 3");
  command.add_option("--points", sweep.points, "Verify these points instead")
      ->type_name("A,B,...")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void add_tune_options(CLI::App& command, Arguments& arguments) {
  runtime::GivenOptions& options = arguments.options;
  TuneArguments& tune = arguments.tune;
  add_value(command, "-o,--output", arguments.output, "FILE", "The tuning file to write or extend")
      ->required();
  add_choice(command, "--target", options.device,
             {{"npu", runtime::DeviceKind::systemc}, {"cpu", runtime::DeviceKind::cpu}},
             "What to tune for; npu is the default");
  command
      .add_option("--budget", tune.budget_seconds,
                  "How long to search; by default 60, or no limit with --trials")
      ->type_name("SECONDS");
  add_count(command, "--trials", tune.trials, 1'000'000, "The most schedules to try");
  command.add_option("--seed", tune.seed, "The search's seed; by default 1")->type_name("N");
  command.add_option("--search", tune.search, "What picks the trials; by default surrogate")
      ->type_name("surrogate|estimate|random")
      ->check(CLI::IsMember({"surrogate", "estimate", "random"}).description(""));
  add_compiler_options(command, options);
  for (const char* idle : {"--tile", "--tuning", "--emit", "--gpu-arch"}) {
    command.remove_option(command.get_option(idle));
  }
  add_count(command, "--threads", options.threads, kMostThreads,
            "The CPU's threads; by default one for each core");
  add_value(command, "--json", arguments.json, "FILE", "Write the results as JSON");
}

// What a command reads.
struct Operand {
  const char* name;
  const char* help;
};
constexpr Operand kModel{"MODEL", "An ONNX model or a SCALE-Sim topology"};
constexpr Operand kProgram{"PROGRAM", "A program for the NPU"};
constexpr Operand kModelOrProgram{"FILE", "An ONNX model, a SCALE-Sim topology or a program"};

void add_suggest_command(CLI::App& app, Arguments& arguments) {
  CLI::App& command =
      *app.add_subcommand("suggest", "Find the vector instructions that would speed models up");
  command.add_option("MODEL", arguments.suggest.models, kModel.help)->type_name("")->required();
  add_hardware_options(command, arguments.options);
  add_size_options(command, arguments.options);
  add_technology_option(command, arguments.options);
  add_count(command, "--top", arguments.suggest.top, 50,
            "The most candidates to show, and the most in the best set; by default 5");
  add_count(command, "-j,--jobs", arguments.suggest.jobs, kMostThreads,
            "Worker processes; by default one for each core");
  add_value(command, "--json", arguments.json, "FILE", "Write the results as JSON");
  command.callback([&arguments] {
    refuse_overwriting(arguments, false);
    suggest(arguments);
  });
}

}  // namespace

void add_commands(CLI::App& app, Arguments& arguments) {
  const auto add = [&](const char* name, const char* help, Operand file,
                       void (*action)(const Arguments&)) -> CLI::App& {
    CLI::App& command = *app.add_subcommand(name, help);
    add_value(command, file.name, arguments.file, "", file.help)->required();
    return *command.callback([&arguments, action] {
      refuse_overwriting(arguments, action == tune);
      action(arguments);
    });
  };
  const auto with_output = [&](CLI::App& command) -> CLI::App& {
    add_value(command, "-o,--output", arguments.output, "FILE", "The file to write")->required();
    return command;
  };
  add_shape_options(add("inspect", "Show a model's or program's inputs, outputs and operators",
                        kModelOrProgram, inspect),
                    arguments.options);
  CLI::App& compiler = with_output(add("compile", "Compile a model to a program", kModel, compile));
  add_choice(compiler, "--target", arguments.options.device,
             {{"npu", runtime::DeviceKind::systemc},
              {"cpu", runtime::DeviceKind::cpu},
              {"gpu", runtime::DeviceKind::gpu}},
             "What to compile for; npu is the default");
  add_compiler_options(compiler, arguments.options);
  add_context_option(compiler, arguments,
                     "Compile a decoder for systola generate, with a cache of so many tokens");
  add_count(compiler, "--threads", arguments.options.threads, kMostThreads,
            "Take the CPU's schedules for so many threads from --tuning");
  add_value(compiler, "--export-c", arguments.options.export_c, "DIR",
            "For the CPU, also write an object, a header and weights for a C program");
  add_run_options(add("run", "Run a model or a program, and report its time", kModelOrProgram, run),
                  arguments);
  add_generate_options(
      add("generate", "Generate tokens with a language model, and report their rate",
          {"FILE", "An ONNX decoder with its past, or its program"}, generate),
      arguments);
  add_compare_options(add("compare", "Run on several devices, and compare errors and times",
                          kModelOrProgram, compare),
                      arguments);
  add_train_options(add("train", "Fine-tune a model on a device, and write it as ONNX",
                        {"MODEL", "An ONNX model"}, train),
                    arguments);
  add_average_command(app, arguments);
  add_update_command(app, arguments);
  CLI::App& quantizer = with_output(
      add("quantize", "Write the quantised model as QDQ ONNX", kModel, write_quantized));
  add_shape_options(quantizer, arguments.options);
  add_calibration_options(quantizer, arguments.options)->required();
  with_output(add("disasm", "Write a program as text", kProgram, disassemble));
  with_output(add("asm", "Assemble text into a program",
                  {"FILE", "Assembly, as 'disasm' writes it"}, assemble));
  add("check", "Prove a program in bounds and free of races", kProgram, check);
  add_sweep_options(add("sweep", "Run models on many configurations, and rank those",
                        {"FILE", "A sweep file"}, sweep),
                    arguments);
  add_suggest_command(app, arguments);
  add_tune_options(add("tune", "Search for quicker schedules than the default", kModel, tune),
                   arguments);
  add_export_command(app, arguments);
  add_synthesize_command(app, arguments);
  add_isa_command(app, arguments);
}

}  // namespace systola::cli
