#include "runtime/meters/metering.hpp"

#include <algorithm>

#include "runtime/meters/choose_meters.hpp"

namespace berth::runtime {
namespace {

/// How often the GPUs' threads are looked at while their answers are expected.
constexpr Seconds glance_period = 1e-3;

/// How long the first and the last reading wait for a GPU.
constexpr Seconds longest_insistence = 1.5;

}  // namespace

std::vector<std::string> Metering::choose(const Hardware& hardware, const MeterDuty& duty) {
    return choose_meters(sampler_, hardware, duty, [this](const GpuSensors& sensors) {
        return readers_.emplace_back(sensors).relay(sensors, *clock_);
    });
}

void Metering::read_every_gpu() {
    const Seconds since = monotonic_seconds();
    const auto awaits = [&](GpuReader& reader) {
        return reader.awaits(since, since + longest_insistence);
    };
    // Each GPU is asked in every round, so that none waits for the one before.
    while (std::ranges::count_if(readers_, awaits) > 0) wait_for({}, glance_period);
}

Sample Metering::start(MeterId first) {
    read_every_gpu();
    // /proc/stat is slow on a large node, so it is not read between the clock and the meters.
    const BusyTime busy = BusyTime::now();
    return sampler_.start(first, clock_->now(), busy);
}

Sample Metering::finish() {
    Sample last;
    if (sampler_.sample_due() != never) {
        read_every_gpu();
        const BusyTime busy = BusyTime::now();
        last = sampler_.sample(clock_->now(), busy, true);
    }
    sampler_ = {};
    readers_.clear();
    round_.reset();
    return last;
}

void Metering::hurry(const std::vector<std::string>& board_uuids) {
    sampler_.hurry(clock_->now(), board_uuids);
}

Time Metering::due() const {
    if (round_) return clock_->now() + glance_period;
    return std::min(sampler_.sample_due(), sampler_.poll_due());
}

std::optional<Sample> Metering::serve() {
    const bool is_sample_due = sampler_.sample_due() <= clock_->now();
    if (!is_sample_due && sampler_.poll_due() > clock_->now()) return std::nullopt;
    if (!round_ || round_->is_for_sample != is_sample_due) {
        round_ = {monotonic_seconds(), is_sample_due};
        for (GpuReader& reader : readers_) {
            if (is_sample_due || reader.lacks_counter()) reader.ask();
        }
    }
    const Seconds start = round_->start;
    bool expects_more = false;
    for (GpuReader& reader : readers_) {
        reader.collect();
        expects_more |= reader.is_expected(start - GpuReader::prompt);
    }
    if (expects_more && monotonic_seconds() - start < GpuReader::prompt) return std::nullopt;

    round_.reset();
    if (!is_sample_due) {
        sampler_.poll(clock_->now());
        return std::nullopt;
    }
    const BusyTime busy = BusyTime::now();
    return sampler_.sample(clock_->now(), busy, false);
}

}  // namespace berth::runtime
