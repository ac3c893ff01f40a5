#include <gmock/gmock.h>

#include "runtime/coordinator/pace_watch.hpp"
#include "runtime/devices/visible_gpus.hpp"
#include "runtime/jobs/report_line.hpp"
#include "runtime/jobs/scrub.hpp"
#include "runtime/jobs/shell_command.hpp"

namespace berth {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::Key;

std::string filled(std::string_view source) {
    return Template::parse(source).fill(
        [](std::string_view name) { return "<" + std::string(name) + ">"; });
}

std::vector<std::string> argv_of(std::string_view command) {
    return shell_argv(Template::parse(command), [](std::string_view /*name*/) { return "a b;c"; });
}

TEST(Placeholders, OnlyAnIdentifierInBracesIsOne) {
    EXPECT_EQ(filled("{lr} {dir:a b} {{lr}}"), "<lr> <dir:a b> {lr}");
    for (const char* untouched :
         {"${HOME}", "awk '{print $1}'", R"({"a": {"b": 1}})", "{} {1} {a,b}"}) {
        EXPECT_EQ(filled(untouched), untouched);
    }
}

TEST(ShellCommand, APlainProgramRunsWithoutAShell) {
    EXPECT_THAT(argv_of("python 'my train.py' --name={x}"),
                ElementsAre("python", "my train.py", "--name=a b;c"));
}

TEST(ShellCommand, ShellSyntaxAndBuiltinsGoToTheShell) {
    for (const char* command :
         {"a | b", "X=1 a", "exit 3", "a $HOME", "a *.txt", "a\nb", "a ~/b"}) {
        EXPECT_EQ(argv_of(command).front(), "/bin/sh") << command;
    }
}

TEST(ReportLine, KeepsWhatItUnderstandsAndNamesTheFirstWordThatItDoesNot) {
    std::string refused;

    const ReportLine line = parse_report_line("step=12 seconds=-1 done loss=4e-1\r", refused);

    EXPECT_EQ(line.step, 12);
    EXPECT_EQ(line.seconds, std::nullopt);
    ASSERT_EQ(line.metrics.size(), 1);
    EXPECT_EQ(line.metrics[0].value, 0.4);
    EXPECT_EQ(refused, "seconds=-1");
}

TEST(Scrubbed, HidesTheLaunchersWorldFromAJob) {
    const Environment inherited{
        {"OMPI_COMM_WORLD_RANK", "3"}, {"PMIX_RANK", "3"}, {"SLURM_JOB_ID", "7"}, {"HOME", "/h"}};

    EXPECT_THAT(scrubbed(inherited), ElementsAre(Key("BERTH_ALLOCATION_ID"), Key("HOME")));
}

Reported steps(Time time, Seconds seconds, std::optional<Seconds> collective_seconds) {
    return {.time = time,
            .lines = std::vector(
                4, ReportLine{.seconds = seconds, .collective_seconds = collective_seconds})};
}

TEST(PaceWatch, GivesComputeTimesAndTheShareOfTheRankThatWaitedLeast) {
    PaceWatch watch(JobId{}, 2, 100);
    EXPECT_FALSE(watch.add(0, steps(107, 1, 0.75)));

    const Paced paced = watch.add(1, steps(107, 1, 0.25)).value_or(Paced{});

    EXPECT_THAT(paced.compute_seconds, ElementsAre(0.25, 0.75));
    EXPECT_EQ(paced.collective_share, 0.25);
    EXPECT_EQ(paced.start_up, 3);
}

TEST(PaceWatch, WholeStepsThatAreAlikeSayNothingOfTheSlots) {
    PaceWatch watch(JobId{}, 2, 0);
    EXPECT_FALSE(watch.add(0, steps(4, 1, std::nullopt)));

    EXPECT_THAT(watch.add(1, steps(4, 1, std::nullopt))
                    .value_or(Paced{.compute_seconds = {1}})
                    .compute_seconds,
                IsEmpty());
}

std::vector<std::string> visible(std::string_view list) {
    std::vector<std::string> uuids;
    const auto no_mig = [](const std::string& /*uuid*/) { return std::optional<Gpu>(); };
    for (const Gpu& gpu : visible_gpus(list, {{"GPU-aa"}, {"GPU-ab"}, {"GPU-c"}}, no_mig)) {
        uuids.push_back(gpu.uuid);
    }
    return uuids;
}

TEST(VisibleGpus, FollowsCudasRules) {
    EXPECT_THAT(visible("0,2,-1,1"), ElementsAre("GPU-aa", "GPU-c"));
    EXPECT_THAT(visible("GPU-ab"), ElementsAre("GPU-ab"));
    EXPECT_THAT(visible("GPU-a"), IsEmpty());
    EXPECT_THAT(visible(""), IsEmpty());
}

}  // namespace
}  // namespace berth
