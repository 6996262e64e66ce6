// The contract, on SQLite.
#define BACK_ENDS SqliteBackEnd
#include "store/streams/contract_cases.hpp"
