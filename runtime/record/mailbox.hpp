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

#include "runtime/record/rows.hpp"
#include "runtime/record/run_folder.hpp"

namespace berth {

struct CancelRequest {
    std::vector<std::string> names;  ///< Of jobs or sweeps; none for all.

    static auto fields(auto& self) { return std::tie(self.names); }
};

/// Stop as on SIGUSR1.
struct DrainRequest {
    static auto fields(auto& /*self*/) { return std::tie(); }
};

using Request = std::variant<SubmissionRow, CancelRequest, DrainRequest>;

struct Reply {
    bool is_done = false;
    std::string text;
    std::vector<std::string> jobs;

    static auto fields(auto& self) { return std::tie(self.is_done, self.text, self.jobs); }
};

/// The coordinator's end. The requests' folder is there for as long as this is.
class Mailbox {
public:
    explicit Mailbox(const RunFolder& folder);
    Mailbox(const Mailbox&) = delete;
    Mailbox& operator=(const Mailbox&) = delete;
    ~Mailbox();

    /// The oldest first. The answers go out at the next call, or at the end, by when what was done
    /// is in the record.
    void serve(const std::function<Reply(const Request&)>& answer);

private:
    void post_answers();

    std::filesystem::path folder_;
    std::vector<std::pair<std::filesystem::path, std::string>> answers_;
};

/// Waits for the answer while `is_live`. Throws InputError if the request was not taken.
[[nodiscard]] Reply ask(const RunFolder& folder, const Request& request,
                        const std::function<bool()>& is_live);

}  // namespace berth
