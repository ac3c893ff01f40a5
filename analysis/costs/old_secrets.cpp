#include "analysis/costs/old_secrets.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/text.hpp"
#include "record/secrets/secrets.hpp"

namespace berth::analysis {
namespace {

/// A shorter one would be found in any text.
constexpr std::size_t shortest_old_secret = 4;

void replace_first(std::string& text, const std::string& part, const std::string& by) {
    if (const std::size_t at = text.find(part); at != std::string::npos) {
        text.replace(at, part.size(), by);
    }
}

}  // namespace

void mask_old_secrets(JobSummary& job) {
    std::vector<std::string> known;
    for (const std::string_view secret : record::secrets_in(job.job.command)) {
        if (secret.size() >= shortest_old_secret) known.emplace_back(secret);
    }
    for (auto& [id, name, value] : job.parameters) {
        const bool is_argument = std::ranges::count(known, value) > 0;
        if (!is_argument && (to_double(value) || !record::is_secret(name, value))) continue;
        const std::string alias = record::alias_of(value);
        replace_first(job.job.name, fmt::format("{}={}", name, value),
                      fmt::format("{}={}", name, alias));
        if (value.size() >= shortest_old_secret) known.push_back(value);
        value = alias;
    }
    job.job.command = record::masked(job.job.command, known);
    for (record::AttemptRow& attempt : job.attempts) {
        attempt.log_tail = record::masked(attempt.log_tail, known);
        if (!known.empty() && !job.parameters.empty()) {
            attempt.log = record::masked(attempt.log, known);
        }
    }
}

}  // namespace berth::analysis
