#include "launcher/simulation/scenario.hpp"

namespace berth {

SimulatedHardware SimulatedHardware::from(const Profile& profile) {
    Cluster cluster = cluster_of(profile);
    Scores scores =
        scores_from_profile(profile, match_profile(profile, cluster), equal_scores(cluster));
    return {std::move(cluster), std::move(scores), profile.link_costs};
}

std::vector<std::string> SimulatedHardware::classes() const {
    return class_names(scores);
}

Workload workload_of(const JobFile& file, const History& history, JobFitter& fitter) {
    std::vector<JobRequest> requests = fitter.fit(file);
    history.fill_estimates(file, requests);
    Workload workload{.kind_names = file.kind_names()};
    for (const JobId id : file.list.jobs.ids()) {
        JobRequest& request = requests[index_of(id)];
        if (!request.estimate) {
            file.entries[index_of(request.kind)].reject(
                "has no estimate, which a simulation needs; add one, or name a run that had the "
                "job with --history");
        }
        request.class_is_guess = false;
        const Seconds work = request.estimate.value_or(0);
        workload.jobs.push_back({std::move(request), 0, work});
        workload.names.push_back(file.list.jobs[id].name);
    }
    return workload;
}

}  // namespace berth
