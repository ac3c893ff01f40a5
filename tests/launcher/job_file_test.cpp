#include "launcher/config/job_file.hpp"

#include <cmath>

#include <gmock/gmock.h>

#include "runtime/jobs/contract.hpp"
#include "runtime/jobs/job_table.hpp"
#include "tests/support/clusters.hpp"
#include "tests/support/files.hpp"

namespace berth::launcher {
namespace {

using namespace berth::testing;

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

runtime::JobTable table_of(const JobFile& file) {
    runtime::JobTable table;
    for (const runtime::JobSpec& job : file.jobs) table.add(job);
    return table;
}

std::vector<std::string> names_in(const JobFile& file) {
    std::vector<std::string> names;
    std::ranges::transform(file.jobs, std::back_inserter(names), &runtime::JobSpec::name);
    return names;
}

TEST(JobFile, ASweepIsCrossedInTheFilesOrderWithValuesAsTyped) {
    const JobFile file =
        read(job_with("sweep = { tag = 'é', lr = [1e-3, 0.10], fast = [true, false] }"));

    EXPECT_THAT(names_in(file),
                ElementsAre("a-fast=true,lr=1e-3,tag=é", "a-fast=false,lr=1e-3,tag=é",
                            "a-fast=true,lr=0.10,tag=é", "a-fast=false,lr=0.10,tag=é"));
}

std::vector<std::string> values_of(const std::string& axis) {
    std::vector<std::string> values;
    const JobFile file = read(job_with("sweep = { i = " + axis + " }"));
    values.reserve(file.jobs.size());
    for (const runtime::JobSpec& job : file.jobs) values.push_back(job.values.at(0));
    return values;
}

TEST(JobFile, UnquotedValuesAreNotRespelt) {
    EXPECT_THAT(values_of("[+1, 0o17 ,1_000, 1E3, 2024-01-31, 09:30:00]"),
                ElementsAre("+1", "0o17", "1_000", "1E3", "2024-01-31", "09:30:00"));
}

TEST(JobFile, ARangeIsExactAndItsSpellingSaysWhetherItHasItsEnd) {
    EXPECT_THAT(values_of("{ from = 0, to = 0.3, step = 0.1 }"),
                ElementsAre("0", "0.1", "0.2", "0.3"));
    EXPECT_THAT(values_of("{ range = [0, 0.3, 0.1] }"), ElementsAre("0", "0.1", "0.2"));
    EXPECT_THAT(values_of("{ from = 10, to = -15, step = -10 }"), ElementsAre("10", "0", "-10"));
    EXPECT_THAT(values_of("{ from = 1e-5, to = 2e-5, step = 1e-5 }"),
                ElementsAre("0.00001", "0.00002"));
    EXPECT_THAT(values_of("{ range = 2 }"), ElementsAre("0", "1"));
}

JobFile read_rows(std::string_view table, const std::string& keys = "sweep = 'p.csv'") {
    const ScratchFolder scratch;
    write_file(scratch.path() / "p.csv", table);
    return read_job_file(
        write_file(scratch.path() / "jobs.toml", job_with("env = { A = '{lr}{n}' }\n" + keys)));
}

TEST(JobFile, ATablesRowsAreFoundUnderATitleAndCrossed) {
    EXPECT_THAT(
        names_in(read_rows("My, runs\n\n;LR;n;notes\n0; 0.10 ;a,b;x\n# off\n1;2;\" c\";\n")),
        ElementsAre("a-lr=0.10,n=a,b", "a-lr=2,n= c"));
    EXPECT_THAT(names_in(read_rows("lr\n1\n2", "sweep = { n = [7, 8], points = 'p.csv' }")),
                ElementsAre("a-lr=1,n=7", "a-lr=2,n=7", "a-lr=1,n=8", "a-lr=2,n=8"));
}

TEST(JobFile, ATablesFaultsAreNamedWithItsOwnLines) {
    const std::vector<std::pair<std::string, std::string>> faults{
        {"", "p.csv:1: there are no rows"},
        {"1,2\n3,4\n", "p.csv:1: there is no header"},
        {"lr,n\n1,2\n3,4\n1,2\n", "p.csv:4: lr,n lists \"1,2\" twice"},
        {"lr,n\n1,2\nby Ada\n", "p.csv:3: the row has 1 cell"},
        {"lr,n\n1,2,3\n", "p.csv:2: the row has 3 cells"},
        {"lr,n\n#1,2\n", "p.csv:2: the row starts with #"},
        {"lr,lr\n1,2\n", "has lr twice"},
        {"rl,n\n1,2\n", "uses {lr}, which is not in its sweep"},
    };
    for (const auto& fault : faults) {
        EXPECT_THAT(complaint_of([&] { read_rows(fault.first); }), HasSubstr(fault.second));
    }
}

TEST(JobFile, ATablesRowOfTotalsOrUnitsIsNoJob) {
    const std::vector<std::pair<std::string, std::string>> faults{
        {"lr,n\n0.1,1\n0.2,5\nTotal,6\n", "p.csv:4: this row seems to give totals"},
        {"name,lr,n\na,0.1,1\nb,0.2,5\nGrand total:,,\n", "p.csv:4: this row seems to give totals"},
        {"name,lr,n\na,0.1,1\nb,0.2,5\nAverage,0.15,3\n", "p.csv:4: this row seems to give totals"},
        {"name,lr,n\nTotal,0.3,6\na,0.1,1\nb,0.2,5\n", "p.csv:2: this row seems to give totals"},
        {"name,lr,n\na,0.1,1\nb,0.2,5\n,0.3,6\n", "p.csv:4: this row seems to give totals"},
        {"lr;n\n0,1;1\n0,2;5\nYhteensä;6\n", "p.csv:4: this row seems to give totals"},
        {"lr,n\n0.1,1\n0.2,5\n0.4,2\n0.7,8\n", "p.csv:5: this row seems to give totals"},
        {"lr,n\n0.1,1\nSubtotal,1\n0.2,5\n", "p.csv:3: this row seems to give totals"},
        {"lr,n\n1/step,layers\n0.1,1\n", "p.csv:2: this row seems to give units"},
        {"lr,n\n,(ms)\n0.1,1\n0.2,5\n", "p.csv:2: this row seems to give units"},
        {"lr,n\n1,s\n0.1,1\n0.2,5\n", "p.csv:2: this row seems to give units"},
        {"lr,n\n,a\n0.1,b\n0.2,c\n0.4,d\n", "p.csv:2: lr is empty"},
        {"lr,n\n0.1,1\n,7\n0.2,5\n", "p.csv:3: lr is empty"},
        {"lr;n\n0,5;1.481\n0,25;950\n", "p.csv:2: n is \"1.481\", in which the point"},
    };
    for (const auto& fault : faults) {
        EXPECT_THAT(complaint_of([&] { read_rows(fault.first); }), HasSubstr(fault.second));
    }
}

TEST(JobFile, RowsThatOnlyResembleThoseAreJobs) {
    for (const char* rows :
         {"1,1\n2,2\n3,3\n", "None,auto\n0.1,2\n0.2,3\n", "0.1,max\n0.1,sum\n0.1,mean\n",
          "0.1,sgd\n0.2,sgd\n,adam\n", "0.1,\n0.1,--fast\n0.2,\n", "0.1,1\n\"\",2\n0.2,4\n",
          "0.1,l2\n0.2,total variation\n0.4,l1\n", "1k,1\n10,2\n20,4\n", "0.1,s\n0.1,m\n0.1,l\n"}) {
        EXPECT_EQ(read_rows(std::string("lr,n\n") + rows).jobs.size(), 3) << rows;
    }
}

TEST(JobFile, ADeadlineIsInTheOptionsZoneOrElseInThatOfItsOwnFile) {
    const ScratchFolder scratch;
    const auto file = [&](const char* zone, const char* name) {
        return write_file(scratch.path() / name,
                          "[site]\ntime_zone = '" + std::string(zone) + "'\n" +
                              job_with("deadline = 1980-01-01T12:00:00", name));
    };
    const auto hour_of = [](const JobFile& jobs) {
        return std::fmod(jobs.jobs.back().job_template->needs.due.value_or(0), seconds_per_day) /
               seconds_per_hour;
    };
    const JobFile first = read_job_file(file("+01:00", "a"));

    EXPECT_EQ(hour_of(first), 11);
    EXPECT_EQ(hour_of(read_job_file(file("+01:00", "b"), "+02:00")), 10);
    const EarlierJobs earlier{.zone = first.site.time_zone()};
    EXPECT_EQ(hour_of(parse_added_job_file(load_job_file(file("+09:00", "c")), earlier)), 3);
}

TEST(JobFile, DotsAndBracketsInTextAndCommentsCountTowardsNoLimit) {
    const std::string marks = std::string(100, '.') + std::string(100, '[');
    const std::vector<std::string> values{"'" + marks + "'", R"("\")" + marks + '"',
                                          "'''\n''" + marks + "''''",
                                          R"("""\""")" + marks + R"(""""")", "1.5 # '" + marks};
    for (const std::string& value : values) {
        const std::string text = job_with("env.A = " + value);
        EXPECT_EQ(read(text).jobs.size(), 1) << value;
        EXPECT_THAT(complaint_of([&] { read(text + marks); }),
                    HasSubstr("limit of 32 parts in a key"));
    }
}

TEST(JobFile, AJobsOwnDeviceOrGpusPerRankWinsOverTheOtherAsADefault) {
    const JobFile gpus = read("[defaults]\ngpus_per_rank = 2\n" + job_with("ranks = 3") +
                              job_with("device = 'CPU'", "b"));
    const JobFile cpus =
        read("[defaults]\ndevice = 'cpu'\n" + job_with("gpus_per_rank = 1") + job_with("", "b"));

    EXPECT_EQ(gpus.jobs[0].job_template->needs.request.demand, (Demand{6, Shape::even, {}, 2}));
    EXPECT_EQ(gpus.jobs[1].job_template->needs.request.demand.slots, 1);
    EXPECT_EQ(gpus.jobs[1].job_template->needs.device, "cpu");
    EXPECT_EQ(cpus.jobs[0].job_template->needs.device, std::nullopt);
    EXPECT_EQ(cpus.jobs[1].job_template->needs.device, "cpu");
}

TEST(JobFile, HowToStopAJobReachesItsRanksPlans) {
    const JobFile file =
        read(job_with("stop_signal = 'usr1'\nstop_group = true\nstall_timeout = '2m'"));

    const runtime::RankPlan plan =
        plan_ranks(cluster_of({1}), table_of(file), {}, {.slots = slots({0})}).at(0).plan;

    EXPECT_EQ(plan.stop_signal, SIGUSR1);
    EXPECT_TRUE(plan.stops_whole_group);
    EXPECT_EQ(plan.stall_timeout, 120);
}

TEST(JobFile, DeepspeedsLauncherIsKeptToOneNode) {
    const JobFile file = read(
        "[[job]]\nname = 'a'\nranks = 4\nlaunch = 'per-node'\ncommand = 'deepspeed t.py -i x'");
    Cluster cluster = cluster_of({2, 2});
    runtime::JobFitter fitter({"mixed"}, cluster, {});

    EXPECT_THAT(complaint_of([&] { std::ignore = fitter.fit(*file.jobs[0].job_template); }),
                HasSubstr("needs 4 slots on one node"));
}

TEST(JobFile, AJobsKeysWinOverTheDefaultsAndEnvIsMerged) {
    const JobFile file = read("[defaults]\nranks = 4\nretries = 2\nenv = { A = 1, B = 1 }\n" +
                              job_with("ranks = 2\nenv = { B = 2 }"));

    EXPECT_EQ(file.jobs[0].job_template->needs.request.demand.slots, 2);
    EXPECT_EQ(file.jobs[0].job_template->needs.request.retries, 2);
    EXPECT_EQ(file.jobs[0].job_template->env.at("A").text, "1");
    EXPECT_EQ(file.jobs[0].job_template->env.at("B").text, "2");
}

TEST(JobFile, ASweepsNameInAfterMeansAllItsMembers) {
    const JobFile file = read(job_with("after = 'b'") + job_with("sweep = { i = [1, 2, 3] }", "b"));

    EXPECT_EQ(table_of(file).take_requests({}, 0).at(0).after.at(0).size(), 3);
}

TEST(JobFile, ADefaultAfterDoesNotMakeAJobWaitForItself) {
    const JobFile file = read("[defaults]\nafter = 'a'\n" + job_with("") + job_with("", "b"));

    EXPECT_TRUE(file.jobs[0].job_template->after.empty());
    EXPECT_EQ(file.jobs[1].job_template->after.size(), 1);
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
        {job_with("sweep = { i = { range = 1e6 }, j = '" + std::string(300, 'x') + "' }"),
         "past the limit of 64 MiB"},
        {job_with("sweep = { i = { from = 2, to = 1 } }"),
         "jobs.toml:4: i is a range with no values"},
        {job_with("sweep = { i = { range = [1, 2, 0] } }"), "jobs.toml:4: i has a step of 0"},
        {job_with("sweep = { i = { range = 1e300 } }"),
         "jobs.toml:4: i has numbers of more than 15"},
        {job_with("sweep = { i = { to = 2 } }"), "jobs.toml:4: i is not a range"},
        {job_with("sweep = [1, 2]"), "jobs.toml:4: sweep must name its values"},
        {job_with("sweep = [{ i = 1 },\n{ j = 1 }]"), "jobs.toml:5: this point has {j}"},
        {job_with("sweep = { nodes = [1] }"), "jobs.toml:4: nodes is a placeholder"},
        {job_with("stop_signal = 'KILL'"), "jobs.toml:4: stop_signal cannot be"},
        {job_with("keep_env = 'A B'"), "jobs.toml:4: keep_env has \"A B\""},
        {job_with("device = 'cpu'\ngpus_per_rank = 1"), "jobs.toml:4: job \"a\" has device"},
        {"[[job]]\nname = 'a'\nranks = 2\ncommand = ['accelerate', 'launch', 't.py']\n",
         "set launch = \"per-node\""},
        {"[[job]]\nname = 'a'\ncommand = 'deepspeed --num_gpus=1 t.py'\n",
         "gives deepspeed --num_gpus"},
        {"[[job]]\nname = 'a'\nworkload = 'train'\nlaunch = 'once'\n", "is a built-in workload"},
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
}  // namespace berth::launcher
