#include "extender/http/tls.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <spdlog/spdlog.h>

#include <array>
#include <cstdio>
#include <system_error>
#include <utility>

#include "model/text/error.h"
#include "model/text/text.h"

namespace orslot {
namespace {

constexpr size_t kMaxCredentialBytes = size_t{16} << 20;

using Certificates = std::vector<std::shared_ptr<X509>>;

std::shared_ptr<BIO> Open(const std::string& pem) {
  return {BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free};
}

// Errors left in the thread's queue would fail its next, unrelated, TLS call.
[[noreturn]] void Refuse(const std::string& cause) {
  ERR_clear_error();
  throw InputError(cause);
}

Certificates ParseCertificates(const std::string& pem, std::string_view what) {
  const auto input = Open(pem);
  Certificates certificates;
  while (X509* certificate = PEM_read_bio_X509(input.get(), nullptr, nullptr, nullptr)) {
    certificates.emplace_back(certificate, X509_free);
  }
  const bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
  if (!at_end) Refuse(fmt::format("{} holds a damaged certificate", what));
  if (certificates.empty()) Refuse(fmt::format("{} holds no PEM certificate", what));
  ERR_clear_error();
  return certificates;
}

std::shared_ptr<EVP_PKEY> ParseKey(const std::string& pem, std::string_view what,
                                   const X509* certificate) {
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  std::shared_ptr<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(Open(pem).get(), nullptr, no_passphrase, nullptr), EVP_PKEY_free);
  if (!key) Refuse(fmt::format("{} holds no unencrypted PEM private key", what));
  if (X509_check_private_key(certificate, key.get()) != 1) {
    Refuse(fmt::format("{} does not belong to the certificate", what));
  }
  return key;
}

void UsePair(SSL_CTX* context, const Certificates& chain, EVP_PKEY* key) {
  bool ok = SSL_CTX_use_certificate(context, chain.front().get()) == 1 &&
            SSL_CTX_use_PrivateKey(context, key) == 1;
  for (size_t i = 1; ok && i < chain.size(); ++i) {
    ok = SSL_CTX_add1_chain_cert(context, chain[i].get()) == 1;
  }
  if (ok) return;
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  Refuse(fmt::format("OpenSSL refuses the certificate: {}", reason != nullptr ? reason : "?"));
}

void Trust(X509_STORE* store, const Certificates& authorities) {
  for (const auto& authority : authorities) X509_STORE_add_cert(store, authority.get());
  // As in Go, any listed certificate is an anchor, an intermediate too.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
}

}  // namespace

std::string ReadCredentialFile(const std::string& path) {
  const auto refuse = [&path](std::string_view cause) {
    return InputError(fmt::format("cannot read {}: {}", path, cause));
  };
  const auto close = [](FILE* file) { std::fclose(file); };
  const std::unique_ptr<FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"));
  if (!file) throw refuse(std::generic_category().message(errno));
  std::string bytes;
  std::array<char, 4096> block{};
  while (const size_t size = std::fread(block.data(), 1, block.size(), file.get())) {
    bytes.append(block.data(), size);
    if (bytes.size() > kMaxCredentialBytes) throw refuse("it is larger than 16 MiB");
  }
  if (std::ferror(file.get()) != 0) throw refuse(std::generic_category().message(errno));
  return WithContext(path, [&] { return ToUtf8(bytes); });
}

ClientTls::ClientTls(const ClientTlsSettings& settings)
    : server_name_(settings.server_name),
      insecure_(settings.insecure),
      authorities_(X509_STORE_new(), X509_STORE_free) {
  if (!settings.pinned.empty())
    pinned_ = ParseCertificates(settings.pinned, "our own pair").front();
  if (!settings.authorities.empty()) {
    Trust(authorities_.get(), ParseCertificates(settings.authorities, "the certificate authority"));
  } else if (!pinned_ && !insecure_) {
    X509_STORE_set_default_paths(authorities_.get());
  }
  if (!settings.certificate.empty() || !settings.key.empty()) {
    chain_ = ParseCertificates(settings.certificate, "the client certificate");
    key_ = ParseKey(settings.key, "the client key", chain_.front().get());
  }
}

void ClientTls::Configure(SSL_CTX* context) const {
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  if (key_) UsePair(context, chain_, key_.get());
  const auto verify = [](X509_STORE_CTX* presented, void* self) {
    return static_cast<const ClientTls*>(self)->Trusts(presented) ? 1 : 0;
  };
  SSL_CTX_set_cert_verify_callback(context, verify, const_cast<ClientTls*>(this));
  static const int kSelf = SSL_CTX_get_ex_new_index(0, nullptr, nullptr, nullptr, nullptr);
  SSL_CTX_set_ex_data(context, kSelf, const_cast<ClientTls*>(this));
  SSL_CTX_set_info_callback(context, [](const SSL* connection, int event, int /*result*/) {
    if (event != SSL_CB_HANDSHAKE_START) return;
    static_cast<const ClientTls*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(connection), kSelf))
        ->NameServer(const_cast<SSL*>(connection));
  });
}

void ClientTls::NameServer(SSL* connection) const {
  const std::shared_ptr<ASN1_OCTET_STRING> address(a2i_IPADDRESS(server_name_.c_str()),
                                                   ASN1_OCTET_STRING_free);
  if (!address && !server_name_.empty()) SSL_set_tlsext_host_name(connection, server_name_.c_str());
}

// Takes the place of the context's own verification, with its store and its idea of the name.
bool ClientTls::Trusts(X509_STORE_CTX* presented) const {
  X509* leaf = X509_STORE_CTX_get0_cert(presented);
  if (insecure_ || (pinned_ && X509_cmp(leaf, pinned_.get()) == 0)) return true;

  const std::shared_ptr<X509_STORE_CTX> check(X509_STORE_CTX_new(), X509_STORE_CTX_free);
  bool ready = X509_STORE_CTX_init(check.get(), authorities_.get(), leaf,
                                   X509_STORE_CTX_get0_untrusted(presented)) == 1 &&
               X509_STORE_CTX_set_purpose(check.get(), X509_PURPOSE_SSL_SERVER) == 1;
  if (ready && !server_name_.empty()) {
    X509_VERIFY_PARAM* expected = X509_STORE_CTX_get0_param(check.get());
    ready = X509_VERIFY_PARAM_set1_ip_asc(expected, server_name_.c_str()) == 1 ||
            X509_VERIFY_PARAM_set1_host(expected, server_name_.c_str(), 0) == 1;
  }
  if (ready && X509_verify_cert(check.get()) == 1) return true;

  const int error = ready ? X509_STORE_CTX_get_error(check.get()) : X509_V_ERR_UNSPECIFIED;
  X509_STORE_CTX_set_error(presented, error);
  last_refusal_ = X509_verify_cert_error_string(error);
  return false;
}

ServerTls::ServerTls(TlsFiles files) : files_(std::move(files)) { Reload(); }

SSL_CTX* ServerTls::Acquire() {
  try {
    Reload();
    complaint_.clear();
  } catch (const InputError& error) {
    if (std::exchange(complaint_, error.what()) != error.what()) {
      spdlog::warn("still serving the previous certificate: {}", error.what());
    }
  }
  SSL_CTX_up_ref(context_.get());
  return context_.get();
}

// Compares content, since a swapped symlink may keep the size and time of what it points to.
void ServerTls::Reload() {
  const std::string certificate = ReadCredentialFile(files_.certificate);
  const std::string key = ReadCredentialFile(files_.key);
  const std::string authorities =
      files_.client_ca.empty() ? "" : ReadCredentialFile(files_.client_ca);
  std::string content = certificate + key + authorities;
  if (context_ && content == loaded_) return;

  std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // A resumed session would skip the check of the client's certificate.
  SSL_CTX_set_options(context.get(), SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);

  const Certificates chain = ParseCertificates(certificate, files_.certificate);
  UsePair(context.get(), chain, ParseKey(key, files_.key, chain.front().get()).get());
  if (!files_.client_ca.empty()) {
    Trust(SSL_CTX_get_cert_store(context.get()), ParseCertificates(authorities, files_.client_ca));
    SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  if (context_) spdlog::info("reloaded the certificate {}", files_.certificate);
  context_ = std::move(context);
  loaded_ = std::move(content);
}

}  // namespace orslot
