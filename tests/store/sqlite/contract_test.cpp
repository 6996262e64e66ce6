// Runs the Store contract suite on SQLite.
#define BACK_ENDS SqliteBackEnd
#include "store/contract_cases.hpp"
