// What the fuzzer starts from and what it has found, and seeded changes of each.
#include <random>
#include <sstream>

#include <gtest/gtest.h>

#include "tests/fuzz/targets.hpp"
#include "tests/support/files.hpp"

namespace berth::testing {
namespace {

std::string changed(std::string bytes, std::mt19937_64& random) {
    for (auto changes = 1 + (random() % 3); changes > 0 && !bytes.empty(); --changes) {
        const std::size_t place = random() % bytes.size();
        switch (random() % 3) {
            case 0: bytes[place] = static_cast<char>(random()); break;
            case 1: bytes.erase(place, random() % 8); break;
            default: bytes.insert(place, bytes.substr(random() % bytes.size(), random() % 8));
        }
    }
    return bytes;
}

void try_changes_of(const std::filesystem::path& path, const FuzzTarget& target) {
    std::ostringstream bytes;
    bytes << std::ifstream(path, std::ios::binary).rdbuf();
    for (std::uint64_t seed = 0; seed < 300; ++seed) {
        std::mt19937_64 random(seed);
        EXPECT_NO_THROW(target.run(seed == 0 ? bytes.str() : changed(bytes.str(), random)))
            << path << ", seed " << seed;
    }
}

TEST(Parsers, TakeOrRefuseTheCorpusAndChangesOfIt) {
    for (const FuzzTarget& target : fuzz_targets()) {
        const auto folder = std::filesystem::path(BERTH_CORPUS) / target.name;
        for (const auto& entry : std::filesystem::directory_iterator(folder)) {
            try_changes_of(entry.path(), target);
        }
    }
}

}  // namespace
}  // namespace berth::testing
