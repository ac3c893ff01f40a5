#include "runtime/transport/request_spool.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include <fmt/format.h>

#include "base/clock.hpp"
#include "base/codec.hpp"
#include "base/descriptor.hpp"
#include "base/errors.hpp"
#include "base/token.hpp"
#include "record/folder/folder_access.hpp"

namespace berth::runtime {
namespace {

namespace fs = std::filesystem;

/// NFS may show a client an old listing of a folder for a minute.
constexpr Seconds longest_wait = 90;

/// Each look is a call to the file server, so both ends look more rarely the longer they wait.
constexpr double pause_per_quiet_time = 0.5;
constexpr Seconds shortest_pause_between_listings = 0.02;
constexpr Seconds longest_pause_between_listings = 1;
constexpr double senders_pause_per_wait = 0.1;
constexpr Seconds senders_shortest_pause = 0.02;

/// A request may hold the largest job file and its path, and a reply the names of the most jobs.
constexpr std::uint64_t largest_request = std::uint64_t{65} << 20U;
constexpr std::uint64_t largest_reply_bytes = std::uint64_t{512} << 20U;

const fs::path& requests_name() {
    static const fs::path name = record::RunFolder{}.requests();
    return name;
}

/// Where the other end is another user, it is the folder that says who may come in.
mode_t mode_of_message(bool stays_with_the_owner) {
    return stays_with_the_owner ? record::private_file_mode
                                : record::private_file_mode | S_IRGRP | S_IROTH;
}

template <typename Message>
Message read_message(const Descriptor& file, std::uint64_t largest) {
    struct stat status{};
    if (fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode) || file.size() > largest) {
        throw DecodeError();
    }
    return Decoder::decode<Message>(file.read(std::min(file.size(), largest)));
}

std::optional<Request> read_request(const Descriptor& file) try {
    return read_message<Request>(file, largest_request);
} catch (const std::exception&) {
    return std::nullopt;
}

void remove_with_contents(const record::HeldFolder& run, const fs::path& name) {
    const record::HeldFolder folder = run.inner(name);
    for (const std::string& entry : folder.names()) folder.remove(entry);
    if (run.remove(name) || errno == ENOENT) return;
    // What another user has left in it may be beyond the owner's power to remove.
    const std::string aside = fmt::format(".{}.{}", name.string(), new_token());
    renameat(run.number(), name.c_str(), run.number(), aside.c_str());
}

}  // namespace

RequestSpool::RequestSpool(const record::RunFolder& folder)
    : run_(folder.root), last_request_at_(monotonic_seconds()) {
    // The sender of an old request has seen the run end, has given up, or had no right to send it.
    remove_with_contents(run_, requests_name());
    mkdirat(run_.number(), requests_name().c_str(), S_IRWXU);
    locked_ = run_.open(requests_name());
    flock(locked_.number(), LOCK_EX | LOCK_NB);
    arrivals_.add(folder.requests(), IN_MOVED_TO);
}

RequestSpool::~RequestSpool() {
    run_.remove(requests_name());  // unless an answer is still to be fetched
}

std::optional<Request> RequestSpool::take() {
    const Seconds now = monotonic_seconds();
    if (arrivals_.clear()) look_at_ = now;
    if (listed_.empty() && now < look_at_) return std::nullopt;
    const record::HeldFolder requests = run_.inner(requests_name());
    if (listed_.empty()) {
        listed_ = requests.names();
        std::ranges::sort(listed_, std::greater{});
        look_at_ =
            now + std::clamp((now - last_request_at_) * pause_per_quiet_time,
                             shortest_pause_between_listings, longest_pause_between_listings);
    }
    while (!listed_.empty()) {
        taken_ = std::move(listed_.back());
        listed_.pop_back();
        if (taken_.extension() != ".request") continue;
        const Descriptor file = requests.open(taken_);
        is_taken_from_the_owner_ = record::is_own_file(file.number(), 0);
        std::optional<Request> request = read_request(file);
        if (!requests.remove(taken_)) continue;
        last_request_at_ = now;
        if (request) return request;
        answer({false, "the run cannot read the request; use the berth that started it"});
    }
    return std::nullopt;
}

void RequestSpool::answer(const Reply& reply) {
    // If the answer cannot be written, the request's sender reports that none came.
    std::ignore = run_.inner(requests_name())
                      .put(taken_.replace_extension(".answer"), Encoder::encode(reply),
                           mode_of_message(is_taken_from_the_owner_));
}

bool is_surely_listening(const record::RunFolder& folder) {
    const Descriptor requests = Descriptor::try_open(folder.requests(), O_RDONLY | O_DIRECTORY);
    return flock(requests.number(), LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

Reply ask(const record::RunFolder& folder, const Request& request,
          const std::function<bool()>& is_live) {
    const fs::path sent = fmt::format("{:.6f}-{}.request", Clock().now(), getpid());
    const fs::path reply = fs::path(sent).replace_extension(".answer");
    const std::string bytes = Encoder::encode(request);
    if (bytes.size() > largest_request) {
        throw InputError(
            fmt::format("the request has over {} MiB; split it", largest_request >> 20U));
    }
    const Seconds start = monotonic_seconds();
    const FileWatch arrivals;
    const auto should_wait = [&] {
        std::array sources{arrivals.to_poll()};
        wait_for(sources, std::clamp((monotonic_seconds() - start) * senders_pause_per_wait,
                                     senders_shortest_pause, longest_pause_between_listings));
        arrivals.clear();
        return is_live() && monotonic_seconds() < start + longest_wait;
    };

    const record::HeldFolder run(folder.root);
    record::HeldFolder requests;
    const auto post = [&] {
        requests = run.inner(requests_name());
        arrivals.add(folder.requests(), IN_MOVED_TO);
        return requests && requests.put(sent, bytes, mode_of_message(run.is_own()));
    };
    // A run that is still probing its slots has no spool yet.
    while (!post()) {
        if (errno != ENOENT) {
            throw InputError(fmt::format("{}: cannot be written: {}; ask the run's owner",
                                         folder.requests().string(), errno_text()));
        }
        if (!should_wait()) {
            throw InputError(folder.root.string() + ": the run takes no more requests");
        }
    }
    for (bool waits = true; waits;) {
        waits = should_wait();
        if (const Descriptor file = requests.open(reply)) {
            auto answer = read_message<Reply>(file, largest_reply_bytes);
            requests.remove(reply);
            return answer;
        }
    }
    throw InputError(fmt::format(
        requests.remove(sent)
            ? fmt::runtime("{}: the run did not answer, and nothing was done")
            : fmt::runtime("{}: the run took the request but did not answer; see berth status"),
        folder.root.string()));
}

}  // namespace berth::runtime
