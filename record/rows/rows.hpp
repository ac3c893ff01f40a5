// The record's tables, each defined once: `columns` gives both the journal's encoding and the HDF5
// dataset, with its units. docs/record.md describes them for readers.
//
// A row that has a `key` is a revision: it replaces the earlier row with that key. The others are
// only ever appended. Any change to what is stored needs a new `record_format_version`, and a new
// table says which with `since_version`.
#pragma once

#include <variant>

#include "record/rows/job_rows.hpp"
#include "record/rows/leg_rows.hpp"
#include "record/rows/sample_rows.hpp"
#include "record/rows/service_rows.hpp"
#include "record/rows/site_rows.hpp"
#include "record/rows/study_rows.hpp"

namespace berth::record {

inline constexpr std::uint32_t record_format_version = 2;

/// The journal names a table by its place in this list, so new ones go at the end.
using Row = std::variant<RunRow, SiteRow, SlotRow, ScoreRow, JobRow, ParameterRow, AttemptRow,
                         PlacementRow, StepRow, MetricNameRow, MetricRow, MeterRow, EnergyRow,
                         CpuUseRow, UtilisationRow, LinkRow, PoolRow, DependencyRow, SubmissionRow,
                         StudyRow, TrialRow, CurveRow, ImportanceRow, ServiceRow, ReplicaRow,
                         TrafficRow, LatencyRow, MixRow, BudgetRow, WaitRow>;

}  // namespace berth::record
