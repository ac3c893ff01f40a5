#include "launcher/config/host_list.hpp"

#include <tuple>

#include <gmock/gmock.h>

#include "base/errors.hpp"

namespace berth::launcher {
namespace {

TEST(HostList, ExpandsAsSlurmDoes) {
    EXPECT_THAT(HostLists().expand("gpu[09-10,7],r[1-2]n[0],head", {}),
                ::testing::ElementsAre("gpu09", "gpu10", "gpu7", "r1n0", "r2n0", "head"));
    for (const char* bad :
         {"gpu[1-", "gpu[3-1]", "gpu[a]", "gpu[]", "n[0-9999999999]", "a[0-9999]b[0-9999]"}) {
        EXPECT_THROW(std::ignore = HostLists().expand(bad, {}), InputError) << bad;
    }
}

}  // namespace
}  // namespace berth::launcher
