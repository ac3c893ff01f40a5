#include "runtime/workers/reserved_port.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/errors.hpp"

namespace berth::runtime {

ReservedPort::ReservedPort() : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    const int yes = 1;
    sockaddr_in address{.sin_family = AF_INET};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    if (setsockopt(socket_.number(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) != 0 ||
        bind(socket_.number(), generic, size) != 0 ||
        getsockname(socket_.number(), generic, &size) != 0) {
        throw_errno("cannot reserve a TCP port");
    }
    number_ = ntohs(address.sin_port);
}

}  // namespace berth::runtime
