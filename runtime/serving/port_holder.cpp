#include "runtime/serving/port_holder.hpp"

#include <unistd.h>

#include <fmt/format.h>

#include "wire/http/local_socket.hpp"

namespace berth::runtime {
namespace {

std::optional<wire::LocalListener> holder_of(const wire::Address& replica) {
    return replica.host == "127.0.0.1" ? wire::listener_at(replica.port) : std::nullopt;
}

}  // namespace

/// root may be a container's proxy.
std::optional<std::string> stranger_at(const wire::Address& replica) {
    const auto holder = holder_of(replica);
    if (!holder || holder->user == geteuid() || holder->user == 0) return std::nullopt;
    return fmt::format("another user (uid {}) listens on its port", holder->user);
}

Exposure exposure_at(const wire::Address& replica) {
    const auto holder = holder_of(replica);
    return holder && !holder->is_only_on_loopback ? Exposure::network : Exposure::this_node;
}

}  // namespace berth::runtime
