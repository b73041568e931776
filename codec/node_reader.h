// Reads a node and its topology. Readers throw InputError.

#pragma once

#include <string>
#include <vector>

#include "model/api/node.h"
#include "model/text/document.h"

namespace orslot {

// A bad label or annotation of ours is left out and noted in NodeSpec::problems: the node still
// serves with what Kubernetes says of it.
NodeSpec ReadNode(Value node, const std::string& gpu_resource);
// The sockets of a NodeResourceTopology.
std::vector<Resources> ReadTopology(Value topology);

}  // namespace orslot
