#include <csignal>
#include <cstdio>
#include <iostream>
#include <map>
#include <thread>

#include "workloads/client/errors.hpp"
#include "workloads/client/job.hpp"
#include "workloads/programs/options.hpp"
#include "workloads/programs/programs.hpp"

namespace berth::workloads {
namespace {

int dispatch(const Arguments& words) {
    const std::map<std::string, int (*)(const Arguments&)> programs{
        {"train", train}, {"infer", infer}, {"collectives", collectives}, {"probe", probe}};
    if (words == Arguments{"--help"}) {
        throw HelpWanted{
            "The workloads are train, infer, collectives and probe. Each takes --help.\n"};
    }
    const auto program = words.empty() ? programs.end() : programs.find(words.front());
    if (program == programs.end()) {
        throw BadInput("the first argument must be train, infer, collectives or probe");
    }
    return program->second({words.begin() + 1, words.end()});
}

int complain(const std::exception& error, int status) {
    std::cerr << error.what() << '\n';
    return status;
}

/// berth blames the rank that fails first, so one that only lost a peer lets that peer go before
/// it.
void linger() {
    for (const Stopwatch waited; waited.seconds() < 2 && !is_asked_to_stop();) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
}

}  // namespace
}  // namespace berth::workloads

int main(int argc, char** argv) {
    using namespace berth::workloads;
    std::setvbuf(stdout, nullptr, _IOLBF, 0);  // for whoever follows the log
    std::signal(SIGPIPE, SIG_IGN);
    try {
        return dispatch({argv + 1, argv + argc});
    } catch (const HelpWanted& help) {
        std::cout << help.text;
        return 0;
    } catch (const BadInput& error) {
        return complain(error, 2);
    } catch (const PeerLost& error) {
        const int status = complain(error, 1);
        linger();
        return status;
    } catch (const std::bad_alloc&) {
        return complain(std::runtime_error("out of memory; ask for a smaller model, batch or size"),
                        1);
    } catch (const std::exception& error) {
        return complain(error, 1);
    }
}
