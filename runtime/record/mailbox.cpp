#include "runtime/record/mailbox.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include <fmt/format.h>

#include "runtime/base/clock.hpp"
#include "runtime/base/codec.hpp"
#include "runtime/base/descriptor.hpp"
#include "runtime/base/errors.hpp"

namespace berth {
namespace {

namespace fs = std::filesystem;

/// NFS may show a client an old listing of a folder for a minute.
constexpr Seconds longest_wait = 90;
constexpr std::chrono::milliseconds pause{20};

constexpr std::uint64_t largest_message = std::uint64_t{256} << 20U;

/// By way of a rename, so that nobody reads half of it.
bool post(const fs::path& path, const std::string& bytes) {
    const fs::path draft = fs::path(path) += ".part";
    const Descriptor file = Descriptor::try_open(draft, O_WRONLY | O_CREAT | O_EXCL);
    // Whatever the umask, the other end may be another user. The folder says who may come in.
    if (file) fchmod(file.number(), S_IRUSR | S_IWUSR | S_IRGRP | S_IROTH);
    return file && file.write(bytes) && fsync(file.number()) == 0 &&
           ::rename(draft.c_str(), path.c_str()) == 0;
}

template <typename Message>
std::optional<Message> take(const fs::path& path) {
    const Descriptor file = Descriptor::try_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!file) return std::nullopt;
    const std::string bytes = file.read(std::min(file.size(), largest_message));
    if (unlink(path.c_str()) != 0) return std::nullopt;
    try {
        return Decoder::decode<Message>(bytes);
    } catch (const DecodeError&) {
        return std::nullopt;
    }
}

std::vector<fs::path> requests_in(const fs::path& folder) {
    std::vector<fs::path> requests;
    std::error_code gone;
    for (fs::directory_iterator entry(folder, gone), end; entry != end; entry.increment(gone)) {
        if (entry->path().extension() == ".request") requests.push_back(entry->path());
    }
    std::ranges::sort(requests);
    return requests;
}

}  // namespace

Mailbox::Mailbox(const RunFolder& folder) : folder_(folder.requests()) {
    mkdir(folder_.c_str(), S_IRWXU);
    // Their senders were told that the run had ended, or gave up.
    for (const fs::path& stale : requests_in(folder_)) unlink(stale.c_str());
}

Mailbox::~Mailbox() {
    post_answers();
    rmdir(folder_.c_str());  // unless an answer is still to be fetched
}

void Mailbox::serve(const std::function<Reply(const Request&)>& answer) {
    post_answers();
    for (fs::path& path : requests_in(folder_)) {
        if (const auto request = take<Request>(path)) {
            answers_.emplace_back(path.replace_extension(".answer"),
                                  Encoder::encode(answer(*request)));
        }
    }
}

void Mailbox::post_answers() {
    for (const auto& [path, bytes] : answers_) post(path, bytes);
    answers_.clear();
}

Reply ask(const RunFolder& folder, const Request& request, const std::function<bool()>& is_live) {
    const fs::path sent =
        folder.requests() / fmt::format("{:.6f}-{}.request", Clock().now(), getpid());
    const fs::path reply = fs::path(sent).replace_extension(".answer");
    const std::string bytes = Encoder::encode(request);
    const Seconds give_up_at = monotonic_seconds() + longest_wait;
    const auto should_wait = [&] {
        std::this_thread::sleep_for(pause);
        return is_live() && monotonic_seconds() < give_up_at;
    };

    // A run that is still probing its slots has no mailbox yet.
    while (!post(sent, bytes)) {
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
        if (auto answer = take<Reply>(reply)) return std::move(*answer);
    }
    throw InputError(fmt::format(
        unlink(sent.c_str()) == 0
            ? fmt::runtime("{}: the run did not answer, and nothing was done")
            : fmt::runtime("{}: the run took the request but did not answer; see berth status"),
        folder.root.string()));
}

}  // namespace berth
