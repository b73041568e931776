// The admission webhooks: /mutate gives a pod its shape or its gate, and /validate refuses a
// workload that can never run.

#pragma once

#include <memory>
#include <string>

#include "extender/http/peer.h"
#include "extender/http/server.h"
#include "extender/server/leadership.h"
#include "extender/server/profiles.h"
#include "extender/server/work_pool.h"

namespace orslot {

// Thread-safe. Each throws InputError for what is no AdmissionReview.
class Webhook {
 public:
  // `api` is null where there is no cluster.
  Webhook(KubeApi* api, Engine& engine, const Leadership& leadership, const Config& config,
          const std::string& certificate_file);

  void Mutate(HttpRequest request, const Reply& reply);
  void Validate(HttpRequest request, const Reply& reply);

 private:
  struct Verdict;
  using Decider = Verdict (Webhook::*)(Value request, bool managed);

  void Serve(HttpRequest request, const Reply& reply, Decider decide);
  std::string Answer(Value review, Decider decide, bool managed);
  bool LookUpManaged(const std::string& ns);
  Verdict Admit(Value request, bool managed);
  Verdict KeepChosenSize(Value request);
  Verdict Judge(Value request, bool managed);
  Verdict JudgeScale(Value request);
  Pod ReadWorkload(Value object, const std::string& ns, std::optional<int> replicas = {});
  void CheckMayResize(Value request, const Pod& pod);
  void SetIncarnation(Value object, Pod& pod);

  KubeApi* const api_;
  Engine& engine_;
  const Leadership& leadership_;
  const Config& config_;
  Profiles profiles_;
  PeerClient peer_;
  WorkPool pool_;  // For the reviews that must wait for something.
};

}  // namespace orslot
