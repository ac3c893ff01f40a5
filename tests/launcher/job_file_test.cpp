#include "launcher/input/job_file.hpp"

#include <gmock/gmock.h>

#include "tests/support/files.hpp"

namespace berth::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

JobFile read(std::string_view text) {
    const ScratchFolder scratch;
    return read_job_file(write_file(scratch.path() / "jobs.toml", text));
}

/// Three lines, so that the first of `keys` is on line 4.
std::string job_with(std::string_view keys, const std::string& name = "a") {
    return "[[job]]\nname = '" + name + "'\ncommand = 'true'\n" + std::string(keys) + "\n";
}

std::vector<std::string> names_in(const JobFile& file) {
    std::vector<std::string> names;
    for (const JobSpec& job : file.list.jobs) names.push_back(job.name);
    return names;
}

TEST(JobFile, ASweepIsCrossedInTheFilesOrderWithValuesAsTyped) {
    const JobFile file =
        read(job_with("sweep = { tag = 'é', lr = [1e-3, 0.10], fast = [true, false] }"));

    EXPECT_THAT(names_in(file),
                ElementsAre("a-tag=é,lr=1e-3,fast=true", "a-tag=é,lr=1e-3,fast=false",
                            "a-tag=é,lr=0.10,fast=true", "a-tag=é,lr=0.10,fast=false"));
}

TEST(JobFile, AJobsKeysWinOverTheDefaultsAndEnvIsMerged) {
    const JobFile file = read("[defaults]\nranks = 4\nretries = 2\nenv = { A = 1, B = 1 }\n" +
                              job_with("ranks = 2\nenv = { B = 2 }"));

    EXPECT_EQ(file.entries[0].request.demand.ranks, 2);
    EXPECT_EQ(file.entries[0].request.retries, 2);
    EXPECT_EQ(file.list.jobs[JobId{0}].recipe->env.at("A").text, "1");
    EXPECT_EQ(file.list.jobs[JobId{0}].recipe->env.at("B").text, "2");
}

TEST(JobFile, ASweepsNameInAfterMeansAllItsMembers) {
    const JobFile file = read(job_with("after = 'b'") + job_with("sweep = { i = [1, 2, 3] }", "b"));

    EXPECT_EQ(file.entries[0].request.after.at(0).size(), 3);
}

TEST(JobFile, ADefaultAfterDoesNotMakeAJobWaitForItself) {
    const JobFile file = read("[defaults]\nafter = 'a'\n" + job_with("") + job_with("", "b"));

    EXPECT_TRUE(file.entries[0].request.after.empty());
    EXPECT_EQ(file.entries[1].request.after.size(), 1);
}

TEST(JobFile, ReadsTheSameAsWindowsSavesIt) {
    const std::u16string_view text = u"\uFEFF[[job]]\r\nname = 'é'\r\ncommand = 'true'\r\n";
    const std::string_view utf16(reinterpret_cast<const char*>(text.data()), 2 * text.size());

    EXPECT_THAT(names_in(read(utf16)), ElementsAre("é"));
    EXPECT_THAT(names_in(read("\xEF\xBB\xBF" + job_with("", "é"))), ElementsAre("é"));
    EXPECT_THAT(names_in(read(job_with("", "\xE9"))), ElementsAre("é"));
}

TEST(JobFile, EachFaultIsNamedWithItsLine) {
    const std::string ten = " = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n";
    std::string huge_sweep = "[job.sweep]\n";
    for (char axis = 'a'; axis <= 'z'; ++axis) huge_sweep += axis + ten;

    const std::vector<std::pair<std::string, std::string>> faults{
        {job_with("rnaks = 2"),
         R"(jobs.toml:4: unknown key "rnaks" in [[job]]; did you mean "ranks"?)"},
        {"[[jobs]]\n",
         R"(jobs.toml:1: unknown key "jobs" in the file's top level; did you mean "job"?)"},
        {"", "jobs.toml:1: there are no jobs"},
        {"[[job]]\nname = train\n", "jobs.toml:2: not valid TOML"},
        {"[[job]]\nname = 'a'\n", "jobs.toml:2: job \"a\" has nothing to run"},
        {job_with("") + job_with(""),
         "jobs.toml:6: duplicate job name \"a\", first used on line 2"},
        {job_with("sweep = { i = 1 }") + job_with("", "a-i=1"), "duplicate job name \"a-i=1\""},
        {job_with("after = 'b'") + job_with("after = 'a'", "b"), R"("a" -> "b" -> "a")"},
        {job_with("after = ['trian']") + job_with("", "train"),
         R"(jobs.toml:4: job "a" refers to "trian", but no job has that name; did you mean "train"?)"},
        {job_with("env = { X = '{dir:b}' }"), R"(jobs.toml:4: job "a" refers to "b")"},
        {job_with("env = { X = '{rl}' }\nsweep = { lr = 1 }"), "jobs.toml:4: job \"a\" uses {rl}"},
        {job_with("ranks = 0"), "jobs.toml:4: ranks is 0, but must be 1 or more"},
        {job_with("ranks = 1.5"), "jobs.toml:4: ranks must be a whole number"},
        {job_with("timeout = '10:30'"),
         "jobs.toml:4: timeout is \"10:30\", which is not a duration"},
        {job_with("memory = 40"), "jobs.toml:4: memory is \"40\", which is not a size"},
        {job_with("shape = 'evn'"), "did you mean \"even\"?"},
        {job_with("workload = 'train'"),
         "jobs.toml:4: job \"a\" has both a command and a workload"},
        {job_with("sweep = { i = [] }"), "jobs.toml:4: i has no values"},
        {job_with("sweep = { i = [1, 1] }"), "jobs.toml:4: i lists \"1\" twice"},
        {job_with(huge_sweep), "past the limit of 1000000 jobs"},
        {job_with("cwd = 'absent'"), "absent\", which is not a folder"},
        {job_with(R"(env = { X = "a\u0000b" })"), "jobs.toml:4: X holds a zero byte"},
        {"[[job]]\nname = 'a'\nranks = 2\ncommand = 'torchrun t.py'\n",
         "jobs.toml:4: job \"a\" would run torchrun once for each"},
    };
    for (const auto& fault : faults) {
        EXPECT_THAT(complaint_of([&] { read(fault.first); }), HasSubstr(fault.second));
    }
}

TEST(JobFile, AnEndlessFileIsRefusedAtTheLimit) {
    EXPECT_THAT(complaint_of([] { std::ignore = read_job_file("/dev/zero"); }),
                HasSubstr("larger than 64 MiB"));
}

}  // namespace
}  // namespace berth::testing
