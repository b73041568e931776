// "Never" refuses a user's work, so it is said only of what is certain and lasting.

#include "policies/assign/explain/explanation.h"
#include "policies/verbs/verbs.h"

namespace orslot::verb {
namespace {

// With all that others may still do for it. Admission plugins, webhooks, queues and users all add
// tolerations, and a queue may rewrite the selectors of a suspended Job.
PodRequirements AtBest(PodRequirements requirements, const Pending& pending) {
  if (pending.suspended) requirements.constraints = {};
  requirements.constraints.tolerations = {{.op = "Exists"}};
  requirements.rules = {};  // Nodes get labels, and claims other volumes.
  requirements.volumes.clear();
  return requirements;
}

}  // namespace

Judgement Judge(const VerbContext& context, WorkloadRequest request, const Pending& pending) {
  if (request.roles.size() == 1)
    request.roles[0].query.labels = std::make_shared<LabelDigests>(pending.labels);
  request.NotePodRules();
  // What takes long to find out is left to the queue, which says it in the pod's condition.
  const auto find = [&] {
    const StepBudget slice = StepBudget::OfVerb(context.cluster.clock());
    return FindImpossibility(context.cluster, request).FinishWithin(slice).value_or(std::nullopt);
  };
  const std::optional<Impossibility> never = find();
  if (!never) return {};
  if (!never->certain) return {"", {"this may never run: " + never->message}};
  if (context.cluster.config().autoscaling && never->for_want_of_nodes) {
    return {"", {"this cannot run on today's nodes: " + never->message}};
  }
  for (Role& role : request.roles) {
    role.query.prepared =
        context.requests.For(AtBest(role.query.prepared->requirements(), pending));
  }
  const std::optional<Impossibility> at_best = find();
  if (at_best && at_best->certain) return {"this can never run: " + at_best->message};
  return {"", {"this cannot run as it stands: " + never->message}};
}

}  // namespace orslot::verb
