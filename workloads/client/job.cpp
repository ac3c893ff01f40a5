#include "workloads/client/job.hpp"

#include <atomic>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <iostream>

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
    return job;
}

Reporter::Reporter() {
    if (const auto path = environment_value("BERTH_REPORT")) file_.open(*path, std::ios::app);
}

void Reporter::step(std::size_t number, double seconds, double collective_seconds,
                    std::string_view metrics) {
    this->metrics(fmt::format("step={} seconds={:.6g} collective_seconds={:.6g} {}", number,
                              seconds, collective_seconds, metrics));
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
