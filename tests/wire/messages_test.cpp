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

    const Payload again = write_request(read_request({text}, most_bytes).inputs, false);

    EXPECT_THAT(again.body, HasSubstr("18446744073709551613"));
}

TEST(Requests, ThatAreMalformedAreRefused) {
    const std::string deep = std::string(100'000, '[') + std::string(100'000, ']');
    const std::string binary =
        R"({"inputs":[{"name":"x","datatype":"BYTES","shape":[1],"parameters":{"binary_data_size":5}}]})";
    const std::vector<Payload> payloads{{""},
                                        {"[]"},
                                        {request_of("FP33", "[1]", "[1]")},
                                        {request_of("FP32", "[-1]", "[1]")},
                                        {request_of("FP32", "[2]", "[1]")},
                                        {request_of("FP32", "[1]", R"(["1"])")},
                                        {request_of("UINT8", "[1]", "[256]")},
                                        {request_of("INT32", "[1]", "[1.5]")},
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

        const Payload sent = write_request({joined}, has_no_json || random() % 2 == 0);

        const Tensor read = read_request(sent, most_bytes).inputs.at(0);
        EXPECT_EQ(read.shape, whole.shape) << "seed " << seed;
        EXPECT_EQ(read.bytes, whole.bytes) << "seed " << seed;
    }
}

}  // namespace
}  // namespace berth::wire
