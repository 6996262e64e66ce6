// An index of exact, prefix and wildcard patterns. Matching a URI takes no longer as non-matching
// patterns are added. Owned by one thread.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "base/short_text.hpp"
#include "wamp/match/match_cache.hpp"
#include "wamp/match/pattern_trie.hpp"
#include "wamp/match/uri.hpp"

namespace spillway::wamp {

template <class T>
class PatternIndex {
 public:
  T* find(Match match, std::string_view pattern) { return find_in(*this, match, pattern); }
  const T* find(Match match, std::string_view pattern) const {
    return find_in(*this, match, pattern);
  }

  // The pattern must be absent. The value keeps its address until it is erased.
  T& insert(Match match, std::string_view pattern, T value) {
    // Copied first, as it may view into something that moves with the value.
    std::string key{pattern};
    if (match == Match::exact) {
      return exact_.emplace(std::move(key), std::move(value)).first->second;
    }
    if (++patterns_inserted_ == kMinPatternsForCache) cache_ = std::make_unique<MatchCache<T>>();
    if (cache_) cache_->invalidate();
    return trie_of(*this, match).insert(key, std::make_unique<T>(std::move(value)));
  }

  // `pattern` may view into the value that is erased.
  void erase(Match match, std::string_view pattern) {
    if (match != Match::exact) {
      if (cache_) cache_->invalidate();
      trie_of(*this, match).erase(pattern);
    } else if (const auto found = exact_.find(pattern); found != exact_.end()) {
      last_exact_ = nullptr;
      exact_.erase(found);
    }
  }

  // Calls `visit(T&)` for the exact match, then the prefixes from the shortest, then the wildcards
  // from the most specific. It allocates nothing. `visit` must not insert or erase.
  template <class F>
  void for_each_match(std::string_view uri, F&& visit) {
    if (last_exact_ == nullptr || !equal_short(last_exact_->first, uri)) {
      const auto found = exact_.find(uri);
      last_exact_ = found == exact_.end() ? nullptr : &*found;
    }
    if (last_exact_ != nullptr) visit(last_exact_->second);
    if (!cache_ || (prefixes_.empty() && wildcards_.empty())) return visit_patterns(uri, visit);
    cache_->for_each_match(
        uri, [&](auto& visitor) { visit_patterns(uri, visitor); }, visit);
  }
  template <class F>
  void for_each_match(std::string_view uri, F&& visit) const {
    auto visit_const = [&visit](const T& value) { visit(value); };
    if (const T* exact = find(Match::exact, uri)) visit(*exact);
    visit_patterns(uri, visit_const);
  }

  bool empty() const { return exact_.empty() && prefixes_.empty() && wildcards_.empty(); }

 private:
  // The cache takes 128 KiB, about as much as this many patterns.
  static constexpr std::size_t kMinPatternsForCache = 1024;

  struct Hash {
    using is_transparent = void;
    std::size_t operator()(std::string_view text) const {
      return std::hash<std::string_view>{}(text);
    }
  };

  template <class Self>
  static auto& trie_of(Self& self, Match match) {
    return match == Match::prefix ? self.prefixes_ : self.wildcards_;
  }

  template <class Self>
  static auto find_in(Self& self, Match match, std::string_view pattern)
      -> decltype(&self.exact_.begin()->second) {
    if (match != Match::exact) return trie_of(self, match).find(pattern);
    const auto found = self.exact_.find(pattern);
    return found == self.exact_.end() ? nullptr : &found->second;
  }

  template <class F>
  void visit_patterns(std::string_view uri, F& visit) const {
    if (!prefixes_.empty()) prefixes_.for_each_prefix(uri, visit);
    if (!wildcards_.empty()) wildcards_.for_each_wildcard(uri, visit);
  }

  std::unordered_map<std::string, T, Hash, std::equal_to<>> exact_;
  // Publications come in runs on one topic, and comparing is cheaper than hashing.
  std::pair<const std::string, T>* last_exact_ = nullptr;
  PatternTrie<T> prefixes_;
  PatternTrie<T> wildcards_;
  std::size_t patterns_inserted_ = 0;
  std::unique_ptr<MatchCache<T>> cache_;
};

}  // namespace spillway::wamp
