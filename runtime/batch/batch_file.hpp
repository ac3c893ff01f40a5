#pragma once

#include <deque>

#include "base/descriptor.hpp"
#include "base/input/text_file.hpp"
#include "policies/llm/batch_order.hpp"
#include "runtime/batch/batch_line.hpp"
#include "runtime/serving/setting.hpp"

namespace berth::runtime {

/// An index of a file of requests, of some 80 bytes a line. The requests stay in the file.
class BatchFile {
public:
    /// Marks a line that asks for a model which the service lacks.
    static constexpr std::uint8_t no_variant = UINT8_MAX;

    struct Entry {
        std::uint64_t offset = 0;
        std::uint64_t id_hash = 0;
        std::uint64_t fingerprint = 0;
        std::uint32_t bytes = 0;
        std::uint32_t line = 0;
        PromptSketch sketch;
        std::uint8_t variant = 0;
        bool is_done = false;
    };

    /// Checks every line. Those that name no variant are dealt out by `shares`, in the same way in
    /// every leg. Throws InputError.
    BatchFile(const std::filesystem::path& path, const ServiceSetting& setting,
              std::span<const double> shares);

    [[nodiscard]] const std::deque<Entry>& entries() const { return entries_; }

    /// Throws std::runtime_error if the line is no longer what it was.
    [[nodiscard]] BatchLine read(const Entry& entry) const;

    /// Takes note of an earlier leg's result, and returns whether it is of a line that had none.
    /// Throws InputError if the line has changed since.
    bool mark_done(const ResultKey& result);

    /// The variant's entries that are not done, in the order in which to ask them.
    [[nodiscard]] std::vector<std::uint32_t> order_for(std::uint8_t variant) const;

private:
    void require_distinct_ids();

    std::string name_;
    Descriptor file_;
    std::deque<Entry> entries_;
    std::vector<std::uint32_t> by_id_hash_;
};

}  // namespace berth::runtime
