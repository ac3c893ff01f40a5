#include "runtime/devices/visible_gpus.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "runtime/devices/gpu_backend.hpp"

namespace berth::runtime {

std::optional<DeviceList> DeviceList::in(const Environment& environment, const char* variable) {
    const std::optional<std::string> value = lookup(environment, variable);
    if (!value) return std::nullopt;
    DeviceList list{variable, *value};
    for (const std::string_view entry : split(*value, ", ")) {
        // Slurm has written "NoDevFiles" for a job with no GPU.
        const std::string word = lower_case(entry);
        if (word.starts_with('-') || word == "nodevfiles" || word == "none") break;
        list.entries.emplace_back(entry);
    }
    return list;
}

std::string DeviceList::text() const {
    return fmt::format("{}={}", variable, on_one_line(value));
}

std::size_t DeviceList::place_of(const std::string& entry,
                                 const std::vector<std::string>& ids) const {
    if (const auto index = to_integer(entry); index && *index < std::ssize(ids)) {
        return static_cast<std::size_t>(*index);
    }
    const std::string start = lower_case(entry);
    const auto is_it = [&](const std::string& id) { return lower_case(id) == start; };
    const auto starts_so = [&](const std::string& id) { return lower_case(id).starts_with(start); };
    auto named = std::ranges::find_if(ids, is_it);
    if (named == ids.end() && std::ranges::count_if(ids, starts_so) == 1) {
        named = std::ranges::find_if(ids, starts_so);
    }
    if (named == ids.end() || !start.starts_with("gpu-")) reject(entry, ids.size());
    return static_cast<std::size_t>(named - ids.begin());
}

void DeviceList::reject(const std::string& entry, std::size_t gpu_count) const {
    throw GpuFault(fmt::format(
        "{} has \"{}\", which names none of the {} that it chooses from here; list indices from 0 "
        "or UUIDs, and do not pass one node's list on to another",
        text(), on_one_line(entry), counted(gpu_count, "GPU")));
}

}  // namespace berth::runtime
