#include "record/storage/latest_rows.hpp"

#include <algorithm>

#include "record/state/run_state.hpp"

namespace berth::record {

void LatestEvents::add(const Row& row) {
    constexpr std::size_t page_bytes = std::size_t{64} << 10U;
    constexpr std::size_t room_for_a_row = 1024;
    if (pages_.empty() || pages_.back().size() + room_for_a_row > page_bytes) {
        pages_.emplace_back().reserve(page_bytes);
    }
    std::string& page = pages_.back();
    const std::size_t offset = page.size();
    encoder_.start_batch();
    encoder_.encode(row, page);
    tables_.at(row.index())
        .push_back({static_cast<std::uint32_t>(pages_.size() - 1),
                    static_cast<std::uint32_t>(offset),
                    static_cast<std::uint32_t>(page.size() - offset)});
}

template <typename RowType>
void LatestEvents::settle(const Table& table) {
    if constexpr (requires(RowType row) { row.key(); }) {
        std::deque<Place>& places = tables_.at(table.index);
        std::map<decltype(RowType{}.key()), Place> latest;
        auto place = places.begin();
        read(table, 0, places.size(), [&](const Row& row) {
            latest.insert_or_assign(latest.end(), std::get<RowType>(row).key(), *place++);
        });
        places.clear();
        for (const auto& entry : latest) places.push_back(entry.second);
    }
}

void LatestEvents::settle() {
    for (const Table& table : tables()) {
        std::visit([&]<typename RowType>(const RowType& /*tag*/) { this->settle<RowType>(table); },
                   table.blank);
    }
}

void LatestEvents::read(const Table& table, std::size_t first, std::size_t end,
                        const OnRow& on_row) const {
    for (; first < end; ++first) {
        const Place place = tables_.at(table.index)[first];
        decoder_.decode(std::string_view(pages_[place.page]).substr(place.offset, place.size),
                        on_row);
    }
}

void LatestSamples::add(const Row& row) {
    if (const auto* value = std::get_if<MetricRow>(&row)) {
        add_metric(*value);
    } else if (const auto* step = std::get_if<StepRow>(&row)) {
        add_step(*step);
    } else if (const auto* reading = std::get_if<EnergyRow>(&row)) {
        readings_[reading->meter] = *reading;
    } else if (const auto* use = std::get_if<CpuUseRow>(&row)) {
        cpu_use_[use->slot] = *use;
    } else if (const auto* name = std::get_if<MetricNameRow>(&row)) {
        live_metrics_.add(*name);
    }
}

void LatestSamples::add_step(const StepRow& step) {
    Steps& steps =
        steps_.try_emplace({step.of.job, step.of.attempt}, Steps{step, step}).first->second;
    if (step.step >= steps.highest.step) steps.highest = step;
    steps.latest = step;
}

void LatestSamples::add_metric(const MetricRow& value) {
    if (value.of.rank != 0) return;
    Metrics& kept = metrics_[value.of.job];
    if (value.of.attempt < kept.attempt) return;
    if (value.of.attempt > kept.attempt) kept = {value.of.attempt};
    live_metrics_.keep_if_worth_showing(kept.values, value);
}

void LatestSamples::for_each(const OnRow& on_row) const {
    for (const auto& [attempt, steps] : steps_) {
        if (steps.highest.step != steps.latest.step) on_row(steps.highest);
        on_row(steps.latest);
    }
    for (const auto& [job, kept] : metrics_) {
        for (const auto& [metric, value] : kept.values) {
            on_row(MetricRow{
                {job, kept.attempt}, no_number, static_cast<std::int32_t>(metric), value});
        }
    }
    for (const auto& [meter, reading] : readings_) on_row(reading);
    for (const auto& [slot, use] : cpu_use_) on_row(use);
}

}  // namespace berth::record
