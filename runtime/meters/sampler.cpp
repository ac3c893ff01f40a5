#include "runtime/meters/sampler.hpp"

#include <algorithm>

namespace berth {
namespace {

constexpr Seconds period = 1;

/// NVML's counter and power move about this often.
constexpr Seconds shortest_period = 0.1;

/// A RAPL counter can wrap in a few minutes, so a meter that is silent this long starts afresh.
constexpr Seconds longest_window = 30;

/// What counts as a measurement of idle power: a window this long, in which the node's threads
/// did less work than the greater of a fifth of one of them and 2% of all.
constexpr Seconds shortest_idle_window = 0.2;
constexpr double idle_threads = 0.2;
constexpr double idle_share_of_threads = 0.02;

}  // namespace

void Sampler::add(std::unique_ptr<Meter> meter, MeterRow row, CpuList cpus) {
    if (!cpus.empty()) row.cpu_threads = static_cast<double>(cpus.size());
    channels_.push_back({std::move(meter), std::move(row), std::move(cpus)});
}

std::vector<Row> Sampler::start(MeterId first, Time now, const BusyTime& busy) {
    std::vector<Row> rows;
    for (Channel& channel : channels_) {
        channel.row.meter = id_at<MeterId>(index_of(first) + rows.size());
        channel.covered_to = now;
        channel.busy_seconds = busy.of(channel.cpus);
        channel.meter->restart(now);
        rows.emplace_back(channel.row);
    }
    if (!channels_.empty()) sampled_ = now;
    due_ = sampled_ + period;
    return rows;
}

void Sampler::hurry() {
    due_ = std::min(due_, sampled_ + shortest_period);
}

std::vector<Row> Sampler::sample(Time now, const BusyTime& busy, bool is_last) {
    std::vector<Row> rows;
    for (Channel& channel : channels_) channel.sample(now, busy.of(channel.cpus), is_last, rows);
    sampled_ = now;
    due_ = now + period;
    return rows;
}

void Sampler::Channel::sample(Time now, Seconds busy_now, bool is_last, std::vector<Row>& rows) {
    const Window window{covered_to, now, std::max(0.0, busy_now - busy_seconds),
                        is_last || now - covered_to >= longest_window};
    const std::optional<Reading> answer = meter->read(window);
    if (!answer && !window.must_close) return;
    if (!answer) meter->restart(now);

    const Reading reading = answer.value_or(Reading{});
    const bool missing = reading.source == ReadingSource::missing;
    rows.emplace_back(EnergyRow{row.meter, window.start, window.end,
                                missing ? no_number : reading.energy, reading.source,
                                cpus.empty() ? unknown : window.busy_seconds});
    if (learn_idle_power(window, reading)) rows.emplace_back(row);
    covered_to = now;
    busy_seconds = busy_now;
}

/// The lowest power seen while the node did nothing. A GPU needs none: all it draws is its
/// holder's.
bool Sampler::Channel::learn_idle_power(const Window& window, const Reading& reading) {
    if (cpus.empty() || reading.source != ReadingSource::counter) return false;
    const double allowed = std::max(idle_threads, idle_share_of_threads * row.cpu_threads);
    if (window.length() < shortest_idle_window || window.busy_seconds > allowed * window.length()) {
        return false;
    }
    const double watts = to_joules(reading.energy) / window.length();
    if (watts >= row.idle_watts) return false;
    row.idle_watts = watts;
    return true;
}

}  // namespace berth
