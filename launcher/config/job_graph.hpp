// The jobs of one file, with the names that they take and the names that they refer to.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "launcher/config/job_references.hpp"
#include "runtime/jobs/job_table.hpp"

namespace berth::launcher {

/// Each method throws InputError for what the file has wrong.
class JobGraph {
public:
    /// The file is added to `run`, if that is not null. With `may_be_of_a_run`, a name that the
    /// file lacks is left for a run to look up.
    JobGraph(const runtime::JobTable* run, bool may_be_of_a_run)
        : run_(run), may_be_of_a_run_(may_be_of_a_run) {}

    /// The template is complete only after `link`. No job can refer to it unless it gets members.
    runtime::SharedTemplate add_table(runtime::JobTemplate job_template,
                                      std::vector<JobReference> references,
                                      std::optional<JobReference> for_each);

    /// Adds a job to the last table: the next member of its sweep, or its only job. If it
    /// `extends`, the table may have the name of one of the run's.
    void add_job(std::vector<std::string> values, bool extends);

    /// Whether a job or a sweep has that name so far.
    [[nodiscard]] bool has(const std::string& name) const { return find(name) != nullptr; }

    /// The members of the sweep in `job`'s for_each. They are valid until a job is added.
    [[nodiscard]] std::span<const runtime::JobSpec> members_of(const JobReference& sweep,
                                                               const std::string& job);

    /// Looks up every reference, refuses a cycle, and returns the jobs.
    [[nodiscard]] std::vector<runtime::JobSpec> link() &&;

private:
    struct Table {
        std::shared_ptr<runtime::JobTemplate> job;
        std::vector<JobReference> references;
        std::optional<JobReference> for_each;
        std::size_t first_job = 0;
        std::size_t job_count = 0;
        std::map<std::size_t, Where>
            awaited;  ///< The tables that it waits for, and where it says so.
    };

    void claim_name(const std::string& name, bool may_be_the_runs = false);
    [[nodiscard]] const runtime::JobTemplate* find(const std::string& name) const;
    [[nodiscard]] std::span<const runtime::JobSpec> jobs_of(const Table& table) const;

    void link_table(Table& table);
    [[nodiscard]] bool follows(const Table& table, const std::string& sweep) const;
    [[nodiscard]] std::vector<std::string> counterparts(const Table& table,
                                                        const JobReference& sweep);
    [[nodiscard]] std::vector<std::string> names_by_member(const Table& table,
                                                           const JobReference& reference) const;
    void add_by_member(Table& table, const JobReference& reference, std::vector<std::string> names);
    void require_room(const Table& table, const JobReference& reference,
                      std::size_t more_bytes) const;
    void note_use(Table& table, const JobReference& reference, const std::string& name) const;

    [[noreturn]] void reject_unknown(const JobReference& reference, const std::string& job) const;
    [[nodiscard]] std::string remedy_for(const std::string& unknown_name) const;
    void reject_any_cycle() const;

    const runtime::JobTable* run_;
    bool may_be_of_a_run_;
    std::vector<runtime::JobSpec> jobs_;
    std::vector<Table> tables_;
    std::unordered_map<std::string, std::size_t> table_named_;  ///< By a job's or a sweep's name.
    std::map<std::string, std::vector<runtime::JobSpec>> sweeps_of_run_;
    std::size_t reference_bytes_ = 0;
};

}  // namespace berth::launcher
