// The commands and their options, as CLI11 parses them.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/commands/commands.h"

namespace systola::cli {

// Parsing fills `arguments`, and then runs the command.
void add_commands(CLI::App& app, Arguments& arguments);

}  // namespace systola::cli
