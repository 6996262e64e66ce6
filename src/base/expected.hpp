// Expected<T> holds a value or an error. It is how functions return failures that are not bugs.
#pragma once

#include <string>
#include <utility>
#include <variant>

namespace spillway {

// An error with a human-readable message.
struct Failure {
  std::string message;
};

template <class T, class E = Failure>
class [[nodiscard]] Expected {
 public:
  Expected(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Expected(E error) : state_(std::in_place_index<1>, std::move(error)) {}
  // Constructs the value in place.
  template <class... Arguments>
  explicit Expected(std::in_place_t /*tag*/, Arguments&&... arguments)
      : state_(std::in_place_index<0>, std::forward<Arguments>(arguments)...) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() { return std::get<0>(state_); }
  const T& operator*() const { return std::get<0>(state_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const E& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, E> state_;
};

}  // namespace spillway
