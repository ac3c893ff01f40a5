#include "workloads/cpu/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include <fmt/format.h>

namespace berth::workloads {
namespace {

std::string random_name() {
    std::random_device entropy;
    return fmt::format("berth-{:08x}{:08x}", entropy(), entropy());
}

/// On another host or in another container, rank 0's path is some other file or none.
int open_if_named(const std::string& path, const std::string& name) {
    std::error_code absent;
    const std::string target = std::filesystem::read_symlink(path, absent);
    return target.starts_with("/memfd:" + name) ? open(path.c_str(), O_RDWR | O_CLOEXEC) : -1;
}

std::shared_ptr<void> map(int descriptor, std::size_t bytes) {
    void* const address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (address == MAP_FAILED) return nullptr;
    return {address, [bytes](void* mapped) { munmap(mapped, bytes); }};
}

}  // namespace

std::optional<SharedMemory> SharedMemory::among(const Peers& peers, std::size_t bytes) {
    const std::string node = environment_value("BERTH_NODE").value_or("");
    const bool is_near = peers.from_first(node) == node;
    const std::string name = peers.from_first(random_name());
    int descriptor = peers.job().rank == 0 ? memfd_create(name.c_str(), MFD_CLOEXEC) : -1;
    const bool is_sized = descriptor < 0 || ftruncate(descriptor, static_cast<off_t>(bytes)) == 0;
    const std::string path = peers.from_first(fmt::format("/proc/{}/fd/{}", getpid(), descriptor));
    if (peers.job().rank > 0 && is_near) descriptor = open_if_named(path, name);

    std::shared_ptr<void> mapping = is_sized ? map(descriptor, bytes) : nullptr;
    const bool have_all = std::ranges::min(peers.all_gather(mapping ? 1.0 : 0.0)) > 0;
    if (descriptor >= 0) close(descriptor);
    return have_all ? std::optional(SharedMemory(std::move(mapping))) : std::nullopt;
}

}  // namespace berth::workloads
