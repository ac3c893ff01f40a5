#include "launcher/config/job_section.hpp"

#include <fmt/format.h>

#include "base/text.hpp"

namespace berth::launcher {
namespace {

constexpr std::size_t longest_name = 200;

const Words& keys_of_any_job() {
    static const Words keys = split(
        "name command verbatim workload args setup wrapper launch ranks gpus_per_rank cpus shape "
        "class share mps "
        "device memory estimate priority checkpoints retries timeout stall_timeout grace "
        "stop_signal stop_group env keep_env cwd nccl_profiler metrics metric_files ram snapshot");
    return keys;
}

Words joined(Words keys, const Words& more) {
    keys.insert(keys.end(), more.begin(), more.end());
    return keys;
}

/// A count of GPUs is spelt nearest to `cpus`, which is not what it means.
void allow_only_job_keys(const Setting& table, const Words& keys, std::string_view place) {
    for (const std::string_view key : split("gpus gpu ngpus n_gpus num_gpus gpu_count")) {
        const auto gpus = table.find(key);
        if (!gpus) continue;
        const std::string typed = gpus->as_toml();
        const std::string count = to_double(typed) ? typed : "N";
        const bool may_be_ranks =
            is_listed("ranks", keys) && (count == "N" || to_integer(count) > 1);
        gpus->where().reject(fmt::format(
            "unknown key {} in {}; write {}gpus_per_rank = {}{}", in_quotes(key), place,
            may_be_ranks ? fmt::format("ranks = {} for a process on each GPU, or ", count) : "",
            count, may_be_ranks ? " for one process with them all" : ""));
    }
    table.allow_only(keys, place);
}

}  // namespace

void require_job_keys(const Setting& table, std::string_view place) {
    static const Words keys =
        joined(keys_of_any_job(),
               split("sweep extends for_each max_parallel after after_any deadline uses_service"));
    allow_only_job_keys(table, keys, place);
}

JobSection::JobSection(Setting own, std::optional<Setting> defaults)
    : own_(std::move(own)), defaults_(std::move(defaults)) {
    require_job_keys(own_, "[[job]]");
    const auto name = find("name");
    if (!name) where().reject("this job has no name; add one, as in name = \"train\"");
    read_name(*name);
}

JobSection JobSection::of_trials(Setting study, const Words& own_keys) {
    allow_only_job_keys(study, joined(keys_of_any_job(), own_keys), "[study]");
    JobSection table(std::move(study), "trial", "[space]");
    if (const auto name = table.find("name")) table.read_name(*name);
    return table;
}

JobSection JobSection::of_replicas(Setting variant, const Words& own_keys) {
    allow_only_job_keys(
        variant,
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
