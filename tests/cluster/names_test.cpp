#include "cluster/names.hpp"

#include <doctest/doctest.h>

#include <set>

namespace spillway::cluster {

TEST_CASE("a plain name is its own token") { CHECK(token_of("realm1") == "realm1"); }

TEST_CASE("different texts give different tokens, which are short and safe in a subject") {
  const std::vector<std::string> texts{"",
                                       "ab",
                                       "aB",
                                       "a.b",
                                       "a_b",
                                       "a b",
                                       "a>b",
                                       "a*b",
                                       "é",
                                       "a/b",
                                       std::string(300, 'a'),
                                       std::string(301, 'a')};
  std::set<std::string> tokens;
  for (const std::string& text : texts) {
    const std::string token = token_of(text);
    CHECK(token.size() <= 48);
    CHECK(token.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos);
    tokens.insert(token);
  }
  CHECK(tokens.size() == texts.size());
}

}  // namespace spillway::cluster
