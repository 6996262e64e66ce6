// The C++ client's logins against the real router.
#include "support/certificates.hpp"
#include "support/suite.hpp"

namespace spillway::test {
namespace {

TEST_CASE("the client logs in by each method, and not with a wrong secret") {
  TestCa authority;
  const TestCa::Files own = authority.issue("router");
  const TestCa::Files ada = authority.issue("ada");
  const TestCa::Files eve = authority.issue("eve");
  const Router router({.config = "[[listener]]\nurl = 'wss://127.0.0.1:0'\ncertificate = '" +
                                 own.certificate + "'\nkey = '" + own.key + "'\nclient_ca = '" +
                                 authority.file() + R"('
    [[realm]]
    name = "realm1"
    [[realm.user]]
    authid = "ada"
    role = "trusted"
    ticket = "sesame"
    secret = "sesame"
    public_keys = ["d04ab232742bb4ab3a1368bd4615e4e6d0224ab71a016baf8520a332c9778737"]
    certificate_common_name = "ada"
    [[realm.user]]
    authid = "salty"
    role = "trusted"
    secret = "sesame"
    salt = "pepper")"});
  const auto log_in = [&](const std::string& authid, const std::string& method,
                          const std::string& secret, const TestCa::Files& shown = {}) {
    return error_of([&] {
      Client client = Client::connect(router.urls().front(),
                                      {.authid = authid,
                                       .authmethod = method,
                                       .secret = secret,
                                       .tls = {authority.file(), shown.certificate, shown.key}});
      const Value session = client.call("wamp.session.get", client.session_id()).value();
      CHECK(session["authid"] == authid);
      CHECK(session["authmethod"] == method);
    });
  };
  CHECK(log_in("ada", "ticket", "sesame") == "no error");
  CHECK(log_in("ada", "wampcra", "sesame") == "no error");
  CHECK(log_in("salty", "wampcra", "sesame") == "no error");
  CHECK(log_in("ada", "cryptosign", std::string(64, '1')) == "no error");
  CHECK(log_in("ada", "tls", "", ada) == "no error");

  const std::string denied = "wamp.error.authentication_denied";
  CHECK(log_in("salty", "wampcra", "barley") == denied);
  CHECK(log_in("ada", "cryptosign", std::string(64, '2')) == denied);
  CHECK(log_in("ada", "tls", "", eve) == denied);
}

}  // namespace
}  // namespace spillway::test
