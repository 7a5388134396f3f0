#include "arenaplan/formats/replay_json.h"

#include "formats/samples.h"

namespace arenaplan::test {
namespace {

Result<std::vector<ReplayPlan>> read_plan(const std::string& plan) {
  return read_replay_json(R"({"arenaplan_replay": 1, "plans": [)" + plan + "]}");
}

Result<std::vector<ReplayPlan>> read_request(const std::string& request) {
  return read_plan(R"({"requests": [{"size": 1}, )" + request + "]}");
}

TEST(ReplayJson, TheSampleOfVersionOneIsReadAndWrittenAsItIs) {
  const std::string content = sample("replay_v1.json");
  const std::vector<ReplayPlan> plans = {
      {0xfedcba9876543210, {{4096, 2, 0}, {1000, 3, 4160}, {.size = 40}}}};
  EXPECT_EQ(must(read_replay_json(content)), plans);
  EXPECT_EQ(write_replay_json(plans), content);
  EXPECT_TRUE(must(read_replay_json(write_replay_json({}))).empty());
}

TEST(ReplayJson, AnotherKindOfFileOrANewerVersionIsNamed) {
  EXPECT_TRUE(fails_with(read_replay_json(R"({"arenaplan_plan": 1})"), {"a plan, not a replay"}));
  EXPECT_TRUE(fails_with(read_replay_json(R"({"arenaplan_replay": 2})"), {"version 2", "upgrade"}));
}

TEST(ReplayJson, APlanHasUpTo65536Requests) {
  std::string requests = R"({"size": 1})";
  for (int count = 2; count < 65'536; ++count) requests += R"(,{"size":1})";
  EXPECT_EQ(must(read_request(requests))[0].requests.size(), 65'536U);
  EXPECT_TRUE(fails_with(read_request(requests + R"(,{"size":1})"), {"plans[0]", "limit"}));
}

TEST(ReplayJson, AnErrorNamesThePlaceAndTheCause) {
  for (const std::string key : {"", "12g", "-1", "10000000000000000"}) {
    EXPECT_TRUE(fails_with(read_plan(R"({"key": ")" + key + R"(", "requests": []})"),
                           {"plans[0].key", "hexadecimal"}));
  }
  const std::pair<std::string, std::string> cases[] = {
      {R"({})", "'size' is missing"},
      {R"({"size": -1})", "negative"},
      {R"({"size": 1e13})", "2^40"},
      {R"({"size": 1, "fred": 2})", "did you mean 'freed'"},
      {R"({"size": 1, "freed": 1})", "from 2 to 2"},
      {R"({"size": 1, "freed": 3})", "from 2 to 2"},
      {R"({"size": 1, "freed": 4294967298})", "too large"},
      {R"({"size": 1, "offset": 0})", "outlives the run"},
      {R"({"size": 1, "freed": 2, "offset": 1e13})", "2^40"}};
  for (const auto& [request, cause] : cases) {
    EXPECT_TRUE(fails_with(read_request(request), {"plans[0]", "requests[1]", cause}));
  }
}

}  // namespace
}  // namespace arenaplan::test
