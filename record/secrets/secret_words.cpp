#include "record/secrets/secret_words.hpp"

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include "base/text.hpp"

namespace berth::record {
namespace {

using Vocabulary = std::vector<std::string_view>;

bool is_digit(char letter) {
    return letter >= '0' && letter <= '9';
}

bool is_capital(char letter) {
    return letter >= 'A' && letter <= 'Z';
}

bool is_small(char letter) {
    return letter >= 'a' && letter <= 'z';
}

/// "--apiKey2" gives "  api key ".
std::string spaced_words(std::string_view name) {
    std::string words;
    char previous = ' ';
    for (const char letter : name) {
        if (is_capital(letter)) {
            if (is_small(previous)) words += ' ';
            words += static_cast<char>(letter - 'A' + 'a');
        } else {
            words += is_small(letter) ? letter : ' ';
        }
        previous = letter;
    }
    return words;
}

constexpr std::uint32_t last_three(std::uint32_t letters, char next) {
    constexpr unsigned to_lower_case = 0x20;
    return ((letters << 8U) | static_cast<unsigned char>(next) | to_lower_case) & 0xFFFFFFU;
}

constexpr std::uint32_t stem(std::string_view three) {
    return last_three(last_three(last_three(0, three[0]), three[1]), three[2]);
}

/// Every word of a million commands may come here, so most are let go in one pass.
bool may_name_a_secret(std::string_view name) {
    std::uint32_t letters = 0;
    for (const char letter : name) {
        letters = last_three(letters, letter);
        switch (letters) {
            case stem("aut"):
            case stem("bea"):
            case stem("coo"):
            case stem("cre"):
            case stem("key"):
            case stem("pas"):
            case stem("pat"):
            case stem("pwd"):
            case stem("sig"):
            case stem("tok"): return true;
            default: break;
        }
    }
    return false;
}

Secrecy secrecy_of_word(std::string_view before, std::string_view word, bool is_last) {
    static const Vocabulary endings = split(
        "password passwd passphrase secret apikey accesskey secretkey privatekey authtoken "
        "accesstoken apitoken");
    static const Vocabulary at_the_end = split("authorization bearer cookie");
    static const Vocabulary doubtful =
        split("auth credential credentials pass pat pwd sig signature");
    static const Vocabulary of_credentials = split(
        "access account admin anthropic api app auth aws client db encryption hf license master "
        "openai private secret service signing subscription wandb");
    static const Vocabulary of_data = split(
        "audio blank bos cache class cls column config data decoder dict end eos eot first group "
        "id image index initializer input label last mask max metric min monitor n new next num "
        "output pad padding partition per placeholder primary prompt public sep sort special "
        "split start stop target text unk video");
    if (word == "keys" && before == "api") return Secrecy::sure;
    const auto ends_it = [&](std::string_view ending) { return word.ends_with(ending); };
    if (std::ranges::any_of(endings, ends_it) || (is_last && is_listed(word, at_the_end))) {
        return Secrecy::sure;
    }
    if (!word.ends_with("token") && word != "key" && !is_listed(word, doubtful)) {
        return Secrecy::none;
    }
    if (is_listed(before, of_data)) return Secrecy::none;
    if (is_listed(before, of_credentials)) return Secrecy::sure;
    if (is_last && word.ends_with("token")) return Secrecy::likely;
    return is_last || word == "token" ? Secrecy::possible : Secrecy::none;
}

/// As "loss", "resnet50" and "blocks.0.attn" are: words in lower case, each with a short number.
bool is_plain_name(std::string_view value) {
    constexpr std::size_t longest = 15;
    constexpr std::size_t most_digits = 3;
    return value.size() <= longest &&
           std::ranges::all_of(split(value, "_./"), [](std::string_view word) {
               while (!word.empty() && is_small(word.front())) word.remove_prefix(1);
               return word.size() <= most_digits && std::ranges::all_of(word, is_digit);
           });
}

}  // namespace

Secrecy secrecy_of(std::string_view name) {
    if (!may_name_a_secret(name)) return Secrecy::none;
    static const Vocabulary about_one = split(
        "budget count dim dir dropout endpoint env file format id ids len length level limit "
        "method "
        "mode name path size type uri url var");
    static const Vocabulary switches = split("ask disable enable no prompt require skip use with");
    const std::string spaced = spaced_words(name);
    const Vocabulary words = split(spaced);
    if (words.empty() || is_listed(words.back(), about_one)) return Secrecy::none;
    Secrecy most = Secrecy::none;
    for (std::size_t i = 0; i < words.size(); ++i) {
        most = std::max(
            most, secrecy_of_word(i == 0 ? "" : words[i - 1], words[i], i + 1 == words.size()));
    }
    return is_listed(words.front(), switches) ? std::min(most, Secrecy::possible) : most;
}

bool fits(Secrecy secrecy, std::string_view value) {
    constexpr std::size_t shortest_key = 8;
    constexpr std::size_t shortest_token = 6;
    static const Vocabulary settings = split("true false True False none None null 0 1");
    if (secrecy == Secrecy::none || value.empty() || is_listed(value, settings)) return false;
    if (secrecy == Secrecy::sure) return true;
    if (secrecy == Secrecy::likely) return value.size() >= shortest_token;
    const bool is_path = is_among(value.front(), "/.~{") || value.ends_with(".json");
    return value.size() >= shortest_key && !is_path && !is_plain_name(value) && !to_double(value);
}

bool looks_random(std::string_view word) {
    constexpr std::size_t shortest = 16;
    return word.size() >= shortest && !word.starts_with('-') &&
           word.find_first_of(".=") == std::string_view::npos &&
           std::ranges::any_of(word, is_digit);
}

bool is_issued_key(std::string_view word) {
    constexpr std::size_t shortest_run = 16;
    static const Vocabulary starts = split(
        "hf_ sk- ghp_ gho_ ghs_ ghu_ github_pat_ glpat- xoxb- xoxp- nvapi- AKIA ASIA AIza eyJ");
    if (word.size() < shortest_run) return false;
    // A name such as hf_llama_2_7b_finetuned has only short runs between its separators.
    return std::ranges::any_of(starts,
                               [&](std::string_view start) { return word.starts_with(start); }) &&
           std::ranges::any_of(split(word, "_-."),
                               [](std::string_view run) { return run.size() >= shortest_run; });
}

}  // namespace berth::record
