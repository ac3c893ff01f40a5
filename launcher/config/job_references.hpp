// The names by which a job refers to others: after, after_any, for_each and {dir:NAME}.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "launcher/config/job_section.hpp"
#include "runtime/jobs/job_spec.hpp"

namespace berth::launcher {

/// A job's name as another job gave it. It can be looked up only when the whole file is read.
struct JobReference {
    std::string name;  ///< It may have placeholders.
    Where where;
    runtime::Relation relation{};
};

/// The names in `after` and `after_any`. Throws InputError, as do the next three.
[[nodiscard]] std::vector<JobReference> read_awaited(const JobSection& job);

[[nodiscard]] std::optional<JobReference> read_for_each(const JobSection& job);

/// The order in which to read a file's tables: their own, except that one with for_each comes after
/// the table that it names, whose members it needs. Refuses a cycle.
[[nodiscard]] std::vector<std::size_t> reading_order(std::span<const JobSection> tables);

/// Refuses `jobs`, of which each waits for the next by that key, and the last for the first.
[[noreturn]] void reject_cycle(const Where& where, std::string_view key,
                               std::span<const std::string> jobs);

/// Whether another job goes first, and so may make what this one needs.
[[nodiscard]] bool comes_after_others(const JobSection& job);

}  // namespace berth::launcher
