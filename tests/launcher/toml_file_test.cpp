#include "launcher/config/toml_file.hpp"

#include <gmock/gmock.h>

namespace berth::launcher {
namespace {

TEST(TomlString, IsReadBackAsItWasFromOneLine) {
    for (const std::string text :
         {"", "bare", "12", "true", R"(a "b" 'c' \d)", "a\nb\tc\r\x01\x7F", "é 学 \u2028\n\\"}) {
        const std::string quoted = toml_string(text);

        const TomlFile file("t.toml", "key = " + quoted);

        EXPECT_EQ(file.root().entries().at(0).text(), text);
        EXPECT_EQ(quoted.find('\n'), std::string::npos);
    }
}

TEST(TomlFile, FindsANumberAsItWasTypedAfterTextBeyondAscii) {
    const TomlFile file("t.toml", "# é\nkey = [\"学習 🙂\", 1e-3, 0x10]");

    EXPECT_EQ(file.root().entries().at(0).as_toml(), "[\"学習 🙂\", 1e-3, 0x10]");
}

}  // namespace
}  // namespace berth::launcher
