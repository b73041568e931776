#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "codec/allocation_object.h"
#include "codec/cluster_file.h"
#include "codec/config_file.h"
#include "codec/namespace_reader.h"
#include "codec/node_reader.h"
#include "codec/pod_reader.h"
#include "codec/stored.h"
#include "model/text/error.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

const char* const kGpu = "nvidia.com/gpu";

template <typename Read>
std::string ErrorOf(Read read) {
  try {
    read();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

Pod NewPod(const std::string& annotations, const std::string& spec) {
  const Document pod = Document::Parse("{metadata: {name: p, annotations: {" + annotations +
                                       "}}, spec: " + spec + "}");
  return PodReader({kGpu}).ReadNew(pod.root(), "ns");
}

TEST(EffectiveRequests, FollowKubernetesFormula) {
  const auto of = [](int cores) {
    return "{name: c" + std::to_string(cores) +
           ", resources: {requests: {cpu: " + std::to_string(cores) + "}}";
  };
  const auto plain = [&](int cores) { return of(cores) + "}"; };
  const auto sidecar = [&](int cores) { return of(cores) + ", restartPolicy: Always}"; };
  const std::string resized =
      "containerStatuses: [{name: c4, resources: {requests: {cpu: 2}}, allocatedResources: {cpu: "
      "3}}]";
  const std::vector<std::pair<std::string, int>> cases = {
      {"containers: [" + plain(1) + "," + plain(2) + "]}", 3},
      {"initContainers: [" + plain(10) + "," + plain(9) + "], containers: [" + plain(4) + "]}", 10},
      {"initContainers: [" + sidecar(1) + "," + plain(5) + "," + sidecar(2) + "], containers: [" +
           plain(2) + "]}",
       6},
      {"initContainers: [" + plain(5) + "," + sidecar(3) + "], containers: [" + plain(4) + "]}", 7},
      {"overhead: {cpu: 1}, resources: {requests: {cpu: 8}}, containers: [" + plain(2) + "]}", 9},
      {"containers: [{name: c, resources: {limits: {cpu: 5}}}]}", 5},
      {"containers: [" + plain(4) + "]}, status: {" + resized + "}", 4},
      {"containers: [" + plain(4) + "]}, status: {" + resized +
           ", conditions: [{type: PodResizePending, reason: Infeasible}]}",
       3}};
  for (const auto& [fields, cores] : cases) {
    const Document pod =
        Document::Parse("{metadata: {name: p}, spec: {nodeName: n, " + fields + "}");
    EXPECT_EQ(PodReader({kGpu}).Read(pod.root()).requests,
              (Resources{{"cpu", cores * kUnit}, {"pods", kUnit}}))
        << fields;
  }
}

TEST(Delivery, ReplacesWhatTheShapeNamesAndKeepsLimitsInStep) {
  const Pod pod = NewPod(
      "or_slot: '[{label: g, resources: {cpu: 8, gpu: 1}}, {label: c, resources: {cpu: 1, memory: "
      "4Gi}}]'",
      "{containers: [{name: c, resources: {requests: {cpu: 2, memory: 1Gi, nvidia.com/gpu: 4},"
      " limits: {cpu: 2, memory: 2Gi, nvidia.com/gpu: 4}}}]}");
  const Delivery gpu = Deliver(*pod.requirements, pod.requirements->request->listed[0], {});
  EXPECT_EQ(gpu.resources.requests.ToString(), "cpu=8, memory=1Gi, nvidia.com/gpu=1");
  EXPECT_EQ(gpu.resources.limits.ToString(), "cpu=8, memory=2Gi, nvidia.com/gpu=1");
  const Delivery cpu = Deliver(*pod.requirements, pod.requirements->request->listed[1], {});
  EXPECT_EQ(cpu.resources.requests.ToString(), "cpu=1, memory=4Gi");
  EXPECT_EQ(cpu.resources.limits.ToString(), "cpu=1, memory=4Gi");
  EXPECT_EQ(cpu.devices, Delivery::Devices::kNone);
  EXPECT_FALSE(CanChangeInPlace(*pod.requirements, gpu, cpu));
}

TEST(PodAnnotations, NameWhatIsWrong) {
  const std::string slot = "or_slot: '[{label: a, resources: {cpu: 1}}]', ";
  const std::string one = "{containers: [{name: main}]}";
  for (const auto& [annotations, cause] : std::vector<std::pair<std::string, std::string>>{
           {"orslot.io/or-slot: x", R"(did you mean "orslot.io/or_slot")"},
           {slot + "orslot.io/container: mian", R"(did you mean "main")"},
           {slot + "orslot.io/wait-timeout: soon", "not a duration"},
           {slot + "orslot.io/workers: '0'", "from 1 to 10000"},
           {slot + "orslot.io/group: g", "needs orslot.io/workers"},
           {slot + "orslot.io/or_slot: '[]'", "differ"},
           {"or_slot: '{slots: [{label: a, resources: {}}], select: fastets}'", R"("fastest")"},
           {"or_slot: [{label: a}]", "value is text"}}) {
    EXPECT_THAT(ErrorOf([&, &annotations = annotations] { NewPod(annotations, one); }),
                HasSubstr(cause));
  }
  EXPECT_THAT(
      ErrorOf([&] { NewPod(slot, "{resources: {requests: {cpu: 2}}, containers: [{name: c}]}"); }),
      HasSubstr("spec.resources"));
}

// These texts are what version 1 stored. They must open in every later release.
TEST(StoredFormats, VersionOneOpens) {
  const std::string grant_text =
      R"({"v":1,"uid":"u","shape":"gpu=1,cpu=2","at":"2030-01-31T12:00:00.250Z",)"
      R"("resources":{"cpu":"8","memory":"16Gi","nvidia.com/gpu":"500m","pods":"1"},)"
      R"("duration":"1h30m","sockets":[{"socket":1,"resources":{"cpu":"8"},"whole":true}],)"
      R"("cards":[{"card":3,"thousandths":500}],"wholeNode":true})";
  const Grant grant = DecodeGrant(grant_text, "u").value();
  EXPECT_EQ(grant.duration, 90min);
  EXPECT_EQ(grant.footprint.total[kGpu], 500);
  EXPECT_THAT(grant.footprint.cards, ElementsAre(Footprint::CardShare{3, 500}));
  EXPECT_EQ(EncodeGrant(grant, "u"), grant_text);
  EXPECT_FALSE(DecodeGrant(grant_text, "a copy's uid"));

  const std::string state_text =
      R"({"v":1,"since":"2030-01-31T12:00:00Z","tried":[0,63],"replacements":2,"id":"i",)"
      R"("counts":[0,1],"withheld":["nvidia.com/gpu"],"requests":{"cpu":"1"},)"
      R"("limits":{"cpu":"2"},"image":"a","selectors":["k"],"tolerations":[0]})";
  EXPECT_THAT(DecodeState(state_text).record.applied.counts, ElementsAre(0, 1));
  EXPECT_EQ(EncodeState(DecodeState(state_text)), state_text);
}

TEST(Nodes, KeepServingWithABadSetting) {
  const Document node = Document::Parse(R"(
metadata:
  name: n
  labels: {orslot.io/shared-gpus: "8"}
  annotations: {orslot.io/keywords: "biology=maybe", orslot.io/topology: "{sockets: [{core: 4}]}"}
status: {allocatable: {cpu: 4, nvidia.com/gpu: 8}})");
  const NodeSpec spec = ReadNode(node.root(), kGpu);
  EXPECT_EQ(spec.shared_gpus, 0);
  EXPECT_THAT(spec.sockets, ElementsAre(Resources{{"cpu", 4 * kUnit}}));
  EXPECT_THAT(spec.problems, ElementsAre(HasSubstr("biology=maybe"), HasSubstr("device plugin")));
}

TEST(ConfigFile, ReadsPricesAndNamesWhatIsWrong) {
  const Config config = ParseConfig(R"(
gpuResource: amd.com/gpu
prices:
  - resources: {memory: 0.5}
  - {nodeSelector: {model: fast}, resources: {gpu: 50}})");
  const Resources pod = {{"cpu", 2 * kUnit}, {"memory", Amount{4} << 30}, {"amd.com/gpu", kUnit}};
  EXPECT_EQ(FormatRate(config.scheduler.prices.RateOf(pod, {})), "24");
  EXPECT_EQ(FormatRate(config.scheduler.prices.RateOf(pod, {{"model", "fast"}})), "54");
  EXPECT_EQ(ParseConfig("# nothing\n").scheduler_name, "orslot");

  EXPECT_EQ(ErrorOf([] { ParseConfig("narrowFilter: true\nstarvationAftr: 1m"); }),
            R"(line 2: starvationAftr: unknown field; did you mean "starvationAfter"?)");
  EXPECT_THAT(ErrorOf([] { ParseConfig("reservedShare: 10"); }), HasSubstr("from 0 to 1"));
  EXPECT_THAT(ErrorOf([] { ParseConfig("prices: {cpu: -1}"); }), HasSubstr("negative"));
  EXPECT_THAT(ErrorOf([] { ParseConfig("{pinToNode: true, autoscaling: true}"); }),
              HasSubstr("pinToNode: cannot go with autoscaling"));
}

TEST(ClusterFile, RefusesWhatIsAmbiguous) {
  const std::string node = "{kind: Node, metadata: {name: n}}";
  EXPECT_EQ(ParseCluster("{kind: NodeList, items: [{metadata: {name: n}}]}", kGpu).nodes.size(), 1);
  EXPECT_THAT(ErrorOf([&] { ParseCluster(node + "\n---\n" + node, kGpu); }),
              HasSubstr("line 3: Node \"n\" is given twice"));
  EXPECT_THAT(ErrorOf([&] { ParseCluster("", kGpu); }), HasSubstr("no Node"));
}

TEST(StoredFormats, FalseIsFalse) {
  const std::optional<Grant> grant = DecodeGrant(
      R"({"v": 1, "uid": "u", "at": "2030-01-01T00:00:00Z", "wholeNode": false,
          "sockets": [{"socket": 0, "whole": false}]})",
      "u");
  EXPECT_FALSE(grant.value().footprint.whole_node);
  EXPECT_FALSE(grant.value().footprint.sockets.at(0).whole);
}

TEST(StoredFormats, ALaterVersionIsNamedAndNotGuessedAt) {
  const std::string later = R"({"v": 2, "uid": "u", "since": "2030-01-01", "at": "2030-01-01"})";
  EXPECT_THAT(ErrorOf([&] { DecodeState(later); }),
              HasSubstr("orslot.io/state is of version 2, from a later release"));
  EXPECT_THAT(ErrorOf([&] { DecodeMark(later); }), HasSubstr("orslot.io/replacing"));
  EXPECT_THAT(ErrorOf([&] { DecodeGrant(later, "u"); }), HasSubstr("orslot.io/grant"));
  EXPECT_EQ(ErrorOf([&] { DecodeGrant(later, "a copy's"); }), "no error");
}

}  // namespace
}  // namespace orslot
