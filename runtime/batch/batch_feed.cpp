#include "runtime/batch/batch_feed.hpp"

#include <fmt/format.h>

namespace berth::runtime {

BatchFeed::BatchFeed(const std::filesystem::path& requests, const std::filesystem::path& results,
                     const ServiceSetting& setting, std::span<const double> shares)
    : file_(requests, setting, shares),
      results_(results,
               [this](const ResultKey& result) {
                   if (file_.mark_done(result) && result.is_error) ++progress_.errors;
               }),
      unserved_{file_.order_for(BatchFile::no_variant)},
      memory_(setting.limits.memory) {
    for (std::size_t variant = 0; variant < shares.size(); ++variant) {
        const Queue& queue =
            queues_.emplace_back(Queue{file_.order_for(static_cast<std::uint8_t>(variant))});
        progress_.left.push_back(queue.order.size());
        for (const std::uint32_t i : queue.order) progress_.bytes_left += file_.entries()[i].bytes;
    }
    progress_.unserved = unserved_.order.size();
}

/// Each open request is held twice: as it was read, and as it was sent.
bool BatchFeed::is_full() const {
    return results_.is_behind() || bytes_asked_ > memory_ / 2;
}

void BatchFeed::feed(LlmBroker& broker, const NotifyEvent& notify) {
    constexpr Seconds report_period = 0.1;
    const Time now = wire::steady_seconds();
    while (unserved_.asked < unserved_.order.size() && !is_full()) {
        refuse(file_.entries()[unserved_.order[unserved_.asked++]]);
    }
    for (std::size_t variant = 0; variant < queues_.size(); ++variant) {
        if (broker.pool().staying(variant) == 0) continue;
        Queue& queue = queues_[variant];
        for (std::size_t room = broker.pool().router(variant).room();
             room > 0 && queue.asked < queue.order.size() && !is_full(); --room) {
            ask(broker, file_.entries()[queue.order[queue.asked++]]);
        }
    }
    results_.write_some();
    if (now < reports_at_) return;
    reports_at_ = now + report_period;
    notify(progress_);
}

void BatchFeed::ask(LlmBroker& broker, const BatchFile::Entry& entry) {
    BatchLine line = file_.read(entry);
    bytes_asked_ += entry.bytes;
    const auto respond = [this, &entry, id = line.custom_id](const wire::HttpResponse& response) {
        results_.add(result_row(id, entry.fingerprint, response));
        bytes_asked_ -= entry.bytes;
        --progress_.left[entry.variant];
        progress_.bytes_left -= entry.bytes;
        if (response.status != wire::Status::ok) ++progress_.errors;
    };
    broker.accept({std::move(line.request), entry.variant, wire::steady_seconds(), respond});
}

void BatchFeed::refuse(const BatchFile::Entry& entry) {
    const BatchLine line = file_.read(entry);
    const wire::ProtocolError error(
        fmt::format(R"(the service has no model "{:.200}")", line.request.model()),
        wire::Status::not_found);
    results_.add(result_row(line.custom_id, entry.fingerprint, wire::openai_refusal(error)));
    --progress_.unserved;
    ++progress_.errors;
}

void BatchFeed::finish(const NotifyEvent& notify) {
    results_.write_all();
    notify(progress_);
}

}  // namespace berth::runtime
