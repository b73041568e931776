#include "model/api/resource_name.h"

#include <array>

namespace orslot {

ResourceName::ResourceName(std::string_view text) {
  // Never destroyed, since other threads may outlast main.
  static auto& common = *new std::array<Shared, 8>{{{"cpu", true},
                                                    {"memory", true},
                                                    {"pods", true},
                                                    {"nvidia.com/gpu", true},
                                                    {"amd.com/gpu", true},
                                                    {"ephemeral-storage", true},
                                                    {"hugepages-1Gi", true},
                                                    {"hugepages-2Mi", true}}};
  for (Shared& each : common) {
    if (each.text != text) continue;
    shared_ = &each;
    return;
  }
  shared_ = new Shared{std::string(text)};
}

void ResourceName::Release() {
  if (--shared_->owners == 0) delete shared_;
}

}  // namespace orslot
