// Contains the failure of a handler that finds another node's message damaged.
#pragma once

#include <optional>
#include <stdexcept>
#include <variant>

#include "base/expected.hpp"
#include "cluster/wire.hpp"

namespace spillway::cluster {

// Runs the handler, and returns what it found wrong with the shape of its message.
template <class Handler>
std::optional<Failure> damage_found_by(const Handler& handler) {
  try {
    handler();
    return std::nullopt;
  } catch (const wire::DamagedMessage& error) {
    return Failure{error.what()};
  } catch (const Value::exception& error) {
    return Failure{error.what()};
  } catch (const std::bad_variant_access& error) {
    return Failure{error.what()};
  } catch (const std::bad_optional_access& error) {
    return Failure{error.what()};
  }
}

}  // namespace spillway::cluster
