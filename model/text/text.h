// Small tools for text.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace orslot {

// A text file's content as UTF-8 with no byte order mark and "\n" line ends. Takes UTF-16 too,
// which PowerShell writes when output is redirected.
std::string ToUtf8(std::string_view bytes);
bool IsUtf8(std::string_view text);

// With '?' for each control character, so that users' text cannot steer a terminal or forge a line.
std::string Printable(std::string_view text);

// In hexadecimal, and the same in every release. It tells texts apart, and guards against nobody.
std::string StableDigest(std::string_view text);
// The same as a number.
uint64_t StableHash(std::string_view text);

inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }

std::string_view Trim(std::string_view text);
// The trimmed parts that are not empty.
std::vector<std::string_view> Split(std::string_view text, char separator);
// Removes the leading digits from `text` and returns them.
std::string_view TakeDigits(std::string_view& text);

}  // namespace orslot
