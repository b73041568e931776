#include "cli/match/trial.h"

#include <fmt/format.h>

#include <algorithm>

namespace orslot {
namespace {

// A copy in a group of its own, apart from the cluster's pods and from earlier copies.
Pod CopyOf(Pod pod, int copy) {
  auto pending = std::make_shared<Pending>(*pod.pending);
  pending->record.reset();
  pending->other_gates = false;
  pending->claims.clear();
  std::erase_if(pending->volumes, [](const VolumeUse& use) { return use.ephemeral; });
  GroupSpec& group = pending->group;
  if (!group.key.empty()) group.key = fmt::format("match/{}", copy);
  if (group.sizing == GroupSpec::Sizing::kDeclared) group.sizing = GroupSpec::Sizing::kGiven;
  pod.pending = std::move(pending);
  return pod;
}

// Shows the Scheduler `count` waiting members, and returns what it does about them.
std::vector<Action> LetWait(Scheduler& scheduler, Pod member, const AdmissionRecord& record,
                            int count) {
  auto pending = std::make_shared<Pending>(*member.pending);
  pending->record = record;
  pending->gated = true;
  member.pending = pending;
  for (int i = 0; i < count; ++i) {
    member.ref.uid = fmt::format("{}/{}", pending->group.key, i);
    scheduler.SetPod(member);
  }
  return scheduler.RunToRest();
}

std::string WhyGroupWaits(const std::vector<Action>& actions) {
  for (const Action& action : actions) {
    if (const auto* report = std::get_if<action::Report>(&action)) return report->message;
  }
  return "the group does not fit";
}

// Plays the owner of a group that chooses its size: deletes its one pod, and lets it have as many
// new ones as it is told. Returns how many, or why none.
std::variant<int, std::string> Resize(Scheduler& scheduler, const Pod& pod) {
  const std::string& group = pod.pending->group.key;
  const AdmissionResponse admission = scheduler.Admit(pod, {group});
  if (!admission.refusal.empty()) return admission.refusal;
  const std::vector<Action> actions = LetWait(scheduler, pod, admission.record, 1);
  for (const Action& action : actions) {
    if (const auto* resize = std::get_if<action::Resize>(&action)) {
      scheduler.RemovePod(resize->pod.uid);
      scheduler.Resized(group, resize->id, Outcome::kDone);
      return resize->workers;
    }
  }
  return WhyGroupWaits(actions);
}

std::string WhyPodWaits(Scheduler& scheduler, const Pod& pod) {
  const Diagnosis diagnosis = scheduler.Diagnose(pod);
  const bool declines = std::ranges::any_of(diagnosis.verdicts, &Diagnosis::Verdict::fits);
  return (declines ? "it would wait for a faster shape. " : "") + diagnosis.summary;
}

// Returns why not, if the pod and the rest of its group were not placed.
std::string PlaceOnce(Scheduler& scheduler, const Pod& pod, std::vector<Trial::Match>& matches) {
  int workers = pod.pending->group.workers;
  if (pod.requirements->request->chooses_size) {
    const std::variant<int, std::string> size = Resize(scheduler, pod);
    if (const auto* why = std::get_if<std::string>(&size)) return *why;
    workers = std::get<int>(size);
  }
  for (int i = 0; i < workers; ++i) {
    const std::string id = std::to_string(matches.size());
    const AdmissionResponse admission = scheduler.Admit(pod, {id});
    if (!admission.refusal.empty()) return admission.refusal;
    std::optional<TicketView> ticket = scheduler.TicketOf(id);
    if (!ticket) {
      return workers > 1 ? WhyGroupWaits(LetWait(scheduler, pod, admission.record, workers))
                         : WhyPodWaits(scheduler, pod);
    }
    matches.push_back({std::move(*ticket)});
  }
  return "";
}

}  // namespace

Trial TryPod(Scheduler& scheduler, const Pod& pod, int times) {
  Trial trial{scheduler.Diagnose(pod).verdicts};
  for (int copy = 0; copy < times && trial.refusal.empty(); ++copy) {
    trial.refusal = PlaceOnce(scheduler, CopyOf(pod, copy), trial.matches);
  }
  trial.cluster = scheduler.Nodes();
  std::map<std::string_view, size_t> by_name;
  for (const NodesView::Node& node : trial.cluster.nodes)
    by_name.emplace(node.name, by_name.size());
  for (Trial::Match& match : trial.matches) match.node = by_name.at(match.ticket.node);
  return trial;
}

}  // namespace orslot
