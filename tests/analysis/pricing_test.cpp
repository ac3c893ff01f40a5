// The series here are invented. tests/system/test_estimate.py reads the publishers' own files.
#include "analysis/pricing/pricing.hpp"

#include <gmock/gmock.h>

#include "analysis/pricing/countries.hpp"
#include "analysis/pricing/devices.hpp"
#include "base/input/timestamps.hpp"
#include "tests/support/files.hpp"

namespace berth::analysis {
namespace {

using namespace berth::testing;

using ::testing::HasSubstr;

using Settings = std::vector<std::pair<std::string, std::string>>;

Time at(const char* text) {
    return instant_of(text, {});
}

/// A value with a newline in it is the text of a file.
Pricing pricing_of(const Settings& settings) {
    const ScratchFolder scratch;
    Site site;
    for (const auto& [key, value] : settings) {
        const bool is_file = value.find('\n') != std::string::npos;
        site.set(key,
                 {is_file ? write_file(scratch.path() / "f.csv", value).string() : value, key});
    }
    return {site, {at("2024-01-01"), at("2025-01-01")}};
}

/// Of 1 kW between those times.
double grams(const Settings& settings, const char* from, const char* to) {
    return pricing_of(settings).tariff.grams_co2_per_kwh.integral({at(from), at(to)}) / 3600;
}

double dollars(const Settings& settings, const char* from, const char* to) {
    return pricing_of(settings).tariff.usd_per_kwh.integral({at(from), at(to)}) / 3600;
}

TEST(Series, ReadsTheSameHoweverItWasSaved) {
    const std::vector<std::string> files{
        "time,intensity\n2024-10-27T00:00Z,100.5\n2024-10-27T01:00Z,200\n2024-10-27T02:00Z,400\n",
        "\xEF\xBB\xBFtime,g/kWh\r\n2024-10-27T00:00Z,100.5\r\n2024-10-27T01:00Z,200\r\n",
        "Zeit;gCO₂eq/kWh\n2024-10-27 00:00Z;100,5\n2024-10-27 01:00Z;200\n",
        "Grid, 1h\nSaved,2024-11-01\n\nwhen,value\n2024-10-27T00:00Z,100.5\n2024-10-27T01Z,200\n",
        "time,intensity\n2024-10-27T01:00Z,200\n2024-10-27T00:00Z,100.5\n2024-10-27T01:00Z,200\n",
        "time,intensity\n2024-10-27T02:00+02:00,100.5\n2024-10-27T02:00+01:00,200\n",
        "2024-10-27T00:00Z;100,5\n2024-10-27T01:00Z;200\n",
        "carbon\tepoch\n100.5\t1729987200\n200\t1729990800000\n",
        "time (UTC),kg CO2e per MWh,wind\n2024/10/27 0:00,100.5,3\n2024/10/27 1:00,200,4\n",
        "end (UTC),value,unit\n2024-10-27 01:00,0.1005,kg/kWh\n2024-10-27 02:00,200,g/kWh\n",
        "from,to,x\n2024-10-27T00Z,2024-10-27T01Z,100.5\n2024-10-27T01Z,2024-10-27T09Z,200\n",
        R"({"history": [{"datetime": "2024-10-27T00:00:00.000Z", "carbonIntensity": 100.5},
                        {"datetime": "2024-10-27T01:00:00.000Z", "carbonIntensity": 200}]})",
    };
    for (const std::string& file : files) {
        EXPECT_NEAR(grams({{"carbon", file}}, "2024-10-27T00:30Z", "2024-10-27T02:00Z"), 250.25,
                    1e-9)
            << file;
    }
}

TEST(Series, KnowsWattTimesAndTheEiasUnitsAndThatTheEiaStampsAnHoursEnd) {
    const std::string watttime =
        R"({"data": [{"point_time": "2022-07-15T06:00:00+00:00", "value": 870}],
        "meta": {"units": "lbs_co2_per_mwh", "data_point_period_seconds": 3600}})";
    const std::string client =
        "point_time,value\n2022-07-15 06:00:00+00:00,870\n2022-07-15 07:00Z,1\n";
    const std::string eia =
        "BA,UTC time,Local time,CO2 Emissions Intensity for Generated Electricity,"
        "CO2 Emissions Intensity for Consumed Electricity\nX,2022-07-15 07:00,2022-07-15 "
        "00:00,2,0.85\n";
    const auto from_six = [](const std::string& file) {
        return grams({{"carbon", file}}, "2022-07-15T06:00Z", "2022-07-15T07:00Z");
    };

    EXPECT_NEAR(from_six(watttime), 394.625, 1e-3);
    EXPECT_NEAR(from_six(client), 394.625, 1e-3);
    EXPECT_NEAR(from_six(eia), 385.554, 1e-3);
}

TEST(Series, TimesWithNoOffsetAreInTheZoneThatIsNamedAndElseRefused) {
    const std::string file = "time,x\n2024-03-31 01:00,100\n2024-03-31 03:00,200\n";

    EXPECT_EQ(grams({{"carbon", file}, {"time_zone", "Europe/Berlin"}}, "2024-03-31T00:00Z",
                    "2024-03-31T02:00Z"),
              300);
    EXPECT_THAT(complaint_of([&] { std::ignore = pricing_of({{"carbon", file}}); }),
                HasSubstr("f.csv:2: time is \"2024-03-31 01:00\", which has no offset"));
}

TEST(Series, MonthsHaveTheirOwnLengths) {
    const std::string file = "month,g/kWh\n2024-01-01,1\n2024-02-01,1\n2024-03-01,1\n";
    const std::string autumn = "month,g/kWh\n2024-09-01,1\n2024-10-01,1\n2024-11-01,1\n";

    EXPECT_EQ(grams({{"carbon", file}, {"time_zone", "UTC"}}, "2024-01-01", "2024-04-01"), 91 * 24);
    EXPECT_EQ(
        grams({{"carbon", autumn}, {"time_zone", "Europe/Berlin"}}, "2024-09-01", "2024-11-02"),
        62 * 24);
}

TEST(Series, AJumpOrAnEmptyCellIsAGapThatIsNamed) {
    const Pricing pricing = pricing_of(
        {{"carbon",
          "t,g/kWh\n2024-01-01T00Z,1\n2024-01-01T01Z,\n2024-01-01T02Z,1\n2024-01-01T05Z,1\n"}});
    const auto gap_from = [&](const char* start) {
        return pricing.describe_gap({at(start), at("2024-01-01T06Z")}).value_or("none");
    };

    EXPECT_THAT(gap_from("2024-01-01T00Z"), HasSubstr("01:00:00Z to 2024-01-01T02:00:00Z"));
    EXPECT_THAT(gap_from("2024-01-01T02Z"), HasSubstr("03:00:00Z to 2024-01-01T05:00:00Z"));
    EXPECT_EQ(gap_from("2024-01-01T05Z"), "none");
}

TEST(Pricing, NamesWhatItWillNotGuess) {
    const std::string rows = "\n2024-01-01T00Z,1\n2024-01-01T01Z,2\n";
    const std::vector<std::pair<Settings, std::string>> cases{
        {{{"carbon", "t,x\n03/04/2024 00:00,1\n03/04/2024 01:00,1\n"}},
         "f.csv:2: t is \"03/04/2024 00:00\", which is ambiguous"},
        {{{"carbon", "t,x\n2024-10-27 02:30,1\n"}, {"time_zone", "Europe/Berlin"}}, "came twice"},
        {{{"carbon", "t,x\n2024-03-31 02:30,1\n"}, {"time_zone", "Europe/Berlin"}}, "was skipped"},
        {{{"carbon", "t,oz/kWh" + rows}}, "f.csv:1: the unit in \"oz/kWh\" is unknown"},
        {{{"carbon", "t,intensity (g/MJ)" + rows}}, "is unknown"},
        {{{"carbon", "t,co2_lbs" + rows}}, "is unknown"},
        {{{"carbon", "t,x" + rows + "2024-01-01T02Z,-3\n"}}, "f.csv:4: x is \"-3\""},
        {{{"carbon", "t,x" + rows + "2024-01-01T02Z,n/a\n"}}, "f.csv:4: x is \"n/a\""},
        {{{"carbon", "t,x" + rows + "2024-01-01T01Z,3\n"}}, "f.csv:4: gives another value"},
        {{{"carbon", "t,x\n2024-01-01T00Z,1\n"}}, "is the only row"},
        {{{"carbon", "t,a,b\n2024-01-01T00Z,1,2\n"}}, "--carbon-column"},
        {{{"carbon", "{\"data\": [{\"point_time\": 0}],\n\"meta\": {\"units\": \"percentile\"}}"}},
         "\"percentile\", which is unknown"},
        {{{"carbon", "{\"data\": [\n"}}, "is not valid JSON"},
        {{{"carbon", "Frnace"}}, "did you mean \"France\"?"},
        {{{"carbon", "absent.csv"}}, "absent.csv: cannot be read"},
        {{{"electricity_usd_per_kwh", "t,EUR/MWh" + rows}}, "is unknown"},
        {{{"electricity_usd_per_kwh", "from,to,price\n07:00,20:00,1\n22:00,07:00,2\n"}}, "a gap"},
        {{{"electricity_usd_per_kwh", "7=0.2"}}, "time of day"},
        {{{"time_zone", "Mars/Olympus"}}, "is not a time zone"},
        {{{"pue", "0.9"}}, "pue is \"0.9\", but must be a number, 1 or more"},
        {{{"preset", "strubel-2019"}}, "did you mean"},
    };
    for (const auto& one : cases) {
        EXPECT_THAT(complaint_of([&] { std::ignore = pricing_of(one.first); }),
                    HasSubstr(one.second));
    }
}

TEST(Electricity, FollowsTheLocalTimeOfDayAcrossAClockChange) {
    for (const char* prices :
         {"07:00=0.2,22:00=0.1", "Tariff\nfrom;cents/kWh\n22:00;10,0\n7:00;20\n",
          "start,end,usd_per_kwh\n07:00,22:00,0.2\n22:00,07:00,0.1\n"}) {
        const Settings site{{"electricity_usd_per_kwh", prices}, {"time_zone", "Europe/Berlin"}};

        // That night had ten hours.
        EXPECT_NEAR(dollars(site, "2024-10-26T21:00+02:00", "2024-10-27T08:00+01:00"), 1.4, 1e-9);
    }
}

TEST(Electricity, AMarketsPriceMayBeNegative) {
    const std::string file = "time,$/MWh\n2024-05-01T11Z,-20\n2024-05-01T12Z,50\n";

    EXPECT_NEAR(dollars({{"electricity_usd_per_kwh", file}}, "2024-05-01T11Z", "2024-05-01T13Z"),
                0.03, 1e-12);
}

TEST(CountryIntensity, IsOfThatYearOrTheLatestBefore) {
    for (const char* usa : {"USA", "us", "United States"}) {
        EXPECT_EQ(country_intensity(usa, 2023).value_or(CountryIntensity{}).grams_per_kwh, 392.89);
    }
    EXPECT_THAT(country_intensity("World", 2040).value_or(CountryIntensity{}).source,
                HasSubstr("World, 2025"));
}

TEST(RatedWatts, AreThoseOfTheModelThatIsMeantOrNone) {
    EXPECT_EQ(rated_watts("NVIDIA A100-SXM4-80GB"), 400);
    EXPECT_EQ(rated_watts("NVIDIA GeForce GTX 1080 Ti"), 250);
    EXPECT_EQ(rated_watts("t4"), 70);
    EXPECT_EQ(rated_watts("A100"), std::nullopt);
    EXPECT_EQ(rated_watts("NVIDIA L40"), std::nullopt);
}

TEST(RatedWatts, OfAVariantAreItsOwnOrNone) {
    const std::vector<std::pair<const char*, std::optional<double>>> cases{
        {"NVIDIA H100 80GB HBM3", 700},
        {"NVIDIA H100 80GB HBM3 MIG 1g.10gb", 700},
        {"NVIDIA H100 PCIe", 350},
        {"NVIDIA H100 NVL", 400},
        {"NVIDIA H200", 700},
        {"NVIDIA H200 NVL", 600},
        {"NVIDIA B200", 1000},
        {"NVIDIA GH200 480GB", 900},
        {"NVIDIA GH200 144G HBM3e", 900},
        {"NVIDIA A100 80GB PCIe", 300},
        {"NVIDIA GeForce RTX 3090 Ti", 450},
        {"NVIDIA GeForce RTX 3090", 350},
        {"AMD Instinct MI250X", 560},
        {"AMD Instinct MI300X OAM", 750},
        {"AMD Instinct MI300A", {}},
        {"NVIDIA GeForce RTX 4090 Laptop GPU", {}},
        {"NVIDIA GeForce RTX 4090 D", {}},
        {"NVIDIA RTX A5000 Laptop GPU", {}},
        {"Tesla V100-SXM3-32GB", {}},
        {"Tesla V100S-PCIE-32GB", {}},
        {"NVIDIA", {}}};
    for (const auto& [name, watts] : cases) EXPECT_EQ(rated_watts(name), watts) << name;
}

TEST(CloudPrices, OfAVariantAreItsOwnOrNone) {
    const std::vector<CloudPrice> built_in = pricing_of({}).cloud_prices;
    const std::vector<CloudPrice> own{{"H100"}, {"H100 NVL"}, {"RTX 4090"}};
    const auto row = [](const std::vector<CloudPrice>& prices, const char* device) {
        const CloudPrice* price = find_price(prices, device);
        return price != nullptr ? price->device : "none";
    };

    EXPECT_EQ(row(built_in, "NVIDIA H100 80GB HBM3"), "H100 SXM");
    EXPECT_EQ(row(built_in, "H100"), "H100 SXM");
    EXPECT_EQ(row(built_in, "NVIDIA A100-SXM4-80GB MIG 1g.10gb"), "A100 SXM 80GB");
    EXPECT_EQ(row(built_in, "A100 40GB"), "A100 SXM 40GB");
    for (const char* other : {"NVIDIA H100 PCIe", "NVIDIA H100 NVL", "NVIDIA A100 80GB PCIe",
                              "A100", "NVIDIA L40S", ""}) {
        EXPECT_EQ(row(built_in, other), "none") << other;
    }
    EXPECT_EQ(row(own, "NVIDIA H100 PCIe"), "H100");
    EXPECT_EQ(row(own, "NVIDIA H100 NVL"), "H100 NVL");
    EXPECT_EQ(row(own, "NVIDIA GeForce RTX 4090 Laptop GPU"), "none");
}

}  // namespace
}  // namespace berth::analysis
