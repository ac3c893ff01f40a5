#pragma once

#include <filesystem>

#include "launcher/terminal/attached_console.hpp"
#include "runtime/engine/run_event.hpp"

namespace berth::launcher {

/// Shows a leg whose one command is attached: only warnings, and what the command's own output
/// cannot show, such as that it waits or is tried again.
class QuietProgress final : public runtime::Observer {
public:
    QuietProgress(AttachedConsole& console, std::filesystem::path out)
        : console_(&console), out_(std::move(out)) {}

    void on(const runtime::RunEvent& event) override;

private:
    void show(const runtime::AttemptFinished& event) const;
    void say(std::string_view line) const;

    AttachedConsole* console_;
    std::filesystem::path out_;
};

}  // namespace berth::launcher
