// {authid} and {claims.NAME} in a role's permissions and queues.
#include <doctest/doctest.h>

#include <random>

#include "auth/session_rights.hpp"

namespace spillway::auth {
namespace {

using wamp::Match;

constexpr Actions kNothing{0b0000};
constexpr Actions kPublishes{0b0001};
constexpr Actions kSubscribes{0b0010};
constexpr Actions kBoth{0b0011};

RoleTemplates::Binding bind_role(const Role& role, std::string_view authid, const Value& claims) {
  return RoleTemplates(role).bind(authid, claims, {});
}

SessionRights rights_of(const Role& role, std::string_view authid, const Value& claims = {},
                        const std::vector<std::string>& guarded = {}) {
  return {std::make_shared<CompiledRole>(
              CompiledRole{"role", role, {role.permissions, guarded}, RoleTemplates(role)}),
          nullptr, bind_role(role, authid, claims).values};
}

Actions allowed_by(const SessionRights& rights, std::string_view uri, Match match = Match::exact) {
  return rights.verdict_for(uri, match).value_or(Verdict{}).allowed;
}

TEST_CASE("a placeholder is a whole component, even at the end of a prefix") {
  const auto al = rights_of({{{"user.{authid}", Match::prefix, kBoth}}}, "al");
  CHECK(allowed_by(al, "user.al") == kBoth);
  CHECK(allowed_by(al, "user.al.inbox") == kBoth);
  CHECK(allowed_by(al, "user.al.", Match::prefix) == kBoth);
  CHECK(allowed_by(al, "user.al..new", Match::wildcard) == kBoth);
  CHECK(allowed_by(al, "user.alice") == kNothing);
  CHECK(allowed_by(al, "user.al", Match::prefix) == kNothing);
  CHECK(allowed_by(al, "user..inbox", Match::wildcard) == kNothing);
  CHECK(allowed_by(al, "user.{authid}") == kNothing);
}

TEST_CASE("a claim is found by its whole name or by its path, and a list grants each member") {
  const Role role{{{"a.{claims.https://example.com/org}", Match::exact, kBoth},
                   {"b.{claims.access.teams}.{claims.number}", Match::exact, kBoth}}};
  const auto rights = rights_of(
      role, "ann",
      {{"https://example.com/org", "acme"}, {"access", {{"teams", {"x", "y"}}}}, {"number", 7}});
  for (const char* uri : {"a.acme", "b.x.7", "b.y.7"}) CHECK(allowed_by(rights, uri) == kBoth);
  CHECK(allowed_by(rights, "b.z.7") == kNothing);
}

TEST_CASE("a value that cannot be a component grants nothing, and refuses where it would deny") {
  const Permission everything{"t.", Match::prefix, kBoth};
  const Role grants{{{"t.{claims.x}.news", Match::wildcard, kBoth}}};
  const Role hole{{everything, {"t.{claims.x}.", Match::prefix, kNothing}}};
  const Role read_only{{everything, {"t.{claims.x}.", Match::prefix, kSubscribes}}};
  for (const Value& bad : {Value(), Value(""), Value("a.b"), Value("a b"), Value("a#"), Value(1.5),
                           Value(true), Value{{"a", "b"}}, Value::array({"", "a.b"})}) {
    CAPTURE(bad.dump());
    const Value claims{{"x", bad}};
    const auto binding = bind_role(grants, "ann", claims);
    CHECK(binding.values.at("{claims.x}").empty());
    CHECK(binding.problems.size() == 1);
    CHECK_FALSE(binding.refusal);
    CHECK(bind_role(hole, "ann", claims).refusal);
    CHECK(bind_role(read_only, "ann", claims).refusal);
  }
  const Value partly{{"x", {"a", "b.c"}}};
  CHECK(allowed_by(rights_of(grants, "ann", partly), "t.a.news") == kBoth);
  CHECK(bind_role(hole, "ann", partly).refusal);
  CHECK_FALSE(bind_role(hole, "ann", {{"x", Value::array()}}).refusal);
}

TEST_CASE("a permission denies nothing where the wider one has no value either") {
  const Role role{{{"t.{claims.org}.", Match::prefix, kSubscribes},
                   {"t.{claims.org}.{authid}.", Match::prefix, kPublishes}}};
  CHECK_FALSE(bind_role(role, "ann", {}).refusal);
  CHECK(bind_role(role, "ann.lee", {{"org", "acme"}}).refusal);
}

TEST_CASE("no name wins the meta API, an authenticator, or a URI that the role spells out") {
  const Role role{{{"{authid}.", Match::prefix, kBoth},
                   {"app.{authid}", Match::exact, kBoth},
                   {"news.", Match::prefix, kSubscribes}}};
  CHECK(allowed_by(rights_of(role, "ann"), "ann.session.on_join") == kBoth);
  CHECK(allowed_by(rights_of(role, "wamp"), "wamp.session.on_join") == kNothing);
  CHECK(allowed_by(rights_of(role, "login", {}, {"app.login"}), "app.login") == kNothing);
  CHECK(allowed_by(rights_of(role, "news"), "news.today") == kSubscribes);
}

TEST_CASE("templates that come to one URI add up, but a hole stays a hole") {
  const Role role{{{"room.{claims.reads}", Match::exact, kSubscribes},
                   {"room.{claims.banned}", Match::exact, kNothing},
                   {"room.{claims.writes}", Match::exact, kPublishes},
                   {"room.lobby", Match::exact, kBoth}}};
  const auto rights = rights_of(
      role, "ann", {{"reads", {"a", "b"}}, {"writes", {"a", "b"}}, {"banned", {"b", "lobby"}}});
  CHECK(allowed_by(rights, "room.a") == kBoth);
  CHECK(allowed_by(rights, "room.b") == kNothing);
  CHECK(allowed_by(rights, "room.lobby") == kNothing);
}

TEST_CASE("several long lists in one URI are not multiplied out") {
  Value list = Value::array();
  for (int member = 0; member < 400; ++member) list.push_back(member);
  const Role role{
      {{"{claims.n}.{claims.n}.{claims.n}.{claims.n}.{claims.n}", Match::exact, kBoth}}};
  const auto rights = rights_of(role, "ann", {{"n", list}});
  CHECK(allowed_by(rights, "399.0.17.4.250") == kBoth);
  CHECK(allowed_by(rights, "399.0.17.4.400") == kNothing);
}

TEST_CASE("a role's queues are the only ones that it has") {
  const auto ann = rights_of({.queues = {{"billing", "tenant.{authid}"}}}, "ann");
  for (const char* name : {"billing", "tenant.ann"}) CHECK(ann.allow_queue(name) == true);
  for (const char* name : {"bill", "tenant.bob", "tenant.ann.x", "tenant.", ""}) {
    CHECK(ann.allow_queue(name) == false);
  }
  CHECK(rights_of({}, "ann").allow_queue("billing") == std::nullopt);
}

TEST_CASE("a role with {authid} decides as the same role with the authid written out") {
  const auto seed = std::random_device{}();
  CAPTURE(seed);
  std::mt19937 random(seed);
  // The last component of a prefix is empty, since a literal one could also end inside a value.
  const auto random_uri = [&](Match match, const char* own) {
    const std::array words{"a", own, match == Match::wildcard ? "" : "ab"};
    std::string uri;
    for (auto left = random() % 3 + 1; left > 0; --left) uri.append(words[random() % 3]) += '.';
    if (match != Match::prefix) uri.pop_back();
    return uri;
  };
  for (int round = 0; round < 200; ++round) {
    Role with_templates;
    Role written_out;
    for (int count = 0; count < 6; ++count) {
      const auto match = static_cast<Match>(random() % 3);
      Permission permission{random_uri(match, "{authid}"), match, random() % 16};
      if (std::ranges::count(with_templates.permissions, permission.uri, &Permission::uri) > 0) {
        continue;
      }
      with_templates.permissions.push_back(permission);
      for (std::size_t at = 0; (at = permission.uri.find("{authid}")) != std::string::npos;) {
        permission.uri.replace(at, kAuthidPlaceholder.size(), "me");
      }
      written_out.permissions.push_back(permission);
    }
    const auto actual = rights_of(with_templates, "me");
    const auto expected = rights_of(written_out, "me");
    for (int count = 0; count < 30; ++count) {
      const auto match = static_cast<Match>(random() % 3);
      const std::string uri = random_uri(match, "me");
      if (uri.empty()) continue;
      CAPTURE(uri);
      REQUIRE(allowed_by(actual, uri, match) == allowed_by(expected, uri, match));
    }
  }
}

}  // namespace
}  // namespace spillway::auth
