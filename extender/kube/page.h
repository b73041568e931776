// Reads what the API server sends in bulk.

#pragma once

#include <string>

#include "model/document.h"

namespace orslot {

// Parses a page of a list, or an event. Whatever lies deeper than a Document allows is read as
// null: tenants control parts of their objects, and one pod must not make every pod unreadable.
// Throws InputError.
Document ParseApiJson(const std::string& text);

// The token for the page after this one, or empty for the last. It needs no parse of the items
// where they follow the metadata, as they do for built-in kinds. Throws InputError.
std::string ContinueToken(const std::string& page);

}  // namespace orslot
