#include "launcher/run/steering.hpp"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "base/suggest.hpp"
#include "base/text.hpp"
#include "record/folder/submitted_text.hpp"

namespace berth::launcher {
namespace {

JobRange jobs_named(const JobFile& file, const std::string& name) {
    const auto named = file.list.by_name.find(name);
    if (named != file.list.by_name.end()) return named->second;
    constexpr std::size_t longest_quoted = 300;
    if (name.size() > longest_quoted) {
        throw InputError(
            fmt::format("no job is named {}...", in_quotes(name.substr(0, longest_quoted))));
    }
    Words names;
    for (const JobEntry& entry : file.entries) names.push_back(entry.name);
    throw InputError(fmt::format("no job is named {}; {}", in_quotes(name), suggest(name, names)));
}

/// A new run's folder was not there at the first check, and another user may have made it since.
runtime::RequestSpool secure_spool(const record::RunFolder& folder, const Work& work) {
    work.secure_folder();
    return runtime::RequestSpool(folder);
}

}  // namespace

Steering::Steering(Work& work, runtime::WorkerPool& workers, runtime::RunLog& recorder,
                   runtime::Dispatcher& dispatcher, const record::RunFolder& folder)
    : work_(&work),
      workers_(&workers),
      recorder_(&recorder),
      dispatcher_(&dispatcher),
      spool_(secure_spool(folder, work)) {}

void Steering::submit(std::vector<JobRequest> requests) {
    const Cluster& cluster = workers_->cluster();
    for (; pools_recorded_ < cluster.pools.size(); ++pools_recorded_) {
        const auto pool = id_at<PoolId>(pools_recorded_);
        for (const SlotId slot : cluster.slots.ids()) {
            if (cluster.pools[pool][slot]) recorder_->add(record::PoolRow{pool, slot});
        }
    }
    dispatcher_->submit(std::move(requests));
}

void Steering::attend() {
    spool_.serve([&](const runtime::Request& request) {
        try {
            return std::visit([&](const auto& what) { return answer(what); }, request);
        } catch (const InputError& error) {
            return runtime::Reply{false, error.what()};
        }
    });
}

runtime::Reply Steering::answer(const record::SubmissionRow& source) {
    if (const runtime::JobSource* maker = dispatcher_->source();
        maker != nullptr && !maker->takes_other_jobs()) {
        throw InputError("a study takes no other jobs; start them with berth run");
    }
    if (dispatcher_->is_stopping()) {
        throw InputError("the run is stopping; add the jobs to its job file, and use --resume");
    }
    const record::HeldFolder& folder = spool_.run_folder();
    if (!folder.is_in_place()) throw InputError("the run's folder has been moved; move it back");
    const runtime::JobList& list = work_->file().list;
    const std::size_t first = list.jobs.size();
    record::SubmissionRow recorded;
    std::vector<JobRequest> requests;
    // Up to here a fault changes nothing, so none may end the run.
    try {
        requests = work_->add(source, workers_->now(),
                              [&] { recorded = record::keep_text_apart(folder, source); });
    } catch (const std::bad_alloc&) {
        return {false, "the run has no memory for these jobs; submit fewer at a time"};
    } catch (const std::exception& error) {
        return {false, error.what()};
    }
    recorder_->add(recorded);
    submit(std::move(requests));
    recorder_->flush();

    runtime::Reply answer{true, fmt::format("queued {}", counted(list.jobs.size() - first, "job"))};
    for (const JobId id : JobRange{first, list.jobs.size()}) {
        answer.jobs.push_back(list.jobs[id].name);
    }
    return answer;
}

runtime::Reply Steering::answer(const runtime::DrainRequest& /*request*/) {
    dispatcher_->stop("it was asked to drain");
    return {true, "the run is stopping; --resume will go on with it"};
}

runtime::Reply Steering::answer(const runtime::CancelRequest& request) {
    const JobFile& file = work_->file();
    std::vector<JobRange> ranges;
    std::set<std::string_view> names;
    for (const std::string& name : request.names) {
        if (names.insert(name).second) ranges.push_back(jobs_named(file, name));
    }
    if (ranges.empty()) ranges.push_back(file.list.jobs.ids());

    if (runtime::JobSource* source = dispatcher_->source()) {
        const bool names_all = request.names.empty() ||
                               (!source->takes_other_jobs() &&
                                std::ranges::count(request.names, file.entries.back().name) > 0);
        if (names_all) source->give_up();
    }

    std::set<JobId> asked;
    runtime::Reply answer{true};
    for (const JobRange range : ranges) {
        for (const JobId id : range) {
            if (asked.insert(id).second && dispatcher_->cancel(id)) {
                answer.jobs.push_back(file.list.jobs[id].name);
            }
        }
    }
    const std::size_t ended = asked.size() - answer.jobs.size();
    answer.text = fmt::format("cancelled {}{}", counted(answer.jobs.size(), "job"),
                              ended > 0 ? fmt::format("; {} had ended already", ended) : "");
    return answer;
}

}  // namespace berth::launcher
