// All that moves a pod from state to state, put together. Each part uses only those before it.

#pragma once

#include "policies/lifecycle/devices.h"
#include "policies/lifecycle/pending_preemptions.h"
#include "policies/lifecycle/timeouts.h"

namespace orslot {

struct Lifecycle {
  Core& core;
  Replacement replacement{core};
  Tickets tickets{core, replacement};
  Successions successions{core};
  Evictions evictions{core, tickets, successions};
  Recovery recovery{core, evictions};
  LostMembers lost_members{core, tickets, replacement};
  Coscheduler coscheduler{core, tickets, replacement, recovery, lost_members};
  Relocation relocation{core, tickets};
  PendingPreemptions preemptions{core, tickets, evictions, coscheduler, relocation};
  SchedulerRejections rejections{core, tickets};
  Timeouts timeouts{core, tickets, coscheduler, replacement, rejections};
  Reconciler reconciler{core, tickets, coscheduler, replacement, relocation, rejections};
  Observer observer{core,         tickets,     successions, evictions,
                    lost_members, replacement, relocation,  reconciler};
  DeviceConflicts conflicts{core, tickets, replacement};
  Devices devices{core, relocation, observer, conflicts};
};

}  // namespace orslot
