// Times berth tune's suggestions in a study of seven parameters, from as many trials as its
// argument says. Prints the mean and the longest in milliseconds, and the peak memory in megabytes.
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "policies/core/statistics.hpp"
#include "policies/tuning/study.hpp"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
    using namespace berth;
    const std::size_t trials = argc == 2 ? std::strtoul(argv[1], nullptr, 10) : 50;
    const Space space{std::vector<Parameter>(7)};
    Random random(1);
    Study study({});
    Searcher searcher(space, SearchMethod::gittins, 1);
    const auto run = [&](const Point& point) {
        const TrialId id = study.start(point);
        study.charge(id, 1 + 5 * point[0]);
        study.report(id, {1, scatter(point) + point[1] + 0.05 * random.normal()});
        study.enter(id, TrialState::finished);
    };

    // They take in the models' new fits, which come as the trials grow by a tenth.
    constexpr std::size_t timed = 12;
    while (study.trials().size() + timed / 2 < trials) run(space.draw(random));
    std::vector<double> times;
    while (times.size() < timed) {
        const auto start = std::chrono::steady_clock::now();
        const Suggestion suggestion = searcher.suggest(std::get<Question>(study.next()));
        times.push_back(
            std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start)
                .count());
        run(suggestion.point);
    }
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    std::printf("%g %g %g\n", mean(times), std::ranges::max(times),
                static_cast<double>(usage.ru_maxrss) * 1024 / 1e6);
}
