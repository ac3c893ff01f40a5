#pragma once

/// Declares a function of that type, which its own source file defines, and gives its address. A
/// table of policies, meters or formats thus needs one line for a new one.
#define BERTH_DECLARED(Type, function) \
    [] {                               \
        Type function;                 \
        return &(function);            \
    }()
