// A task that outlives its run, to use its grace, has a file beside its logs that its supervisor
// keeps renewing. The next leg, on whatever node, does not start the job while that file is
// renewed.
#pragma once

#include <string>

#include "policies/core/time.hpp"

namespace berth::runtime {

/// The supervisor's side. The file exists from the first `renew` until this object is destroyed.
class SaverMark {
public:
    explicit SaverMark(const std::string& log_stem);
    SaverMark(const SaverMark&) = delete;
    SaverMark& operator=(const SaverMark&) = delete;
    ~SaverMark();

    /// Call several times a second.
    void renew();

private:
    std::string path_;
    Seconds renewed_at_ = -never;
};

class SaverWatch {
public:
    explicit SaverWatch(const std::string& log_stem);

    /// False once the file has gone, or has not been renewed for some seconds.
    [[nodiscard]] bool is_saving();

private:
    std::string path_;
    std::string last_text_;
    Seconds changed_at_;
    Seconds looked_at_ = -never;
};

}  // namespace berth::runtime
