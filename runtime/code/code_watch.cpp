#include "runtime/code/code_watch.hpp"

#include <algorithm>
#include <thread>

#include "base/clock.hpp"

namespace berth::runtime {
namespace {

/// After a look comes a pause of this many times its length, within these bounds.
constexpr double pause_per_look = 50;
constexpr Seconds shortest_pause_of_looks = 0.25;
constexpr Seconds longest_pause_of_looks = 2;

constexpr std::chrono::seconds longest_wait_for_a_look{10};

}  // namespace

CodeWatch::Subject& CodeWatch::subject_of(const CodeQuery& query) {
    auto& [kept, subject] = *subjects_.try_emplace(query).first;
    subject.query = &kept;
    return subject;
}

void CodeWatch::add(Subject& subject, const record::AttemptRow& attempt) {
    waiting_[attempt.key()] = {&subject, Clock().now(), attempt};
    waits_for_first_look_ |= !subject.latest;
    look_if_due();
}

void CodeWatch::look_if_due() {
    if (look_.valid() || waiting_.empty()) return;
    if (waits_for_first_look_ || monotonic_seconds() >= next_look_at_) begin_look();
}

void CodeWatch::revise(const record::AttemptRow& attempt) {
    for (Attempts* attempts : {&waiting_, &being_judged_}) {
        const auto found = attempts->find(attempt.key());
        if (found != attempts->end()) found->second.attempt = attempt;
    }
}

void CodeWatch::begin_look() {
    being_judged_ = std::exchange(waiting_, {});
    waits_for_first_look_ = false;
    std::map<Subject*, CodeQuery> queries;
    for (const auto& [key, one] : being_judged_) {
        queries.try_emplace(one.subject, *one.subject->query);
    }
    look_began_ = Clock().now();
    // The thread shares only the surveyor, so it can be left behind if the file system hangs.
    std::packaged_task look([surveyor = surveyor_, asked = std::move(queries)] {
        const Seconds start = monotonic_seconds();
        Look result;
        for (const auto& [subject, query] : asked) {
            const CodeSurvey survey = surveyor->survey(query);
            result.sightings[subject] = {survey.version, survey.changed_at};
        }
        result.took = monotonic_seconds() - start;
        return result;
    });
    look_ = look.get_future();
    try {
        std::thread(std::move(look)).detach();
    } catch (const std::system_error&) {
        look_ = {};  // as when jobs have used up the user's processes
        waiting_ = std::exchange(being_judged_, {});
    }
}

void CodeWatch::end_look(std::vector<Verdict>& verdicts) {
    const Look look = look_.get();
    next_look_at_ =
        monotonic_seconds() +
        std::clamp(pause_per_look * look.took, shortest_pause_of_looks, longest_pause_of_looks);
    for (auto& [key, one] : std::exchange(being_judged_, {})) {
        const auto& [version, changed_at] = look.sightings.at(one.subject);
        // A file server's clock may be ahead, but no file changes after it has been seen.
        const bool came_before_edit =
            one.start < changed_at && changed_at <= look_began_ + look.took;
        verdicts.push_back({std::move(one.attempt),
                            came_before_edit ? one.subject->latest.value_or(version) : version});
    }
    for (const auto& [subject, sighting] : look.sightings) subject->latest = sighting.version;
}

std::vector<CodeWatch::Verdict> CodeWatch::advance() {
    std::vector<Verdict> verdicts;
    if (look_.valid() && look_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
        end_look(verdicts);
    }
    look_if_due();
    return verdicts;
}

std::vector<CodeWatch::Verdict> CodeWatch::finish() {
    std::vector<Verdict> verdicts;
    while (look_.valid() || !waiting_.empty()) {
        if (!look_.valid()) begin_look();
        if (!look_.valid() ||
            look_.wait_for(longest_wait_for_a_look) != std::future_status::ready) {
            break;
        }
        end_look(verdicts);
    }
    return verdicts;
}

}  // namespace berth::runtime
