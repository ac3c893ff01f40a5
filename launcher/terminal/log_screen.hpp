#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace berth::launcher {

/// What a terminal would show of a log, as plain lines. It heeds the moves by which progress bars
/// redraw themselves: carriage returns, backspaces, going up and erasing a line. It drops colours
/// and all other sequences, so no job can work the reader's terminal.
class LogScreen {
public:
    /// The bytes may be cut anywhere.
    void write(std::string_view bytes);

    /// Takes the lines that the job is done with, each with its newline.
    [[nodiscard]] std::string take_settled();

    /// Takes all that is left, at the log's end.
    [[nodiscard]] std::string take_all();

    /// The lines that may yet be redrawn, without the blank ones.
    [[nodiscard]] std::vector<std::string> unsettled() const;

private:
    /// A cell holds the bytes of one character.
    using Line = std::vector<std::uint32_t>;

    [[nodiscard]] std::size_t obey(std::string_view bytes);
    [[nodiscard]] std::size_t obey_sequence(std::string_view bytes);
    void put(std::string_view character);
    void move_down();
    void move_up(std::size_t count);
    void erase(std::size_t part);
    void settle_all_but(std::size_t count);

    std::deque<Line> lines_{1};
    std::size_t row_ = 0;
    std::size_t column_ = 0;
    std::size_t climbed_ = 0;  ///< How far the cursor has gone up since it last went down.
    std::size_t reach_ = 0;    ///< The furthest that it has ever gone up.
    std::string cut_off_;      ///< The start of a character or a sequence.
    std::string settled_;
};

}  // namespace berth::launcher
