// The procedures that read a realm's SessionHistory. Called on the realm's thread.
#pragma once

#include "realm/procedure_table.hpp"

namespace spillway::meta {

void add_history_api(realm::ProcedureTable& table);

}  // namespace spillway::meta
