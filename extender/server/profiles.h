// Watches the ShapeProfiles for the webhooks, and says on each whether it can be used. They are no
// business of the Scheduler's, since a pod has its own copy of the request.

#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "codec/config_file.h"
#include "codec/shape_profile.h"
#include "extender/kube/reflector.h"
#include "extender/server/work_pool.h"

namespace orslot {

// Thread-safe.
class Profiles {
 public:
  // `api` is null where there is no cluster. The arguments must outlive it.
  Profiles(KubeApi* api, const Config& config);

  // False only if Apply would leave this pod or workload as it is, and at once.
  bool MayApply(Value object) const;
  // The object with its profile's request, if it has a profile. May call the API server, with this
  // timeout. Throws InputError.
  std::optional<Document> Apply(Value object, const std::string& ns, Duration timeout) const;

 private:
  using ProfilesPtr = std::shared_ptr<const ShapeProfiles>;

  ProfilesPtr Current(Duration patience) const;
  void Publish();
  void Note(Change change, Value object);
  void Report(Value object, const ShapeProfile& profile, bool listed);
  std::optional<Document> Get(const std::string& path, Duration timeout) const;

  KubeApi* const api_;
  const Config& config_;
  mutable std::mutex mutex_;
  mutable std::condition_variable published_;
  ProfilesPtr current_;    // Null until the first list has ended.
  ShapeProfiles watched_;  // The reflector's thread's.
  WorkPool writer_{1};
  std::optional<Reflector> reflector_;
};

}  // namespace orslot
