// Short aliases for the realm's types that this folder's procedures use.
#pragma once

#include <chrono>

#include "realm/procedure_table.hpp"

namespace spillway::meta {

using realm::optional;
using realm::ProcedureCall;
using realm::Realm;
using realm::required;
using realm::Scope;
using realm::Session;
using Milliseconds = std::chrono::milliseconds;
using Type = realm::Parameter::Type;

}  // namespace spillway::meta
