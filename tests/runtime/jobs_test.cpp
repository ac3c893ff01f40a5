#include <cmath>
#include <fstream>

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/scratch_folder.hpp"
#include "policies/core/random.hpp"
#include "runtime/devices/gpu_backend.hpp"
#include "runtime/devices/visible_gpus.hpp"
#include "runtime/engine/step_time_window.hpp"
#include "runtime/jobs/report_line.hpp"
#include "runtime/jobs/scrub.hpp"
#include "runtime/jobs/shell_command.hpp"
#include "runtime/jobs/shell_outline.hpp"
#include "runtime/jobs/threads.hpp"
#include "runtime/workers/report_tail.hpp"

namespace berth::runtime {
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
    for (const char* command : {"a || b", "a '|' $b", "case a in b|c) d;; esac", "X=1 a", "exit 3",
                                "a $HOME", "a *.txt", "a\nb", "a ~/b"}) {
        EXPECT_EQ(argv_of(command).front(), "/bin/sh") << command;
    }
}

std::vector<std::string> pipelines_in(std::string_view script) {
    std::vector<std::string> found;
    for (const TextSpan& span : outline_of(script).value_or(ShellOutline{}).pipelines) {
        found.emplace_back(span.in(script));
    }
    return found;
}

TEST(ShellOutline, FindsEachPipelineWhereverItStands) {
    EXPECT_THAT(pipelines_in("x && ! a 2>&1 | b >| f # c | d"), ElementsAre("a 2>&1 | b >| f"));
    EXPECT_THAT(pipelines_in("echo \"$(a | b)\" `c | d` $((1 | 2)) ${x#|} '|' \\|"),
                ElementsAre("a | b", "c | d"));
    EXPECT_THAT(pipelines_in("for i in do done; do a | b; done < f |\n c &"),
                ElementsAre("a | b", "for i in do done; do a | b; done < f |\n c"));
    EXPECT_THAT(pipelines_in("f() { case $1 in (a|b) c | d;; *) e | f\nesac; }"),
                ElementsAre("c | d", "e | f"));
    EXPECT_THAT(pipelines_in("a <<'E' | b\nit's | text\nE\n[[ x =~ a|b ]]"),
                ElementsAre("a <<'E' | b"));
}

TEST(ShellOutline, AnyTextIsOutlinedOrGivenUp) {
    const std::vector<std::string_view> parts{
        "a",     " ",    "\n", "|", "&",   ";", "(",      ")",    "$(",   "${",     "{ ",
        "}",     "'",    "\"", "`", "\\",  "#", "<<",     ">",    "=",    "if ",    " fi ",
        "case ", " in ", ";;", "2", "[[ ", "!", " esac ", "for ", " do ", " done ", "function "};
    Random random(1);
    for (int trial = 0; trial < 20'000; ++trial) {
        std::string script;
        for (auto left = random.below(12); left > 0; --left) {
            script += parts[random.below(parts.size())];
        }
        for (const SimpleCommand& command : outline_of(script).value_or(ShellOutline{}).commands) {
            ASSERT_LT(command.whole.begin, command.whole.end) << script;
            ASSERT_LE(command.whole.end, script.size()) << script;
        }
    }
    EXPECT_FALSE(outline_of(std::string(100'000, '(')));
    EXPECT_FALSE(outline_of("a | 'b"));
}

TEST(CpuQuota, IsTheLeastOfAGroupAndItsAncestorsInEitherVersion) {
    const ScratchFolder root;
    const auto write = [&](const std::string& file, const char* text) {
        const std::filesystem::path path = root.path() / "fs/cgroup" / file;
        create_directories(path.parent_path());
        std::ofstream(path) << text;
    };
    write("job/cpu.max", "250000 100000\n");
    write("job/step/cpu.max", "max 100000\n");
    write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
    write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    write("cpu,cpuacct/pod/cpu.cfs_quota_us", "150000\n");
    write("cpu,cpuacct/pod/cpu.cfs_period_us", "50000\n");

    EXPECT_EQ(cpu_quota(root.path(), "0::/job/step/task\n"), 2.5);
    EXPECT_EQ(cpu_quota(root.path(), "5:cpuset:/job\n4:cpu,cpuacct:/pod/a\n0::/\n"), 3);
    EXPECT_TRUE(std::isinf(cpu_quota(root.path(), "0::/other\n")));
}

/// What a record would hold of a report file.
struct Tally {
    std::map<std::string, double> sums;
    std::int64_t steps = 0;
    std::int64_t last_step = -1;
    std::size_t lines = 0;

    void add(const std::vector<ReportLine>& read) {
        for (const ReportLine& line : read) {
            const bool begins = line.begins_step_after(last_step);
            if (begins) last_step = line.step.value_or(last_step + 1);
            steps += std::max<std::int64_t>(line.folded_steps, begins ? 1 : 0);
            for (const auto& [name, value] : line.metrics) sums[name] += value;
            for (const auto& [name, value] : line.bookkeeping) sums[name] += value;
        }
        lines += read.size();
    }
};

TEST(ReportTail, AFloodIsFoldedWithItsSumsAndStepsWhereverItIsCut) {
    const ScratchFolder folder;
    std::ofstream file(folder.path() / "report");
    ReportTail tail(folder.path() / "report");
    Tally tally;
    Random random(2);
    double samples = 0;
    std::int64_t steps = 0;
    std::string text;
    for (int turn = 0; turn < 40; ++turn) {
        for (int run = 0; run < 1000; ++run) {
            const auto batch = random.below(100);
            const bool is_timed = random.below(2) == 0;
            const std::string line =
                fmt::format("{}samples={}\n", is_timed ? "seconds=1 " : "", batch);
            for (auto left = random.below(25); left > 0; --left) {
                text += line;
                samples += static_cast<double>(batch);
                steps += is_timed ? 1 : 0;
            }
        }
        const std::size_t cut = text.size() - random.below(20);
        file << text.substr(0, cut) << std::flush;
        text.erase(0, cut);
        do {
            tally.add(tail.read(0.05 * turn, false));
        } while (tail.is_behind());
    }
    file << text << std::flush;
    tally.add(tail.read(2, true));

    EXPECT_EQ(tally.sums["samples"] + tally.sums[record::folded_name("samples")], samples);
    EXPECT_EQ(tally.steps, steps);
    EXPECT_EQ(tally.last_step, steps - 1);
    EXPECT_LT(tally.lines, 23 * ReportTail::most_lines_per_second);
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

TEST(StepTimeWindow, GivesComputeTimesAndTheShareOfTheRankThatWaitedLeast) {
    StepTimeWindow watch(JobId{}, 2, 100);
    EXPECT_FALSE(watch.add(0, steps(107, 1, 0.75)));

    const StepTimes paced = watch.add(1, steps(107, 1, 0.25)).value_or(StepTimes{});

    EXPECT_THAT(paced.compute_seconds, ElementsAre(0.25, 0.75));
    EXPECT_EQ(paced.collective_share, 0.25);
    EXPECT_EQ(paced.start_up, 3);
}

TEST(StepTimeWindow, WholeStepsThatAreAlikeSayNothingOfTheSlots) {
    StepTimeWindow watch(JobId{}, 2, 0);
    EXPECT_FALSE(watch.add(0, steps(4, 1, std::nullopt)));

    EXPECT_THAT(watch.add(1, steps(4, 1, std::nullopt))
                    .value_or(StepTimes{.compute_seconds = {1}})
                    .compute_seconds,
                IsEmpty());
}

std::vector<std::size_t> visible(const std::string& value) {
    const DeviceList list =
        DeviceList::in({{cuda_devices, value}}, cuda_devices).value_or(DeviceList{});
    std::vector<std::size_t> places;
    places.reserve(list.entries.size());
    for (const std::string& entry : list.entries) {
        places.push_back(list.place_of(entry, {"GPU-aa", "GPU-ab", "GPU-c"}));
    }
    return places;
}

TEST(DeviceList, FollowsCudasRulesButRefusesWhatNamesNoGpu) {
    EXPECT_THAT(visible("0,2,-1,1"), ElementsAre(0, 2));
    EXPECT_THAT(visible("GPU-ab"), ElementsAre(1));
    EXPECT_THAT(visible(""), IsEmpty());
    EXPECT_THROW(visible("GPU-a"), GpuFault);
    EXPECT_THROW(visible("3"), GpuFault);
}

}  // namespace
}  // namespace berth::runtime
