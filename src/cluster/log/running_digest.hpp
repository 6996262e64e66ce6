// The SHA-256 digest of bytes that come in pieces. Owned by one thread.
#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace spillway::cluster::replicated {

class RunningDigest {
 public:
  RunningDigest();

  void add(std::string_view bytes);
  // Nothing may be added afterwards.
  std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace spillway::cluster::replicated
