#include "analysis/replay/power_model.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "analysis/pricing/devices.hpp"
#include "analysis/pricing/slot_power.hpp"
#include "analysis/replay/recorded_slots.hpp"

namespace berth::analysis {
namespace {

double joules_of(const Energy& energy) {
    return to_joules(energy.total());
}

Seconds seconds_alone(const JobSummary& job, Time end_of_run) {
    Seconds sum = 0;
    for (const record::AttemptRow& attempt : job.attempts) {
        sum +=
            (std::fmin(attempt.end, end_of_run) - attempt.start) / ratio_or_one(attempt.crowding);
    }
    return sum;
}

}  // namespace

PowerModel::PowerModel(const RunCosts& costs) : costs_(&costs) {
    const RunSummary& run = costs.summary;
    find_idle_power();
    double idle = 0;
    for (const record::SlotRow& slot : run.slots) {
        idle +=
            slots_[slot.slot].idle_watts() * (run.legs[slot.leg].end - run.legs[slot.leg].start);
    }
    const double total = joules_of(costs.total.energy.total());
    if (idle > total) {
        for (SlotDraw& slot : slots_) {
            slot.gpu_idle_watts *= total / idle;
            slot.host_idle_watts *= total / idle;
        }
        idle = total;
    }
    double added = 0;
    for (const JobId id : run.jobs.ids()) {
        const auto [gpu, host] = joules_above_idle(id);
        added += gpu + host;
    }
    if (added > total - idle) job_scale_ = (total - idle) / added;
    const double left = std::max(0.0, total - idle - added);
    const double background = std::min(left, joules_of(costs.energy.other.total()));
    if (run.seconds() > 0) background_watts_ = background / run.seconds();
    fixed_joules_ = left - background;
}

/// A GPU's meter records no idle power, so the least that it drew stands in.
void PowerModel::find_idle_power() {
    std::map<std::string_view, double> ratings;
    for (const record::SlotRow& slot : costs_->summary.slots) {
        SlotDraw draw{.rent_per_hour =
                          hourly_rent(slot, costs_->pricing.of(slot.leg).cloud_prices)};
        if (slot.is_gpu()) {
            const auto [rating, is_new] = ratings.try_emplace(slot.device);
            if (is_new) rating->second = rated_watts(slot.device).value_or(unknown);
            draw.gpu = slot.device;
            draw.rated_watts = rating->second * ratio_or_one(slot.board_share);
        }
        slots_.add(std::move(draw));
    }
    const RunEnergy& energy = costs_->energy;
    for (const MeterId id : energy.scopes.ids()) {
        const MeterScope& meter = energy.scopes[id];
        const double watts = meter.idle_watts.value_or(energy.least_watts[id]);
        if (!std::isfinite(watts) || watts < 0) continue;
        const auto part = meter.is_gpu ? &SlotDraw::gpu_idle_watts : &SlotDraw::host_idle_watts;
        for (const auto& [slot, share] : meter.shares) {
            slots_[slot].*part += watts * meter.held * share;
        }
    }
}

PowerModel::Joules PowerModel::joules_above_idle(JobId id) const {
    const Account& drawn = costs_->jobs[id].energy;
    double gpu = joules_of(drawn.gpu);
    double host = joules_of(drawn.host);
    for (const RankSummary& rank : costs_->summary.jobs[id].ranks) {
        gpu -= slots_[rank.slot].gpu_idle_watts * rank.slot_seconds;
        host -= slots_[rank.slot].host_idle_watts * rank.slot_seconds;
    }
    return {std::fmax(0.0, gpu), std::fmax(0.0, host)};
}

JobDraw PowerModel::added_by(std::span<const JobId> jobs) const {
    Joules sum;
    Seconds seconds = 0;
    for (const JobId id : jobs) {
        const auto [gpu, host] = joules_above_idle(id);
        sum = {sum.gpu + gpu, sum.host + host};
        seconds += seconds_alone(costs_->summary.jobs[id], costs_->summary.run.end);
    }
    const double scale = seconds > 0 ? job_scale_ / seconds : 0;
    return {sum.gpu * scale, sum.host * scale};
}

SlotDraw PowerModel::of_other(const Slot& slot, LegId leg) const {
    const auto is_same = [&](const record::SlotRow& row) {
        return row.is_gpu() ? slot.gpu && slot.gpu->name == row.device : !slot.gpu;
    };
    const auto& recorded = costs_->summary.slots;
    if (const auto same = std::ranges::find_if(recorded, is_same); same != recorded.end()) {
        return slots_[same->slot];
    }
    const std::vector<CloudPrice>& prices = costs_->pricing.of(leg).cloud_prices;
    if (!slot.gpu) {
        return {.host_idle_watts = power_of(slot).idle_watts,
                .rent_per_hour = hourly_rent({.cpu_threads = slot.cpu_threads}, prices)};
    }
    const double rated = rated_watts(slot.gpu->name).value_or(unknown);
    Slot board = slot;
    board.cpu_threads = 0;
    const record::SlotRow row{.device = slot.gpu->name, .uuid = slot.gpu->uuid, .board_share = 1};
    return {slot.gpu->name.empty() ? "GPU" : slot.gpu->name,
            std::isnan(rated) ? unknown : power_of(board).idle_watts,
            slots_.begin()->host_idle_watts, rated, hourly_rent(row, prices)};
}

}  // namespace berth::analysis
