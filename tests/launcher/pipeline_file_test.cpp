// for_each, references with placeholders, dotted names and lists, as a job file spells them.
#include <gmock/gmock.h>

#include "launcher/config/job_file.hpp"
#include "runtime/jobs/job_argv.hpp"
#include "tests/support/files.hpp"

namespace berth::launcher {
namespace {

using namespace berth::testing;

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class PipelineFile : public ::testing::Test {
protected:
    /// Three lines, so that the first of `keys` is on the table's fourth.
    static std::string table(const std::string& name, const std::string& keys,
                             const std::string& command = "true") {
        return "[[job]]\nname = '" + name + "'\ncommand = '''" + command + "'''\n" + keys + "\n";
    }

    /// Each job, with the names that it waits for.
    std::vector<std::string> read(const std::string& text) {
        jobs = read_job_file(write_file(scratch.path() / "jobs.toml", text)).jobs;
        std::vector<std::string> lines;
        for (const runtime::JobSpec& job : jobs) {
            std::string& line = lines.emplace_back(job.name);
            job.visit_awaited([&](const std::string& name, runtime::Relation relation) {
                line += (relation == runtime::Relation::after ? " after " : " after_any ") + name;
            });
        }
        return lines;
    }

    /// What a job with that command is started with, with each placeholder's name for its value.
    std::vector<std::string> argv_of(const std::string& command) {
        read(table("a", "", command));
        return runtime::command_argv(*jobs.at(0).job_template, "", [](std::string_view name) {
            return "<" + std::string(name) + ">";
        });
    }

    ScratchFolder scratch;
    std::vector<runtime::JobSpec> jobs;
    std::string train = table("train", "sweep = { seed = [1, 2] }");
};

TEST_F(PipelineFile, ForEachMayBeCrossedChainedAndWrittenBeforeItsSweep) {
    const auto lines =
        read(table("plot", "for_each = 'eval'", "{dir:train} {dir:eval} {dir:plot}") +
             table("eval", "for_each = ['train']\nsweep.on = ['a', 'b']") + train);

    EXPECT_THAT(
        lines,
        ElementsAre(
            "train-seed=1", "train-seed=2", "eval-on=a,seed=1 after train-seed=1",
            "eval-on=b,seed=1 after train-seed=1", "eval-on=a,seed=2 after train-seed=2",
            "eval-on=b,seed=2 after train-seed=2", "plot-on=a,seed=1 after eval-on=a,seed=1",
            "plot-on=b,seed=1 after eval-on=b,seed=1", "plot-on=a,seed=2 after eval-on=a,seed=2",
            "plot-on=b,seed=2 after eval-on=b,seed=2"));
    EXPECT_EQ(jobs.at(8).command_text(), "{dir:train-seed=2} {dir:eval-on=a,seed=2} {dir:plot}");
}

TEST_F(PipelineFile, ASubmittedFileFollowsASweepOfTheRunThatHasBeenExtended) {
    read(train + table("eval", "for_each = 'train'"));
    runtime::JobTable run;
    for (const runtime::JobSpec& job : jobs) run.add(job);
    const std::string text = table("train", "extends = true\nsweep.seed = 3") +
                             table("plot", "for_each = 'eval'", "{dir:train}") +
                             table("test", "for_each = 'train'", "{dir:train}");

    const JobFile added = parse_added_job_file({"more.toml", scratch.path(), text}, {&run});

    std::vector<std::string> commands;
    commands.reserve(added.jobs.size());
    for (const runtime::JobSpec& job : added.jobs) {
        commands.push_back(job.name + " " + job.command_text());
    }
    EXPECT_THAT(commands,
                ElementsAre("train-seed=3 true", "test-seed=1 {dir:train-seed=1}",
                            "test-seed=2 {dir:train-seed=2}", "test-seed=3 {dir:train-seed=3}",
                            "plot-seed=1 {dir:train-seed=1}", "plot-seed=2 {dir:train-seed=2}"));
}

TEST_F(PipelineFile, DefaultsAreNotForTheJobsThatTheyName) {
    EXPECT_THAT(read("[defaults]\nsweep.seed = 1\nafter_any = 'train-seed={seed}'\n" +
                     table("train", "") + table("eval", "for_each = 'train'")),
                ElementsAre("train-seed=1", "eval-seed=1 after_any train-seed=1"));
}

TEST_F(PipelineFile, APlaceholderMayNameAWholeSweep) {
    const auto lines =
        read(train + table("b", "") + table("c", "sweep.of = ['train', 'b']\nafter_any = '{of}'"));

    EXPECT_THAT(std::span(lines).last(2),
                ElementsAre("c-of=train after_any train", "c-of=b after_any b"));
}

TEST_F(PipelineFile, ANameWithDotsMayBeQuotedBareNestedOrAColumn) {
    write_file(scratch.path() / "points.csv", "Model.Depth,notes.x\n3,best\n");
    for (const std::string sweep :
         {"sweep = { 'model.depth' = 3 }", "sweep = { model.depth = 3 }", "sweep.model.depth = [3]",
          "sweep = { model = { depth = [3] } }", "sweep = [{ model.depth = 3 }]",
          "sweep = { model.depth = { from = 3, to = 3 } }", "sweep = 'points.csv'",
          "[job.sweep]\nmodel.depth.range = [3, 4]"}) {
        EXPECT_THAT(read(table("a", sweep, "{model.depth} {{model.depth}} {self.x} {{self.x}}")),
                    ElementsAre("a-model.depth=3"))
            << sweep;
        EXPECT_EQ(jobs.at(0).command_text(), "3 {model.depth} {self.x} {{self.x}}");
    }
}

TEST_F(PipelineFile, AListIsSpeltSoThatAnyParserReadsIt) {
    read(table("a",
               R"(sweep.x = [[], [ 0x10, +1_000 ], [1e-5, 3e20, 1.0], [['a"b'], false], 1e-5])"));

    std::vector<std::string> values;
    values.reserve(jobs.size());
    for (const runtime::JobSpec& job : jobs) values.push_back(job.values.at(0));
    EXPECT_THAT(values, ElementsAre("[]", "[16,1000]", "[1.0e-05,3.0e+20,1.0]",
                                    R"([["a\"b"],false])", "1e-5"));
}

TEST_F(PipelineFile, OnlyWhatMayBeAnOverrideGetsAnotherSpellingOfItsFolder) {
    write_file(scratch.path() / "app.py", "@hydra.main(config_path='.')\ndef main(cfg): pass\n");
    write_file(scratch.path() / "plain.py",
               "\"\"\"\nNo @hydra.main(...)\n\"\"\"\n# hydra.main()\n");

    EXPECT_THAT(argv_of("python plain.py {job_dir} --out={job_dir} OUT={job_dir} out={job_dir}"),
                ElementsAre("python", "plain.py", "<job_dir>", "--out=<job_dir>", "OUT=<job_dir>",
                            "out=<link:job_dir>"));
    EXPECT_THAT(argv_of(R"(python app.py hydra.run.dir={job_dir}/x "a='{dir:a}'" 'b=[{dir:a}]')"),
                ElementsAre("python", "app.py", "hydra.run.dir='<job_dir>/x'", "a='<dir:a>'",
                            "b=[<link:dir:a>]"));
    EXPECT_THAT(argv_of("python app.py -m a=1 -cn b"),
                ElementsAre("python", "app.py", "-m", "a=1", "hydra/output=berth",
                            "--config-dir=<hydra_configs:>", "-cn", "b"));
    EXPECT_THAT(argv_of("cat app.py"), ElementsAre("cat", "app.py"));
}

TEST_F(PipelineFile, EachBadReferenceIsRefusedWithItsLine) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {table("a", "for_each = 'b'") + table("b", ""),
         R"(:4: job "a" has for_each = "b", which is one job)"},
        {table("a", "for_each = 'train-seed=1'"),
         R"(:4: job "a" has for_each = "train-seed=1", which is one member)"},
        {table("a", "for_each = 'trian'"),
         R"(:4: job "a" refers to "trian", but no job has that name; did you mean "train")"},
        {table("a", "for_each = ['train', 'b']"), ":4: for_each must name one sweep"},
        {table("a", "for_each = 'a'\nsweep.x = 1"), ":4: for_each makes a cycle"},
        {table("a", "for_each = 'b'") + table("b", "for_each = 'a'"), R"("a" -> "b" -> "a")"},
        {table("a", "sweep.x = 1\nafter_any = 'b'") + table("b", "for_each = 'a'"),
         R"(:5: after makes a cycle)"},
        {table("a", "sweep.seed = 3\nfor_each = 'train'"),
         R"(:4: job "a" sweeps seed, which it also has from "train")"},
        {table("a", "after = 'train-seed={seed}'\nsweep.seed = [2, 3]"),
         R"(:4: job "a" refers to "train-seed=3")"},
        {table("a", "after_any = 'train-seed={seed}'"),
         R"(:4: job "a" uses {seed} in "train-seed={seed}")"},
        {table("a", "after_any = 'b'"), R"(:4: job "a" refers to "b")"},
        {table("a", "sweep.seed = 3", "{dir:train-seed={seed}}"),
         R"(:3: job "a" refers to "train-seed=3")"},
        {table("a", "sweep.seed = 1", "{dir:train-seed={sed}}"), R"(:3: job "a" uses {sed})"},
        {table("a", "sweep.a.size = 1", "{a.sise}"), ":3: job \"a\" uses {a.sise}"},
        {table("a", "sweep = { a.b = 1, 'a.b' = 2 }"), "has a.b twice"},
        {table("a", "sweep.x = [[nan]]"), ":4: x has a list that holds other than finite numbers"},
        {table("a", "sweep.x = { start = 1, stop = 3 }"), R"(:4: unknown key "start" in a range)"},
        {table("a", "gpus = 4"),
         R"(:4: unknown key "gpus" in [[job]]; write ranks = 4 for a process on each GPU, or gpus_per_rank = 4)"},
        {table("a", "sweep.x.range = 500000\nfor_each = 'train'"),
         "past the limit of 1000000 jobs"}};
    for (const auto& each : cases) {
        EXPECT_THAT(complaint_of([&] { read(each.first + train); }), HasSubstr(each.second));
    }
}

}  // namespace
}  // namespace berth::launcher
