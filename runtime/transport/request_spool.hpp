// How a login node speaks to a live run: by files in the run's folder, so that whoever may write
// there may steer it, and no port is opened. At first only the run's owner may.
//
// A request is taken by removing its file, which is also how its sender takes it back, so it is
// either carried out or withdrawn, and never both.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "base/file_watch.hpp"
#include "record/folder/held_folder.hpp"
#include "record/folder/run_folder.hpp"
#include "record/rows/rows.hpp"

namespace berth::runtime {

struct CancelRequest {
    std::vector<std::string> names;  ///< Of jobs or sweeps; none for all.

    static auto fields(auto& self) { return std::tie(self.names); }
};

/// Stop as on SIGUSR1.
struct DrainRequest {
    static auto fields(auto& /*self*/) { return std::tie(); }
};

/// One job, whose table ends the text and has no name yet. The run gives it one that is free.
struct UnnamedSubmission {
    record::SubmissionRow source;
    std::string stem;

    static auto fields(auto& self) { return std::tie(self.source, self.stem); }
};

struct RetryRequest {
    std::vector<std::string> names;  ///< Of jobs or sweeps; none for all that failed.

    static auto fields(auto& self) { return std::tie(self.names); }
};

/// End when the queue is empty, as a run does that is not kept open.
struct CloseRequest {
    static auto fields(auto& /*self*/) { return std::tie(); }
};

/// New cases go last, so that a run which an earlier release started can still be steered.
using Request = std::variant<record::SubmissionRow, CancelRequest, DrainRequest, UnnamedSubmission,
                             RetryRequest, CloseRequest>;

struct Reply {
    bool is_done = false;
    std::string text;
    std::vector<std::string> jobs;

    static auto fields(auto& self) { return std::tie(self.is_done, self.text, self.jobs); }
};

/// The coordinator's end. It makes the requests' folder anew, whatever had that name, and removes
/// the folder when it is destroyed.
class RequestSpool {
public:
    explicit RequestSpool(const record::RunFolder& folder);
    RequestSpool(const RequestSpool&) = delete;
    RequestSpool& operator=(const RequestSpool&) = delete;
    ~RequestSpool();

    /// The oldest request, which must be answered before the next is taken. The longer nothing has
    /// come, the fewer calls look at the folder, unless a request from this host has come.
    [[nodiscard]] std::optional<Request> take();
    void answer(const Reply& reply);

    /// Ready from when a request comes from this host until `take`.
    [[nodiscard]] pollfd to_poll() const { return arrivals_.to_poll(); }

    [[nodiscard]] const record::HeldFolder& run_folder() const { return run_; }

private:
    record::HeldFolder run_;
    Descriptor locked_;  ///< The requests' folder; see `is_surely_listening`.
    FileWatch arrivals_;
    std::vector<std::string> listed_;  ///< The newest first.
    std::filesystem::path taken_;
    bool is_taken_from_the_owner_ = false;
    Seconds last_request_at_;
    Seconds look_at_ = 0;
};

/// Whether a spool is seen to hold its lock on the requests' folder. Other hosts may not see that,
/// and must learn from the record whether the folder is the present leg's.
[[nodiscard]] bool is_surely_listening(const record::RunFolder& folder);

/// Waits for the answer while `is_live`. Throws InputError if the request was not taken.
[[nodiscard]] Reply ask(const record::RunFolder& folder, const Request& request,
                        const std::function<bool()>& is_live);

}  // namespace berth::runtime
