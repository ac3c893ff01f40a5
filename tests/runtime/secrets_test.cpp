#include "record/secrets/secrets.hpp"

#include <random>

#include <gtest/gtest.h>

#include "runtime/jobs/job_secrets.hpp"

namespace berth::runtime {
namespace {

TEST(Secrets, AreMaskedInEveryUsualForm) {
    const std::vector<std::pair<std::string, std::string>> cases{
        {"train --api-key abc --lr 1", "train --api-key *** --lr 1"},
        {"train --token=abcdef; ls", "train --token=***; ls"},
        {"train --hf_token \\\n  abc", "train --hf_token \\\n  ***"},
        {"HF_TOKEN=abc train", "HF_TOKEN=*** train"},
        {"export PGPASSWORD='a b' && psql", "export PGPASSWORD='***' && psql"},
        {R"(train --password "a \" b" x)", R"(train --password "***" x)"},
        {"train '--password=a b' x", "train '--password=***' x"},
        {"train --password '$a' x", "train --password '***' x"},
        {"sh -c 'TOKEN=abcdef train'", "sh -c 'TOKEN=*** train'"},
        {R"(sh -c 'x --token '\''abc def'\'' y')", R"(sh -c 'x --token '\''***'\'' y')"},
        {"AWS_SECRET_ACCESS_KEY=a/b+c x", "AWS_SECRET_ACCESS_KEY=*** x"},
        {"train +logger.apiKey=abc", "train +logger.apiKey=***"},
        {"train --key 9f8e7d6c5b", "train --key ***"},
        {"psql postgres://me:p@ss@db:5432/x", "psql postgres://me:***@db:5432/x"},
        {"get s3://me:a/b@bucket/x", "get s3://me:***@bucket/x"},
        {"git clone https://0123456789abcdef0@host/x", "git clone https://***@host/x"},
        {"curl 'https://host/x?a=1&token=abcdef&b=2'", "curl 'https://host/x?a=1&token=***&b=2'"},
        {"curl -H 'Authorization: Bearer abc' x", "curl -H 'Authorization: Bearer ***' x"},
        {R"(curl -H "X-Api-Key: a b" x)", R"(curl -H "X-Api-Key: ***" x)"},
        {"curl -u me:abc x", "curl -u me:*** x"},
        {"docker login -u me -p abc x", "docker login -u me -p *** x"},
        {"wandb login --host https://h 0123456789abcdef0123 && x",
         "wandb login --host https://h *** && x"},
        {"mysql -u me -pa!b db", "mysql -u me -p*** db"},
        {"os.environ['HF_TOKEN']='abc'", "os.environ['HF_TOKEN']='***'"},
        {"serve --api-keys abc 0123456789abcdef0123 x", "serve --api-keys *** *** x"},
        {"wandb login 0123456789abcdef0123", "wandb login ***"},
        {R"(x '{"api_key": "abc", "n": 1}')", R"(x '{"api_key": "***", "n": 1}')"},
        {"['x', '--api-key', 'abc']", "['x', '--api-key', '***']"},
        {"python -c \"f(api_key = 'abc')\"", "python -c \"f(api_key = '***')\""},
        {"train hf_abcdefghijklmnopqrstuvwxyz", "train ***"}};

    for (const auto& [text, shown] : cases) {
        EXPECT_EQ(record::masked(text), shown);
        EXPECT_EQ(record::masked(shown), shown);
    }
}

TEST(Secrets, OrdinaryArgumentsAreLeftAlone) {
    for (const std::string text :
         {"train --max-tokens 5 --tokenizer gpt2 --max_new_tokens=64 --num-token 3",
          "train --pad-token '<pad>' --eos_token=end --token-budget 4096 --pad_token_id 0",
          "train --label-key Label12345 --key loss --key 42 --keyframes 12 --passes 3",
          "train --token-file /run/token --password-file=pw --use-auth-token --lr 1",
          R"(train --token $HF_TOKEN --api-key="${KEY}" --password $(cat pw) --token false)",
          "TOKENIZERS_PARALLELISM=false train --author smith --model hf_llama_2_7b_finetuned",
          "get https://host:8080/a@b ssh://git@host/x docker://ubuntu:22.04@sha256:0123",
          "docker run -u 1000:1000 -p 80:80 x; python -u train.py; mkdir -p out",
          "train --key resnet50 --key blocks.0.attn --token 512 --instance_token sks secret=0",
          "KeyError: 'Layer12345'", "the token is missing"}) {
        EXPECT_EQ(record::masked(text), text);
    }
}

TEST(Secrets, AnyTextGivesOrderedPartsOfItself) {
    const std::vector<std::string> pieces{"--token", "key", "=",   ":",     " ",  "'",
                                          "\"",      "\\",  "://", "@",     "a1", "-u",
                                          "login",   "-p",  "$",   "Bearer"};
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): to be repeatable
    for (int round = 0; round < 5'000; ++round) {
        std::string text;
        for (auto count = random() % 12; count > 0; --count) {
            text += pieces[random() % pieces.size()];
        }

        const char* end = text.data();
        for (const std::string_view secret : record::secrets_in(text)) {
            ASSERT_FALSE(secret.empty()) << text;
            ASSERT_GE(secret.data(), end) << text;
            end = secret.data() + secret.size();
        }
        ASSERT_LE(end, text.data() + text.size()) << text;
    }
}

JobSpec job_of(const std::string& command, const std::map<std::string, std::string>& env) {
    JobTemplate job_template{
        .name = "j", .command = Template::parse(command), .parameters = {"k", "lr"}};
    for (const auto& [name, value] : env) job_template.env[name] = Template::parse(value);
    return {"j", std::make_shared<const JobTemplate>(job_template), {"sesame", "0.1"}};
}

TEST(JobSecrets, AParameterIsSecretByWhereItIsPut) {
    const std::vector<std::string> hidden{record::alias_of("sesame"), "0.1"};

    EXPECT_EQ(public_values(job_of("x --api-key {k} --lr {lr}", {})), hidden);
    EXPECT_EQ(public_values(job_of("x {lr}", {{"HF_TOKEN", "{k}"}})), hidden);
    EXPECT_EQ(job_of("x {k} {lr}", {{"HF_TOKEN", "{k}"}}).command_text(), "x *** 0.1");
    EXPECT_EQ(job_of("x --name {k} --lr {lr}", {}).point(), "k=sesame,lr=0.1");
}

TEST(JobSecrets, OutputLosesEnvValuesEvenInPart) {
    const JobSpec job =
        job_of("x --api-key abc", {{"A", "0123456789"}, {"B", "line one\nline two"}, {"N", "4"}});

    EXPECT_EQ(masked_output(job, "456789 bad abc\nline two\n4 left"), "*** bad ***\n***\n4 left");
}

}  // namespace
}  // namespace berth::runtime
