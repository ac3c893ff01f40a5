#include "runtime/process/spawner.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "base/errors.hpp"
#include "runtime/process/start_task.hpp"
#include "runtime/process/supervisor.hpp"

namespace berth::runtime {
namespace {

std::pair<Descriptor, Descriptor> socket_pair() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw_errno("cannot make a socket");
    }
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

/// A one-byte message that carries a descriptor to another process.
class Parcel {
public:
    void send(int socket, const Descriptor& contents) {
        cmsghdr* header = CMSG_FIRSTHDR(&message_);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        header->cmsg_len = CMSG_LEN(sizeof(int));
        const int number = contents.number();
        std::memcpy(CMSG_DATA(header), &number, sizeof number);
        while (sendmsg(socket, &message_, MSG_NOSIGNAL) < 0 && errno == EINTR) {
        }
    }

    /// Empty when the sender has gone.
    Descriptor receive(int socket) {
        int number = -1;
        if (recvmsg(socket, &message_, MSG_CMSG_CLOEXEC) > 0 &&
            CMSG_FIRSTHDR(&message_) != nullptr) {
            std::memcpy(&number, CMSG_DATA(CMSG_FIRSTHDR(&message_)), sizeof number);
        }
        return Descriptor(number);
    }

private:
    char byte_ = 0;
    iovec data_{&byte_, 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control_{};
    msghdr message_{.msg_iov = &data_,
                    .msg_iovlen = 1,
                    .msg_control = control_.data(),
                    .msg_controllen = control_.size()};
};

/// The state is never unmapped, as a signal handler writes to it.
WorkerState* new_shared_state() {
    // NOLINTNEXTLINE(misc-const-correctness): the state is made in it
    void* const page = mmap(nullptr, sizeof(WorkerState), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) throw_errno("cannot map memory");
    return new (page) WorkerState;
}

/// Leaves only /dev/null and the socket open, as mpirun waits for whoever holds its pipes.
/// Returns the socket's new number.
int detach(int requests) {
    setsid();
    prctl(PR_SET_NAME, "berth-spawner");
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, nullptr);
    std::signal(SIGCHLD, SIG_IGN);  // supervisors need no reaping

    constexpr int kept = STDERR_FILENO + 1;
    dup2(requests, kept);
    const int null = open("/dev/null", O_RDWR);
    for (int standard = 0; standard < kept; ++standard) dup2(null, standard);
    close_descriptors_from(kept + 1);
    return kept;
}

/// Never returns or throws, so that no destructor of the parent's runs in a copy of it.
// NOLINTNEXTLINE(bugprone-exception-escape): an exception is meant to end it.
[[noreturn]] void serve(int requests, const WorkerState& state) noexcept {
    while (Descriptor socket = Parcel().receive(requests)) {
        if (fork() != 0) continue;
        close(requests);
        supervise_tasks(Channel(std::move(socket)), state);
        break;
    }
    _exit(0);
}

}  // namespace

Spawner::Spawner() : state_(new_shared_state()) {
    auto [ours, theirs] = socket_pair();
    pid_ = fork();
    if (pid_ < 0) throw_errno("cannot start a process");
    if (pid_ == 0) serve(detach(theirs.number()), *state_);
    requests_ = std::move(ours);
}

Spawner::~Spawner() {
    shutdown(requests_.number(), SHUT_RDWR);
    waitpid(pid_, nullptr, 0);
}

Channel Spawner::new_supervisor() const {
    auto [ours, theirs] = socket_pair();
    Parcel().send(requests_.number(), theirs);
    return Channel(std::move(ours));
}

}  // namespace berth::runtime
