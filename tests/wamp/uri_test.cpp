#include "wamp/match/uri.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "wamp/match/pattern_index.hpp"

namespace spillway::wamp {
namespace {

using doctest::Contains;

doctest::String check_result(std::string_view uri, Match match = Match::exact,
                             UriRules rules = {}) {
  const auto failure = check_uri(uri, rules, match);
  return failure ? failure->message.c_str() : "valid";
}

TEST_CASE("a loose URI is any components without whitespace or '#'") {
  for (const char* uri : {"a", "com.Example.my-topic/1", "größe.温度", "a.\u200b"}) {
    CHECK(check_result(uri) == "valid");
  }
  for (const char* uri : {"a b", "a\n", "\x1c", "a\u00a0b", "a.\u3000", "\ufeffa", "\u2028"}) {
    CHECK(check_result(uri) == Contains("whitespace"));
  }
  for (const char* uri : {"", ".", ".a", "a.", "a..b"})
    CHECK(check_result(uri) == Contains("empty"));
  CHECK(check_result("a.#") == Contains("'#'"));
  CHECK(check_result({"\0a", 2}) == Contains("NUL"));
  CHECK(check_result("a\xff") == Contains("UTF-8"));
  CHECK(check_result("abcd", Match::exact, {.max_length = 4}) == "valid");
  CHECK(check_result("abcde", Match::exact, {.max_length = 4}) == Contains("the limit is 4"));
}

TEST_CASE("a strict URI has only lower-case letters, digits and underscores") {
  CHECK(check_result("com.my_app.v2", Match::exact, {.strict = true}) == "valid");
  for (const char* uri : {"Com", "a-b", "é"}) {
    CHECK(check_result(uri, Match::exact, {.strict = true}) == Contains("strict"));
  }
}

TEST_CASE("a prefix may be empty or end in a dot, and a wildcard may have empty components") {
  for (const char* uri : {"", "a.", "a.b"}) CHECK(check_result(uri, Match::prefix) == "valid");
  for (const char* uri : {".", ".a", "a.."})
    CHECK(check_result(uri, Match::prefix) == Contains("empty"));
  for (const char* uri : {"", "..", "a..b", ".a."})
    CHECK(check_result(uri, Match::wildcard) == "valid");
  CHECK(check_result("a.. ", Match::wildcard) == Contains("whitespace"));
}

TEST_CASE("only a whole first component is reserved") {
  for (const char* uri : {"wamp", "wamp.a", "spillway", "spillway.a"}) CHECK(is_reserved(uri));
  for (const char* uri : {"", "wampum.a", "a.wamp", "spillways"}) CHECK_FALSE(is_reserved(uri));
}

TEST_CASE("a prefix matches by character, and a wildcard by component") {
  CHECK(matches(Match::prefix, "a.b", "a.bc"));
  CHECK_FALSE(matches(Match::prefix, "a.b.", "a.b"));
  CHECK(matches(Match::wildcard, "a..c", "a.b.c"));
  CHECK(matches(Match::wildcard, ".b.", "a.b.c"));
  for (const char* uri : {"a.b", "a.b.c.d", "a.b.b.c", "a.b.cd", "ab.b.c"}) {
    CHECK_FALSE(matches(Match::wildcard, "a..c", uri));
  }
  CHECK_FALSE(matches(Match::exact, "a", "ab"));
  CHECK(match_named(name_of(Match::wildcard)) == Match::wildcard);
  CHECK_FALSE(match_named("regex"));
}

using Pattern = std::pair<Match, std::string>;

TEST_CASE("the index finds what a scan of every pattern finds") {
  std::mt19937 random{1};
  std::string alphabet = "ab.";
  std::size_t lengths = 7;
  SUBCASE("deep") {}
  SUBCASE("with more children than lanes") {
    alphabet += std::string("cdefghijklmnopqrstuvwxyz\xc3\xff") + '\0';
    lengths = 3;
  }
  const auto any_text = [&] {
    std::string text(random() % lengths, ' ');
    for (char& c : text) c = alphabet[random() % alphabet.size()];
    return text;
  };
  PatternIndex<Pattern> index;
  std::map<Pattern, const Pattern*> model;
  const auto erase = [&](const Pattern* stored) {
    model.erase(*stored);
    index.erase(stored->first, stored->second);
  };

  for (int step = 0; step < 4000; ++step) {
    const Pattern pattern{static_cast<Match>(random() % 3), any_text()};
    const auto known = model.find(pattern);
    REQUIRE(std::as_const(index).find(pattern.first, pattern.second) ==
            (known == model.end() ? nullptr : known->second));
    if (known == model.end())
      model[pattern] = &index.insert(pattern.first, pattern.second, pattern);
    if (random() % 200 < model.size()) {
      erase(std::next(model.begin(), static_cast<int>(random() % model.size()))->second);
    }

    const std::string uri = any_text();
    std::vector<const Pattern*> expected;
    for (const auto& [key, stored] : model) {
      if (matches(key.first, key.second, uri)) expected.push_back(stored);
    }
    std::vector<const Pattern*> found;
    index.for_each_match(uri, [&](Pattern& stored) { found.push_back(&stored); });
    REQUIRE(std::ranges::is_sorted(found, {}, &Pattern::first));
    REQUIRE(std::ranges::is_permutation(found, expected));
    std::vector<const Pattern*> again;
    index.for_each_match(uri, [&](Pattern& stored) { again.push_back(&stored); });
    REQUIRE(again == found);
  }
  while (!model.empty()) erase(model.begin()->second);
  CHECK(index.empty());
}

TEST_CASE("prefixes are visited from the shortest, and wildcards from the most specific") {
  PatternIndex<std::unique_ptr<int>> index;
  index.insert(Match::wildcard, ".b.c", std::make_unique<int>(6));
  index.insert(Match::wildcard, "a..c", std::make_unique<int>(5));
  index.insert(Match::wildcard, "a.b.", std::make_unique<int>(4));
  index.insert(Match::prefix, "a.b", std::make_unique<int>(3));
  index.insert(Match::prefix, "", std::make_unique<int>(2));
  index.insert(Match::exact, "a.b.c", std::make_unique<int>(1));
  std::vector<int> order;
  std::as_const(index).for_each_match("a.b.c", [&](const auto& rank) { order.push_back(*rank); });
  CHECK(order == std::vector{1, 2, 3, 4, 5, 6});
}

TEST_CASE("a topic that is matched again sees what was erased and inserted in between") {
  PatternIndex<int> index;
  const auto sum_for = [&index](std::string_view topic) {
    int sum = 0;
    index.for_each_match(topic, [&sum](int value) { sum += value; });
    return sum;
  };
  SUBCASE("alone") {}
  SUBCASE("among enough patterns for matches to be cached") {
    for (int n = 0; n < 2000; ++n) index.insert(Match::prefix, "other." + std::to_string(n), 0);
  }
  CHECK(sum_for("a.b") == 0);
  index.insert(Match::exact, "a.b", 1);
  CHECK(sum_for("a.b") == 1);
  index.insert(Match::prefix, "a.", 10);
  CHECK(sum_for("a.b") == 11);
  index.erase(Match::exact, "a.b");
  CHECK(sum_for("a.b") == 10);
  index.insert(Match::exact, "a.b", 2);
  CHECK(sum_for("a.b") == 12);
  CHECK(sum_for("a.c") == 10);
  index.erase(Match::prefix, "a.");
  CHECK(sum_for("a.c") == 0);
}

TEST_CASE("a URI's fault is found wherever it stands") {
  for (std::size_t size = 3; size < 40; ++size) {
    const auto with = [size](std::size_t at, const std::string& part) {
      return std::string(size, 'x').replace(at, part.size(), part);
    };
    for (std::size_t at = 0; at < size; ++at) {
      CHECK(check_result(with(at, ".")) == Contains(at == 0 || at == size - 1 ? "empty" : "valid"));
      CHECK(check_result(with(at, "..")) == Contains("empty"));
      CHECK(check_result(with(at, " ")) == Contains("whitespace"));
      CHECK(check_result(with(at, "#")) == Contains("'#'"));
      CHECK(check_result(with(at, "\xff")) == Contains("UTF-8"));
      CHECK(check_result(with(at, "X"), Match::exact, {.strict = true}) == Contains("strict"));
    }
  }
}

}  // namespace
}  // namespace spillway::wamp
