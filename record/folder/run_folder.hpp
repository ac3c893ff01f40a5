#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace berth::record {

/// Where things lie in a run's folder. A `job_folder` is a job's own part of a path.
struct RunFolder {
    std::filesystem::path root;

    [[nodiscard]] std::filesystem::path record() const { return root / "run.h5"; }
    [[nodiscard]] std::filesystem::path journal() const { return root / "run.journal"; }
    [[nodiscard]] std::filesystem::path segments() const { return root / "run.segments"; }
    [[nodiscard]] std::filesystem::path requests() const { return root / "requests"; }
    [[nodiscard]] std::filesystem::path submitted() const { return root / "submitted"; }
    [[nodiscard]] std::filesystem::path best_job() const { return root / "best.toml"; }
    [[nodiscard]] std::filesystem::path best_folder() const { return root / "best"; }
    [[nodiscard]] std::filesystem::path token() const { return root / "token"; }
    [[nodiscard]] std::filesystem::path address() const { return root / "address"; }
    [[nodiscard]] std::filesystem::path results() const { return root / "results.jsonl"; }
    [[nodiscard]] std::filesystem::path latency_table() const { return root / "latency.csv"; }
    [[nodiscard]] std::filesystem::path price_table() const { return root / "prices.csv"; }
    [[nodiscard]] std::filesystem::path batch_table() const { return root / "batches.csv"; }
    [[nodiscard]] std::filesystem::path layout_table() const { return root / "layouts.csv"; }
    [[nodiscard]] std::filesystem::path logs() const { return root / "logs"; }
    [[nodiscard]] std::filesystem::path jobs() const { return root / "jobs"; }
    [[nodiscard]] std::filesystem::path job_dir(std::string_view job_folder) const {
        return jobs() / job_folder;
    }

    /// A rank's files are named by this and an ending.
    [[nodiscard]] std::filesystem::path log_stem(std::string_view job_folder, int attempt,
                                                 std::size_t rank) const;

    [[nodiscard]] bool holds_a_run() const;

    /// Throws InputError if a run is here already, or `root` is not a folder.
    void require_unused() const;
};

namespace log_ending {
inline constexpr const char* output = ".out";
inline constexpr const char* errors = ".err";
inline constexpr const char* report = ".report";
inline constexpr const char* torch_error = ".error.json";
}  // namespace log_ending

/// FNV-1a, which unlike std::hash is the same in every build.
[[nodiscard]] std::uint64_t stable_hash(std::string_view text);

/// Any text as one part of a path. Different texts give different names.
[[nodiscard]] std::string folder_name(std::string_view text);

}  // namespace berth::record
