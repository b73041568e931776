#include <fmt/format.h>

#include <fstream>
#include <sstream>

#include "tests/unit/model/support.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;
using Tenancy = Demand::Tenancy;
using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

std::string Refusal(std::string_view text, const RequestOptions& options = {}) {
  return ErrorOf([&] { ParseRequest(text, options); });
}

std::string Numbered(std::string_view pattern, int count) {
  std::string text;
  for (int i = 0; i < count; ++i) text += fmt::format(fmt::runtime(pattern), i);
  return text;
}

std::vector<std::string> ListedLabels(std::string_view text) {
  std::vector<std::string> labels;
  for (const Mix& mix : Parsed(text).listed) labels.push_back(mix.label);
  return labels;
}

TEST(Request, EveryExampleIsReadOrRefusedAsItSays) {
  std::stringstream text;
  text << std::ifstream(ORSLOT_SOURCE_DIR "/tests/request_examples.yaml").rdbuf();
  const Document examples = Document::Parse(text.str());
  ASSERT_GT(examples.root().size(), 50);
  for (const Value example : examples.root()) {
    const std::string request = example["request"].str();
    SCOPED_TRACE(request);
    if (example["error"]) {
      EXPECT_THAT(Refusal(request), HasSubstr(example["error"].str()));
      continue;
    }
    std::vector<std::string> expected;
    std::vector<std::string> shapes;
    for (const Value shape : example["shapes"]) expected.push_back(shape.str());
    for (const Shape& shape : Parsed(request).shapes) {
      shapes.push_back(shape.label + ": " + shape.resources.ToString());
    }
    EXPECT_EQ(shapes, expected);
  }
}

TEST(Request, KeepsEachFieldOfAShape) {
  const Request request = ParseRequest(R"(
    - {label: a, resources: {}, nodeSelector: {model: A100}, env: {N: 8}, image: x, duration: 90,
       after: 10m, weight: 2, tolerations: [{key: k, effect: NoExecute, tolerationSeconds: 5}]}
    - {label: b, resources: {}})",
                                       {.duration = 2h});
  const Shape& shape = request.shapes[0];
  EXPECT_EQ(
      *shape.settings,
      (Settings{{{"model", "A100"}}, {{"k", "Equal", "", "NoExecute", 5}}, {{"N", "8"}}, "x"}));
  EXPECT_EQ(shape.duration, 90s);
  EXPECT_EQ(shape.after, 10min);
  EXPECT_EQ(shape.weight, 2);
  EXPECT_EQ(request.shapes[1].duration, 2h);
  EXPECT_EQ(request.select, "preferred");
}

TEST(Request, ListsFewMixesWithTheMostSlotsFirst) {
  const std::string slots = "slots: [{label: a, resources: {}}, {label: b, resources: {}}]}";
  EXPECT_THAT(ListedLabels("{count: {max: 2}, " + slots),
              ElementsAre("a=2", "a=1,b=1", "b=2", "a", "b"));
  EXPECT_THAT(ListedLabels("{count: 900, mix: false, " + slots), ElementsAre("a=900", "b=900"));
  EXPECT_THAT(ListedLabels("{count: 900, " + slots), ElementsAre());
}

TEST(Request, MixesOnlyShapesWhoseSettingsAgree) {
  EXPECT_THAT(ListedLabels(R"({count: 2, slots: [
      {label: a, resources: {}, tolerations: [{key: x}, {key: y}]},
      {label: b, resources: {}},
      {label: c, resources: {}, tolerations: [{key: y, operator: Equal}, {key: x}]}]})"),
              ElementsAre("a=2", "a=1,c=1", "b=2", "c=2"));
}

TEST(Request, NamesTheLimitThatItPasses) {
  const std::string shape = "- {{label: s{}, resources: {{}}}}\n";
  EXPECT_EQ(Parsed(Numbered(shape, 64)).listed.size(), 64);
  EXPECT_THAT(Refusal(Numbered(shape, 65)), HasSubstr("65 shapes; the limit is 64"));
  EXPECT_THAT(Refusal(Numbered("- {{label: s{0}, resources: {{a.io/r{0}: 1}}}}\n", 17)),
              HasSubstr("17 resources; the limit is 16"));
  EXPECT_THAT(Refusal(std::string(65'537, ' ')), HasSubstr("the limit is 65536"));
  EXPECT_THAT(Refusal("resources: " + Numbered("[{{type: slot, count: 1, with: ", 17) + "[core]" +
                      Numbered("}}]", 17)),
              HasSubstr("deeper than the limit of 16"));
  EXPECT_THAT(Refusal("resources: " + Numbered("[{{type: slot, count: 1024, with: ", 9) +
                      "[{type: memory, count: 1}]" + Numbered("}}]", 9)),
              HasSubstr("more than the limit"));
}

TEST(UseGpu, FollowsEachRule) {
  struct Row {
    std::optional<bool> use_gpu;
    std::string resources;
    std::string outcome;  // The resources, or a part of the error.
  };
  const std::vector<Row> rows = {
      {std::nullopt, "cpu: 1", "cpu=1"},
      {std::nullopt, "gpu: 0", "nvidia.com/gpu=0"},
      {std::nullopt, "gpu: 2", "nvidia.com/gpu=2"},
      {true, "cpu: 1", "cpu=1, nvidia.com/gpu=1"},
      {true, "GPU: 2", "nvidia.com/gpu=2"},
      {true, "gpu: 0.5", "nvidia.com/gpu=500m"},
      {true, "gpu: 0", "use-gpu is \"true\", but this shape asks for 0 of nvidia.com/gpu"},
      {true, "gpu: 1.5", "a fraction below 1 or a whole number, not \"1.5\""},
      {true, "gpu: -1", "\"-1\" is negative"},
      {false, "cpu: 1", "cpu=1"},
      {false, "gpu: 0", "nvidia.com/gpu=0"},
      {false, "gpu: 0.5", "use-gpu is \"false\", but this shape asks for 0.5 of nvidia.com/gpu"},
      {false, "gpu: 1", "use-gpu is \"false\", but this shape asks for 1 of nvidia.com/gpu"},
  };
  for (const auto& [use_gpu, resources, outcome] : rows) {
    SCOPED_TRACE(resources);
    const std::string text = "[{label: a, resources: {" + resources + "}}]";
    const RequestOptions options{.use_gpu = use_gpu};
    if (outcome.find('=') == std::string::npos) {
      EXPECT_THAT(Refusal(text, options), HasSubstr(outcome));
    } else {
      EXPECT_EQ(ParseRequest(text, options).listed[0].demand.total.ToString(), outcome);
    }
  }
}

TEST(UseGpu, AppliesToPlainPodsAndJobspecs) {
  EXPECT_EQ(PlainRequest({}).listed[0].demand.total, Resources());
  EXPECT_EQ(PlainRequest({.use_gpu = true}).listed[0].demand.total, Amounts("gpu: 1"));
  EXPECT_EQ(
      ParseRequest("resources: [{type: core, count: 2}]", {.use_gpu = true}).listed[0].demand.total,
      Amounts("cpu: 2, gpu: 1"));
}

std::string Vertex(std::string_view type, std::string_view count, std::string_view with) {
  return fmt::format("{{type: {}, count: {}, with: [{}]}}", type, count, with);
}

Request Jobspec(const std::string& resources) {
  return Parsed("{version: 1, resources: [" + resources + "]}");
}

const std::string kCores = "{type: core, count: 4}";

TEST(Jobspec, EqualCountsMixAndOthersKeepTheirOwn) {
  const Request equal = Jobspec(Vertex("or_slot", "3", kCores) + "," + Vertex("slot", "3", kCores));
  EXPECT_EQ(equal.select, "densest");
  EXPECT_EQ(equal.listed.size(), 4);
  EXPECT_EQ(equal.listed[1].demand.total, Amounts("cpu: 12"));
  for (const std::string& first :
       {Vertex("or_slot", "1", kCores), Vertex("xor_slot", "3", kCores)}) {
    const Request own = Jobspec(first + "," + Vertex("or_slot", "3", kCores));
    EXPECT_EQ(own.select, "preferred");
    ASSERT_EQ(own.listed.size(), 2);
    EXPECT_EQ(own.listed[0].label, "default");
    EXPECT_EQ(own.listed[1].demand.total, Amounts("cpu: 12"));
  }
}

TEST(Jobspec, ASocketIsHeldWholeOnlyInsideASlot) {
  const auto parts = [](const std::string& text) { return Jobspec(text).listed[0].demand.parts; };
  EXPECT_THAT(parts(Vertex("slot", "2", Vertex("socket", "1", kCores))),
              ElementsAre(FieldsAre(Amounts("cpu: 4"), _, Tenancy::kWhole, 2)));
  EXPECT_THAT(parts(Vertex("slot", "1", Vertex("socket", "2, exclusive: false", kCores))),
              ElementsAre(FieldsAre(Amounts("cpu: 4"), _, Tenancy::kApart, 2)));
  EXPECT_THAT(parts(Vertex("socket", "1", Vertex("slot", "3", kCores))),
              ElementsAre(FieldsAre(Amounts("cpu: 12"), _, Tenancy::kApart, 1)));
  EXPECT_THAT(parts(Vertex("socket", "2", Vertex("slot", "3", kCores))),
              ElementsAre(FieldsAre(Amounts("cpu: 12"), _, Tenancy::kApart, 2)));
}

TEST(Jobspec, SeveralNodesAreWorkers) {
  const Request shared =
      Jobspec(Vertex("rack", "1", Vertex("node", "3", Vertex("slot", "2", kCores))));
  EXPECT_EQ(shared.nodes, 3);
  EXPECT_EQ(shared.nodes_within, "rack");
  EXPECT_EQ(shared.listed[0].demand.total, Amounts("cpu: 8"));
  EXPECT_TRUE(shared.listed[0].demand.one_per_node);
  EXPECT_FALSE(shared.listed[0].demand.exclusive());

  const Request whole = Jobspec(Vertex("slot", "3", Vertex("node", "2", kCores)));
  EXPECT_EQ(whole.nodes, 6);
  EXPECT_TRUE(whole.listed[0].demand.whole_node);
}

TEST(Jobspec, ReadsRangesAndDurations) {
  const Request range =
      Jobspec(Vertex("slot", "{min: 2, max: 5, operator: +, operand: 1}", kCores));
  EXPECT_EQ(range.min_slots, 2);
  EXPECT_EQ(range.max_slots, 5);
  const std::string spec = "{resources: [" + kCores + "], attributes: {system: {duration: ";
  EXPECT_EQ(Parsed(spec + "90.5}}}").shapes[0].duration, 90'500ms);
  EXPECT_EQ(Parsed(spec + "0}}}").shapes[0].duration, std::nullopt);
}

}  // namespace
}  // namespace orslot
