#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "launcher/commands/command_line.hpp"

namespace berth {

struct RunOptions {
    std::filesystem::path job_file;
    std::filesystem::path out;
    bool is_dry_run = false;
    std::optional<std::string> profile;
    std::optional<int> slots_per_node;
    double locality_penalty = 1;
    Format format = Format::text;
};

[[nodiscard]] RunOptions parse_run_options(const Arguments& arguments);

}  // namespace berth
