#include "runtime/jobs/job_spec.hpp"

#include <fmt/format.h>

#include "base/suggest.hpp"
#include "record/folder/run_folder.hpp"
#include "runtime/jobs/job_secrets.hpp"

namespace berth::runtime {

void JobTemplate::reject(std::string_view problem) const {
    where.reject(fmt::format("job {} {}", in_quotes(name), problem));
}

std::string JobSpec::point() const {
    return point_with(*this, public_values(*this));
}

std::string JobSpec::folder() const {
    std::string own = record::folder_name(job_template->name);
    if (is_numbered) return own + "/" + name.substr(job_template->name.size() + 1);
    if (values.empty()) return own;
    return own + "/" +
           record::folder_name(name == unmasked_name(*this) ? point_with(*this, values) : point());
}

std::optional<std::string> JobSpec::value_of(std::string_view parameter) const {
    for (std::size_t i = 0; i < values.size(); ++i) {
        if (job_template->parameters[i] == parameter) return values[i];
    }
    return std::nullopt;
}

std::string_view JobSpec::owner_of_folder(std::string_view spelling) const {
    for (const MemberReference& each : job_template->member_references) {
        if (each.relation == Relation::folder && each.spelling == spelling) {
            return each.names[place];
        }
    }
    return spelling;
}

std::string JobSpec::command_text() const {
    return masked_command(*this);
}

}  // namespace berth::runtime
