#pragma once

#include <optional>
#include <string_view>

#include "base/descriptor.hpp"
#include "runtime/process/attachment.hpp"

namespace berth::runtime {

/// The terminal of an attached task. If the task reads from it, the caller becomes the leader of
/// its session, as a shell would be. Were the task the leader, its end would send SIGHUP to the
/// children that are still saving their work.
class PseudoTerminal {
public:
    /// Throws if the node has none to give.
    explicit PseudoTerminal(const Attachment& attachment);

    /// Each is a new descriptor. The supervisor's never blocks.
    [[nodiscard]] Descriptor supervisors_end() const;
    [[nodiscard]] Descriptor tasks_end() const;

    void resize(WindowSize size) const;

    /// The key that is Ctrl-C; nothing while the task takes it as any other.
    [[nodiscard]] std::optional<char> interrupt_key() const;
    [[nodiscard]] char end_of_input_key() const;

    /// Whether the keys go to that process group, and not to an editor of lines or a shell's child.
    [[nodiscard]] bool is_plainly_running(pid_t group) const;

private:
    Descriptor master_;
    Descriptor slave_;  ///< Held open, so that the master never reads as hung up.
};

}  // namespace berth::runtime
