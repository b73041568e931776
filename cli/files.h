// The files that several commands take. Errors are InputErrors that begin with the file's name.

#pragma once

#include <string>

#include "codec/cluster_file.h"
#include "codec/config_file.h"

namespace orslot {

// "-" is standard input.
std::string ReadFile(const std::string& path);
// As messages call it.
std::string NameOfFile(const std::string& path);
// The defaults for an empty path.
Config LoadConfig(const std::string& path);
// Warns on standard error of each node setting that is ignored.
Cluster LoadCluster(const std::string& path, const Config& config);
void WarnOfIgnoredSettings(const Cluster& cluster);

// Takes the place of what the file holds in one step.
void ReplaceFile(const std::string& path, std::string_view text);
// Writes with this mode of fopen, or with no `path`, does nothing.
void WriteFile(const std::string& path, std::string_view text, const char* mode = "we");

// To standard output. A reader that has had enough, such as head, is no error.
void Print(std::string_view text);

Time WallClock();
// Call it before any thread starts.
std::string Environment(const char* name, const char* otherwise = "");

}  // namespace orslot
