#include "launcher/config/trace_file.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "analysis/text/csv.hpp"
#include "base/input/quantities.hpp"
#include "base/input/table.hpp"
#include "base/suggest.hpp"
#include "base/text.hpp"
#include "policies/core/named.hpp"

namespace berth::launcher {
namespace {

constexpr std::string_view width_column = "gpus ranks";

class TraceReader {
public:
    TraceReader(const std::string& file, std::string_view text) : table_(file, text, width_column) {
        table_.require_at_most(most_trace_jobs, "jobs");
        if (!duration_ && !(iterations_ && iteration_time_)) {
            table_.where(table_.header())
                .reject(
                    "the header does not give the jobs' lengths; add duration_s, or iterations and "
                    "iter_time_s");
        }
        table_.reject_near_misses(
            split("job submit_s model class device memory shape priority locality_penalty"));
        for (const std::string& heading : table_.header().cells) {
            const std::string name = Table::plain_name(heading);
            if (submit_ || !(name.starts_with("subm") || name.starts_with("arriv"))) continue;
            table_.where(table_.header())
                .reject(fmt::format("column {} is not read; name it submit_s, in seconds",
                                    in_quotes(heading)));
        }
    }

    analysis::Workload read(std::optional<Shape> shape, runtime::JobFitter& fitter) {
        analysis::Workload workload;
        workload.jobs.reserve(table_.rows().size());
        for (const Table::Row& row : table_.rows()) {
            runtime::JobTemplate job = job_in(row, workload.names.size());
            job.needs.request.demand.shape = shape.value_or(job.needs.request.demand.shape);
            const auto [kind, is_new] = kinds_.try_emplace(
                model_ ? row.cells[*model_] : job.needs.job_class, id_at<KindId>(kinds_.size()));
            if (is_new) workload.kind_names.push_back(kind->first);
            job.needs.request.kind = kind->second;
            workload.jobs.push_back({fitter.fit(job), submit_ ? time_in(row, *submit_) : 0,
                                     job.needs.request.estimate.value_or(0)});
            workload.names.push_back(std::move(job.name));
        }
        return workload;
    }

private:
    [[nodiscard]] Seconds time_in(const Table::Row& row, std::size_t column) const {
        const Seconds seconds = table_.amount(row, column);
        if (seconds > longest_time) {
            table_.reject(row, column,
                          fmt::format("but must be seconds, up to {:.0f}", longest_time));
        }
        return seconds;
    }

    [[nodiscard]] Seconds work_in(const Table::Row& row) const {
        const std::size_t column = duration_.value_or(iterations_.value_or(0));
        const Seconds work = table_.amount(row, column) *
                             (duration_ ? 1 : time_in(row, iteration_time_.value_or(0)));
        if (work <= 0 || work > longest_time) {
            table_.reject(
                row, column,
                fmt::format("which makes a job of {} s; it must take more than 0 and up to {:.0f}",
                            work, longest_time));
        }
        return work;
    }

    /// A width below 1 is that fraction of one slot.
    [[nodiscard]] Demand demand_in(const Table::Row& row) const {
        constexpr double least_fraction = 0.01;
        const double width = row.cells[width_].empty() ? 0 : table_.number(row, width_);
        if (width >= least_fraction && width < 1) {
            return {.slots = 1, .shape = Shape::any, .fraction = width};
        }
        if (width < 1 || width != std::floor(width)) {
            table_.reject(row, width_,
                          fmt::format("but must be a whole number, 1 or more, or a fraction of one "
                                      "slot from {} up",
                                      least_fraction));
        }
        return {table_.whole_number(row, width_, 1), Shape::any};
    }

    runtime::JobTemplate job_in(const Table::Row& row, std::size_t number) {
        const auto given = [&](const std::optional<std::size_t>& column) {
            return column && !row.cells[*column].empty() ? column : std::nullopt;
        };
        runtime::JobTemplate job{
            .name = name_ ? on_one_line(row.cells[*name_]) : std::to_string(number),
            .where = table_.where(row),
            .needs = {.request = {.demand = demand_in(row),
                                  .estimate = work_in(row),
                                  .checkpoints = true},
                      .job_class = class_ ? row.cells[*class_] : std::string(mixed_class),
                      .class_where = table_.where(row)}};
        if (const auto [first, is_new] = line_of_.emplace(job.name, row.line); !is_new) {
            job.reject(
                fmt::format("already has a row, on line {}; number each job once", first->second));
        }
        if (const auto column = given(priority_)) {
            job.needs.request.priority = static_cast<int>(table_.whole_number(row, *column, 0));
        }
        if (const auto column = given(device_)) job.needs.device = row.cells[*column];
        if (const auto column = given(memory_)) {
            const auto bytes = parse_bytes(row.cells[*column]);
            if (!bytes) table_.reject(row, *column, "but must be a size with a unit, such as 40GB");
            job.needs.memory_bytes = *bytes;
        }
        if (const auto column = given(shape_)) {
            const auto shape = from_name<Shape>(lower_case(row.cells[*column]));
            if (!shape) table_.reject(row, *column, "but must be even or any");
            job.needs.request.demand.shape = *shape;
        }
        if (const auto column = given(penalty_)) {
            job.needs.request.locality_penalty = table_.amount(row, *column);
            if (job.needs.request.locality_penalty < 1 ||
                job.needs.request.locality_penalty > highest_locality_penalty) {
                table_.reject(row, *column,
                              fmt::format("but must be from 1 to {}", highest_locality_penalty));
            }
        }
        return job;
    }

    Table table_;
    std::size_t width_ = table_.column(width_column);
    std::optional<std::size_t> name_ = table_.find_column("job");
    std::optional<std::size_t> submit_ = table_.find_column("submit_s");
    std::optional<std::size_t> duration_ = table_.find_column("duration_s");
    std::optional<std::size_t> iterations_ = table_.find_column("iterations");
    std::optional<std::size_t> iteration_time_ = table_.find_column("iter_time_s");
    std::optional<std::size_t> model_ = table_.find_column("model");
    std::optional<std::size_t> class_ = table_.find_column("class");
    std::optional<std::size_t> priority_ = table_.find_column("priority");
    std::optional<std::size_t> device_ = table_.find_column("device");
    std::optional<std::size_t> memory_ = table_.find_column("memory");
    std::optional<std::size_t> shape_ = table_.find_column("shape");
    std::optional<std::size_t> penalty_ = table_.find_column("locality_penalty");
    std::map<std::string, KindId> kinds_;
    std::map<std::string, std::size_t> line_of_;
};

/// Ties go to the lower job number, or else to the earlier row.
analysis::Workload in_order_of_submission(analysis::Workload rows) {
    std::vector<std::tuple<Time, long long, std::size_t>> order;
    order.reserve(rows.jobs.size());
    for (std::size_t i = 0; i < rows.jobs.size(); ++i) {
        order.emplace_back(rows.jobs[i].submit, to_integer(rows.names[i]).value_or(0), i);
    }
    std::ranges::sort(order);
    analysis::Workload sorted{.kind_names = std::move(rows.kind_names)};
    sorted.jobs.reserve(order.size());
    for (const auto& [submit, number, row] : order) {
        sorted.jobs.push_back(std::move(rows.jobs[row]));
        sorted.names.push_back(std::move(rows.names[row]));
    }
    return sorted;
}

}  // namespace

analysis::Workload read_trace(const std::string& file, std::string_view text,
                              std::optional<Shape> shape, runtime::JobFitter& fitter) {
    // The table is let go before the jobs are sorted.
    analysis::Workload rows = TraceReader(file, text).read(shape, fitter);
    return in_order_of_submission(std::move(rows));
}

std::string trace_as_csv(const std::vector<TraceJob>& jobs) {
    analysis::CsvColumns columns;
    const auto add = [&](const char* heading, auto TraceJob::* field) {
        std::vector<std::string>& cells = columns.emplace_back(heading, 0).second;
        for (const TraceJob& job : jobs) cells.push_back(fmt::to_string(job.*field));
    };
    add("job", &TraceJob::name);
    add("submit_s", &TraceJob::submit);
    add("gpus", &TraceJob::ranks);
    add("model", &TraceJob::model);
    add("class", &TraceJob::job_class);
    add("duration_s", &TraceJob::work);
    return analysis::csv_text(columns);
}

}  // namespace berth::launcher
