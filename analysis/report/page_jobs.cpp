#include "analysis/report/page_jobs.hpp"

#include <algorithm>
#include <cmath>

#include "policies/core/statistics.hpp"

namespace berth::analysis {
namespace {

std::vector<Member> in_order_of_merit(const Report& report,
                                      const std::vector<KnownMetric>& metrics) {
    ResultsQuery query;
    if (!metrics.empty()) {
        query.goal = {metrics.front().name, metrics.front().better != Better::lower};
    }
    const double sign = query.goal && query.goal->maximizes ? -1 : 1;
    std::vector<Member> members = members_of(report.runs, query, {});
    std::ranges::stable_sort(members, {}, [&](const Member& member) {
        return std::tuple(!member.has_finite_value(), member.standing,
                          member.has_finite_value() ? sign * member.value.value_or(0) : 0);
    });
    return members;
}

std::vector<Member> most_telling(const std::vector<Member>& by_merit) {
    std::vector<bool> is_taken(by_merit.size());
    std::size_t room = most_jobs_in_page;
    // Takes those whose weight is above 0, the heaviest first, and the better among equals.
    const auto take = [&](std::size_t most, const auto& weight_of) {
        std::vector<std::pair<double, std::size_t>> order;
        for (std::size_t i = 0; i < by_merit.size(); ++i) {
            const double weight = weight_of(by_merit[i]);
            if (!is_taken[i] && weight > 0) order.emplace_back(-weight, i);
        }
        std::ranges::sort(order);
        order.resize(std::min({most, room, order.size()}));
        for (const auto& [weight, place] : order) is_taken[place] = true;
        room -= order.size();
    };
    take(most_jobs_in_page * 4 / 10, [](const Member& one) { return one.value ? 1.0 : 0.0; });
    take(most_jobs_in_page * 2 / 10,
         [](const Member& one) { return one.standing == Standing::failed ? 1.0 : 0.0; });
    take(most_jobs_in_page / 10, [](const Member& one) { return unevenness(one.job()) - 1; });
    take(most_jobs_in_page,
         [](const Member& one) { return 1 + std::fmax(one.run->jobs[one.id].device_joules(), 0); });

    std::vector<Member> taken;
    for (std::size_t i = 0; i < by_merit.size(); ++i) {
        if (is_taken[i]) taken.push_back(by_merit[i]);
    }
    return taken;
}

}  // namespace

double unevenness(const JobSummary& job) {
    std::vector<double> medians;
    for (const RankSummary& rank : job.last_ranks()) {
        if (const auto& spread = rank.compute_seconds ? rank.compute_seconds : rank.seconds) {
            medians.push_back(spread->at(2));
        }
    }
    if (medians.empty()) return 0;
    return median(medians) > 0 ? std::ranges::max(medians) / median(medians) : 1;
}

PageJobs::PageJobs(const Report& report, const std::vector<KnownMetric>& metrics)
    : by_merit_(in_order_of_merit(report, metrics)) {
    if (by_merit_.size() > most_jobs_in_page) by_merit_ = most_telling(by_merit_);
    for (const Member& member : by_merit_) listed_.emplace_back(member.run, member.id);
    std::ranges::sort(listed_);
}

std::optional<std::size_t> PageJobs::place_of(const RunCosts& run, JobId job) const {
    const std::pair key(&run, job);
    const auto found = std::ranges::lower_bound(listed_, key);
    if (found == listed_.end() || *found != key) return std::nullopt;
    return static_cast<std::size_t>(found - listed_.begin());
}

}  // namespace berth::analysis
