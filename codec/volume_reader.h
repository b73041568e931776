// Reads the objects of persistent storage as kube-scheduler does. Readers throw InputError.
#pragma once

#include "model/api/volumes.h"
#include "model/text/document.h"

namespace orslot {

PersistentVolumeClaim ReadVolumeClaim(Value claim);
PersistentVolume ReadVolume(Value volume);
StorageClass ReadStorageClass(Value storage_class);

}  // namespace orslot
