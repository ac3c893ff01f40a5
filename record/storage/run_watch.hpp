#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "record/folder/run_folder.hpp"
#include "record/state/run_state.hpp"

namespace berth::record {

/// Follows a run from outside, live or not. It only reads, and of a live run only what is new.
class RunWatch {
public:
    /// Throws InputError if the folder holds no run.
    explicit RunWatch(RunFolder folder);

    void refresh();

    [[nodiscard]] const RunFolder& folder() const { return folder_; }
    [[nodiscard]] const RunState& state() const { return state_; }

    /// As of the last refresh. If not, the state is closed as a resume would close it.
    [[nodiscard]] bool is_live() const { return is_live_; }

    /// What had to be left out, in words for the user.
    [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

private:
    void read_afresh();
    [[nodiscard]] bool read_on();

    RunFolder folder_;
    RunState state_;
    std::vector<std::string> warnings_;
    std::string run_id_;
    std::uint64_t position_ = 0;
    bool is_live_ = false;
};

}  // namespace berth::record
