// A rank's side of the job contract: its environment, the report channel and the stop signal.
#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace berth::workloads {

/// Outside berth and torchrun, a job of one rank.
struct Job {
    std::size_t rank = 0;
    std::size_t size = 1;
    std::size_t local_rank = 0;
    std::string master_address;
    std::string master_port;
    std::optional<std::filesystem::path> folder;

    std::vector<double> speeds;  ///< Of each rank; none if they are to be taken as equal.
    bool may_share_memory = true;

    [[nodiscard]] static Job from_environment();

    /// From `first` up to, but not including, `last`.
    struct Share {
        std::size_t first;
        std::size_t last;

        [[nodiscard]] std::size_t size() const { return last - first; }
    };

    /// This rank's part of `count` things, in proportion to its speed.
    [[nodiscard]] Share share_of(std::size_t count) const;
};

/// How long a rank waits for another, which may be loading data from a slow file system.
[[nodiscard]] double peer_timeout_seconds();

[[nodiscard]] std::optional<std::string> environment_value(const char* name);

/// Appends to $BERTH_REPORT, or without that to standard output.
class Reporter {
public:
    Reporter();

    struct Step {
        std::size_t number = 0;
        double seconds = 0;
        double collective_seconds = 0;
    };

    /// `metrics` is as in "loss=0.42 accuracy=0.9". Neither allocates for a line of usual length.
    void step(const Step& step, std::string_view metrics = "");
    void metrics(std::string_view metrics);

    /// If the batch is split unevenly, tells berth how to compare this rank's times with the
    /// others'.
    void share_of_batch(const Job& job, std::size_t batch);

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
