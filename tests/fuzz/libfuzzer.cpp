// BERTH_FUZZ_TARGET names the parser. scripts/fuzz builds and runs this.
#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "base/environment.hpp"
#include "tests/fuzz/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
    using berth::testing::FuzzTarget;
    static const FuzzTarget target = [] {
        const auto all = berth::testing::fuzz_targets();
        const auto name = berth::lookup(berth::current_environment(), "BERTH_FUZZ_TARGET");
        const auto found = std::ranges::find(all, name.value_or(""), &FuzzTarget::name);
        if (found == all.end()) throw std::invalid_argument("BERTH_FUZZ_TARGET names no parser");
        return *found;
    }();
    target.run({bytes, size});
    return 0;
}
