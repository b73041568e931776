// Quantities, durations, times, documents and node constraints.

#include <fmt/format.h>

#include "model/api/constraints.h"
#include "model/api/sparse.h"
#include "model/api/time.h"
#include "model/text/json.h"
#include "tests/unit/model/support.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using testing::HasSubstr;

template <typename Result>
using Table = std::vector<std::pair<std::string, Result>>;

TEST(Resources, KeepAnInventedNameWhenItsFirstOwnerHasGone) {
  Resources sum = {{"cpu", 1}};
  for (int i = 0; i < 2; ++i) sum += Resources{{"example.com/a-long-invented-name"s, 2}, {"b", 1}};
  const Resources copy = std::exchange(sum, {});
  EXPECT_EQ(copy.ToString(), "b=2m, cpu=1m, example.com/a-long-invented-name=4m");
  EXPECT_EQ(copy, (Resources{{"example.com/a-long-invented-name", 4}, {"cpu", 1}, {"b", 2}}));
  EXPECT_LT((Resources{{"b", 9}}), (Resources{{"cpu", 1}}));
}

TEST(Quantity, ReadsEveryKubernetesForm) {
  for (const auto& [text, millis] : Table<Amount>{{"8", 8000},
                                                  {"+1.5", 1500},
                                                  {"1.", 1000},
                                                  {".5", 500},
                                                  {"250m", 250},
                                                  {"1n", 1},
                                                  {"1001u", 2},
                                                  {"1k", 1'000'000},
                                                  {"1E3", 1'000'000},
                                                  {"1e-2", 10},
                                                  {"1Ki", 1'024'000},
                                                  {"0e999999999999", 0},
                                                  {"-0", 0},
                                                  {"1E", kMaxAmount}}) {
    EXPECT_EQ(ParseAmount("cpu", text), millis) << text;
  }
  EXPECT_EQ(ParseAmount("memory", "1.5Gi"), 1536 << 20);
  EXPECT_EQ(ParseAmount("memory", "100m"), 1);
  EXPECT_EQ(ParseAmount("memory", "8Ei"), kMaxAmount);
}

TEST(Quantity, RefusesWhatKubernetesDoes) {
  for (const char* text :
       {"", ".", "m", "1K", "1e", "1 Gi", "1GiB", "1,5", "0x10", "--1", "1e1.5"}) {
    EXPECT_THAT(ErrorOf([&] { ParseAmount("cpu", text); }), HasSubstr("not a quantity")) << text;
  }
  EXPECT_THAT(ErrorOf([] { ParseAmount("cpu", "-1n"); }), HasSubstr("negative"));
}

TEST(Quantity, ReadsBackWhatItWrites) {
  for (const char* resource : {"cpu", "memory"}) {
    for (Amount amount = 0; amount < kMaxAmount; amount = amount * 4 + (amount % 3 == 0 ? 1 : 0)) {
      EXPECT_EQ(ParseAmount(resource, FormatAmount(resource, amount)), amount);
    }
  }
  EXPECT_EQ(Amounts("cpu: 0.5, memory: 1.5Gi").ToString(), "cpu=500m, memory=1536Mi");
}

TEST(Duration, ReadsUnitsAndBareSeconds) {
  for (const auto& [text, length] : Table<Duration>{{"90", 90s},
                                                    {"0", 0s},
                                                    {"1.5h", 90min},
                                                    {"1h 30m", 90min},
                                                    {"2d", 48h},
                                                    {"1m250ms", 60'250ms},
                                                    {"0.0001", 1ms}}) {
    EXPECT_EQ(ParseDuration(text), length) << text;
    EXPECT_EQ(ParseDuration(FormatDuration(length)), length);
  }
  for (const char* text : {"", "h", "-1s", "1h30", "1w", "1..5s", "1M"}) {
    EXPECT_THAT(ErrorOf([&] { ParseDuration(text); }), HasSubstr("not a duration")) << text;
  }
  EXPECT_THAT(ErrorOf([] { ParseDuration("99999999999999999999d"); }), HasSubstr("limit of 3650d"));
}

TEST(Time, ReadsRfc3339) {
  for (const auto& [text, utc] :
       Table<std::string>{{"2030-01-31", "2030-01-31T00:00:00Z"},
                          {"2028-02-29t23:59:59.1239z", "2028-02-29T23:59:59.123Z"},
                          {"2030-01-01T00:30:00+01:00", "2029-12-31T23:30:00Z"},
                          {"1969-12-31 18:00:00.5-05:30", "1969-12-31T23:30:00.500Z"}}) {
    EXPECT_EQ(FormatTime(ParseTime(text)), utc);
  }
  EXPECT_EQ(ParseTime("2030-01-31T12:00:00+0130"), ParseTime("2030-01-31T10:30:00Z"));
  for (const char* text : {"", "2030-02-29", "2030-00-01", "2030-01-31T12:00:00", "01/02/2030",
                           "2030-01-31T24:00:00Z", "2030-01-31T12:00:00Zx"}) {
    EXPECT_THAT(ErrorOf([&] { ParseTime(text); }), HasSubstr("not a time")) << text;
  }
}

std::string AsJson(std::string_view text) { return Json(Document::Parse(text).root()).text(); }

std::string RefusalOfValue(std::string_view text) {
  return ErrorOf([&] { Document::Parse(text); });
}

std::string Utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : u"\uFEFF" + std::u16string(text)) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(Document, ReadsFilesAsPeopleSaveThem) {
  for (const std::string& text :
       {"a: é😀\nb: [1.50, true]\n"s, "\xEF\xBB\xBF"s + "a: é😀\r\nb:\r\n- 1.50\r\n- true\r\n",
        "a: é😀\rb: [1.50, true]"s, "---\n# note\na: 'é😀'\nb: [1.50, true]\n---\n"s,
        "{\n\t\"a\": \"\\u00e9\\ud83d\\ude00\",\r\n\t\"b\": [1.50, true]}"s,
        Utf16(u"a: é😀\r\nb: [1.50, true]", false), Utf16(u"a: é😀\nb: [1.50, true]", true)}) {
    EXPECT_EQ(AsJson(text), R"({"a":"é😀","b":[1.50,true]})") << text;
  }
}

TEST(Document, ReadsSeveralDocuments) {
  EXPECT_EQ(Document::ParseAll("a: 1\n---\n---\nb: 2").size(), 2);
  EXPECT_EQ(Document::ParseAll("{\"a\": 1}\n{\"b\": 2}").size(), 2);
  EXPECT_THAT(RefusalOfValue("a: 1\n---\nb: 2"), HasSubstr("line 3: expected one document"));
  EXPECT_FALSE(Document::Parse("# nothing").root());
}

TEST(Document, ExpandsAliasesAndMerges) {
  EXPECT_EQ(AsJson("[&a {x: 1, y: 2}, {<<: *a, y: &b [3]}, *b]"),
            R"([{"x":1,"y":2},{"y":[3],"x":1},[3]])");
  EXPECT_THAT(RefusalOfValue("[&a {x: 1}, {<<: *a, y: 2, y: 3}]"), HasSubstr("y: is given twice"));
  EXPECT_THAT(RefusalOfValue("&a [*a]"), HasSubstr("itself"));
}

TEST(Document, BoundsAliasExpansion) {
  std::string bomb = "a0: &a0 [x, x]\n";
  for (int i = 1; i < 40; ++i) bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(RefusalOfValue(bomb), HasSubstr("aliases expand past the limit"));
  std::string long_texts = "[&a " + std::string(20'000, 'x');
  for (int i = 0; i < 1000; ++i) long_texts += ", *a";
  EXPECT_THAT(RefusalOfValue(long_texts + "]"), HasSubstr("aliases expand past the limit"));
}

TEST(Document, BoundsDepth) {
  const auto nested = [](size_t depth, std::string_view core) {
    return std::string(depth, '[').append(core).append(depth, ']');
  };
  for (const std::string_view core : {"1", "yaml"}) {
    EXPECT_EQ(RefusalOfValue(nested(100, core)), "accepted");
    EXPECT_THAT(RefusalOfValue(nested(101, core)), HasSubstr("deeper than the limit of 100"));
  }
  EXPECT_THAT(ErrorOf([&] { Document::ParseJson(nested(1'000'000, "")); }), HasSubstr("deeper"));
}

TEST(Document, ChecksTheEncodingOfJsonAtEveryOffset) {
  for (std::string pad; pad.size() < 20; pad += 'a') {
    EXPECT_EQ(Document::ParseJson('"' + pad + "\u00e9 or so\"").root().text(),
              pad + "\u00e9 or so");
    EXPECT_THAT(ErrorOf([&] { Document::ParseJson('"' + pad + "\xc3 or so\""); }),
                HasSubstr("UTF-8"));
  }
}

TEST(Document, NamesTheLineOfWhatIsWrong) {
  EXPECT_THAT(RefusalOfValue("a: 1\nb: [2\nc: 3"), HasSubstr("line 3: not YAML or JSON"));
  EXPECT_THAT(RefusalOfValue("a: 1\nb: \xFF"), HasSubstr("line 2: the text is not valid UTF-8"));
  EXPECT_THAT(RefusalOfValue(","), HasSubstr("line 1: not YAML or JSON"));
  for (const char* text : {"a:\n  - {b: 1,\n     b: 2}", "{\"a\":\n[{\"b\": 1,\n\"b\": 2}]}"}) {
    EXPECT_EQ(ErrorOf([&] { Document::Parse(text).root()["a"].at(0).ExpectMap(); }),
              "line 3: a[0].b: is given twice");
  }
}

TEST(Document, NamesWhatPastingLeftBehind) {
  EXPECT_THAT(RefusalOfValue("```yaml\na: 1\n```"), HasSubstr("remove the ```"));
  EXPECT_THAT(RefusalOfValue("a:\u00A01\nb: 2"), HasSubstr("no-break space"));
  EXPECT_THAT(RefusalOfValue("a:\n\tb: 1\n\tc: 2"), HasSubstr("not tabs"));
  EXPECT_THAT(RefusalOfValue("// note\n{\n\"a\": 1}"), HasSubstr("begins with #"));
}

TEST(Document, NumbersMustBeWholeAndInRange) {
  const Document document = Document::Parse("['7', +7, 7.5, 11, nan, +-7, 7x]");
  EXPECT_EQ(document.root().at(0).AsInteger(0, 10), 7);
  EXPECT_EQ(document.root().at(1).AsInteger(0, 10), 7);
  for (size_t i = 2; i < document.root().size(); ++i) {
    EXPECT_THAT(ErrorOf([&] { document.root().at(i).AsInteger(-10, 10); }),
                HasSubstr("expected a whole number from -10 to 10"));
  }
}

TEST(Sparse, BehavesAsItsValueWhetherOrNotThatIsKept) {
  const Sparse<std::string> unset;
  Sparse<std::string> edited = unset;
  edited.Edit() = "a";
  const Sparse<std::string> copy = edited;
  edited.Edit().clear();

  EXPECT_EQ(*unset, "");
  EXPECT_EQ(*copy, "a");
  EXPECT_TRUE(edited == unset);
  EXPECT_TRUE(unset < copy);
  EXPECT_TRUE(copy == "a"s);
}

TEST(Constraints, FollowEachOperatorOfNodeAffinity) {
  const Labels labels = {{"model", "A100"}, {"gpus", "8"}};
  const std::vector<std::pair<NodeRequirement, bool>> rows = {
      {{"model", "In", {"T4", "A100"}}, true},
      {{"absent", "In", {""}}, false},
      {{"model", "NotIn", {"A100"}}, false},
      {{"absent", "NotIn", {"x"}}, true},
      {{"model", "Exists"}, true},
      {{"model", "DoesNotExist"}, false},
      {{"gpus", "Gt", {"7"}}, true},
      {{"gpus", "Lt", {"8"}}, false},
      {{"model", "Gt", {"0"}}, false},
      {{"metadata.name", "In", {"n1"}, true}, true}};
  for (const auto& [requirement, met] : rows) {
    EXPECT_EQ((Constraints{.affinity = {{requirement}}}.Selects("n1", labels)), met)
        << requirement.key << ' ' << requirement.op;
  }
  const NodeRequirement yes = rows[0].first;
  const NodeRequirement no = rows[1].first;
  EXPECT_TRUE((Constraints{.affinity = {{no}, {yes}}}.Selects("n1", labels)));
  EXPECT_FALSE((Constraints{.affinity = {{yes, no}, {}}}.Selects("n1", labels)));
  EXPECT_FALSE((Constraints{{{"model", "T4"}}, {{yes}}}.Selects("n1", labels)));
}

TEST(Constraints, TolerateTaintsAsKubernetesDoes) {
  const Taint taint{"gpu", "yes", "NoSchedule"};
  const std::vector<std::pair<Toleration, bool>> rows = {
      {{"gpu", "", "yes"}, true}, {{"gpu", "Equal", "no"}, false},
      {{"gpu", "Exists"}, true},  {{"", "Exists"}, true},
      {{"cpu", "Exists"}, false}, {{"gpu", "Exists", "", "NoExecute"}, false}};
  for (const auto& [toleration, tolerated] : rows) {
    EXPECT_EQ(Constraints{.tolerations = {toleration}}.Tolerates(taint), tolerated);
  }
  EXPECT_TRUE(Constraints().Tolerates({"gpu", "yes", "PreferNoSchedule"}));
}

TEST(Constraints, CompareATaintsNumberWithATolerations) {
  const auto tolerates = [](const char* op, const char* bound, const char* value) {
    return Toleration{"sla", op, bound}.Tolerates({"sla", value, "NoSchedule"});
  };
  EXPECT_TRUE(tolerates("Gt", "900", "950"));
  EXPECT_TRUE(tolerates("Lt", "1000", "-5"));
  EXPECT_FALSE(tolerates("Gt", "950", "950"));
  EXPECT_FALSE(tolerates("Lt", "950", "950"));
  EXPECT_FALSE(tolerates("Gt", "900", "0950"));
  EXPECT_FALSE(tolerates("Gt", "900", "high"));
}

TEST(Constraints, KnowTheTaintsThatPass) {
  for (const char* key :
       {"karpenter.sh/disrupted", "karpenter.sh/unregistered", "readiness.k8s.io/cni",
        "startup-taint.cluster-autoscaler.kubernetes.io/driver", "ToBeDeletedByClusterAutoscaler",
        "node.cilium.io/agent-not-ready"}) {
    EXPECT_TRUE(Taint{key}.IsPassing()) << key;
  }
  for (const char* key : {"nvidia.com/gpu", "node-role.kubernetes.io/control-plane"}) {
    EXPECT_FALSE(Taint{key}.IsPassing()) << key;
  }
}

}  // namespace
}  // namespace orslot
