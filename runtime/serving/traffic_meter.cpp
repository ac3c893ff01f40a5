#include "runtime/serving/traffic_meter.hpp"

#include <bit>
#include <utility>

namespace berth::runtime {
namespace {

/// Keeps a size's seven highest bits, so that there are few different sizes.
std::size_t rounded_size(std::size_t items) {
    const auto width = static_cast<std::size_t>(std::bit_width(items));
    const std::size_t dropped = width - std::min<std::size_t>(width, 7);
    return items >> dropped << dropped;
}

}  // namespace

std::int64_t TrafficMeter::Counts::missed() const {
    std::int64_t sum = 0;
    for (const record::TrafficRow& row : rows) {
        sum += row.answered - row.on_time + row.refused + row.failed;
    }
    return sum;
}

SizeMix TrafficMeter::Counts::size_mix() const {
    std::vector<SizeMix::Share> weights;
    weights.reserve(sizes.size() + 1);
    for (const auto& [items, count] : sizes) weights.push_back({items, static_cast<double>(count)});
    if (weights.empty()) weights.push_back({1, 1});
    return SizeMix(std::move(weights));
}

TrafficMeter::TrafficMeter(const ServiceSetting& setting) : setting_(&setting) {
    for (const std::string& variant : setting.variants) blank_.rows.push_back({.variant = variant});
    blank_.rows.emplace_back();
    blank_.by_name.resize(setting.variants.size());
    totals_ = window_ = blank_;
}

void TrafficMeter::count(const auto& add) {
    const std::scoped_lock lock(mutex_);
    add(totals_);
    add(window_);
}

void TrafficMeter::note_arrival(std::size_t items, AskedVariant by_name) {
    count([&](Counts& counts) {
        if (by_name) ++counts.by_name[*by_name];
        ++counts.arrivals;
        ++counts.sizes[rounded_size(items)];
    });
}

void TrafficMeter::note_answer(std::size_t variant, std::size_t items, Seconds latency,
                               std::optional<Seconds> judged) {
    count([&](Counts& counts) {
        record::TrafficRow& row = counts.rows[variant];
        ++row.answered;
        row.on_time += judged.value_or(latency) <= setting_->rules.latency_target ? 1 : 0;
        row.items += static_cast<std::int64_t>(items);
        counts.latencies.add(latency);
        counts.latency_sum += latency;
    });
}

void TrafficMeter::note_error(std::optional<std::size_t> variant, wire::Status status) {
    count([&](Counts& counts) {
        record::TrafficRow& row = counts.rows[variant.value_or(counts.rows.size() - 1)];
        if (status == wire::Status::unavailable || status == wire::Status::too_many) {
            ++row.refused;
        } else {
            ++(status >= wire::Status::failed ? row.failed : row.invalid);
        }
    });
}

void TrafficMeter::note_leaving(std::size_t variant, Seconds waited_in_vain) {
    count([&](Counts& counts) {
        record::TrafficRow& row = counts.rows[variant];
        ++(waited_in_vain > setting_->rules.latency_target ? row.failed : row.abandoned);
    });
}

TrafficMeter::Counts TrafficMeter::totals() const {
    const std::scoped_lock lock(mutex_);
    return totals_;
}

TrafficMeter::Counts TrafficMeter::take_window() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(window_, blank_);
}

}  // namespace berth::runtime
