#include "launcher/terminal/survey_summary.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "analysis/text/json.hpp"
#include "analysis/text/text_table.hpp"
#include "analysis/text/words.hpp"
#include "base/text.hpp"

namespace berth::launcher {
namespace {

/// A link with less than this share of its level's median bandwidth is named.
constexpr double slow_link = 0.7;

std::string describe_link(const Cluster& cluster, const LinkSample& sample) {
    const auto& gpu = cluster.slots[sample.pair.front()].gpu;
    if (sample.level > node_level) return "across " + crossing_at(sample.level);
    if (gpu && !gpu->nvlink_peers.empty()) {
        return sample.level == island_level ? "NVLink" : "PCIe, between NVLink islands";
    }
    return fmt::format(
        "{}{}", gpu ? "PCIe, " : "",
        sample.level == island_level ? "within a NUMA domain" : "across NUMA domains");
}

const LinkSample& example_at(const Survey& survey, std::size_t level) {
    return *std::ranges::find(survey.links, level, &LinkSample::level);
}

std::vector<LinkSample> slow_links(const Survey& survey) {
    const std::map<std::size_t, double> medians = median_bandwidths(survey.links);
    std::vector<LinkSample> slow = survey.links;
    std::erase_if(slow, [&](const LinkSample& link) {
        return link.gigabytes_per_second >= slow_link * medians.at(link.level);
    });
    return slow;
}

std::string slot_table(const Survey& survey) {
    std::vector<std::string> headings{"slot", "device", ">GFLOP/s", ">GB/s"};
    for (const std::string& name : survey.profile.classes) headings.push_back(">" + name);
    analysis::TextTable table(std::move(headings));
    for (const SlotId slot : survey.cluster.slots.ids()) {
        const ProfileRow& row = survey.profile.rows[index_of(slot)];
        const auto& rates = survey.rates[slot];
        const char* const none =
            survey.cluster.slots[slot].runs_built_ins() ? "failed" : "no probe";
        std::vector<std::string> cells{
            survey.cluster.label(slot), row.device,
            rates ? analysis::rounded(rates->flops_per_second / 1e9) : none,
            rates ? analysis::rounded(rates->bytes_per_second / 1e9) : none};
        for (std::size_t i = 0; i < row.scores.size(); ++i) {
            cells.push_back(fmt::format("{:.3f} ± {:.3f}", row.scores[i], row.noise[i]));
        }
        table.add(std::move(cells));
    }
    return table.render();
}

std::string link_table(const Survey& survey) {
    if (survey.links.empty()) return "";
    analysis::TextTable table({"link", ">pairs", ">all-reduce GB/s", ">cost"});
    const std::map<std::size_t, double> medians = median_bandwidths(survey.links);
    for (const auto& [level, bandwidth] : medians) {
        table.add({describe_link(survey.cluster, example_at(survey, level)),
                   std::to_string(std::ranges::count(survey.links, level, &LinkSample::level)),
                   analysis::rounded(bandwidth),
                   fmt::format("{:.2f}", medians.begin()->second / bandwidth)});
    }
    return "\n" + table.render();
}

}  // namespace

std::string survey_as_text(const Survey& survey) {
    std::string outliers;
    for (const auto& [slot, job_class, slower_by] : find_outliers(survey.profile)) {
        outliers += fmt::format("  {} is {:.0f}% slower at {} than the typical {}\n",
                                survey.cluster.label(slot), 100 * slower_by,
                                survey.profile.classes[job_class],
                                survey.profile.rows[index_of(slot)].device);
    }
    for (const LinkSample& link : slow_links(survey)) {
        outliers += fmt::format("  the link of {} carries only {} GB/s\n",
                                analysis::slot_ranges(survey.cluster, link.pair),
                                analysis::rounded(link.gigabytes_per_second));
    }
    return fmt::format(
        "Measured over {}. A score is a slot's time over the median slot's, ± its standard "
        "deviation.\n\n{}{}\n{}",
        counted(survey.rounds, "round"), slot_table(survey), link_table(survey),
        outliers.empty() ? "Nothing that could be measured stands out.\n"
                         : "Outliers:\n" + outliers);
}

std::string survey_as_json(const Survey& survey) {
    const Profile& profile = survey.profile;
    analysis::Json slots = analysis::Json::array();
    for (const SlotId id : survey.cluster.slots.ids()) {
        const ProfileRow& row = profile.rows[index_of(id)];
        const auto& rates = survey.rates[id];
        analysis::Json& slot = slots.emplace_back(
            analysis::Json{{"node", row.node},
                           {"slot", row.slot},
                           {"device", row.device},
                           {"island", analysis::or_null(row.island)},
                           {"flops_per_second",
                            rates ? analysis::Json(rates->flops_per_second) : analysis::Json()},
                           {"bytes_per_second",
                            rates ? analysis::Json(rates->bytes_per_second) : analysis::Json()}});
        for (std::size_t i = 0; i < profile.classes.size(); ++i) {
            slot["scores"][profile.classes[i]] = row.scores[i];
            slot["noise"][profile.classes[i]] = row.noise[i];
        }
    }
    analysis::Json links = analysis::Json::array();
    for (const LinkSample& link : survey.links) {
        links.push_back({{"link", describe_link(survey.cluster, link)},
                         {"level", link.level},
                         {"slots", analysis::slot_ranges(survey.cluster, link.pair)},
                         {"gigabytes_per_second", link.gigabytes_per_second}});
    }
    analysis::Json outliers = analysis::Json::array();
    for (const auto& [slot, job_class, slower_by] : find_outliers(profile)) {
        const ProfileRow& row = profile.rows[index_of(slot)];
        outliers.push_back({{"node", row.node},
                            {"slot", row.slot},
                            {"class", profile.classes[job_class]},
                            {"slower_by", slower_by}});
    }
    return analysis::json_text({{"source", "measured"},
                                {"rounds", survey.rounds},
                                {"slots", std::move(slots)},
                                {"links", std::move(links)},
                                {"outliers", std::move(outliers)}});
}

}  // namespace berth::launcher
