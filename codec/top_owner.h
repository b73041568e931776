// What a pod is a part of, as far as the pod itself tells: no owner need be watched.

#pragma once

#include <span>
#include <string_view>
#include "codec/adapters/adapter.h"
#include "model/pod/pod.h"

namespace orslot {

OwnedPod Owned(Value pod, const std::string& ns);

// The outermost object that it is known to belong to, or else the pod.
TopOwner TopOwnerOf(const OwnedPod& pod);
// The same for any object, such as a Job that a JobSet has made.
TopOwner SubjectOfObject(Value object);
// As Pending::group_name.
TopOwner GroupNameOf(Value pod, const GroupSource& source);

RunTimeKey RunTimeKeyOf(const OwnedPod& pod);

// A Hold or a Bump. Throws InputError.
Directive ReadDirective(Value object, Directive::Kind kind);

}  // namespace orslot
