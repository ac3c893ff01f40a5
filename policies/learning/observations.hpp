// What the learners are told of running jobs, and what they conclude about slots.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "policies/cluster/cluster.hpp"
#include "policies/core/time.hpp"

namespace berth {

/// What a GPU did, as shares from 0 to 1. On a CPU slot, `busy` is the share of its cores' time.
struct Utilisation {
    double busy = 0;    ///< The share of the time in which any kernel ran.
    double memory = 0;  ///< The share of the memory's bandwidth, or else of the time it was in use.
    std::optional<double> compute;  ///< The use of the busiest arithmetic unit, if the GPU tells.
    Bytes memory_bytes = 0;         ///< The device's memory that is in use; 0 if unknown.
};

/// The compute time of one step of a job, on each of its slots.
struct StepSample {
    JobId job{};
    KindId kind{};
    const std::vector<std::uint32_t>& point;  ///< As in JobRequest.
    ClassId job_class{};
    const Slots& slots;
    const std::vector<Seconds>& compute_seconds;
    std::uint32_t phase =
        0;  ///< Steps of different phases, such as preparing and training, differ.
    DeviceId
        device{};  ///< That of its first slot. Siblings on other kinds say nothing of this one.
};

/// A slot is cleared when the slowness turns out to have been a job's own.
enum class SlotVerdict : std::uint8_t { none, slow, recovered, cleared };
constexpr auto names_of(SlotVerdict /*tag*/) {
    return std::to_array<std::string_view>({"none", "slow", "recovered", "cleared"});
}

/// A slot has a new score for one class.
struct Rescored {
    SlotId slot{};
    ClassId job_class{};
    double score = 1;
    SlotVerdict verdict{};
};

/// What a kind of job is now believed to take on a kind of device, on which it has been seen.
struct SpeedLearnt {
    KindId kind{};
    DeviceId device{};
    double slowdown = 1;  ///< On a typical slot of that kind.
    double factor = 1;    ///< That slowdown over the one that the scores of the job's class give.
};

}  // namespace berth
