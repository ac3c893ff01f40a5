#include "launcher/config/job_section.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t longest_name = 200;

const Words& keys_of_any_job() {
    static const Words keys = split(
        "name command verbatim workload args setup wrapper launch ranks gpus_per_rank cpus shape class "
        "device memory estimate priority checkpoints retries timeout stall_timeout grace "
        "stop_signal stop_group env keep_env cwd nccl_profiler metrics metric_files ram snapshot");
    return keys;
}

Words joined(Words keys, const Words& more) {
    keys.insert(keys.end(), more.begin(), more.end());
    return keys;
}

}  // namespace

void require_job_keys(const Setting& table, std::string_view place) {
    static const Words keys =
        joined(keys_of_any_job(), split("sweep for_each max_parallel after after_any deadline"));
    table.allow_only(keys, place);
}

JobSection::JobSection(Setting own, std::optional<Setting> defaults)
    : own_(std::move(own)), defaults_(std::move(defaults)) {
    require_job_keys(own_, "[[job]]");
    const auto name = find("name");
    if (!name) where().reject("this job has no name; add one, as in name = \"train\"");
    read_name(*name);
}

JobSection JobSection::of_trials(Setting study, const Words& own_keys) {
    study.allow_only(joined(keys_of_any_job(), own_keys), "[study]");
    JobSection table(std::move(study), "trial", "[space]");
    if (const auto name = table.find("name")) table.read_name(*name);
    return table;
}

JobSection JobSection::of_replicas(Setting variant, const Words& own_keys) {
    variant.allow_only(
        joined(split("name command setup wrapper gpus_per_rank cpus class device memory retries "
                     "grace stop_signal stop_group env keep_env cwd after"),
               own_keys),
        "[[variant]]");
    JobSection table(std::move(variant), "", "what a replica is given");
    table.noun_ = "variant";
    const auto name = table.find("name");
    if (!name) table.where().reject("this variant has no name; add one, as in name = \"small\"");
    table.read_name(*name);
    return table;
}

void JobSection::read_name(const Setting& name) {
    name_ = name.word();
    if (trim(name_).empty() || name_.size() > longest_name || on_one_line(name_) != name_) {
        name.reject(fmt::format("must be one line of 1 to {} bytes, without control characters",
                                longest_name));
    }
}

std::optional<Setting> JobSection::find(std::string_view key) const {
    std::vector<Setting> both = find_both(key);
    if (both.empty()) return std::nullopt;
    return std::move(both.back());
}

std::vector<Setting> JobSection::find_both(std::string_view key) const {
    std::vector<Setting> both;
    if (auto inherited = defaults_ ? defaults_->find(key) : std::nullopt) {
        both.push_back(std::move(*inherited));
    }
    if (auto own = own_.find(key)) both.push_back(std::move(*own));
    return both;
}

void JobSection::reject(const Where& where, std::string_view problem) const {
    where.reject(fmt::format("{} {} {}", noun_, in_quotes(name_), problem));
}

}  // namespace berth::launcher
