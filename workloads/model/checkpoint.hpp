// All that training needs to carry on, bit for bit. docs/workloads.md gives the layout.
#pragma once

#include <cstdint>
#include <filesystem>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "workloads/model/network.hpp"

namespace berth::workloads {

inline constexpr std::string_view checkpoint_name = "checkpoint.bin";

struct Checkpoint {
    Widths widths;
    std::uint64_t steps = 0;  ///< That are done.
    std::uint64_t batch = 0;  ///< With `seed`, what decides which samples come next.
    std::uint64_t seed = 0;
    double accuracy = std::numeric_limits<double>::quiet_NaN();  ///< Unknown in mid-epoch.
    std::vector<float> parameters;
    std::vector<float> velocity;

    [[nodiscard]] std::string encode() const;

    /// Throws BadInput, which names `source`.
    [[nodiscard]] static Checkpoint decode(std::string_view bytes,
                                           const std::filesystem::path& source);
};

/// A folder stands for the most accurate checkpoint under it, so a sweep's gives its best model.
[[nodiscard]] std::filesystem::path choose_checkpoint(const std::filesystem::path& given);

[[nodiscard]] std::string read_whole_file(const std::filesystem::path& path);

/// By way of a rename, so that a kill leaves the old file or the new one.
void replace_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace berth::workloads
