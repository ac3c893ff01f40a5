#include "analysis/advice/advice.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "analysis/advice/advisers.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"

namespace berth::analysis {
namespace {

constexpr std::size_t most_advice = 3;
constexpr std::size_t most_runs_advised = 8;

double known_or_zero(double value) {
    return std::isnan(value) ? 0 : value;
}

/// Carbon comes first, since a cleaner hour saves no energy.
auto size_of(const Saving& saving) {
    return std::tuple(known_or_zero(saving.co2_kg), known_or_zero(saving.energy_kwh),
                      saving.slot_seconds);
}

std::vector<Advice> advice_for(const RunCosts& costs) try {
    const std::optional<std::size_t> members_per_job = coarseness_for(costs.summary);
    if (!members_per_job) return {};
    WhatIf what_if(costs, *members_per_job);
    std::vector<Advice> all;
    for (const auto& [kind, advise] : advisers) {
        // Asking for fewer slots may come to the same as dropping the slow ones.
        const auto is_new = [&](const Advice& advice) {
            return std::ranges::none_of(all, [&](const Advice& earlier) {
                return size_of(earlier.saving) == size_of(advice.saving);
            });
        };
        if (std::optional<Advice> advice = advise(what_if); advice && is_new(*advice)) {
            advice->kind = kind;
            if (advice->outcome.empty()) {
                advice->outcome = describe(advice->saving, what_if.whole());
            }
            all.push_back(std::move(*advice));
        }
    }
    return all;
} catch (const InputError&) {
    return {};  // no leg has room for all of its jobs
}

}  // namespace

std::string Advice::text() const {
    return fmt::format("{}{}: `{}`. {}", run.empty() ? "" : run + ": ", finding,
                       fmt::join(lines, "` and `"), outcome);
}

std::vector<Advice> advise(std::span<const RunCosts> runs) {
    std::vector<const RunCosts*> costliest;
    for (const RunCosts& costs : runs) costliest.push_back(&costs);
    std::ranges::stable_sort(costliest, std::greater{},
                             [](const RunCosts* costs) { return size_of(whole_of(*costs)); });
    costliest.resize(std::min(costliest.size(), most_runs_advised));

    std::vector<Advice> all;
    for (const RunCosts* costs : costliest) {
        for (Advice& advice : advice_for(*costs)) {
            if (runs.size() > 1) advice.run = on_one_line(costs->summary.path().string());
            all.push_back(std::move(advice));
        }
    }
    std::ranges::stable_sort(all, std::greater{},
                             [](const Advice& advice) { return size_of(advice.saving); });
    all.resize(std::min(all.size(), most_advice));
    return all;
}

}  // namespace berth::analysis
