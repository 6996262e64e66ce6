// The compressed trie of patterns behind PatternIndex. Owned by one thread.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/simd.hpp"

namespace spillway::wamp {

template <class T>
class PatternTrie {
 public:
  PatternTrie() = default;
  PatternTrie(PatternTrie&&) noexcept = default;
  PatternTrie& operator=(PatternTrie&&) noexcept = default;
  // Iterative, because the trie may be as deep as a pattern is long.
  ~PatternTrie() {
    auto removed = std::move(root_.children);
    while (!removed.empty()) {
      const auto node = std::move(removed.back());
      removed.pop_back();
      for (auto& child : node->children) removed.push_back(std::move(child));
    }
  }

  bool empty() const { return !root_.value && root_.children.empty(); }

  T* find(std::string_view pattern) const { return start().after(pattern).value(); }

  T& insert(std::string_view pattern, std::unique_ptr<T> value) {
    Node* node = &root_;
    while (!pattern.empty()) {
      std::size_t index = node->index_of(pattern.front());
      if (index >= node->children.size()) {
        index = node->children.size();
        node->add_child(make_node(pattern));
      }
      auto& child = node->children[index];
      const auto shared = static_cast<std::size_t>(
          std::mismatch(pattern.begin(), pattern.end(), child->label.begin(), child->label.end())
              .first -
          pattern.begin());
      if (shared < child->label.size()) split(child, shared);
      node = child.get();
      pattern.remove_prefix(shared);
    }
    node->value = std::move(value);
    return *node->value;
  }

  void erase(std::string_view pattern) {
    Node* parent = nullptr;
    Node* node = &root_;
    while (!pattern.empty()) {
      parent = std::exchange(node, node->child(pattern.front()));
      if (node == nullptr || !pattern.starts_with(node->label)) return;
      pattern.remove_prefix(node->label.size());
    }
    const auto removed = std::move(node->value);
    if (parent != nullptr && node->children.empty()) {
      parent->remove_child(node->label.front());
      node = parent;
    }
    if (node != &root_ && !node->value && node->children.size() == 1) merge_only_child(*node);
  }

  // Visits the patterns that `uri` starts with, the shortest first.
  template <class F>
  void for_each_prefix(std::string_view uri, F& visit) const {
    for (const Node* node = &root_;;) {
      if (node->value) visit(*node->value);
      node = uri.empty() ? nullptr : node->child(uri.front());
      if (node == nullptr || (node->label.size() > 1 && !uri.starts_with(node->label))) return;
      uri.remove_prefix(node->label.size());
    }
  }

  // Visits the patterns whose components are each empty or equal to the URI's. Of two, the one
  // with a literal where they first differ comes first.
  template <class F>
  void for_each_wildcard(std::string_view uri, F& visit) const {
    visit_wildcards(start(), uri, visit);
  }

 private:
  struct Node {
    std::string label;
    Vec16 first_chars{};  // the first label character of the first 16 children
    std::vector<std::unique_ptr<Node>> children;
    std::string more_first_chars;
    std::unique_ptr<T> value;

    // Returns an index past the children if there is no match. With many patterns, a URI visits a
    // node per character, so the common case has neither a call nor a loop.
    std::size_t index_of(char first_char) const {
      const unsigned hits = high_bits(first_chars == static_cast<signed char>(first_char));
      if (hits != 0) return static_cast<std::size_t>(std::countr_zero(hits));
      return kVec16Size + std::min(more_first_chars.find(first_char), more_first_chars.size());
    }
    Node* child(char first_char) const {
      const std::size_t index = index_of(first_char);
      return index < children.size() ? children[index].get() : nullptr;
    }
    void add_child(std::unique_ptr<Node> node) {
      if (children.size() < kVec16Size) {
        first_chars[children.size()] = static_cast<signed char>(node->label.front());
      } else {
        more_first_chars += node->label.front();
      }
      children.push_back(std::move(node));
    }
    void remove_child(char first_char) {
      const Node* removed = child(first_char);
      first_chars = Vec16{};
      more_first_chars.clear();
      for (auto& node : std::exchange(children, {})) {
        if (node.get() != removed) add_child(std::move(node));
      }
    }
  };

  // A position in the trie, which may be inside a label. A null node means that nothing matches.
  struct Cursor {
    const Node* node = nullptr;
    std::string_view rest_of_label;

    T* value() const {
      return node != nullptr && rest_of_label.empty() ? node->value.get() : nullptr;
    }
    Cursor after(std::string_view text) const {
      Cursor at = *this;
      while (at.node != nullptr && !text.empty()) {
        if (at.rest_of_label.empty()) {
          at.node = at.node->child(text.front());
          if (at.node == nullptr) break;
          text.remove_prefix(1);
          at.rest_of_label = std::string_view(at.node->label).substr(1);
          continue;
        }
        const std::size_t length = std::min(text.size(), at.rest_of_label.size());
        if (!text.starts_with(at.rest_of_label.substr(0, length))) return {};
        text.remove_prefix(length);
        at.rest_of_label.remove_prefix(length);
      }
      return at;
    }
  };

  Cursor start() const { return {&root_, {}}; }

  static std::unique_ptr<Node> make_node(std::string_view label) {
    auto node = std::make_unique<Node>();
    node->label = label;
    return node;
  }

  static void split(std::unique_ptr<Node>& node, std::size_t length) {
    auto head = make_node(std::string_view{node->label}.substr(0, length));
    node->label.erase(0, length);
    node->label.shrink_to_fit();
    head->add_child(std::move(node));
    node = std::move(head);
  }

  static void merge_only_child(Node& node) {
    const auto child = std::move(node.children.front());
    child->label.insert(0, node.label);
    node = std::move(*child);
  }

  // `at` and `uri` are both at the start of a component. Recurses only where patterns branch.
  template <class F>
  static void visit_wildcards(Cursor at, std::string_view uri, F& visit) {
    for (auto dot = uri.find('.'); dot != std::string_view::npos; dot = uri.find('.')) {
      const Cursor literal = dot == 0 ? Cursor{} : at.after(uri.substr(0, dot + 1));
      const Cursor skipped = at.after(".");
      uri.remove_prefix(dot + 1);
      if (literal.node != nullptr && skipped.node != nullptr) visit_wildcards(literal, uri, visit);
      at = skipped.node != nullptr ? skipped : literal;
      if (at.node == nullptr) return;
    }
    if (T* literal = uri.empty() ? nullptr : at.after(uri).value()) visit(*literal);
    if (T* skipped = at.value()) visit(*skipped);
  }

  Node root_;
};

}  // namespace spillway::wamp
