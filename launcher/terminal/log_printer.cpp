#include "launcher/terminal/log_printer.hpp"

#include <unistd.h>

#include <map>
#include <utility>

#include <fmt/format.h>

#include "analysis/text/json.hpp"
#include "base/clock.hpp"
#include "base/text.hpp"
#include "launcher/terminal/console.hpp"
#include "launcher/terminal/log_screen.hpp"
#include "launcher/terminal/terminal.hpp"

namespace berth::launcher {
namespace {

/// While following, so that a log that floods cannot hide the others.
constexpr int most_reads_a_turn = 4;

/// How long a log waits for another's line to end.
constexpr Seconds patience_with_open_line = 5;

/// Passes the log's next blocks to `take`, which returns how many of their bytes it took.
void read_on(Log& log, bool may_grow, const auto& take) {
    for (int reads = 0; !may_grow || reads < most_reads_a_turn; ++reads) {
        const std::string block = log.file.peek();
        const std::size_t taken = block.empty() ? 0 : take(std::string_view(block));
        if (taken == 0) return;
        log.file.advance(taken);
    }
}

/// How much of a block to take if its `whole` lines are that long.
std::size_t lines_of(std::string_view block, std::size_t whole, bool may_grow) {
    const bool is_full = block.size() == LogFile::block_bytes;
    const bool leaves_the_rest = is_full ? whole > 0 : may_grow;
    return leaves_the_rest ? whole : block.size();
}

/// The length of the lines that the job is done with. tqdm goes down to each inner bar with a
/// newline, and comes up again.
std::size_t settled_length(std::string_view text) {
    std::size_t climbs = 0;
    for (std::size_t end = text.size(); end > 0; --end) {
        if (text.substr(0, end).ends_with("\033[A")) ++climbs;
        if (text[end - 1] != '\n') continue;
        if (climbs == 0) return end;
        --climbs;
    }
    return 0;
}

/// Says which log is being printed, whenever that changes.
class Headings {
public:
    explicit Headings(bool are_shown) : are_shown_(are_shown) {}

    [[nodiscard]] bool are_shown() const { return are_shown_; }
    [[nodiscard]] bool has_had_any() const { return !last_.empty(); }
    [[nodiscard]] bool was_last(const Log& log) const { return log.file.path() == last_; }

    [[nodiscard]] std::string before(const Log& log) {
        if (std::exchange(last_, log.file.path()) == log.file.path() || !are_shown_) return "";
        return fmt::format("==> {}, attempt {}, rank {}, {} <==\n", on_one_line(log.job),
                           log.of.attempt, log.of.rank, log.stream);
    }

private:
    bool are_shown_;
    std::filesystem::path last_;
};

class JsonLogPrinter final : public LogPrinter {
public:
    bool print(Log& log, bool may_grow) override {
        read_on(log, may_grow, [&](std::string_view block) {
            const std::size_t length = lines_of(block, block.find_last_of("\n\r") + 1, may_grow);
            if (length > 0) print_piece(log, block.substr(0, length));
            return length;
        });
        return may_grow;
    }

    bool finish() override {
        print_result(has_printed_ ? "\n]\n" : "[]\n");
        return has_printed_;
    }

private:
    void print_piece(const Log& log, std::string_view text) {
        const analysis::Json piece{{"job", log.job},
                                   {"attempt", log.of.attempt},
                                   {"rank", log.of.rank},
                                   {"stream", log.stream},
                                   {"text", text}};
        print_result((std::exchange(has_printed_, true) ? ",\n" : "[\n") +
                     piece.dump(-1, ' ', false, analysis::Json::error_handler_t::replace));
    }

    bool has_printed_ = false;
};

class PipeLogPrinter final : public LogPrinter {
public:
    explicit PipeLogPrinter(bool has_headings) : headings_(has_headings) {}

    bool print(Log& log, bool may_grow) override {
        bool is_kept_waiting = false;
        read_on(log, may_grow, [&](std::string_view block) -> std::size_t {
            std::size_t length = lines_of(block, settled_length(block), may_grow);
            const bool opens_a_line = length == 0;
            if (opens_a_line && !may_open_a_line(log)) return 0;
            is_kept_waiting = !opens_a_line && must_wait(log);
            if (is_kept_waiting) return 0;
            if (opens_a_line) length = block.size();
            write(log, block.substr(0, length));
            is_line_held_ = opens_a_line;
            return length;
        });
        if (!may_grow && headings_.was_last(log)) is_line_held_ = false;
        return may_grow || is_kept_waiting;
    }

    void end_round() override { is_first_round_ = false; }
    bool finish() override { return headings_.has_had_any(); }

private:
    /// A bar that had to give way is next shown when it ends, or when the others fall silent.
    [[nodiscard]] bool may_open_a_line(const Log& log) const {
        if (is_line_held_) return headings_.was_last(log);
        return !is_first_round_ && waited_since_ == never && monotonic_seconds() >= quiet_at_;
    }

    [[nodiscard]] bool must_wait(const Log& log) {
        if (headings_.was_last(log)) return false;
        const Seconds now = monotonic_seconds();
        if (is_line_held_) {
            waited_since_ = std::min(waited_since_, now);
            if (now < waited_since_ + patience_with_open_line) return true;
        }
        if (is_line_held_ || now < quiet_at_) quiet_at_ = now + patience_with_open_line;
        waited_since_ = never;
        return false;
    }

    void write(const Log& log, std::string_view text) {
        const std::string heading = headings_.before(log);
        if (!heading.empty()) print_result((is_in_a_line_ ? "\n" : "") + heading);
        print_result(text);
        is_in_a_line_ = !text.ends_with('\n');
    }

    Headings headings_;
    bool is_first_round_ = true;
    bool is_in_a_line_ = false;
    bool is_line_held_ = false;  ///< By the last log, which has more to write on it.
    Seconds waited_since_ = never;
    Seconds quiet_at_ = -never;
};

class TerminalLogPrinter final : public LogPrinter {
public:
    explicit TerminalLogPrinter(bool has_headings) : headings_(has_headings) {}

    bool print(Log& log, bool may_grow) override {
        const auto entry = screens_.try_emplace(log.file.path(), Shown{log}).first;
        LogScreen& screen = entry->second.screen;
        read_on(log, may_grow, [&](std::string_view block) {
            screen.write(block);
            write(log, screen.take_settled());
            return block.size();
        });
        if (may_grow) return true;
        write(log, screen.take_all());
        screens_.erase(entry);
        return false;
    }

    void end_round() override {
        const std::optional<analysis::Screen> size = terminal_ ? terminal_->screen() : std::nullopt;
        const std::string lines = size ? unsettled_lines(*size) : "";
        if (!footer_ && !lines.empty()) footer_.emplace(stdout);
        if (footer_) footer_->draw(lines);
    }

    bool finish() override {
        footer_.reset();
        for (auto& [path, shown] : screens_) write(shown.log, shown.screen.take_all());
        return headings_.has_had_any();
    }

private:
    struct Shown {
        Log log;
        LogScreen screen;
    };

    void write(const Log& log, const std::string& lines) {
        if (lines.empty()) return;
        footer_.reset();
        print_result(headings_.before(log) + lines);
    }

    [[nodiscard]] std::string unsettled_lines(analysis::Screen size) const {
        std::string lines;
        std::size_t room = std::max<std::size_t>(size.rows, 3) - 2;
        for (const auto& [path, shown] : screens_) {
            const Log& log = shown.log;
            const std::string label =
                headings_.are_shown() ? fmt::format("{}[{}] ", log.job, log.of.rank) : "";
            for (const std::string& line : shown.screen.unsettled()) {
                if (room-- == 0) return lines;
                lines.append(cut_to_width(on_one_line(label + line), size.columns)) += '\n';
            }
        }
        return lines;
    }

    Headings headings_;
    std::optional<Terminal> terminal_ = Terminal::to_draw_on(STDOUT_FILENO);
    std::optional<Footer> footer_;
    std::map<std::filesystem::path, Shown> screens_;
};

}  // namespace

std::unique_ptr<LogPrinter> json_log_printer() {
    return std::make_unique<JsonLogPrinter>();
}

std::unique_ptr<LogPrinter> pipe_log_printer(bool has_headings) {
    return std::make_unique<PipeLogPrinter>(has_headings);
}

std::unique_ptr<LogPrinter> terminal_log_printer(bool has_headings) {
    return std::make_unique<TerminalLogPrinter>(has_headings);
}

}  // namespace berth::launcher
