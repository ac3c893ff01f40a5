#include "policies/scheduling/joining.hpp"

#include <algorithm>
#include <array>
#include <iomanip>
#include <sstream>

namespace berth {
namespace {

using Basis = GroupForecast::Basis;

constexpr std::size_t most_candidates_in_a_lane = 64;

/// Peaks vary among siblings, and a job that runs out of memory loses its work.
constexpr double usable_memory = 0.9;

/// Up to this use of a slot, jobs join it without waiting for the last one's trial.
constexpr double lightly_used = 0.8;

/// A job that has been parted so often joins only where it is known to pay.
constexpr int most_partings = 8;

class Opening {
public:
    Opening(SlotId slot, const Situation& at, const Neighbours& neighbours, const FreeSlots& free)
        : slot_(slot), at_(at), neighbours_(neighbours), free_(free) {}

    [[nodiscard]] bool is_open() const {
        return cluster_.slots[slot_].can_be_shared() && !free_.is_barred(slot_) &&
               std::ranges::none_of(group_.jobs,
                                    [&](JobId id) { return at_.job_states.jobs[id].is_leaving; }) &&
               (group_.jobs.size() > 1 || neighbours_.is_ready_to_host(group_.jobs.front()));
    }

    /// What the job would add to the slot's throughput, if it may join.
    [[nodiscard]] std::optional<GroupForecast> forecast_with(JobId id) const {
        const JobProgress& job = at_.job_states.jobs[id];
        if (!cluster_.pools[job.request.demand.pool][slot_] || !has_memory_for(id)) {
            return std::nullopt;
        }
        std::vector<Sharer> all = sharers_;
        all.push_back(neighbours_.sharer_of(id));
        GroupForecast forecast = neighbours_.speeds().forecast(device_, all);
        const bool is_known = forecast.basis == Basis::measurement;
        if (!forecast.beats(present_.gain())) return std::nullopt;
        if (!is_known && (job.partings >= most_partings || !may_try(all, forecast))) {
            return std::nullopt;
        }
        return forecast;
    }

    /// The first waiting job that wants this slot to itself, and that no later one may delay.
    [[nodiscard]] bool would_delay_another(const QueueKey& key) const {
        return std::ranges::any_of(at_.queue.lanes(), [&](const auto& lane) {
            const QueueKey& first = *lane.second.begin();
            const bool has_a_claim = at_.order.is_strict || at_.order.always_reserves ||
                                     first.is_overdue || first.priority > key.priority;
            return first < key && has_a_claim && !lane.first.shares &&
                   cluster_.pools[lane.first.pool][slot_];
        });
    }

    [[nodiscard]] std::string reason_for(const GroupForecast& forecast) const {
        constexpr std::array bases{"a guess", "their use when alone", "measurement"};
        std::ostringstream text;
        text << std::fixed << std::setprecision(2) << "beside " << group_.jobs.size()
             << (group_.jobs.size() == 1 ? " job" : " jobs") << ", where together they should do "
             << forecast.gain() << " times the work of one, by "
             << bases.at(static_cast<std::size_t>(forecast.basis));
        return text.str();
    }

private:
    /// One unproven job at a time, unless the slot is far from full.
    [[nodiscard]] bool may_try(const std::vector<Sharer>& all,
                               const GroupForecast& forecast) const {
        if (sharers_.size() == 1 ||
            (!group_.is_on_trial() && present_.basis == Basis::measurement)) {
            return true;
        }
        if (forecast.basis != Basis::use || (group_.use && group_.use->busy > lightly_used)) {
            return false;
        }
        double sum = 0;
        for (const Sharer& sharer : all) {
            const GroupSpeeds::Appetite* appetite = neighbours_.speeds().appetite_of(sharer.kind);
            // A kind that has never run alone is known only by the use of the slot that it is on.
            if (appetite == nullptr) return group_.use.has_value();
            sum += appetite->busy;
        }
        return sum <= lightly_used || group_.use.has_value();
    }

    /// A job whose peak is unknown is taken to be as large as the largest of the others.
    [[nodiscard]] static bool fit_within(const std::vector<Bytes>& peaks, Bytes capacity) {
        const Bytes largest = std::ranges::max(peaks);
        Bytes sum = 0;
        for (const Bytes peak : peaks) sum += peak > 0 ? peak : largest;
        return sum <= capacity;
    }

    [[nodiscard]] bool has_memory_for(JobId newcomer) const {
        std::vector<JobId> all = group_.jobs;
        all.push_back(newcomer);
        std::vector<Bytes> on_gpu;
        std::vector<Bytes> on_host;
        for (const JobId id : all) {
            const JobRequest& request = at_.job_states.jobs[id].request;
            const GroupSpeeds::Appetite* known = neighbours_.speeds().appetite_of(request.kind);
            const GroupSpeeds::Appetite seen = known != nullptr ? *known : GroupSpeeds::Appetite{};
            on_gpu.push_back(std::max(request.demand.gpu_bytes, seen.gpu_bytes / usable_memory));
            on_host.push_back(seen.ram_bytes / usable_memory);
        }
        const Slot& slot = cluster_.slots[slot_];
        const Bytes gpu_bytes = slot.gpu_bytes();
        if (group_.use && (group_.use->memory_bytes / usable_memory) + on_gpu.back() > gpu_bytes) {
            return false;
        }
        if (!fit_within(on_gpu, gpu_bytes)) return false;

        // A job with no `ram` may count on its slot's part of the node's.
        const Bytes ram = at_.job_states.jobs[newcomer].ram_per_slot();
        if (ram > 0) return free_.ram().covers({slot_}, ram);
        const auto slots =
            std::ranges::equal_range(cluster_.slots, slot.node, {}, &Slot::node).size();
        return fit_within(on_host,
                          cluster_.nodes[slot.node].ram_bytes / static_cast<double>(slots));
    }

    SlotId slot_;
    const Situation& at_;
    const Neighbours& neighbours_;
    const FreeSlots& free_;
    const Cluster& cluster_ = at_.estimates.model().cluster;
    const Neighbours::Group& group_ = neighbours_.groups().at(slot_);
    DeviceId device_ = at_.estimates.devices().of(slot_);
    std::vector<Sharer> sharers_ = neighbours_.sharers_of(group_);
    GroupForecast present_ = neighbours_.speeds().forecast(device_, sharers_);
};

/// The first job of each kind near the front of the queue, in the queue's order.
std::vector<QueueKey> candidates_for(SlotId slot, const Situation& at) {
    std::vector<QueueKey> keys;
    for (const auto& [demand, lane] : at.queue.lanes()) {
        if (!demand.shares || !at.estimates.model().cluster.pools[demand.pool][slot]) continue;
        std::vector<KindId> kinds;
        auto key = lane.begin();
        for (std::size_t i = 0; i < std::min(lane.size(), most_candidates_in_a_lane); ++i, ++key) {
            const KindId kind = at.job_states.jobs[key->job].request.kind;
            if (std::ranges::count(kinds, kind) > 0) continue;
            kinds.push_back(kind);
            keys.push_back(*key);
        }
    }
    std::ranges::sort(keys, std::less{});
    if (at.order.is_strict && !keys.empty()) keys.resize(1);
    return keys;
}

}  // namespace

std::optional<Join> choose_newcomer(SlotId slot, const Situation& at, const Neighbours& neighbours,
                                    const FreeSlots& free, const PlannedPartners& partners) {
    const Opening opening(slot, at, neighbours, free);
    if (!opening.is_open()) return std::nullopt;

    const std::vector<JobId>& tenants = neighbours.groups().at(slot).jobs;
    if (const auto planned = partners.find(tenants.front());
        tenants.size() == 1 && planned != partners.end()) {
        const std::optional<JobId> id = planned->second;
        if (!id) return std::nullopt;
        const std::optional<QueueKey> key = at.queue.key_of(*id);
        const auto forecast =
            key && !opening.would_delay_another(*key) ? opening.forecast_with(*id) : std::nullopt;
        if (forecast) return Join{*id, opening.reason_for(*forecast)};
    }

    std::optional<std::pair<QueueKey, GroupForecast>> best;
    for (const QueueKey& key : candidates_for(slot, at)) {
        const bool is_outranked =
            best && (key.priority < best->first.priority || best->first.is_overdue);
        if (is_outranked || opening.would_delay_another(key)) break;
        auto forecast = opening.forecast_with(key.job);
        if (forecast && (!best || forecast->gain() > best->second.gain())) {
            best = {key, std::move(*forecast)};
        }
    }
    if (!best) return std::nullopt;
    return Join{best->first.job, opening.reason_for(best->second)};
}

}  // namespace berth
