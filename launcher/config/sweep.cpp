#include "launcher/config/sweep.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "launcher/config/job_references.hpp"
#include "launcher/config/job_tally.hpp"
#include "launcher/config/parameter_values.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t most_swept_parameters = 256;

void require_few_parameters(const JobSection& job, std::size_t count) {
    if (count <= most_swept_parameters) return;
    job.reject(job.where(),
               fmt::format("sweeps {} parameters, past the limit of {}; put the others in "
                           "files, and sweep their names",
                           count, most_swept_parameters));
}

void require_room(const JobSection& job, SweepSize size, SweepSize room) {
    if (size.points > room.points) {
        job.reject(job.where(),
                   fmt::format("has {:.10g} members, which takes the file past the limit of {} "
                               "jobs; sweep fewer values, or split the file",
                               size.points, most_jobs));
    }
    if (size.bytes > room.bytes) {
        job.reject(job.where(),
                   fmt::format("takes the file past the limit of {} MiB for its members' "
                               "values; put long values in files, and sweep their names",
                               most_name_bytes >> 20U));
    }
}

Axis cross(const JobSection& job, std::vector<Axis> axes, SweepSize room) {
    Axis all{.size = {.points = 1}};
    for (const Axis& axis : axes) {
        all.parameters.insert(all.parameters.end(), axis.parameters.begin(), axis.parameters.end());
        all.size = {all.size.points * axis.size.points,
                    all.size.bytes * axis.size.points + axis.size.bytes * all.size.points};
        all.csv_bytes += axis.csv_bytes;
    }
    require_few_parameters(job, all.parameters.size());
    require_room(job, all.size, room);
    std::ranges::sort(all.parameters);
    if (const auto twin = std::ranges::adjacent_find(all.parameters);
        twin != all.parameters.end()) {
        job.reject(job.where(), fmt::format("has {} twice in its sweep; remove one", *twin));
    }

    all.point = [parts = std::move(axes), sorted = all.parameters](std::size_t index) {
        SweepPoint point(sorted.size());
        for (std::size_t left = parts.size(); left > 0; --left) {
            const Axis& axis = parts[left - 1];
            const auto count = static_cast<std::size_t>(axis.size.points);
            SweepPoint part = axis.point(index % count);
            index /= count;
            for (std::size_t i = 0; i < part.size(); ++i) {
                const auto place = std::ranges::lower_bound(sorted, axis.parameters[i]);
                point[static_cast<std::size_t>(place - sorted.begin())] = std::move(part[i]);
            }
        }
        return point;
    };
    return all;
}

class SweepReader {
public:
    SweepReader(const JobSection& job, const std::vector<std::string>& placeholders,
                const std::filesystem::path& base, SweepSize room)
        : job_(&job), placeholders_(&placeholders), base_(&base), room_(room) {}

    [[nodiscard]] Axis read() const {
        const auto sweep = job_->find("sweep");
        // A default is for the sweep that a job with for_each follows.
        if (!sweep || (!job_->sets("sweep") && read_for_each(*job_))) return crossed({});
        if (!sweep->is_table()) return crossed({read_points(*sweep)});
        std::vector<Axis> axes;
        for (const Setting& entry : parameters_in(*sweep)) {
            axes.push_back(entry.key() == "points" && holds_points(entry) ? read_points(entry)
                                                                          : read_values(entry));
        }
        return crossed(std::move(axes));
    }

private:
    /// A list of plain values is a parameter's, even if that is named "points".
    static bool holds_points(const Setting& setting) {
        return setting.is_text() ||
               (setting.is_list() && std::ranges::any_of(setting.items(), &Setting::is_table));
    }

    /// A file's rows, or a list of tables, each of which is crossed by itself.
    [[nodiscard]] Axis read_points(const Setting& setting) const {
        if (setting.is_text()) return read_rows(setting, *base_, *placeholders_);
        const std::vector<Setting> tables = setting.items();
        if (tables.empty() || !std::ranges::all_of(tables, &Setting::is_table)) {
            setting.reject(
                "must name its values; write { lr = [0.1, 0.01] }, [{ lr = 0.1 }, { lr = 0.01 }] "
                "or "
                "\"points.csv\"");
        }
        ListedPoints points(setting.where().file);
        std::vector<std::string> parameters;
        SweepSize total;
        for (const Setting& table : tables) {
            std::vector<Axis> axes;
            for (const Setting& entry : parameters_in(table)) axes.push_back(read_values(entry));
            const Axis grid = crossed(std::move(axes));
            if (&table == &tables.front()) parameters = grid.parameters;
            if (grid.parameters != parameters) {
                table.where().reject(fmt::format(
                    "this point has {{{}}}, but the first has {{{}}}; give every point the same "
                    "keys",
                    fmt::join(grid.parameters, ", "), fmt::join(parameters, ", ")));
            }
            total = {total.points + grid.size.points, total.bytes + grid.size.bytes};
            require_room(*job_, total, room_);
            const auto count = static_cast<std::size_t>(grid.size.points);
            const std::size_t line = table.where().line;
            for (std::size_t index = 0; index < count; ++index) points.add(grid.point(index), line);
        }
        return std::move(points).as_axis(std::move(parameters));
    }

    [[nodiscard]] std::vector<Setting> parameters_in(const Setting& table) const {
        std::vector<Setting> entries = dotted_entries(table, is_group_of_parameters);
        require_few_parameters(*job_, entries.size());
        return entries;
    }

    [[nodiscard]] Axis crossed(std::vector<Axis> axes) const {
        return cross(*job_, std::move(axes), room_);
    }

    const JobSection* job_;
    const std::vector<std::string>* placeholders_;
    const std::filesystem::path* base_;
    SweepSize room_;
};

}  // namespace

Sweep::Sweep(const JobSection& job, const std::vector<std::string>& placeholders,
             const std::filesystem::path& base, SweepSize room)
    : all_(SweepReader(job, placeholders, base, room).read()) {}

Sweep::Sweep(const JobSection& job, std::span<const runtime::JobSpec> members, const Sweep& own,
             SweepSize room) {
    const runtime::JobTemplate& followed = *members.front().job_template;
    for (const std::string& parameter : followed.parameters) {
        if (!std::ranges::binary_search(own.parameters(), parameter)) continue;
        const auto sweep = job.find("sweep");
        job.reject(sweep ? sweep->where() : job.where(),
                   fmt::format("sweeps {0}, which it also has from {1}; rename it, or remove it to "
                               "take each member's {0}",
                               parameter, in_quotes(followed.name)));
    }
    ListedPoints points(followed.where.file);
    for (const runtime::JobSpec& member : members) {
        if (member.job_template->parameters != followed.parameters) {
            member.job_template->reject(
                "extends a job of the run, so both must sweep the same parameters");
        }
        points.add(member.values, member.job_template->where.line);
    }
    all_ = cross(job, {std::move(points).as_axis(followed.parameters), own.all_}, room);
}

Sweep::Sweep(std::vector<std::string> parameters, std::vector<SweepPoint> points)
    : all_{std::move(parameters), {.points = static_cast<double>(points.size())}} {
    for (const SweepPoint& point : points) {
        for (const std::string& value : point) all_.size.bytes += static_cast<double>(value.size());
    }
    all_.point = [listed = std::move(points)](std::size_t index) { return listed[index]; };
}

}  // namespace berth::launcher
