// Certificates and keys, for both ends of a connection. Unusable ones throw InputError.

#pragma once

#include <openssl/types.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "extender/http/server.h"

namespace orslot {

// The text of a certificate, key, token or kubeconfig.
std::string ReadCredentialFile(const std::string& path);

// PEM text, and how to judge a server.
struct ClientTlsSettings {
  bool operator==(const ClientTlsSettings&) const = default;

  std::string authorities;  // If empty, and nothing is pinned, the system's are trusted.
  std::string pinned;       // A certificate that is trusted as it is.
  std::string server_name;  // The name or address that the server must prove; empty for any.
  bool insecure = false;
  std::string certificate;  // Ours, if any.
  std::string key;
};

// Parsed settings. Immutable, and so thread-safe.
class ClientTls {
 public:
  explicit ClientTls(const ClientTlsSettings& settings);

  // This object must outlive the handshakes of `context`.
  void Configure(SSL_CTX* context) const;
  // Why a server was last distrusted, if any was; TLS libraries above us drop that.
  const char* last_refusal() const { return last_refusal_; }

 private:
  // Before a handshake: tells a server that has several names which is meant (SNI).
  void NameServer(SSL* connection) const;
  bool Trusts(X509_STORE_CTX* presented) const;

  const std::string server_name_;
  const bool insecure_;
  std::shared_ptr<X509_STORE> authorities_;
  std::shared_ptr<X509> pinned_;
  std::vector<std::shared_ptr<X509>> chain_;
  std::shared_ptr<EVP_PKEY> key_;
  mutable std::atomic<const char*> last_refusal_ = nullptr;
};

// A server's context, which follows its files. Not thread-safe.
class ServerTls {
 public:
  explicit ServerTls(TlsFiles files);

  // A new reference to the context for one connection, which the caller must free. Never throws.
  SSL_CTX* Acquire();

 private:
  void Reload();

  const TlsFiles files_;
  std::string loaded_;  // The files' content when they were last parsed.
  std::string complaint_;
  std::shared_ptr<SSL_CTX> context_;
};

}  // namespace orslot
