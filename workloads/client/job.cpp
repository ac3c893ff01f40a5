#include "workloads/client/job.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <sstream>

#include <fmt/format.h>

#include "workloads/client/errors.hpp"

namespace berth::workloads {
namespace {

std::atomic<bool> stop_was_asked{false};

extern "C" void note_stop(int /*signal*/) {
    stop_was_asked = true;
}

std::size_t count_in(const char* name, std::size_t fallback) {
    const auto text = environment_value(name);
    if (!text) return fallback;
    std::size_t count = 0;
    const char* const end = std::to_address(text->end());
    const auto read = std::from_chars(text->data(), end, count);
    if (read.ec != std::errc{} || read.ptr != end) {
        throw BadInput(fmt::format("{} is \"{}\", but must be a whole number", name, *text));
    }
    return count;
}

/// None where they differ by no more than a probe's noise, or are not about these ranks.
std::vector<double> speeds_of(std::size_t ranks) {
    constexpr double notable_ratio = 1.1;
    std::istringstream list(environment_value("BERTH_RANK_SPEEDS").value_or(""));
    std::vector<double> speeds;
    for (std::string word; std::getline(list, word, ',');) {
        const double speed = speeds.emplace_back(std::strtod(word.c_str(), nullptr));
        if (!std::isnormal(speed) || speed < 0) {
            throw BadInput(fmt::format(
                "BERTH_RANK_SPEEDS has \"{}\", but must be numbers above 0 between commas", word));
        }
    }
    const bool is_uneven = speeds.size() == ranks &&
                           std::ranges::max(speeds) > notable_ratio * std::ranges::min(speeds);
    return is_uneven ? speeds : std::vector<double>();
}

}  // namespace

std::optional<std::string> environment_value(const char* name) {
    const char* const value = std::getenv(name);
    return value == nullptr || *value == '\0' ? std::nullopt : std::optional<std::string>(value);
}

Job Job::from_environment() {
    Job job{count_in("RANK", 0),
            count_in("WORLD_SIZE", 1),
            count_in("LOCAL_RANK", 0),
            environment_value("MASTER_ADDR").value_or("127.0.0.1"),
            environment_value("MASTER_PORT").value_or("29500"),
            environment_value("BERTH_JOB_DIR")};
    if (job.rank >= job.size) {
        throw BadInput(
            fmt::format("RANK is {}, but must be less than WORLD_SIZE, {}", job.rank, job.size));
    }
    job.speeds = speeds_of(job.size);
    return job;
}

Job::Share Job::share_of(std::size_t count) const {
    if (speeds.empty()) return {count * rank / size, count * (rank + 1) / size};
    const auto speed_of_first = [&](std::size_t ranks) {
        return std::accumulate(speeds.begin(), speeds.begin() + static_cast<std::ptrdiff_t>(ranks),
                               0.0);
    };
    const auto edge = [&](std::size_t ranks) {
        return static_cast<std::size_t>(std::llround(static_cast<double>(count) *
                                                     speed_of_first(ranks) / speed_of_first(size)));
    };
    return {edge(rank), edge(rank + 1)};
}

double peer_timeout_seconds() {
    static const auto seconds =
        static_cast<double>(std::max<std::size_t>(1, count_in("BERTH_PEER_TIMEOUT", 600)));
    return seconds;
}

Reporter::Reporter() {
    if (const auto path = environment_value("BERTH_REPORT")) file_.open(*path, std::ios::app);
}

void Reporter::step(const Step& step, std::string_view metrics) {
    fmt::memory_buffer line;
    fmt::format_to(fmt::appender(line), "step={} seconds={:.6g} collective_seconds={:.6g} {}",
                   step.number, step.seconds, step.collective_seconds, metrics);
    this->metrics({line.data(), line.size()});
}

void Reporter::share_of_batch(const Job& job, std::size_t batch) {
    if (job.speeds.empty()) return;
    const auto own = static_cast<double>(job.share_of(batch).size());
    metrics(fmt::format("batch_share={:.4g}",
                        own * static_cast<double>(job.size) / static_cast<double>(batch)));
}

void Reporter::metrics(std::string_view metrics) {
    (file_.is_open() ? file_ : std::cout) << metrics << '\n' << std::flush;
}

void catch_stop_signal() {
    std::signal(SIGTERM, note_stop);
    std::signal(SIGINT, note_stop);
}

bool is_asked_to_stop() {
    return stop_was_asked;
}

}  // namespace berth::workloads
