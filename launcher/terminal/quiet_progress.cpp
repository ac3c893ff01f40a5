#include "launcher/terminal/quiet_progress.hpp"

#include <fmt/format.h>

#include "analysis/text/text_table.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"

namespace berth::launcher {

void QuietProgress::on(const runtime::RunEvent& event) {
    std::visit(Overloaded{
                   [&](const runtime::Notice& notice) {
                       if (notice.is_warning) say("warning: " + notice.text);
                   },
                   [&](const runtime::JobPostponed& postponed) {
                       say(fmt::format("{} waits: {}", postponed.job.name, postponed.job.note));
                   },
                   [&](const runtime::AttemptFinished& finished) { show(finished); },
                   [](const auto& /*shown by the command or at the end*/) {},
               },
               event);
}

void QuietProgress::show(const runtime::AttemptFinished& event) const {
    const record::AttemptRow& attempt = event.attempt;
    const bool is_attached = event.job.name == console_->job();
    if (!attempt.log.empty() && (!is_attached || attempt.failed_rank != 0)) {
        say(fmt::format("rank {} of {} failed; see {}", attempt.failed_rank, event.job.name,
                        (out_ / attempt.log).string()));
        console_->say(analysis::indented(attempt.log_tail, "    | "));
    }
    if (is_attached && event.job.state == JobState::queued) {
        say(fmt::format("{} will be tried again: {}", event.job.name, attempt.failure));
    }
}

void QuietProgress::say(std::string_view line) const {
    console_->say(fmt::format("berth: {}\n", printable(line)));
}

}  // namespace berth::launcher
