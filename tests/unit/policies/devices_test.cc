// The mirror of devices and claims, on a Scheduler that hears of nothing else.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "codec/cluster_file.h"
#include "codec/device_reader.h"
#include "codec/node_reader.h"
#include "extender/kube/page.h"
#include "model/text/json.h"
#include "policies/scheduler.h"
#include "tests/unit/support/pods.h"

namespace orslot {
namespace {

using testing::HasSubstr;

DeviceClass ClassOf(std::string_view expression, std::string_view name = "gpu.nvidia.com") {
  const JsonObject cel{{"cel", JsonObject{{"expression", expression}}}};
  return ReadDeviceClass(
      Document::ParseJson(JsonObject{{"metadata", JsonObject{{"name", name}}},
                                     {"spec", JsonObject{{"selectors", JsonArray{cel}}}}}
                              .text())
          .root());
}

TEST(DeviceClass, ReadsAConjunctionOfEqualitiesHoweverItIsWritten) {
  const DeviceClass read = ClassOf(
      "(device.attributes[\"d\"]['type']=='gpu') &&\n device.driver == \"d\" && "
      "device.attributes['other.io'].count == 3");
  EXPECT_EQ(read.unread, "");
  EXPECT_EQ(read.selector, (DeviceSelector{"d", {{"type", "gpu"}, {"other.io/count", "3"}}}));
}

TEST(DeviceClass, TakesAnyOtherSelectorForAWiderOne) {
  EXPECT_EQ(ClassOf("device.driver == 'd' && device.attributes['d'].n > 3").selector,
            DeviceSelector{"d"});
  const DeviceClass either = ClassOf("device.attributes['d'].a == 'x' || true", "d");
  EXPECT_EQ(either.selector, DeviceSelector{"d"});
  EXPECT_NE(either.unread, "");
}

class DeviceMirror : public testing::Test {
 protected:
  DeviceMirror() {
    scheduler_.SetTime(ParseTime("2030-01-01"));
    scheduler_.SetDeviceClass(ClassOf("device.driver == 'gpu.nvidia.com'"));
    scheduler_.SetNode(NodeWith("n", 8));
    scheduler_.Start();
  }

  // Each device has an attribute of its own, by a name that orslot does not know.
  void Publish(const std::string& node, std::string_view devices, std::string_view more = "") {
    std::string listed;
    for (const char name : devices) {
      listed += fmt::format(
          "{{name: {0}, attributes: {{tag: {{string: {0}}}, productName: {{string: H100}}}}, "
          "capacity: {{memory: {{value: 80Gi}}}}, {1}}},",
          name, more);
    }
    scheduler_.SetSlice(ReadResourceSlice(
        Document::Parse(fmt::format("{{metadata: {{name: {0}}}, spec: {{driver: gpu.nvidia.com, "
                                    "nodeName: {0}, pool: {{name: {0}}}, devices: [{1}]}}}}",
                                    node, listed))
            .root()));
  }
  void Allocate(const std::string& claim, char device, std::vector<std::string> consumers = {}) {
    scheduler_.SetClaim({.ns = "team",
                         .name = claim,
                         .uid = claim,
                         .allocated = true,
                         .results = {{std::string("gpu.nvidia.com/n/") + device, "gpu.nvidia.com"}},
                         .node = "n",
                         .consumers = std::move(consumers)});
  }
  // "free/capacity"
  std::string Gpus() {
    scheduler_.RunToRest();
    for (const ResourceTotal& total : scheduler_.Totals()) {
      if (total.name == kGpu)
        return fmt::format("{}/{}", total.free / kUnit, total.capacity / kUnit);
    }
    return "";
  }
  AdmissionResponse Try(const std::string& request) {
    return scheduler_.Admit(ReadNewPod(PodTemplate{"pod", request}.ToJson()), {.dry_run = true});
  }

  Scheduler scheduler_{SchedulerConfig()};
};

TEST_F(DeviceMirror, NodesWithLikeDevicesAreAlikeWhateverTheirNames) {
  scheduler_.SetNode(NodeWith("m", 8));
  Publish("n", "ab");
  Publish("m", "cd");
  EXPECT_EQ(Gpus(), "4/4");
  EXPECT_EQ(scheduler_.Nodes().loads.size(), 1);
  EXPECT_TRUE(Try(Only("gpu: 2")).has_room);
}

TEST_F(DeviceMirror, AWithdrawnDeviceCountsForAsLongAsAClaimHasIt) {
  Publish("n", "ab");
  Allocate("claim", 'a');
  EXPECT_EQ(Gpus(), "1/2");
  Publish("n", "b");
  EXPECT_EQ(Gpus(), "1/2");
  scheduler_.RemoveClaim("team", "claim");
  EXPECT_EQ(Gpus(), "1/1");
}

TEST_F(DeviceMirror, ADriverThatRestartsMakesPodsWaitAndRefusesNone) {
  Publish("n", "ab");
  EXPECT_EQ(Gpus(), "2/2");
  scheduler_.RemoveSlice("n");
  const AdmissionResponse response = Try(Only("gpu: 2"));
  EXPECT_FALSE(response.has_room);
  EXPECT_EQ(response.refusal, "");
  EXPECT_THAT(Try(Only("gpu: 3")).refusal, HasSubstr("the largest has 2"));
}

TEST_F(DeviceMirror, AClaimCountsOnceFromBeforeItsPodIsSeenUntilAfterItHasGone) {
  Publish("n", "ab");
  Allocate("claim", 'a', {"uid"});
  EXPECT_EQ(Gpus(), "1/2");
  scheduler_.SetPod({.ref = {"team", "pod", "uid"}, .node = "n", .has_claims = true});
  EXPECT_EQ(Gpus(), "1/2");
  scheduler_.BeginPodList();
  scheduler_.EndPodList();
  EXPECT_EQ(Gpus(), "1/2");
  scheduler_.BeginPodList();
  scheduler_.EndPodList();
  EXPECT_EQ(Gpus(), "1/2");
  scheduler_.RemoveClaim("team", "claim");
  EXPECT_EQ(Gpus(), "2/2");
}

Pod GatedJobPod(const std::string& request, Time since) {
  Pod pod = ReadNewPod(PodTemplate{"pod", request, PodTemplate::Owner::kJob}.ToJson());
  Pending pending = *pod.pending;
  pending.gated = true;
  pending.record = {"id", {{1}}, {since}};
  pod.pending = std::make_shared<Pending>(pending);
  pod.ref.uid = "uid";
  return pod;
}

TEST_F(DeviceMirror, TheUsersOfASharedClaimAreEvictedTogether) {
  Publish("n", "a");
  Allocate("claim", 'a', {"first", "second"});
  for (const char* uid : {"first", "second"}) {
    scheduler_.SetPod({.ref = {"team", uid, uid}, .node = "n", .has_claims = true, .priority = -1});
  }
  Pod waiting = GatedJobPod(Only("gpu: 1"), scheduler_.now());
  auto in_its_shape = std::make_shared<Pending>(*waiting.pending);
  in_its_shape->record->applied.withheld = {kGpu};
  in_its_shape->record->applied.classes = Labels{{kGpu, "gpu.nvidia.com"}};
  waiting.pending = std::move(in_its_shape);
  scheduler_.SetPod(waiting);
  EXPECT_THAT(scheduler_.RunToRest(),
              testing::Contains(testing::VariantWith<action::Evict>(
                  testing::Field(&action::Evict::pods, testing::SizeIs(2)))));
}

TEST_F(DeviceMirror, ASnapshotKnowsThatEvictingOneUserOfASharedClaimFreesNothing) {
  Publish("n", "a");
  Allocate("claim", 'a', {"first", "second"});
  for (const char* uid : {"first", "second"}) {
    scheduler_.SetPod({.ref = {"team", uid, uid},
                       .node = "n",
                       .has_claims = true,
                       .priority = uid == std::string("first") ? -1 : 0});
  }
  scheduler_.SetPod(GatedJobPod(Only("gpu: 1"), scheduler_.now()));
  const auto evicts = testing::Contains(testing::VariantWith<action::Evict>(testing::_));
  ASSERT_THAT(scheduler_.RunToRest(), testing::Not(evicts));

  Scheduler estimator{SchedulerConfig()};
  estimator.Resume(scheduler_.TakeSnapshot().value());
  EXPECT_THAT(estimator.RunToRest(), testing::Not(evicts));
}

TEST_F(DeviceMirror, AWaitingPodLearnsOfACardThatComesLater) {
  scheduler_.SetPod(GatedJobPod("[{label: a, gpuMemory: 10Gi}]", scheduler_.now()));
  scheduler_.RunToRest();

  Publish("n", "a", "allowMultipleAllocations: true");
  EXPECT_THAT(scheduler_.RunToRest(),
              testing::Contains(testing::VariantWith<action::Replace>(testing::_)));
}

TEST_F(DeviceMirror, ARangeOfSlotsTakesTheMostOfTheSelectedModel) {
  Publish("n", "abc");
  const AdmissionResponse response = Try(
      "{count: {min: 1}, slots: [{label: a, resources: {gpu: 1}, device: {productName: H100}}]}");
  EXPECT_THAT(response.record.applied.counts, testing::ElementsAre(3));
  EXPECT_TRUE(response.record.adds_claim);
}

TEST_F(DeviceMirror, ATaintRuleTakesTheDevicesThatItSelectsOutOfUse) {
  Publish("n", "abc");
  const auto free_under = [&](std::string_view selector, std::string_view effect = "NoSchedule") {
    scheduler_.SetTaintRule(ReadDeviceTaintRule(
        Document::Parse(fmt::format("{{metadata: {{name: r}}, spec: {{{} taint: {{effect: {}}}}}}}",
                                    selector, effect))
            .root()));
    return Gpus().front();
  };
  EXPECT_EQ(free_under("deviceSelector: {driver: gpu.nvidia.com, pool: n, device: a},"), '2');
  EXPECT_EQ(free_under("deviceSelector: {pool: other},"), '3');
  EXPECT_EQ(free_under("deviceSelector: {driver: other},"), '3');
  EXPECT_EQ(free_under("deviceSelector: {device: a},", "None"), '3');
  EXPECT_EQ(free_under(""), '3');
  EXPECT_EQ(free_under("deviceSelector: {device: b},", "NoExecute"), '2');
  scheduler_.RemoveTaintRule("r");
  EXPECT_EQ(Gpus(), "3/3");
}

TEST_F(DeviceMirror, AMigProfileGoesByThePluginsNameAndAnyClassMayLetPodsRequestIt) {
  scheduler_.RemoveDeviceClass("gpu.nvidia.com");
  scheduler_.SetDeviceClass(ClassOf("device.driver == 'gpu.nvidia.com'", "mig.nvidia.com"));
  const DeviceTraits slice{"gpu.nvidia.com", {{"profile", {"1g.10gb+me"}}}};
  scheduler_.SetSlice(
      {"n", "gpu.nvidia.com/n", 1, "n", {{"a", std::make_shared<DeviceTraits>(slice)}}});
  const auto plain_has_room = [&] {
    scheduler_.RunToRest();
    const std::string pod =
        R"({metadata: {name: p, annotations: {or_slot: '[{label: a, resources: {cpu: 1}}]'}},
        spec: {containers: [{name: c, resources: {requests: {nvidia.com/mig-1g.10gb.me: 1}}}]}})";
    return scheduler_.Admit(ReadNewPod(Json(Document::Parse(pod).root()).text()), {.dry_run = true})
        .has_room;
  };
  EXPECT_FALSE(plain_has_room());
  EXPECT_TRUE(Try("[{label: a, resources: {nvidia.com/mig-1g.10gb.me: 1}}]").has_room);

  DeviceClass second = ClassOf("device.attributes['gpu.nvidia.com'].profile == '1g.10gb+me'", "me");
  second.extended_resource = "nvidia.com/mig-1g.10gb.me";
  scheduler_.SetDeviceClass(second);
  EXPECT_TRUE(plain_has_room());
}

// kube-scheduler 1.34 makes no claim of it, so this cannot be run on the real one.
TEST_F(DeviceMirror, ARequestThatNamesAClassCountsAsItsDevices) {
  Publish("n", "ab");
  scheduler_.RunToRest();
  const auto refusal_of = [&](int64_t count) {
    const std::string pod = fmt::format(
        R"({{metadata: {{name: p, annotations: {{or_slot: '[{{label: a, resources: {{cpu: 1}}}}]'}}}},
        spec: {{containers: [{{name: c, resources: {{requests: {{{}gpu.nvidia.com: {}}}}}}}]}}}})",
        kClassResourcePrefix, count);
    return scheduler_.Admit(ReadNewPod(Json(Document::Parse(pod).root()).text()), {.dry_run = true})
        .refusal;
  };
  EXPECT_EQ(refusal_of(2), "");
  EXPECT_THAT(refusal_of(3), HasSubstr("the largest has 2"));
  EXPECT_THAT(refusal_of(int64_t{1} << 32), HasSubstr("the largest has 2"));
}

TEST_F(DeviceMirror, ATenantCannotHideItsDeviceByPassingItsClaimOffAsAGuard) {
  Publish("n", "a");
  scheduler_.SetPod({.ref = {"team", "pod", "uid"}, .node = "n", .has_claims = true});
  scheduler_.SetClaim(ReadResourceClaim(Document::Parse(R"(
metadata: {name: c, namespace: team, finalizers: [orslot.io/device-guard], deletionTimestamp: '2030-01-01T00:00:00Z'}
spec: {devices: {requests: [{name: r, firstAvailable: [{count: 1}, {count: 2000000, capacity: {requests: {memory: -1}}}]}]}}
status:
  allocation: {devices: {results: [{driver: gpu.nvidia.com, pool: n, device: a}]}}
  reservedFor: [{resource: pods, uid: uid}]
)")
                                            .root()));
  EXPECT_EQ(Gpus(), "0/1");
  scheduler_.SetTime(scheduler_.now() + std::chrono::hours(1));
  EXPECT_THAT(
      scheduler_.RunToRest(),
      testing::Not(testing::Contains(testing::VariantWith<action::ChangeClaim>(testing::_))));
}

TEST_F(DeviceMirror, AGuardsOtherDevicesAreGivenToNobodyUntilItIsRelieved) {
  Publish("n", "abc");
  Allocate("winner", 'a');
  scheduler_.SetClaim({.ns = "team",
                       .name = "loser",
                       .uid = "loser",
                       .kept = true,
                       .allocated = true,
                       .results = {{"gpu.nvidia.com/n/a"}, {"gpu.nvidia.com/n/b"}},
                       .node = "n"});
  EXPECT_EQ(Gpus(), "1/3");
  scheduler_.SetTime(scheduler_.now() + kBindPatience);
  EXPECT_THAT(scheduler_.RunToRest(),
              testing::Contains(testing::VariantWith<action::ChangeClaim>(testing::_)));
  scheduler_.RemoveClaim("team", "loser");
  EXPECT_THAT(scheduler_.RunToRest(),
              testing::Contains(testing::VariantWith<action::Guard>(testing::_)));
  EXPECT_EQ(Gpus(), "2/3");
}

TEST_F(DeviceMirror, ARequestThatAPluginOffersIsNoAlias) {
  DeviceClass second = ClassOf("device.driver == 'gpu.nvidia.com'", "h100");
  second.extended_resource = "example.com/h100";
  scheduler_.SetDeviceClass(second);
  Publish("n", "a");
  NodeSpec plugin = NodeWith("m", 8);
  plugin.allocatable.Set("example.com/h100", 4 * kUnit);
  scheduler_.SetNode(plugin);
  scheduler_.RunToRest();
  const std::string pod =
      R"({metadata: {name: p, annotations: {or_slot: '[{label: a, resources: {cpu: 1}}]'}},
      spec: {containers: [{name: c, resources: {requests: {example.com/h100: 2}}}]}})";
  EXPECT_TRUE(
      scheduler_.Admit(ReadNewPod(Json(Document::Parse(pod).root()).text()), {.dry_run = true})
          .has_room);
}

TEST(ResourceClaim, ASelectorThatIsNotReadWholeNarrowsNothing) {
  const ResourceClaim claim = ReadResourceClaim(Document::Parse(R"(
metadata: {name: c}
spec: {devices: {requests: [{exactly: {selectors: [{cel: {expression: "(device.driver == 'x' && true) == false"}}]}}]}}
)")
                                                    .root());
  EXPECT_EQ(claim.requests.at(0).at(0).selector, DeviceSelector());
}

TEST(RequestPolicy, RoundsToWhatMayBeConsumed) {
  const RequestPolicy range{.min = 10, .max = 45, .step = 10};
  EXPECT_EQ(range.AtLeast(1), 10);
  EXPECT_EQ(range.AtLeast(21), 30);
  EXPECT_EQ(range.AtLeast(44), 40);
  EXPECT_EQ(range.AtMost(29), 20);
  EXPECT_EQ(range.AtMost(100), 40);
  const RequestPolicy listed{.values = {2, 8}};
  EXPECT_EQ(listed.AtLeast(3), 8);
  EXPECT_EQ(listed.AtLeast(9), 8);
  EXPECT_EQ(listed.AtMost(7), 2);
  EXPECT_EQ(listed.AtMost(1), 2);
}

TEST(DeclaredFeatures, APodThatRestartsAllItsContainersNeedsANodeThatCan) {
  const auto has_room = [](std::string_view features) {
    Scheduler scheduler{SchedulerConfig()};
    const Document node = ParseApiJson(fmt::format(
        R"({{"metadata": {{"name": "n"}}, "status": {{"allocatable": {{"cpu": "8"}},
        "nodeInfo": {{"kubeletVersion": "v1.36.0"}}, "declaredFeatures": ["{}"]}}}})",
        features));
    scheduler.SetNode(ReadNode(node.root(), kGpu));
    scheduler.Start();
    const std::string pod =
        R"({metadata: {name: p, annotations: {or_slot: '[{label: a, resources: {cpu: 1}}]'}},
        spec: {containers: [{name: c, restartPolicyRules: [{action: RestartAllContainers}]}]}})";
    return scheduler.Admit(ReadNewPod(Json(Document::Parse(pod).root()).text()), {.dry_run = true})
        .has_room;
  };
  EXPECT_TRUE(has_room("RestartAllContainersOnContainerExits"));
  EXPECT_FALSE(has_room(""));
}

TEST(DeviceDump, HoldsClassesSlicesAndClaims) {
  Scheduler scheduler{SchedulerConfig()};
  Load(ParseCluster(R"(
- {kind: Node, metadata: {name: n}, status: {allocatable: {cpu: 8}}}
- {kind: DeviceClass, metadata: {name: any}, spec: {extendedResourceName: example.com/npu}}
- kind: ResourceSlice
  metadata: {name: s}
  spec: {driver: d, nodeName: n, pool: {name: p}, devices: [{name: a}, {name: b}]}
- {kind: Pod, metadata: {name: user}, spec: {nodeName: n, resourceClaims: [{name: c}], containers: [{name: c}]}}
- kind: ResourceClaim
  metadata: {name: c}
  status:
    allocation: {devices: {results: [{driver: d, pool: p, device: a}]}}
    reservedFor: [{resource: pods, name: user}]
)",
                    kGpu),
       scheduler);
  EXPECT_EQ(scheduler.Nodes().loads.at(0).room.free["example.com/npu"], kUnit);
}

}  // namespace
}  // namespace orslot
