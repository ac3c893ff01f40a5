#include "runtime/process/saver.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "base/clock.hpp"
#include "base/descriptor.hpp"

namespace berth::runtime {
namespace {

constexpr const char* saving_ending = ".saving";
constexpr Seconds renewal_period = 0.5;
constexpr Seconds longest_silence = 10 * renewal_period;

}  // namespace

SaverMark::SaverMark(const std::string& log_stem) : path_(log_stem + saving_ending) {}

SaverMark::~SaverMark() {
    if (renewed_at_ != -never) unlink(path_.c_str());
}

void SaverMark::renew() {
    if (monotonic_seconds() < renewed_at_ + renewal_period) return;
    renewed_at_ = monotonic_seconds();
    const Descriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR));
    std::ignore = file.write(std::to_string(renewed_at_));
}

SaverWatch::SaverWatch(const std::string& log_stem)
    : path_(log_stem + saving_ending), changed_at_(monotonic_seconds()) {}

bool SaverWatch::is_saving() {
    const Seconds now = monotonic_seconds();
    if (now < looked_at_ + renewal_period) return true;
    looked_at_ = now;
    const std::optional<std::string> text = read_system_file(path_);
    if (!text) return false;
    if (std::exchange(last_text_, *text) != *text) changed_at_ = now;
    return now < changed_at_ + longest_silence;
}

}  // namespace berth::runtime
