// What counts as a job's code. tests/system/test_code.py has runs, repositories and snapshots.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/scratch_folder.hpp"
#include "runtime/code/code_survey.hpp"
#include "runtime/process/snapshot_tree.hpp"
#include "tests/support/files.hpp"

namespace berth::runtime::code_test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Files = std::map<std::string, std::string>;

struct Project {
    explicit Project(const Files& files) { write(files); }

    void write(const Files& files) const {
        for (const auto& [name, text] : files) {
            create_directories((root / name).parent_path());
            berth::testing::write_file(root / name, text);
        }
    }

    [[nodiscard]] CodeSurvey survey(std::string_view command) {
        return surveyor.survey(CodeQuery::of({.command = Template::parse(command), .base = root}));
    }

    [[nodiscard]] std::vector<std::string> code_of(std::string_view command) {
        std::vector<std::string> names;
        for (const auto& path : survey(command).found.files) {
            names.push_back(path.lexically_relative(root));
        }
        return names;
    }

    ScratchFolder scratch;
    std::filesystem::path root = scratch.path() / "project";
    CodeSurveyor surveyor;
};

TEST(FindCode, EntersPackagesAndWhatIsImportedButNoOutputsDataOrEnvironments) {
    Project project({{"train.py", "from models.net import f\nimport data\nsave('runs/train.py')"},
                     {"data/set.bin", ""},
                     {"models/net.py", "import layers.conv"},
                     {"layers/conv.py", ""},
                     {"package/__init__.py", ""},
                     {"runs/train.py", ""},
                     {"src/pyvenv.cfg", ""},
                     {"src/site.py", ""},
                     {".cache/a.py", ""}});

    EXPECT_THAT(project.code_of("python train.py"),
                ElementsAre("layers/conv.py", "models/net.py", "package/__init__.py", "train.py"));
}

TEST(FindCode, TakesTheSettingsThatAreReadAndNotThoseThatAreWritten) {
    Project project({{"app.py", "@hydra.main(config_name='base')\nopen('config.json', 'w')"},
                     {"base.yaml", ""},
                     {"conf/model/small.yaml", ""},
                     {"config.json", ""},
                     {"ds.json", ""},
                     {"exp/a.yaml", ""},
                     {"hparams.yaml", ""},
                     {"x.yaml", ""},
                     {"y.yaml", ""}});

    EXPECT_THAT(
        project.code_of("python app.py --config=ds.json exp/{name}.yaml --out x.yaml > y.yaml"),
        ElementsAre("app.py", "base.yaml", "conf/model/small.yaml", "ds.json", "exp/a.yaml"));
}

TEST(FindCode, FollowsAModuleAScriptElsewhereAndAProgramOfTheProjects) {
    Project project({{"tools/fit.py", ""}, {"../other/a b.py", ""}, {"bin/solve", ""}});
    permissions(project.root / "bin/solve", std::filesystem::perms::owner_all);

    EXPECT_THAT(project.code_of("python -m tools.fit"), ElementsAre("tools/fit.py"));
    EXPECT_THAT(project.code_of("python '../other/a b.py'"), ElementsAre("../other/a b.py"));
    EXPECT_THAT(project.code_of("bin/solve 3"), ElementsAre("bin/solve"));
    EXPECT_THAT(project.code_of("/bin/true"), IsEmpty());
}

TEST(FindCode, FollowsWhatAShellRunsAndNotWhatItCopies) {
    Project project({{"run.sh", "python tools/fit.py --output_dir x > log\ncp run.sh saved/run.sh"},
                     {"saved/run.sh", ""},
                     {"lib/a.py", ""},
                     {"sub/train.py", ""},
                     {"tools/fit.py", ""}});

    EXPECT_THAT(project.code_of("sh run.sh"), ElementsAre("run.sh", "tools/fit.py"));
    EXPECT_THAT(project.code_of("cd sub && PYTHONPATH=../lib python train.py"),
                ElementsAre("lib/a.py", "run.sh", "sub/train.py", "tools/fit.py"));
}

TEST(CodeVersion, IsOfTheContentAndNotOfItsPlaceOrDate) {
    Project one(Files{{"train.py", "1"}});
    Project other(Files{{"train.py", "1"}});
    const CodeVersion first = one.survey("python train.py").version;
    EXPECT_EQ(other.survey("python train.py").version, first);

    one.write({{"train.py", "2"}});
    EXPECT_NE(one.survey("python train.py").version.code, first.code);

    one.write({{"train.py", "1"}});
    EXPECT_EQ(one.survey("python train.py").version, first);
}

TEST(SnapshotTree, MergesFoldersKeepsANewerOriginalAndLeavesNoLinkToWhatHasGone) {
    const Project project(Files{{"train.py", ""}});
    const std::filesystem::path folder = project.scratch.path() / "snapshot";
    SnapshotTree::make(folder, {{project.root}, {project.root / "train.py"}});
    const SnapshotTree tree(folder);
    const std::string copy = tree.copy_of(project.root).native() + "/";
    project.write({{copy + "out/a", ""},
                   {copy + "both", ""},
                   {copy + "brief", ""},
                   {"out/b", ""},
                   {"both", "new"}});
    last_write_time(std::filesystem::path(copy + "both"),
                    last_write_time(project.root / "both") - std::chrono::hours(1));
    tree.link();
    EXPECT_TRUE(exists(project.root / "brief"));
    std::filesystem::remove(copy + "brief");

    EXPECT_THAT(tree.unlink(true), ElementsAre(copy + "both"));

    EXPECT_FALSE(is_symlink(project.root / "brief"));
    EXPECT_TRUE(is_regular_file(symlink_status(project.root / "out/a")));
    EXPECT_EQ(file_size(project.root / "both"), 3);
    tree.link();
    EXPECT_TRUE(std::filesystem::exists(copy + "out/b"));
}

}  // namespace
}  // namespace berth::runtime::code_test
