// JSON documents one after another: a summary, a history, or a line for each step.
#include <algorithm>

#include "base/text.hpp"
#include "runtime/reading/format.hpp"
#include "runtime/reading/literal.hpp"

namespace berth::runtime {
namespace {

/// As Keras's `history.history`: {"loss": [0.9, 0.5], "val_loss": [1.0, 0.7]}.
bool has_a_list_for_each_metric(const Literal& dict) {
    const auto is_column = [&](const Literal& item) {
        return item.kind == Literal::Kind::list &&
               item.items.size() == dict.items.front().items.size();
    };
    const auto is_loss = [](const Literal& item) { return item.key.ends_with("loss"); };
    return std::ranges::all_of(dict.items, is_column) && std::ranges::any_of(dict.items, is_loss);
}

class JsonFormat final : public Format {
public:
    explicit JsonFormat(record::MetricSource source) : source_(source) {}

    std::uint64_t take(std::string_view bytes, bool is_all, Findings& found) override {
        std::string_view rest = bytes;
        while (true) {
            // A part of a broken or overlong document must not pass for a document.
            if (is_lost_) {
                const std::size_t start = rest.find("\n{");
                if (start == std::string_view::npos) {
                    return bytes.size() - (rest.ends_with('\n') ? 1 : 0);
                }
                rest.remove_prefix(start);
            }
            rest.remove_prefix(
                std::min(rest.find_first_not_of(" \t\r\n\xEF\xBB\xBF"), rest.size()));
            const std::string_view start = rest;
            const std::optional<Literal> document = take_literal(rest);
            is_lost_ = !document;
            if (document) {
                read_document(*document, found);
                ++documents_;
            } else if (!rest.empty()) {
                // The fault may be the start of the next line's document.
                const std::size_t line = start.rfind('\n', start.size() - rest.size());
                if (line != std::string_view::npos) rest = start.substr(line);
            } else if (!is_all && start.size() < longest_record()) {
                is_lost_ = false;
                return bytes.size() - start.size();
            }
        }
    }

    [[nodiscard]] std::size_t longest_record() const override { return std::size_t{4} << 20U; }

    [[nodiscard]] bool is_one_document() const override {
        return source_ == record::MetricSource::json && documents_ <= 1;
    }

private:
    void read_document(const Literal& document, Findings& found) const {
        // The rest of the Trainer's trainer_state.json is settings.
        const auto history = std::ranges::find(document.items, "log_history", &Literal::key);
        if (history != document.items.end() || document.kind == Literal::Kind::list) {
            for (const Literal& row :
                 (history != document.items.end() ? *history : document).items) {
                if (row.kind == Literal::Kind::dict) read_row(row, found);
            }
        } else if (has_a_list_for_each_metric(document)) {
            read_columns(document, found);
        } else {
            read_row(document, found);
        }
    }

    void read_row(const Literal& row, Findings& found) const {
        Values reading{source_};
        row.add_numbers_to(reading);
        found.add(std::move(reading));
    }

    void read_columns(const Literal& dict, Findings& found) const {
        for (std::size_t row = 0; row < dict.items.front().items.size(); ++row) {
            Values reading{source_};
            for (const Literal& column : dict.items) {
                const Literal& cell = column.items[row];
                if (cell.kind == Literal::Kind::number) reading.add(column.key, cell.number);
            }
            found.add(std::move(reading));
        }
    }

    record::MetricSource source_;
    std::size_t documents_ = 0;
    bool is_lost_ = false;
};

}  // namespace

std::unique_ptr<Format> json_format(record::MetricSource source) {
    return std::make_unique<JsonFormat>(source);
}

}  // namespace berth::runtime
