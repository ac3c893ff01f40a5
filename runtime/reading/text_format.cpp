#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/text.hpp"
#include "runtime/reading/format.hpp"
#include "runtime/reading/printed_values.hpp"
#include "runtime/reading/progress_bar.hpp"

namespace berth::runtime {
namespace {

/// Without colours, moves of the cursor and Keras's backspaces.
std::string without_escapes(std::string_view line) {
    static const RE2 escapes(R"(\x1b\[[0-?]*[ -/]*[@-~]|[\x07\x08]+)", RE2::Latin1);
    std::string plain(line);
    RE2::GlobalReplace(&plain, escapes, "");
    return plain;
}

bool has_controls(std::string_view line) {
    return std::ranges::any_of(line, [](unsigned char byte) { return byte < ' ' && byte != '\t'; });
}

class TextFormat final : public LineFormat {
public:
    TextFormat(record::MetricSource source, std::span<const CompiledPattern> patterns)
        : source_(source), patterns_(patterns) {}

private:
    void read_line(std::string_view line, Findings& found) override {
        std::string plain;
        if (has_controls(line)) line = plain = without_escapes(line);
        if (trim(line).empty() || is_binary(line)) return;
        const std::optional<ProgressBar> bar = progress_bar_in(line);
        if (!bar) {
            read_text(line, found);
            return;
        }
        if (!bar->is_aside) read_bar(*bar, found);
        if (!trim(bar->printed).empty()) read_text(bar->printed, found);
    }

    /// Enough random bytes hold a short run that reads like "a=1".
    bool is_binary(std::string_view line) {
        constexpr std::size_t shortest_text = 5;
        const auto is_ascii = [](char byte) { return static_cast<unsigned char>(byte) < 0x7f; };
        return is_in_binary_ =
                   has_controls(line) || (is_in_binary_ && (line.size() < shortest_text ||
                                                            !std::ranges::all_of(line, is_ascii)));
    }

    void read_text(std::string_view line, Findings& found) {
        Values reading{source_};
        // Python follows a warning with a line of source, and prints a long call an argument a
        // line.
        const bool is_quoted = (follows_diagnostic_ && line.starts_with("  ")) ||
                               (is_in_call_ && trim(line).ends_with(','));
        is_in_call_ = trim(line).ends_with('(') || (is_in_call_ && is_quoted);
        Values unused;
        follows_diagnostic_ = !read_printed_values(line, is_quoted ? unused : reading);
        apply_patterns(line, reading);
        // "Step 1: download the data" is not a step of training, and "step 7/100" is.
        if (reading.metrics.empty() && reading.step &&
            is_among(trim(line).back(), "0123456789]}")) {
            step_ = reading.step;
            found.counts.push_back({Count::Kind::step, "", *reading.step});
        }
        pass_on(std::move(reading), found);
    }

    void apply_patterns(std::string_view line, Values& reading) const {
        if (patterns_.empty()) return;
        reading.source = record::MetricSource::pattern;
        reading.metrics.clear();
        for (const CompiledPattern& pattern : patterns_) pattern.read(line, reading);
    }

    /// A step or an epoch holds for the lines after it.
    void pass_on(Values reading, Findings& found) {
        if (reading.epoch) epoch_ = reading.epoch;
        if (reading.metrics.empty()) return;
        if (reading.step) step_ = reading.step;
        found.add(std::move(reading));
        found.readings.back().step = step_;
        found.readings.back().epoch = epoch_;
    }

    void read_bar(const ProgressBar& bar, Findings& found) {
        Values shown{record::MetricSource::bar};
        if (const std::string text = std::string(bar.label) + ", " + std::string(bar.postfix);
            text != bar_text_) {
            read_printed_values(bar_text_ = text, shown);
            apply_patterns(text, shown);
        }
        if (shown.epoch) epoch_ = shown.epoch;
        shown.epoch = epoch_;
        // A bar goes on showing the last epoch's val_loss all through the next.
        std::erase_if(shown.metrics, [this](const Metric& metric) {
            if (on_bar_.size() >= most_values_in_a_reading) on_bar_.clear();
            const auto [entry, is_new] = on_bar_.try_emplace(metric.name, metric.value);
            return !is_new && std::exchange(entry->second, metric.value) == metric.value;
        });
        if (!shown.metrics.empty()) found.readings.push_back(std::move(shown));
        found.counts.push_back({.kind = Count::Kind::bar,
                                .counter = std::to_string(bar.total.value_or(0)),
                                .value = bar.count,
                                .is_unfinished = bar.count < bar.total,
                                .epoch = epoch_,
                                .step_seconds = bar.step_seconds});
    }

    record::MetricSource source_;
    std::span<const CompiledPattern> patterns_;
    std::optional<std::int64_t> step_;
    std::optional<double> epoch_;
    std::string bar_text_;
    std::map<std::string, double> on_bar_;
    bool is_in_binary_ = false;
    bool follows_diagnostic_ = false;
    bool is_in_call_ = false;
};

}  // namespace

std::unique_ptr<Format> text_format(record::MetricSource source,
                                    std::span<const CompiledPattern> patterns) {
    return std::make_unique<TextFormat>(source, patterns);
}

}  // namespace berth::runtime
