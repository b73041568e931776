// The numbers that tune the Scheduler, each with its reason. No user can set them: those are in
// config.h. A policy's own weights stand in its file.

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

#include "model/api/time.h"

namespace orslot {

using namespace std::chrono_literals;

// ---- What work counts as. A step is about 2 ns: see Clock.

inline constexpr int64_t kStepsPerNode = 20;      // Looking at one node.
inline constexpr int64_t kStepsToWeighNode = 60;  // Asking whether its pods could make room.
inline constexpr int64_t kStepsPerCheck = 100;    // Judging one shape there, or one of its pods.
inline constexpr int64_t kStepsPerOffer = 300;    // A selection policy's cost of that shape.
inline constexpr int64_t kStepsPerGlance = 400;   // Looking at one waiting pod.
inline constexpr int64_t kStepsPerPod = 2000;     // Handling one pod, or one class.
// A webhook cannot pause, so a plan that takes longer than this is left to the queue.
inline constexpr int64_t kStepsPerVerb = 2'000'000;

// ---- Work in the background.

// A review looks at many classes, so a stream of events shares one.
inline constexpr Duration kBetweenReviews = 250ms;
// A queue that never settles must still be reviewed.
inline constexpr Duration kLongestReviewDelay = 5s;
// Looking for pods to move, or for teams in debt, visits all of them.
inline constexpr Duration kBetweenSweeps = 1s;
// Searches that come to nothing get so many steps a millisecond, which is a hundredth of the time.
// A smaller part would make one that can succeed wait longer behind them. A second's worth may be
// taken at once, so a small cluster never waits.
inline constexpr int64_t kSpareStepsPerMillisecond = 5'000;
inline constexpr Duration kSpareBurst = 1s;
// Each part of a review looks at so many nodes for each shape, and at least at one workload.
inline constexpr size_t kNodesPerReview = 10'000;
// It then looks at that class again only after a rest, which grows with the cluster.
constexpr Duration RestInReview(size_t nodes) { return 1s + 5ms * static_cast<int64_t>(nodes); }
// Each reservation is renewed at each review. Of more than kFewReservations, those whose nodes have
// not changed wait this long.
inline constexpr Duration kBetweenRenewals = 10s;
inline constexpr size_t kFewReservations = 32;
// A review looks through a long queue in windows of so many classes, to keep it short.
inline constexpr size_t kClassesPerReview = 256;

// ---- Bounds on a search. Past them it may miss the best plan.

// A forecast looks at the nodes that are nearest to having room, and no more than so many.
inline constexpr size_t kNodesForecast = 128;
// A group is forecast by planning it at so many later times, since each plan is dear.
inline constexpr size_t kHorizons = 4;
// The ways to give each role of a group one shape grow as a power.
inline constexpr size_t kMostUnmixedWays = 256;
// A group's pod sets are assigned in turn, in at most so many orders. Later orders differ only in
// the last few sets, so they also end after kMostSetsAssigned sets in all.
inline constexpr int kMostOrders = 24;
inline constexpr int kMostSetsAssigned = 256;
// Above this product of the pod sets' sizes, PlanRoles would only give up.
inline constexpr double kMostRoleStates = 4096;
// Victims are chosen on so many nodes for one pod. The estimates that order them are seldom far
// off.
inline constexpr size_t kMostNodesWeighed = 32;
// The members of a group are told apart by so many of its terms about other pods.
inline constexpr size_t kMostTermsOfGroup = 64;
// A sibling that has the right shape saves a replacement, but a Job may have very many.
inline constexpr int kSiblingsLookedAt = 256;
// A group with more roles than this is planned at each gain, since sifting it would cost as much.
inline constexpr size_t kMostRolesSifted = 16;
// A pass reads a summary of each stretch of a Lane, and some stretches whole. The two cost about
// the same with tens of thousands of classes.
inline constexpr size_t kLongestStretch = 256;
// A stretch whose classes are of more families than this has no quick summary of its needs.
inline constexpr size_t kMostFamiliesSummed = 64;
// Among so few nodes, a table of the states already judged costs more than it saves.
inline constexpr size_t kTooFewToShare = 4;

// ---- Bounds on memory.

// Prepared requests that no pod has are kept up to this size, beyond twice that of those in use.
inline constexpr size_t kSpareRequestBytes = size_t{4} << 20;
// Each type is a way to meet a shape. With more, some driver names devices in an unknown way.
inline constexpr size_t kMostDeviceTypes = 256;
// Which nodes share a value is remembered for so many topology keys. A cluster has a few.
inline constexpr size_t kMostTopologyKeys = 256;
// After so many pods have come and gone unheard, every class that has rules about pods is woken.
inline constexpr size_t kMostSightings = 1024;
// The record of an eviction or a reservation names so many victims and nodes, to fit an annotation.
inline constexpr size_t kMostNamedInRecord = 1000;
// An Allocation's status and the metrics have the recent use of so many of its users.
inline constexpr size_t kMostUsersSaved = 100;
// A guessed duration is the median of so many runs, and so many families of pods are remembered.
inline constexpr size_t kRunsKept = 15;
inline constexpr size_t kRecentFamilies = 10'000;
// A snapshot has the bound pods that end first. The rest only hold their room.
inline constexpr size_t kMostRunningInSnapshot = 20'000;
// Each namespace has an equal part of a snapshot's waiting pods, for its foremost workloads.
inline constexpr size_t kMostWaitingInSnapshot = 5'000;

// ---- Waiting for the API server and the controllers.

// A pod's timestamps are in whole seconds, so for news this fresh our own clock is the better one.
inline constexpr Duration kFreshNews = 2s;
// A creation can fail after the webhook, and nobody tells us.
inline constexpr Duration kUnseenTimeout = 5s;
// A controller that has not made a successor by then is not about to.
inline constexpr Duration kSuccessorTimeout = 30s;
// Controllers create 5 pods a second at least, so a larger group's room is held that much longer.
inline constexpr Duration kHeldPerMember = 200ms;
// A lost member's room is kept for its successor, which a Job makes after ten seconds.
inline constexpr Duration kRoomKept = 15s;
// Each further loss adds to that, and so do grace periods. Nobody pays for the room meanwhile.
inline constexpr Duration kLongestKept = 5min;
// Each shape gets a turn, and the room may change hands so many more times, before a pod keeps its
// shape. Only the retry of a refused shape can add to that.
inline constexpr int kSpareReplacements = 2;

// ---- Waiting for kube-scheduler.

// A bind comes this soon after filter, or not at all.
inline constexpr Duration kBindFollowsFilter = 10s;
// kube-scheduler itself gives volumes and devices so long.
inline constexpr Duration kSlowBind = 10min;
// kube-scheduler backs off so long after a failed bind, so an earlier refusal is an old one.
inline constexpr Duration kSoonestRetry = 1s;
// kube-scheduler's view can lag ours, and it retries by itself when it catches up.
inline constexpr Duration kRejectionGrace = 1s;
// A second refusal in the same words leaves no sign in the pod. Silence this long stands for it.
inline constexpr Duration kSilentRefusal = 5s;
// A refusal is then forgotten, since we cannot see the end of every cause.
inline constexpr Duration kRejectionRemembered = 5min;
// kube-scheduler clears the nomination of a pod that it has just refused, so ours must come after.
inline constexpr Duration kNominationDelay = 100ms;
// After so many nominated nodes have been refused, the shape is taken to be.
inline constexpr size_t kMostNominations = 3;
// A member with an affinity to the others is looked at again so often, for as long as they may wait
// in bind and be tried again.
inline constexpr Duration kBetweenAffinityRetries = 500ms;
inline constexpr Duration kLongestAffinityTry = 4s;
// A group of so many takes longer to pass filter than kube-scheduler waits for a bind.
inline constexpr int kLargeGroup = 16;
// Each member that waits in bind keeps a connection open, and a port takes 10,000.
inline constexpr int kMostOpenBinds = 4000;

// ---- Evicting.

// A pod that outstays its grace period by this much is no longer waited for.
inline constexpr Duration kOverstay = 1min;
// By half of that, its kubelet has reported its end or is not about to, and its team is let off.
inline constexpr Duration kWrittenOffAfter = kOverstay / 2;
// A pod that may take longer than this to stop is the last resort.
inline constexpr Duration kLongGrace = 5min;
// On its team's own nodes, a workload that fits the guarantee by size would have run undisturbed.
// So its loss counts an order of magnitude more than that of one which has gained by sharing.
inline constexpr double kWeightIfItFitsBySize = 10;
// If cleared room comes to nothing, the cause may well hold on the next node too. The pause doubles
// each time, up to most of a day.
inline constexpr Duration kPauseAfterVainEviction = 1min;
inline constexpr int kMostPauseDoublings = 10;
// Some causes of a vain round end unseen, as when a volume is detached.
inline constexpr Duration kVainRoundRemembered = 6h;
// A pod whose eviction was refused is left alone so long, so that others are chosen.
inline constexpr Duration kVictimSpared = 10s;
// A pod that must go is tried again so often while a disruption budget protects it.
inline constexpr Duration kBetweenEvictionTries = 5s;
// A claim that has lost a device conflict is looked at so often.
inline constexpr Duration kBetweenConflictChecks = 500ms;
// After so long it leaves its tenant's namespace, where it counts against a quota.
inline constexpr Duration kGuardRelieved = 30s;
// A victim's age is kept for its successor, which a StatefulSet makes only once the victim has
// gone.
inline constexpr Duration kAgeKept = 1h;

// ---- Time limits.

// A pod is told so long before its limit, which leaves time to save work or ask for more.
inline constexpr Duration kLimitWarning = 10min;

// ---- Reserving.

// A starving workload keeps to its nodes at least so long. That doubles with each move, so that at
// last a node has the time to drain.
inline constexpr Duration kShortestStay = 1s;
inline constexpr int kMostStayDoublings = 16;
// A group beyond `reservedShare` closes its nodes this long before its start, however short
// `starvationAfter` is.
inline constexpr Duration kLeastPatience = 1min;
// After a restart, the first pass waits for so many reviews to find the reservations again.
inline constexpr int kReviewsAtRestart = 64;
// Time alone seldom gives a prospect to a workload that had none, so while nothing changes it is
// searched for only after so many times `starvationAfter`.
inline constexpr int kHopelessRests = 4;
// With `shareBy`, so many pods of colleagues may pass a reservation. Fewer would keep a user with
// short jobs from an equal share, and more would keep a large job waiting for longer.
inline constexpr int kMostColleaguesPass = 16;

// ---- Prices.

// A pod pays for this much in advance, so that a tiny declared duration buys no start.
inline constexpr Duration kShortestEstimate = 1min;
// Congestion is followed slowly, since a long job that starts in a lull holds its shape through the
// next rush. Measuring it visits every pod.
inline constexpr Duration kCongestionHalfLife = 24h;
inline constexpr Duration kBetweenMeasures = 1min;

// ---- Writes.

// Balances and usage are saved so soon. A crash can leave that much unsaved, and so free for a pod
// that is deleted before the restart.
inline constexpr Duration kSaveAfterChange = 1s;
inline constexpr Duration kSaveWhileRunning = 5s;
// A restart works out accrual by itself, so these saves are only for those who read the object.
inline constexpr Duration kSaveWhileAccruing = 15s;
// Over all teams, each kind of save keeps to a few a second after a first burst.
inline constexpr Duration kBetweenIdleSaves = 300ms;
inline constexpr Duration kBetweenUsageSaves = 500ms;
inline constexpr int kSavesAtOnce = 50;
// Working out a team's status takes a while, so verbs are let in after so many.
inline constexpr size_t kTeamsPerSave = 100;
// So does the rewriting of pods' conditions.
inline constexpr Duration kBetweenRewrites = 500ms;
inline constexpr int kRewritesAtOnce = 100;
// More first conditions for one class than this could not be sent before the next review.
inline constexpr size_t kToldPerReview = 250;
// A controller usually completes a group sooner, and then no condition need be written.
inline constexpr Duration kGroupPatience = 1s;
// Each forecast differs a little from the last, and is not worth a write for that.
inline constexpr Duration kForecastSlack = 20s;

}  // namespace orslot
