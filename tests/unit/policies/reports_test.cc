// What the command line reads, and what a pod tells of its owners and of its likely length.

#include <gmock/gmock.h>

#include <numeric>

#include "codec/owners.h"
#include "codec/report_object.h"
#include "codec/top_owner.h"
#include "policies/state/run_times.h"

namespace orslot {
namespace {

using namespace std::chrono_literals;

std::vector<QueueEntry> Published(const QueueListing& listing, size_t& pages) {
  std::vector<size_t> indexes(listing.workloads.size());
  std::iota(indexes.begin(), indexes.end(), 0);
  std::vector<QueueEntry> entries;
  for (const std::string& page : QueuePages(listing, indexes)) {
    EXPECT_LT(page.size(), 1'000'000);
    ReadQueuePage(Document::ParseJson(JsonObject{{"queue", Json::Raw(page)}}.text()).root(),
                  entries);
    ++pages;
  }
  return entries;
}

TEST(QueueReport, HoldsALongQueueOnPagesThatEtcdTakes) {
  const auto why = std::make_shared<Explanation>(Explanation{WaitReason::kBalance, "a. b", "soon"});
  const Time since = ParseTime("2030-01-01");
  QueueListing listing;
  for (int i = 0; i < 20'000; ++i) {
    listing.workloads.push_back({.top_owner = {"Job", "j"},
                                 .pods = {{"pod-" + std::to_string(i), since}, {"other"}},
                                 .key = {-3},
                                 .explanation = why,
                                 .start = {since + i * 1s, i % 2 == 1}});
  }
  size_t pages = 0;
  const std::vector<QueueEntry> entries = Published(listing, pages);

  EXPECT_GT(pages, 1);
  ASSERT_EQ(entries.size(), 20'000);
  const auto& [position, workload, pods] = entries.back();
  EXPECT_EQ(std::tuple(position, pods, workload.key.priority, workload.pods[0].name),
            std::tuple(20'000, 2, -3, "pod-19999"));
  EXPECT_EQ(workload.start, (ExpectedStart{since + 19'999s, true}));
  EXPECT_EQ(*workload.explanation, *why);
}

TEST(QueueReport, LetsNoNameForgeACellOrALine) {
  std::string long_name = "x";
  while (long_name.size() < 1000) long_name += "é";
  const QueueListing listing{.workloads = {{.top_owner = {"a\tb", "c\n1\tJob"},
                                            .group_name = {"Group", long_name},
                                            .pods = {{"p"}}}}};
  size_t pages = 0;
  const std::vector<QueueEntry> entries = Published(listing, pages);

  ASSERT_EQ(entries.size(), 1);
  EXPECT_EQ(entries[0].workload.top_owner, (TopOwner{"a?b", "c?1?Job"}));
  EXPECT_EQ(entries[0].workload.group_name.name, long_name.substr(0, 253));
  EXPECT_EQ(entries[0].workload.start, ExpectedStart());
}

Document PodOwnedBy(const std::string& kind, const std::string& name,
                    const std::string& more = "") {
  return Document::Parse(
      "{kind: Pod, metadata: {name: p, ownerReferences: [{controller: true, kind: " + kind +
      ", name: " + name + ", uid: " + name + "}], " + more + "}}");
}

RunTimeKey KinIn(const std::string& ns, const Document& pod) {
  return RunTimeKeyOf({.pod = pod.root(), .ns = ns, .controller = RefTo(ControllerOf(pod.root()))});
}

TEST(TopOwner, IsTheOutermostOwnerThatThePodTellsOf) {
  const auto of = [](const Document& object) { return SubjectOfObject(object.root()); };
  EXPECT_EQ(of(Document::Parse("{kind: Pod, metadata: {name: p}}")), (TopOwner{"Pod", "p"}));
  EXPECT_EQ(of(PodOwnedBy("Job", "train")), (TopOwner{"Job", "train"}));
  EXPECT_EQ(of(PodOwnedBy("ReplicaSet", "web-5d4", "labels: {pod-template-hash: 5d4}")),
            (TopOwner{"Deployment", "web"}));
  EXPECT_EQ(of(PodOwnedBy("ReplicaSet", "web-5d4")), (TopOwner{"ReplicaSet", "web-5d4"}));
  EXPECT_EQ(of(Document::Parse("{kind: Job, metadata: {name: s-w-0}, spec: {template: {metadata: "
                               "{labels: {jobset.sigs.k8s.io/jobset-name: s}}}}}")),
            (TopOwner{"JobSet", "s"}));
}

TEST(RunTimes, AreGuessedFromTheNearestKinInTheSameNamespace) {
  const std::string profile = "annotations: {orslot.io/profile: small}";
  RunTimes times;
  for (const Duration took : {10min, 12min, 500min})
    times.Learn(KinIn("a", PodOwnedBy("Job", "nightly-29000000")), "gpu", took);
  times.Learn(KinIn("a", PodOwnedBy("Job", "nightly-29000060")), "cpu", 2h);
  times.Learn(KinIn("a", PodOwnedBy("Job", "other", profile)), "gpu", 1min);

  const Document next = PodOwnedBy("Job", "nightly-29001440", profile);
  EXPECT_EQ(times.Guess(KinIn("a", next), "gpu"), 12min);
  EXPECT_EQ(times.Guess(KinIn("a", next), "cpu"), 2h);
  EXPECT_EQ(times.Guess(KinIn("a", PodOwnedBy("Job", "third", profile)), "cpu"), 1min);
  EXPECT_EQ(times.Guess(KinIn("a", PodOwnedBy("Job", "nightly-2")), "gpu"), std::nullopt);
  EXPECT_EQ(times.Guess(KinIn("b", next), "gpu"), std::nullopt);
}

TEST(RunTimes, ForgetOnlyFamiliesThatHaveGoneQuiet) {
  RunTimes times;
  times.Learn({1}, "", 1min);
  for (Digest family = 3; family < 30'000; ++family)
    times.Learn({family, family % 5000 == 0 ? 2U : 0U}, "", 2min);

  EXPECT_EQ(times.Guess({1}, ""), std::nullopt);
  EXPECT_EQ(times.Guess({2}, ""), 2min);
}

}  // namespace
}  // namespace orslot
