#include "wire/inference/messages.hpp"

#include <random>

#include <gmock/gmock.h>

#include "wire/inference/signature.hpp"

namespace berth::wire {
namespace {

using ::testing::HasSubstr;

constexpr std::size_t most_bytes = 1U << 20U;

std::string request_of(const std::string& datatype, const std::string& shape,
                       const std::string& data) {
    return R"({"inputs":[{"name":"x","datatype":")" + datatype + R"(","shape":)" + shape +
           R"(,"data":)" + data + "}]}";
}

std::string complaint_of(const Payload& payload) {
    try {
        std::ignore = read_request(payload, most_bytes);
    } catch (const ProtocolError& error) {
        return error.what();
    }
    return "";
}

TEST(Requests, ReadFlatNestedAndBinaryDataAlike) {
    const std::string one_and_two("\x00\x00\x80\x3F\x00\x00\x00\x40", 8);
    const std::string header =
        R"({"inputs":[{"name":"x","datatype":"FP32","shape":[1,2],"parameters":{"binary_data_size":8}}]})";

    for (const Payload& payload :
         {Payload{request_of("FP32", "[1,2]", "[1,2.0]")},
          Payload{request_of("FP32", "[1,2]", "[[1,2]]")},
          Payload{R"({"inputs":[{"data":[1,2],"shape":[1,2],"datatype":"FP32","name":"x"}]})"},
          Payload{header + one_and_two, header.size()}}) {
        EXPECT_EQ(read_request(payload, most_bytes).inputs.at(0).bytes, one_and_two);
    }
}

TEST(Requests, KeepIntegersThatNoDoubleHolds) {
    const std::string text = request_of("UINT64", "[1]", "[18446744073709551613]");

    const Payload again = write_request(read_request({text}, most_bytes), false);

    EXPECT_THAT(again.body, HasSubstr("18446744073709551613"));
}

TEST(Requests, CarryWhatIsNotFiniteInJson) {
    const InferRequest request = read_request(
        {request_of("FP32", "[6]", R"([NaN,1,null,-Infinity,Infinity,"-Infinity"])")}, most_bytes);

    EXPECT_THAT(write_request(request, false).body,
                HasSubstr("[NaN,1,NaN,-Infinity,Infinity,-Infinity]"));
    EXPECT_THAT(write_response("m", "v", request, {request.inputs}).body,
                HasSubstr("[null,1,null,-Infinity,Infinity,-Infinity]"));
}

TEST(Requests, KeepTheWordsForNumbersThatAreInStrings) {
    const std::string words = R"(["NaN","\"Infinity\\","null"])";

    const InferRequest request = read_request({request_of("BYTES", "[3]", words)}, most_bytes);

    EXPECT_THAT(write_request(request, false).body, HasSubstr(words));
}

TEST(Responses, HaveTheInfinitiesOfHalfPrecision) {
    const Tensor halves{"y", Datatype::fp16, {3}, std::string("\x00\x7C\x00\xFC\x00\x7E", 6)};

    EXPECT_THAT(write_response("m", "v", {}, {{halves}}).body,
                HasSubstr("[Infinity,-Infinity,null]"));
}

TEST(Requests, KeepAllParametersButTheTransportsOwn) {
    const std::string text =
        R"({"parameters":{"top":Infinity,"binary_data_output":true},"inputs":[{"name":"x",)"
        R"("datatype":"INT8","shape":[1],"data":[1],"parameters":{"content_type":"np"}}],)"
        R"("outputs":[{"name":"y","parameters":{"binary_data":false,"k":[2,null]}}]})";

    for (const bool is_binary : {false, true}) {
        const InferRequest sent =
            read_request(write_request(read_request({text}, most_bytes), is_binary), most_bytes);

        EXPECT_EQ(sent.parameters, (Parameters{{"top", "Infinity"}}));
        EXPECT_EQ(sent.inputs.at(0).parameters, (Parameters{{"content_type", R"("np")"}}));
        EXPECT_EQ(sent.outputs.at(0).parameters, (Parameters{{"k", "[2,null]"}}));
        EXPECT_EQ(sent.outputs.at(0).is_binary, is_binary);
    }
}

TEST(Signatures, ShareAllButTheOptionalInputsThatOneLacks) {
    const TensorSpec x{"x", Datatype::fp32, {any_length}};
    const TensorSpec scale{"scale", Datatype::fp32, {1}, true};
    const TensorSpec weights{"weights", Datatype::fp32, {9}, true};
    const Signature large{{x, weights, scale}, {x}};

    EXPECT_EQ(large.shared_with({{x, scale}, {x}}).value_or(Signature{}).inputs,
              (std::vector{x, scale}));
    EXPECT_FALSE(large.shared_with({{scale}, {x}}));
}

TEST(Requests, ThatAreMalformedAreRefused) {
    const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
    const std::string binary =
        R"({"inputs":[{"name":"x","datatype":"BYTES","shape":[1],"parameters":{"binary_data_size":5}}]})";
    const std::vector<Payload> payloads{
        {""},
        {"[]"},
        {request_of("FP33", "[1]", "[1]")},
        {request_of("FP32", "[-1]", "[1]")},
        {request_of("FP32", "[2]", "[1]")},
        {request_of("FP32", "[1]", R"(["1"])")},
        {request_of("UINT8", "[1]", "[256]")},
        {request_of("INT32", "[1]", "[1.5]")},
        {request_of("INT32", "[1]", "[NaN]")},
        {request_of("INT32", "[1]", "[null]")},
        {request_of("BYTES", "[1]", "[Infinity]")},
        {request_of("FP32", "[1]", "[1e39]")},
        {request_of("FP32", "[1]", "[NaNa]")},
        {R"({"inputs":[],"outputs":[{"name":"y","parameters":{"shared_memory_region":"r"}}]})"},
        {request_of("FP32", "[4294967296,4294967296]", "[]")},
        {request_of("FP32", "[1]", deep)},
        {R"({"parameters":)" + deep + "}"},
        {binary + "\xff\xff\xff\xffx", binary.size()},
        {binary + "abc", binary.size()},
        {binary, binary.size() + 1}};

    for (const Payload& payload : payloads) {
        EXPECT_NE(complaint_of(payload), "") << payload.body.substr(0, 100);
    }
}

TEST(Requests, MustFitTheSignature) {
    const Signature signature{{{"x", Datatype::fp32, {any_length, 2}}},
                              {{"y", Datatype::fp32, {1}}}};
    const auto fits = [&](const std::string& text) {
        try {
            InferRequest request = read_request({text}, most_bytes);
            signature.fit(request);
            return true;
        } catch (const ProtocolError&) {
            return false;
        }
    };

    EXPECT_TRUE(fits(request_of("FP32", "[2,2]", "[1,2,3,4]")));
    EXPECT_FALSE(fits(request_of("FP32", "[1,4]", "[1,2,3,4]")));
    EXPECT_FALSE(fits(request_of("FP32", "[2]", "[1,2]")));
    EXPECT_FALSE(fits(request_of("FP64", "[1,2]", "[1,2]")));
    EXPECT_FALSE(fits(R"({"inputs":[]})"));
}

TEST(Tensors, OfEveryDatatypeSurviveBeingCutJoinedAndSent) {
    for (std::uint64_t seed = 0; seed < 140; ++seed) {
        std::mt19937_64 random(seed);
        const auto datatype = static_cast<Datatype>(seed % 14);
        const std::size_t rows = 1 + (random() % 6);
        const Tensor whole = Signature{{{"x", datatype, {any_length, 3}}}}.sample(rows).at(0);
        const std::size_t cut = random() % rows;
        Tensor joined = whole.without_rows();
        joined.append_rows(whole, 0, cut);
        joined.append_rows(whole, cut, rows - cut);
        const bool has_no_json = datatype == Datatype::fp16 || datatype == Datatype::bf16;

        const Payload sent = write_request({.inputs = {joined}}, has_no_json || random() % 2 == 0);

        const Tensor read = read_request(sent, most_bytes).inputs.at(0);
        EXPECT_EQ(read.shape, whole.shape) << "seed " << seed;
        EXPECT_EQ(read.bytes, whole.bytes) << "seed " << seed;
    }
}

}  // namespace
}  // namespace berth::wire
