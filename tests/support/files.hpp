#pragma once

#include <fstream>
#include <string>

#include "base/errors.hpp"
#include "base/scratch_folder.hpp"

namespace berth::testing {

inline std::filesystem::path write_file(const std::filesystem::path& path, std::string_view bytes) {
    create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << bytes;
    return path;
}

/// The message of the InputError that `action` throws.
std::string complaint_of(const auto& action) {
    try {
        action();
    } catch (const InputError& error) {
        return error.what();
    }
    return "no complaint";
}

}  // namespace berth::testing
