// The record's tables, each defined once: `columns` gives both the journal's encoding and the HDF5
// dataset, with its units. docs/record.md describes them for readers.
//
// A row that has a `key` is a revision: it replaces the earlier row with that key. The others are
// only ever appended. Files name their tables, columns and enums' words, so any of those may be
// added or reordered within a format version. A column that a file lacks takes its default.
#pragma once

#include <cstdint>
#include <type_traits>
#include <variant>

#include "record/rows/job_rows.hpp"
#include "record/rows/leg_rows.hpp"
#include "record/rows/sample_rows.hpp"
#include "record/rows/service_rows.hpp"
#include "record/rows/site_rows.hpp"
#include "record/rows/study_rows.hpp"

namespace berth::record {

inline constexpr std::uint32_t record_format_version = 3;

/// A checkpoint gives its tables in this order, so a table follows those that it refers to.
using Row =
    std::variant<RunRow, SiteRow, SlotRow, ScoreRow, JobRow, ParameterRow, AttemptRow, PlacementRow,
                 StepRow, MetricNameRow, MetricRow, MeterRow, EnergyRow, CpuUseRow, UtilisationRow,
                 LinkRow, PoolRow, DependencyRow, SubmissionRow, StudyRow, TrialRow, CurveRow,
                 ImportanceRow, ServiceRow, ReplicaRow, TrafficRow, LatencyRow, MixRow, BudgetRow,
                 WaitRow, RateRow, SpeedRow, TokenRow, TokenTimeRow>;

/// The long tables that are only appended to, whose rows are sealed into segments.
template <typename RowType>
inline constexpr bool is_sample =
    std::is_same_v<RowType, StepRow> || std::is_same_v<RowType, MetricRow> ||
    std::is_same_v<RowType, EnergyRow> || std::is_same_v<RowType, CpuUseRow> ||
    std::is_same_v<RowType, UtilisationRow> || std::is_same_v<RowType, TrafficRow> ||
    std::is_same_v<RowType, LatencyRow> || std::is_same_v<RowType, RateRow> ||
    std::is_same_v<RowType, TokenRow> || std::is_same_v<RowType, TokenTimeRow>;

}  // namespace berth::record
