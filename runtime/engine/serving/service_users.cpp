#include "runtime/engine/serving/service_users.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/environment.hpp"
#include "base/errors.hpp"

namespace berth::runtime {
namespace {

/// The first job that uses the service, of those that this one waits for at any remove.
const JobTemplate* user_awaited_by(const JobTemplate& job, const JobTable& jobs) {
    std::vector<const JobTemplate*> found{&job};
    for (std::size_t i = 0; i < found.size(); ++i) {
        if (found[i]->needs.request.awaits_service) return found[i];
        for (const auto* names : {&found[i]->after, &found[i]->after_any}) {
            for (const std::string& name : *names) {
                const JobTemplate* other = jobs.find(name);
                if (other != nullptr && std::ranges::count(found, other) == 0)
                    found.push_back(other);
            }
        }
    }
    return nullptr;
}

}  // namespace

ServiceUsers::ServiceUsers(const JobTable& jobs, const ServiceSpec& spec) : jobs_(&jobs) {
    for (const JobKind& kind : jobs.kinds()) {
        const JobTemplate& job = *kind.job_template;
        if (!job.needs.request.awaits_service) continue;
        if (spec.batch) {
            job.reject("uses the service, which takes no other requests with --batch; remove one");
        }
        users_.insert(users_.end(), kind.members.begin(), kind.members.end());
    }
    for (const VariantTable& table : spec.tables) {
        if (const JobTemplate* user = user_awaited_by(*table.replica, jobs)) {
            user->reject(fmt::format(
                R"(uses the service, but variant "{}" comes after it, so neither could start; )"
                "remove uses_service or after",
                table.replica->name));
        }
    }
}

void ServiceUsers::make_reachable(ServiceSpec& spec, const Cluster& cluster) const {
    wire::Address& address = spec.setting.address;
    if (is_empty() || cluster.nodes.size() == 1 || !wire::is_loopback(address.host)) return;
    if (!spec.has_default_address) {
        throw InputError(fmt::format(
            "{}: jobs on other nodes use the service, but it listens on {}; remove listen, or give "
            "it this node's name",
            spec.file, address.host));
    }
    address.host = std::ranges::find(cluster.nodes, WorkerId{}, &Node::lead)->name;
}

bool ServiceUsers::have_ended() {
    for (std::size_t seen = 0; seen < users_.size(); ++seen) {
        if (!has_ended((*jobs_)[users_[looked_at_]].state)) return false;
        looked_at_ = (looked_at_ + 1) % users_.size();
    }
    return !is_empty();
}

std::vector<JobId> ServiceUsers::unfinished() const {
    std::vector<JobId> left;
    std::ranges::copy_if(users_, std::back_inserter(left),
                         [this](JobId id) { return (*jobs_)[id].is_unfinished(); });
    return left;
}

bool ServiceUsers::have_succeeded() const {
    return std::ranges::all_of(
        users_, [this](JobId id) { return (*jobs_)[id].state == JobState::succeeded; });
}

OpenService opening_at(const std::string& address, Protocol protocol) {
    OpenService opening{{{"BERTH_SERVICE_URL", "http://" + address}}};
    if (protocol == Protocol::openai) {
        opening.variables.push_back({"OPENAI_BASE_URL", fmt::format("http://{}/v1", address)});
    }
    // Many sites set http_proxy, and the proxy would get the token and the prompts.
    const Environment environment = current_environment();
    const std::string others =
        lookup(environment, "no_proxy").value_or(lookup(environment, "NO_PROXY").value_or(""));
    std::string hosts = address.substr(0, address.rfind(':'));
    if (!others.empty()) hosts = others == "*" ? others : others + "," + hosts;
    for (const char* name : {"no_proxy", "NO_PROXY"}) opening.variables.push_back({name, hosts});
    return opening;
}

}  // namespace berth::runtime
