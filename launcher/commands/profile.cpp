#include <algorithm>

#include <fmt/format.h>

#include "analysis/text/csv.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"
#include "launcher/commands/as_coordinator.hpp"
#include "launcher/commands/shared_options.hpp"
#include "launcher/config/profile_file.hpp"
#include "launcher/config/topology_file.hpp"
#include "launcher/terminal/survey_summary.hpp"
#include "runtime/probing/profile_cache.hpp"

namespace berth::launcher {
namespace {

constexpr int default_rounds = 5;
constexpr int most_rounds = 1000;

Syntax profile_syntax() {
    return {"profile",
            "",
            "Measures every slot of this allocation and the links between them, and names the "
            "outliers.\n"
            "berth run and berth simulate read the result with --profile.",
            {{"out", "FILE", "write the profile there, as CSV; it may replace an earlier profile"},
             {"rounds", "N",
              "how often to probe each slot, at about a second a time: 2 or more (default 5)"},
             slots_option,
             topology_option,
             format_option},
            "mpirun berth profile --out profile.csv"};
}

/// Only a profile is ever replaced, so that a slip of the keyboard loses nothing else.
void require_replaceable(const std::filesystem::path& out) {
    try {
        std::ignore = read_profile(out);
    } catch (const InputError&) {
        std::error_code unreadable;
        if (!is_regular_file(out, unreadable) || file_size(out, unreadable) > 0) {
            analysis::require_new_file(out);
        }
    }
}

Survey survey_all(runtime::Allocation& allocation, std::size_t round_count) {
    const Cluster& cluster = allocation.cluster();
    print_status(fmt::format("berth: measuring {} on {}\n", analysis::describe_devices(cluster),
                             counted(cluster.nodes.size(), "node")));
    std::vector<SlotRates> rounds{runtime::probe_slots(allocation)};
    while (rounds.size() < round_count && !allocation.stop_request()) {
        rounds.push_back(runtime::probe_slots(allocation));
    }
    Survey survey{cluster, rounds.size(), median_rates(rounds), runtime::probe_links(allocation)};
    survey.profile = profile_of(cluster, rounds, survey.links);
    return survey;
}

}  // namespace

ExitStatus profile_command(const Arguments& arguments) {
    const CommandLine line(profile_syntax(), arguments);
    if (!line.operands().empty()) {
        line.reject("it takes only options; name the file to write with --out");
    }
    const auto rounds = static_cast<std::size_t>(
        line.whole_number("rounds", 2, most_rounds).value_or(default_rounds));
    const std::optional<int> slots_per_node = slots_per_node_in(line);
    const std::optional<std::string> out = line.text("out");
    const Format format = line.format();

    return as_coordinator([&](runtime::Workers& workers, const runtime::Now& now) {
        if (out) require_replaceable(*out);
        runtime::Allocation allocation(workers, now, print_warning, slots_per_node);
        if (std::ranges::none_of(allocation.cluster().slots, &Slot::runs_built_ins)) {
            throw InputError(
                "there is no probe for AMD GPUs; berth run needs no profile, and learns their "
                "scores from its jobs' steps");
        }
        if (const auto topology = line.text(topology_option.name)) {
            TopologyFile(*topology).apply_to(allocation.cluster());
        }
        const Survey survey = survey_all(allocation, rounds);
        allocation.shut_down();
        if (allocation.stop_request()) return ExitStatus::stopped_early;
        if (std::ranges::none_of(survey.rates,
                                 [](const auto& rates) { return rates.has_value(); })) {
            print_status("berth: no slot could be measured, so no profile was written\n");
            return ExitStatus::failed;
        }
        const runtime::ProfileCache cache(current_environment(), allocation.now());
        cache.keep(allocation.cluster(), survey.rates);
        cache.keep(allocation.cluster(), survey.profile.link_costs);
        if (out) analysis::write_file(*out, profile_as_csv(survey.profile));
        print_result(format == Format::json ? survey_as_json(survey) : survey_as_text(survey));
        return ExitStatus::done;
    });
}

}  // namespace berth::launcher
