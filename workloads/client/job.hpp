// A rank's side of the job contract: its environment, the report channel and the stop signal.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

namespace berth::workloads {

/// Outside berth and torchrun, a job of one rank.
struct Job {
    std::size_t rank = 0;
    std::size_t size = 1;
    std::size_t local_rank = 0;
    std::string master_address;
    std::string master_port;
    std::optional<std::filesystem::path> folder;

    [[nodiscard]] static Job from_environment();

    /// This rank's part of `count` things: from `first` up to, but not including, `last`.
    struct Share {
        std::size_t first;
        std::size_t last;
    };
    [[nodiscard]] Share share_of(std::size_t count) const {
        return {count * rank / size, count * (rank + 1) / size};
    }
};

[[nodiscard]] std::optional<std::string> environment_value(const char* name);

/// Appends to $BERTH_REPORT, or without that to standard output.
class Reporter {
public:
    Reporter();

    /// `metrics` is as in "loss=0.42 accuracy=0.9".
    void step(std::size_t number, double seconds, double collective_seconds,
              std::string_view metrics = "");
    void metrics(std::string_view metrics);

private:
    std::ofstream file_;
};

/// From now on SIGTERM and SIGINT only set the flag below.
void catch_stop_signal();
[[nodiscard]] bool is_asked_to_stop();

class Stopwatch {
public:
    [[nodiscard]] double seconds() const {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace berth::workloads
