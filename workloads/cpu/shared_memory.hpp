#pragma once

#include <cstddef>
#include <memory>
#include <optional>

#include "workloads/client/peers.hpp"

namespace berth::workloads {

/// Zeroed memory that all of a job's ranks have mapped. It has no name in any file system, so a
/// killed job leaves nothing behind.
class SharedMemory {
public:
    /// Every rank calls it, and either all get the memory or none does.
    [[nodiscard]] static std::optional<SharedMemory> among(const Peers& peers, std::size_t bytes);

    [[nodiscard]] void* address() const { return mapping_.get(); }

private:
    explicit SharedMemory(std::shared_ptr<void> mapping) : mapping_(std::move(mapping)) {}

    std::shared_ptr<void> mapping_;
};

}  // namespace berth::workloads
