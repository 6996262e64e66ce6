// Turns a fuzzer's bytes into mostly valid URIs, options and arguments, so that the fuzzer explores
// the realm's states and not only its input checks.
#pragma once

#include "fuzz/realm/client.hpp"

namespace spillway::fuzz::conversation {

// A field's name, and the letter for its kind of value: see ValueGenerator::value().
using Field = std::pair<const char*, char>;
using Fields = std::vector<Field>;

struct Procedure {
  const char* uri;
  std::string_view args;
  Fields kwargs;
};

inline const std::vector<Procedure>& meta_procedures() {
  static const std::vector<Procedure> procedures{
      {"spillway.listen.start",
       "p",
       {{"match", 'm'},
        {"group", 'w'},
        {"heartbeat_ms", 'n'},
        {"capacity", 'n'},
        {"standing", 'b'}}},
      {"spillway.listen.accept", "O"},
      {"spillway.listen.reject", "O", {{"reason", 'w'}, {"retry_ms", 'n'}}},
      {"spillway.listen.ready", "L"},
      {"spillway.listen.heartbeat", "L", {{"load", 'f'}}},
      {"spillway.listen.release", "Lu"},
      {"spillway.listen.stop", "L", {{"drain", 'b'}}},
      {"spillway.listen.rebalance", ""},
      {"spillway.listen.delete", "u"},
      {"spillway.listen.get", "u"},
      {"spillway.listen.list", ""},
      {"spillway.session.backlog", "", {{"session", 'S'}}},
      {"spillway.session.set_policy", "w", {{"max_events", 'n'}, {"max_age_ms", 'n'}}},
      {"spillway.session.slowest", "", {{"limit", 'n'}}},
      {"wamp.session.add_testament", "uad", {{"publish_options", 'o'}, {"scope", 'w'}}},
      {"wamp.session.flush_testaments", "", {{"scope", 'w'}}},
      {"wamp.session.count", ""},
      {"wamp.session.list", "W"},
      {"wamp.session.get", "S"},
      {"wamp.session.kill", "S", {{"reason", 'u'}, {"message", 'w'}}},
      {"wamp.session.kill_all", ""},
      {"wamp.session.kill_by_authid", "w"},
      {"wamp.session.kill_by_authrole", "w"},
      {"wamp.subscription.list", ""},
      {"wamp.subscription.lookup", "p", {{"options", 'M'}}},
      {"wamp.subscription.match", "u"},
      {"wamp.subscription.get", "U"},
      {"wamp.subscription.list_subscribers", "U"},
      {"wamp.subscription.count_subscribers", "U"},
      {"wamp.registration.list", ""},
      {"wamp.registration.lookup", "p", {{"options", 'M'}}},
      {"wamp.registration.match", "u"},
      {"wamp.registration.get", "R"},
      {"wamp.registration.list_callees", "R"},
      {"wamp.registration.count_callees", "R"},
  };
  return procedures;
}

inline constexpr std::array kUris{"a.a", "a.b", "a.a.a", "b.a", "a"};
inline constexpr std::array kPatterns{"a.", "a.a", "a.b", ".a", "", "a..a", "a\\..*", "(", "a"};
inline constexpr std::array kMetaTopics{"spillway.listen.on_offer",
                                        "spillway.listen.on_revoke",
                                        "spillway.listen.on_provider",
                                        "spillway.listen.on_owner",
                                        "spillway.session.on_gap",
                                        "spillway.session.on_slow",
                                        "wamp.session.on_leave",
                                        "wamp.",
                                        "spillway."};

class ValueGenerator {
 public:
  ValueGenerator(Input& input, const Client& client, const Ids& sessions)
      : input_(input), client_(client), sessions_(sessions) {}

  // One byte chooses which of the fields are present.
  Value dictionary(const Fields& fields) {
    Value result = Value::object();
    std::size_t present = fields.empty() ? 0 : input_.byte();
    for (const auto& [name, kind] : fields) {
      if (present % 2 == 1) result[name] = value(kind);
      present /= 2;
    }
    return result;
  }

  Value list(std::string_view kinds) {
    Value result = Value::array();
    for (const char kind : kinds) result.push_back(value(kind));
    return result;
  }

  Value publish_options() {
    return dictionary({{"exclude_me", 'b'},
                       {"retain", 'b'},
                       {"disclose_me", 'b'},
                       {"exclude", 'T'},
                       {"eligible", 'T'},
                       {"eligible_authrole", 'W'},
                       {"exclude_authid", 'W'},
                       {"ppt_scheme", 'w'}});
  }

  // Occasionally returns a value of the wrong kind.
  Value value(char kind) {
    if (input_.rest().starts_with('\xff')) {
      input_.byte();
      kind = input_.one_of(std::string_view("upwnfbadWS0-x"));
    }
    switch (kind) {
      case 'u':
        return input_.one_of(kUris);
      case 'p':
        return input_.one_of(kPatterns);
      case 'm':
        return input_.one_of(std::array{"prefix", "exact", "wildcard", "regex"});
      case 'i':
        return input_.one_of(std::array{"roundrobin", "single", "first", "last", "random"});
      case 'c':
        return input_.one_of(std::array{"kill", "skip", "killnowait"});
      case 'w':
        return input_.one_of(std::array{"busy", "unsupported", "anonymous", "notify", "conflate",
                                        "drop_oldest", "detached", "destroyed", "wamp", ""});
      case 'n':
        return input_.one_of(std::array<std::uint64_t, 7>{1, 2, 50, 3000, 0, kMaxId, UINT64_MAX});
      case 'f':
        return input_.one_of(std::array{0.0, 0.5, 1.0, 1e300});
      case 'b':
        return !input_.flag();
      case 'a':
        return Value::array({std::string(input_.below(4) * 350, 'x')});
      case 'd':
        return Value::object();
      case 'o':
        return publish_options();
      case 'M':
        return dictionary({{"match", 'm'}});
      case 'W':
        return list("w");
      case 'T':
        return list("SS");
      case 'S':
        return sessions_.choose(input_);
      case 'U':
        return client_.subscription_ids.choose(input_);
      case 'R':
        return client_.registration_ids.choose(input_);
      case 'L':
        return client_.listener_ids.choose(input_);
      case 'O':
        return client_.offer_ids.choose(input_);
      case '-':
        return -1;
      case 'x':
        return Value::binary({1, 2});
      default:
        return nullptr;
    }
  }

 private:
  Input& input_;
  const Client& client_;
  const Ids& sessions_;
};

}  // namespace spillway::fuzz::conversation
