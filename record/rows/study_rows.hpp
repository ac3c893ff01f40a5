// The tables that `berth tune` adds to the record. Values are as the trials reported them, and
// costs are in the study's own unit.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "policies/core/ids.hpp"
#include "policies/tuning/trial_state.hpp"
#include "record/rows/units.hpp"

namespace berth::record {

struct StudyRow {
    static constexpr std::string_view table = "study";
    std::string name;
    std::string metric;
    std::int32_t maximizes = 0;
    std::string cost_unit;
    std::string method;
    std::string early_stopping;
    double budget = unknown;
    std::string ending;  ///< Empty until it has one.
    TrialResult result{};

    /// While no trial has given the metric, some that they have, between spaces, the nearest first.
    std::string found;

    [[nodiscard]] std::string key() const { return name; }
    [[nodiscard]] double loss_of(double value) const { return maximizes != 0 ? -value : value; }
    static void columns(auto& row, auto column) {
        column("name", row.name);
        column("metric", row.metric);
        column("maximizes", row.maximizes);
        column("cost_unit", row.cost_unit);
        column("method", row.method);
        column("early_stopping", row.early_stopping);
        column("budget", row.budget);
        column("ending", row.ending);
        column("result", row.result);
        column("found", row.found);
    }
};

struct TrialRow {
    static constexpr std::string_view table = "trials";
    JobId job{};
    TrialState state{};
    double value = unknown;
    double progress = 0;
    double cost = 0;
    double lost_cost = 0;
    std::string inactive;  ///< The parameters whose conditions do not hold, between spaces.

    [[nodiscard]] JobId key() const { return job; }
    static void columns(auto& row, auto column) {
        column("job", row.job);
        column("state", row.state);
        column("value", row.value);
        column("progress", row.progress);
        column("cost", row.cost);
        column("lost_cost", row.lost_cost);
        column("inactive", row.inactive);
    }
};

struct CurveRow {
    static constexpr std::string_view table = "curves";
    JobId job{};
    double progress = 0;
    double value = 0;
    std::int32_t fold = 0;
    double fold_start = 0;         ///< What `progress` adds to the program's own count.
    std::int32_t starts_over = 0;  ///< 1 if the trial's earlier rows no longer count.

    static void columns(auto& row, auto column) {
        column("job", row.job);
        column("progress", row.progress);
        column("value", row.value);
        column("fold", row.fold);
        column("fold_start", row.fold_start);
        column("starts_over", row.starts_over);
    }
};

struct ImportanceRow {
    static constexpr std::string_view table = "importances";
    std::string parameter;
    double share = 0;

    [[nodiscard]] std::string key() const { return parameter; }
    static void columns(auto& row, auto column) {
        column("parameter", row.parameter);
        column("share", row.share);
    }
};

}  // namespace berth::record
