#pragma once

#include "runtime/batch/batch_file.hpp"
#include "runtime/batch/results_file.hpp"
#include "runtime/llm/llm_handler.hpp"

namespace berth::runtime {

/// Asks a file's requests that have no result yet, as fast as the routers have room for them.
class BatchFeed final : public RequestFeed {
public:
    /// Reads both files whole, and writes nothing. Throws InputError.
    BatchFeed(const std::filesystem::path& requests, const std::filesystem::path& results,
              const ServiceSetting& setting, std::span<const double> shares);

    [[nodiscard]] std::size_t requests() const { return file_.entries().size(); }

    /// Only until the front end has the feed.
    [[nodiscard]] const BatchProgressed& progress() const { return progress_; }

    void feed(LlmBroker& broker, const NotifyEvent& notify) override;
    void finish(const NotifyEvent& notify) override;

private:
    struct Queue {
        std::vector<std::uint32_t> order;
        std::size_t asked = 0;
    };

    [[nodiscard]] bool is_full() const;
    void ask(LlmBroker& broker, const BatchFile::Entry& entry);
    void refuse(const BatchFile::Entry& entry);

    BatchFile file_;
    BatchProgressed progress_;
    ResultsFile results_;
    std::vector<Queue> queues_;  ///< One for each variant.
    Queue unserved_;
    std::size_t memory_;
    std::size_t bytes_asked_ = 0;  ///< Of the requests that are in the broker.
    Time reports_at_ = 0;
};

}  // namespace berth::runtime
