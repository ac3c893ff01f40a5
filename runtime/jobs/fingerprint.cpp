#include "runtime/jobs/fingerprint.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "policies/core/named.hpp"
#include "record/folder/run_folder.hpp"
#include "record/secrets/secrets.hpp"

namespace berth::runtime {
namespace {

std::string spelling_of(const Template& text) {
    return text.fill([](std::string_view name) { return fmt::format("{{{}}}", name); });
}

std::string spelling_of(const CommandTemplate& command) {
    if (const auto* script = std::get_if<Template>(&command)) return spelling_of(*script);
    std::string words;
    for (const Template& word : std::get<std::vector<Template>>(command)) {
        words += shell_quote(spelling_of(word)) + " ";
    }
    return words;
}

}  // namespace

std::string fingerprint_of(const JobTemplate& job, std::uint64_t hash_of_inputs) {
    std::string text;
    const auto add = [&](const auto& part) { (text += fmt::to_string(part)) += '\0'; };
    add(job.workload.value_or(""));
    add(record::masked(spelling_of(job.command)));
    add(record::masked(spelling_of(job.wrapper)));
    add(record::masked(spelling_of(job.setup)));
    add(spelling_of(job.cwd));
    for (const auto& [name, value] : job.env) {
        const std::string spelling = spelling_of(value);
        add(name + "=" + (record::is_secret(name, spelling) ? "" : record::masked(spelling)));
    }
    add(fmt::format("{} {} {} {} {}", fmt::join(job.keep_env, ","), name_of(job.launch), job.ranks,
                    job.gpus_per_rank, job.cores_per_rank.value_or(0)));
    add(job.needs.device.value_or(""));
    add(hash_of_inputs);
    if (job.gpu_fraction < 1) add(job.gpu_fraction);
    return fmt::format("{:016x}", record::stable_hash(text));
}

}  // namespace berth::runtime
