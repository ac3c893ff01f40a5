#include "runtime/meters/sampler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/format.h>

namespace berth::runtime {
namespace {

constexpr Seconds period = 1;

/// NVML's and Cray's figures move about this often.
constexpr Seconds shortest_period = 0.1;

/// A RAPL counter can wrap in a few minutes, so a meter that is silent this long starts afresh.
constexpr Seconds longest_window = 30;

/// What counts as a measurement of idle power: a window this long and this many of the meter's
/// steps, in which the node's threads did less work than the greater of a fifth of one of them and
/// 2% of all.
constexpr Seconds shortest_idle_window = 0.2;
constexpr double fewest_idle_steps = 10;
constexpr double idle_threads = 0.2;
constexpr double idle_share_of_threads = 0.02;

}  // namespace

void Sampler::add(std::unique_ptr<Meter> meter, record::MeterRow row, CpuList cpus) {
    parts_.emplace_back(std::move(meter), std::move(row), std::move(cpus));
}

void Sampler::add_whole_node(std::unique_ptr<Meter> meter, record::MeterRow row, CpuList cpus,
                             bool contains_gpus) {
    whole_ = WholeNode{{std::move(meter), std::move(row), std::move(cpus)}, contains_gpus};
}

Sample Sampler::start(MeterId first, Time now, const BusyTime& busy) {
    Sample sample;
    std::size_t id = index_of(first);
    for (Channel& part : parts_) part.start(id_at<MeterId>(id++), now, busy, sample);
    if (whole_) whole_->channel.start(id_at<MeterId>(id), now, busy, sample);
    if (meter_count() > 0) sample_due_ = now + period;
    plan_poll(now);
    return sample;
}

void Sampler::hurry(Time now, const std::vector<std::string>& board_uuids) {
    if (sample_due_ == never) return;
    const Time allowed = last_hurried_ + shortest_period;
    is_hurried_ = true;
    sample_due_ = std::min(sample_due_, std::max(now, allowed));
    for (Channel& part : parts_) {
        // A meter with threads is shared by all the node's jobs.
        const bool is_shared = !std::isnan(part.row.cpu_threads);
        if (!is_shared && std::ranges::count(board_uuids, part.row.identity) == 0) continue;
        if (now >= allowed) {
            part.is_at_edge = true;
        } else {
            part.meter->note_edge(now);
        }
    }
}

Sample Sampler::sample(Time now, const BusyTime& busy, bool is_last) {
    const bool is_hurried = std::exchange(is_hurried_, false);
    Sample sample;
    bool all_answered = true;
    for (Channel& part : parts_) {
        Window window = part.window_to(part.meter->known_until(now), busy, is_last);
        if (window.end < now && window.length() <= 0) {
            all_answered = false;
            continue;
        }
        window.ends_at_edge = std::exchange(part.is_at_edge, false);
        const std::optional<Reading> reading = part.read(window, sample);
        all_answered &= reading.has_value();
        if (!reading) continue;
        part.record(window, *reading, sample);
        if (whole_ && (whole_->contains_gpus || part.row.kind != record::MeterKind::gpu)) {
            whole_->in_parts += reading->energy;
        }
    }
    if (whole_) {
        // The whole node's meter waits for a part that is behind, whose energy would otherwise pass
        // for the rest.
        const Window window = whole_->channel.window_to(now, busy, is_last);
        if (all_answered || window.must_close) whole_->record_rest(window, sample);
    }

    if (is_hurried) last_hurried_ = now;
    // A counter that has yet to take its next step would blur a job's edge over a whole period.
    sample_due_ = now + (is_hurried && !all_answered ? shortest_period : period);
    plan_poll(now);
    return sample;
}

void Sampler::poll(Time now) {
    for (Channel& part : parts_) {
        if (part.meter->needs_polls()) part.meter->poll(part.meter->known_until(now));
    }
    plan_poll(now);
}

void Sampler::plan_poll(Time now) {
    const bool is_needed =
        std::ranges::any_of(parts_, [](const Channel& part) { return part.meter->needs_polls(); });
    poll_due_ = is_needed ? now + shortest_period : never;
}

/// Meters step at different instants, so over a short window the parts can exceed the whole. The
/// excess comes out of the next readings.
void Sampler::WholeNode::record_rest(const Window& window, Sample& sample) {
    std::optional<Reading> reading = channel.read(window, sample);
    if (!reading) return;
    const Microjoules parts = std::exchange(in_parts, 0);
    if (reading->source != ReadingSource::missing) {
        const Microjoules rest = reading->energy - parts - deficit;
        reading->energy = std::max<Microjoules>(rest, 0);
        deficit = reading->energy - rest;
    }
    channel.record(window, *reading, sample);
}

Sampler::Channel::Channel(std::unique_ptr<Meter> its_meter, record::MeterRow its_row,
                          CpuList its_cpus)
    : meter(std::move(its_meter)), row(std::move(its_row)), cpus(std::move(its_cpus)) {
    if (!cpus.empty()) row.cpu_threads = static_cast<double>(cpus.size());
}

void Sampler::Channel::start(MeterId id, Time now, const BusyTime& busy, Sample& sample) {
    covered_to = meter->known_until(now);
    busy_seconds = busy.of(cpus);
    meter->restart(covered_to);
    row.meter = id;
    row.method = meter->method();
    sample.rows.emplace_back(row);
    report_faults(sample);
}

Window Sampler::Channel::window_to(Time now, const BusyTime& busy, bool is_last) const {
    return {covered_to, now, std::max(0.0, busy.of(cpus) - busy_seconds),
            is_last || now - covered_to >= longest_window};
}

std::optional<Reading> Sampler::Channel::read(const Window& window, Sample& sample) {
    std::optional<Reading> reading = meter->read(window);
    if (!reading && window.must_close) {
        meter->restart(window.end);
        reading = Reading{};
    }
    report_faults(sample);
    return reading;
}

void Sampler::Channel::record(const Window& window, const Reading& reading, Sample& sample) {
    const bool missing = reading.source == ReadingSource::missing;
    sample.rows.emplace_back(record::EnergyRow{row.meter, window.start, window.end,
                                               missing ? no_number : reading.energy, reading.source,
                                               cpus.empty() ? unknown : window.busy_seconds});
    const std::string earlier_method = std::exchange(row.method, meter->method());
    if (learn_idle_power(window, reading) || row.method != earlier_method) {
        sample.rows.emplace_back(row);
    }
    covered_to = window.end;
    busy_seconds += window.busy_seconds;
}

void Sampler::Channel::report_faults(Sample& sample) {
    if (meter->is_lost() && !was_lost) {
        was_lost = has_warned = true;
        sample.lost.push_back(row.identity);
        sample.warnings.push_back(fmt::format(
            "{}: {} is lost ({}), and its energy is missing from now on; an administrator must "
            "reset it",
            row.node, row.identity, meter->fault()));
    }
    if (!meter->fault().empty() && !has_warned) {
        has_warned = true;
        sample.warnings.push_back(fmt::format(
            "{}: the meter of {} failed ({}); jobs go on and berth keeps trying it, and the report "
            "marks what is estimated or missing",
            row.node, row.identity, meter->fault()));
    }
}

/// Idle power is the lowest seen while the node did nothing. A GPU needs no such figure, since all
/// it draws is its holder's, and nor does the rest of the node, which is shared by reservation.
bool Sampler::Channel::learn_idle_power(const Window& window, const Reading& reading) {
    const bool is_measured =
        reading.source == ReadingSource::counter || reading.source == ReadingSource::sampled;
    if (cpus.empty() || row.kind == record::MeterKind::rest || !is_measured) return false;
    const Seconds shortest =
        std::max(shortest_idle_window, fewest_idle_steps * meter->resolution());
    const double allowed = std::max(idle_threads, idle_share_of_threads * row.cpu_threads);
    if (window.length() < shortest || window.busy_seconds > allowed * window.length()) return false;
    const double watts = to_joules(reading.energy) / window.length();
    if (watts >= row.idle_watts) return false;
    row.idle_watts = watts;
    return true;
}

}  // namespace berth::runtime
